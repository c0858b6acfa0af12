package metadata

// ISRChange is a leader's request for a new ISR, as in Kafka's AlterPartition (KIP-497).
//
// If both epochs are current, the controller raises the partition epoch whether it accepts the change or
// not. The leader therefore needs no reply. It repeats the request until it sees a higher partition
// epoch, after which no delayed copy of the request can take effect.
type ISRChange struct {
	Key            TopicIDPartition `cbor:"1,keyasint"`
	LeaderEpoch    int32            `cbor:"2,keyasint"`
	PartitionEpoch int32            `cbor:"3,keyasint"`
	Members        []ISRMember      `cbor:"4,keyasint"`
	// NewLeaderEpoch asks for the leader epoch to rise, because consumers have been sent to a replica that is not
	// among Members. Their clients then return to the leader. It is set from version.LevelFollowerFetch on.
	NewLeaderEpoch bool `cbor:"5,keyasint,omitempty"`
}

// ISRMember is a replica in a proposed ISR, with the broker epoch from its own fetch (KIP-903). The epoch
// may be 0 only for a replica that is in the ISR already and has not fetched from this leader yet.
type ISRMember struct {
	Broker      int32 `cbor:"1,keyasint"`
	BrokerEpoch int64 `cbor:"2,keyasint"`
}

// LogEnd tells the controller where one replica's log ends, so that it can elect the longest log of a
// partition that has no live replica in its ISR or ELR (unclean recovery, KIP-966).
type LogEnd struct {
	Key TopicIDPartition `cbor:"1,keyasint"`
	// LeaderEpoch is the partition's leader epoch as the replica knew it. The partition has no leader in it.
	LeaderEpoch int32 `cbor:"2,keyasint"`
	// LastEpoch is the newest leader epoch whose start the log reaches, even if that epoch has no
	// records, or -1. Offset is the log end offset.
	LastEpoch int32 `cbor:"3,keyasint"`
	Offset    int64 `cbor:"4,keyasint"`
	// Corrupt says that the log is corrupt at CorruptOffset. That breaks ties between equally long logs.
	Corrupt       bool  `cbor:"5,keyasint,omitempty"`
	CorruptOffset int64 `cbor:"6,keyasint,omitempty"`
}
