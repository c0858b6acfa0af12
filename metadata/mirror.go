package metadata

// TopicMirror says what a topic is, or was, a mirror of.
type TopicMirror struct {
	// Link is empty once the link has been deleted.
	Link string `cbor:"1,keyasint,omitempty"`
	// SourceID is the topic's ID at the source. It is zero if the source is too old to have topic IDs.
	SourceID TopicID `cbor:"2,keyasint"`
	// Since is when copying began, in Unix milliseconds. The source's group offsets replace any older ones.
	Since int64 `cbor:"3,keyasint,omitempty"`
	// Generation counts the reversals. Of two topics that have mirrored each other, the one with the higher
	// generation was the mirror last.
	Generation int32     `cbor:"4,keyasint,omitempty"`
	End        MirrorEnd `cbor:"5,keyasint,omitempty"`
}

// MirrorEnd says why a topic has stopped being a mirror. It is 0 until then.
type MirrorEnd uint8

const (
	// Promoted means that the mirror had everything that the source had.
	Promoted MirrorEnd = 1
	// FailedOver means that the mirror stopped with whatever it had.
	FailedOver MirrorEnd = 2
)

// IsMirror reports whether a link still decides the topic's partitions and settings.
func (t *Topic) IsMirror() bool { return t.Mirror != nil && t.Mirror.End == 0 }

// MirrorState is the state of one partition of a mirror topic. Only in MirrorEnded may clients write.
type MirrorState uint8

const (
	// MirrorCopying means that the leader appends the source's batches.
	MirrorCopying MirrorState = 1
	// MirrorHalted means that the source's log no longer continues this one.
	MirrorHalted MirrorState = 2
	// MirrorStopping means that the leader copies no more, and reports its log end once that is committed.
	MirrorStopping MirrorState = 3
	// MirrorStopped means that StopOffset is known, and that the leader aborts the open transactions.
	MirrorStopped MirrorState = 4
	// MirrorEnded means that the partition is an ordinary one.
	MirrorEnded MirrorState = 5
	// MirrorReversing means that the partition was a source, and waits until its records from StopOffset on
	// have been saved.
	MirrorReversing MirrorState = 6
	// MirrorRestoring means that the leader appends the batches of a backup, and serves no client. The topic has no
	// TopicMirror. The next state is MirrorEnded.
	MirrorRestoring MirrorState = 7
)

// PartitionMirror is the state of a partition that is, or was, a mirror. It is a part of the Partition, so that
// a leader learns of it in order with its epochs.
type PartitionMirror struct {
	State MirrorState `cbor:"1,keyasint"`
	// Reason says why the partition has halted. It stays if the partition is failed over in that state.
	Reason string `cbor:"2,keyasint,omitempty"`
	// CompleteAt is a time, in Unix milliseconds, at which the log had all that the source had, or was empty.
	// It is renewed when the partition falls behind, and now and then for a compacted topic, where it shows whether
	// a tombstone may have been missed.
	CompleteAt int64 `cbor:"3,keyasint,omitempty"`
	// StopOffset is the offset from which the two clusters' logs may differ, and OpenTransactions counts the
	// transactions that had not ended there.
	StopOffset       int64 `cbor:"4,keyasint,omitempty"`
	OpenTransactions int32 `cbor:"5,keyasint,omitempty"`
	// ProducersFrom is the first offset that this cluster's clients have written. The producer IDs below it
	// are another cluster's, and say nothing about a producer here that has the same ID.
	ProducersFrom int64      `cbor:"6,keyasint,omitempty"`
	Truncation    Truncation `cbor:"7,keyasint,omitzero"`
	// StableOffset is where the first of the OpenTransactions began, or else StopOffset. The source may have committed
	// those transactions, so a reversal saves their records too.
	StableOffset int64 `cbor:"8,keyasint,omitempty"`
	// StaleAt is when the leader last found that the log may lack a tombstone or a marker which the source has removed,
	// in Unix milliseconds. It is 0 again once a comparison has found no difference, or the log has been emptied.
	StaleAt int64 `cbor:"9,keyasint,omitempty"`
}

// Truncation removes the records from Offset on that were written before LeaderEpoch. A replica that has not
// seen that epoch truncates its log before it leads, and followers learn of it from the epoch history.
type Truncation struct {
	LeaderEpoch int32 `cbor:"1,keyasint,omitempty"`
	Offset      int64 `cbor:"2,keyasint,omitempty"`
}

// ReadOnly reports whether the partition refuses clients' writes. It may be called on nil.
func (m *PartitionMirror) ReadOnly() bool { return m != nil && m.State != MirrorEnded }

// Restoring reports whether the state is MirrorRestoring. It may be called on nil.
func (m *PartitionMirror) Restoring() bool { return m != nil && m.State == MirrorRestoring }

// Copying reports whether the state is MirrorCopying. It may be called on nil.
func (m *PartitionMirror) Copying() bool { return m != nil && m.State == MirrorCopying }

// CopiesButMayBeStale reports whether the state is MirrorCopying, and StaleAt is set. It may be called on nil.
func (m *PartitionMirror) CopiesButMayBeStale() bool { return m.Copying() && m.StaleAt != 0 }
