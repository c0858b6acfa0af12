package replication

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/storage"
)

// noOffset is the answer of ListOffsets when no record matches.
var noOffset = storage.TimestampAndOffset{Offset: -1, Timestamp: -1, LeaderEpoch: -1}

// Earliest is the log start offset, with the epoch that it belongs to.
func (l *Leader) Earliest() (storage.TimestampAndOffset, error) {
	start := l.LogStartOffset()
	return storage.TimestampAndOffset{Offset: start, Timestamp: -1, LeaderEpoch: l.partition.log.EpochAt(start)}, l.errIfCurrent(nil)
}

// Latest is the MaxReadableOffset, with the current epoch.
func (l *Leader) Latest(isolation Isolation) (storage.TimestampAndOffset, error) {
	highWatermark := l.HighWatermark()
	return storage.TimestampAndOffset{Offset: l.MaxReadableOffset(isolation), Timestamp: -1, LeaderEpoch: l.epoch}, l.checkMonotonic(highWatermark)
}

// AtTime finds the first readable record at or after timestamp. Without one, all fields are -1.
func (l *Leader) AtTime(timestamp int64, isolation Isolation) (storage.TimestampAndOffset, error) {
	highWatermark := l.HighWatermark()
	found, ok, err := l.partition.log.OffsetForTime(timestamp, l.MaxReadableOffset(isolation))
	if err == nil && !ok {
		return noOffset, l.checkMonotonic(highWatermark)
	}
	return found, l.errIfCurrent(err)
}

// MaxTimestamp finds the readable record with the largest timestamp (KIP-734). Without one, all
// fields are -1.
func (l *Leader) MaxTimestamp(isolation Isolation) (storage.TimestampAndOffset, error) {
	highWatermark := l.HighWatermark()
	found, ok, err := l.partition.log.MaxTimestamp(l.MaxReadableOffset(isolation))
	if err != nil {
		return noOffset, l.errIfCurrent(err)
	}
	if !ok {
		found = noOffset
	}
	return found, l.checkMonotonic(highWatermark)
}

// checkMonotonic refuses an answer that rests on a high watermark from before this broker began to lead.
// The previous leader's may have been higher, and a client must never see the end of a log move
// backwards (KIP-207).
func (l *Leader) checkMonotonic(highWatermark int64) error {
	if highWatermark < l.monotonicFrom {
		return l.errIfCurrent(kerr.OffsetNotAvailable)
	}
	return l.errIfCurrent(nil)
}
