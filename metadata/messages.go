package metadata

// ISRChange is a leader's request for a new ISR. If both epochs are current the controller
// raises the partition epoch, whether it grants the change or not. So a leader needs no
// verdict: it repeats the request until it sees a higher epoch, after which no delayed copy
// can take effect.
type ISRChange struct {
	Key            TopicIDPartition `cbor:"1,keyasint"`
	LeaderEpoch    int32            `cbor:"2,keyasint"`
	PartitionEpoch int32            `cbor:"3,keyasint"`
	Members        []ISRMember      `cbor:"4,keyasint"`
}

// ISRMember is a replica with the broker epoch that its own fetch gave. The epoch is 0 for a
// present member that has not fetched from this leader yet, and never for an addition.
type ISRMember struct {
	Broker      int32 `cbor:"1,keyasint"`
	BrokerEpoch int64 `cbor:"2,keyasint"`
}

// LogEnd is one replica's answer to the controller about a partition without a candidate.
type LogEnd struct {
	Key TopicIDPartition `cbor:"1,keyasint"`
	// LeaderEpoch is the leaderless epoch in which the replica answered.
	LeaderEpoch int32 `cbor:"2,keyasint"`
	// LastEpoch is the newest history entry whose start the log reaches, or -1.
	LastEpoch int32 `cbor:"3,keyasint"`
	Offset    int64 `cbor:"4,keyasint"`
	// Corrupt logs lose a tie. Of two, the one damaged earlier wins, since it can repair the other.
	Corrupt       bool  `cbor:"5,keyasint,omitempty"`
	CorruptOffset int64 `cbor:"6,keyasint,omitempty"`
}
