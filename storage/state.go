package storage

import (
	"github.com/ikada-io/ikada/storage/internal/compaction"
	"github.com/ikada-io/ikada/storage/internal/epochs"
	"github.com/ikada-io/ikada/storage/internal/producers"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

const stateFile = "log.state"

// checkpointState is a checkpoint: the whole log as of its recovery point, the end of the last segment.
// Everything it lists was synced before it was written. Replacing it is what commits a truncation,
// a deletion or a compaction; recovery finishes what a crash interrupts.
type checkpointState struct {
	Segments           []segment.Checkpoint `cbor:"1,keyasint"`
	LogStartOffset     int64                `cbor:"2,keyasint"`
	HighWatermark      int64                `cbor:"3,keyasint"`
	History            epochs.History       `cbor:"4,keyasint"`
	EpochNotes         int64                `cbor:"5,keyasint"`
	Producers          []producers.Producer `cbor:"6,keyasint"`
	Progress           compaction.Progress  `cbor:"7,keyasint"`
	CleanedOffset      int64                `cbor:"8,keyasint"`
	FirstCorruptOffset int64                `cbor:"9,keyasint"`
	FlushesAll         bool                 `cbor:"10,keyasint"`
	// Truncating means that whatever the files hold past the recovery point is being dropped.
	Truncating bool     `cbor:"11,keyasint,omitempty"`
	TopicID    [16]byte `cbor:"12,keyasint"` // partition.metadata has no checksum
}

func (s *checkpointState) recoveryPoint() int64 { return s.Segments[len(s.Segments)-1].Info.NextOffset }

// producerSnapshot is the producer state below an offset. A leader sends it to a follower that
// resets, so it is a format between brokers as well as that of a file.
type producerSnapshot struct {
	Producers []producers.Producer `cbor:"1,keyasint"`
}
