package replication

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/storage"
)

// noOffset is the answer of ListOffsets when no record matches.
var noOffset = storage.TimestampAndOffset{Offset: -1, Timestamp: -1, LeaderEpoch: -1}

// Earliest is the log start offset, with the epoch that it belongs to.
func (l *Leader) Earliest() (storage.TimestampAndOffset, error) {
	return l.withEpoch(l.LogStartOffset())
}

// EarliestLocal is the first offset that the leader has on its own disk (KIP-405).
func (l *Leader) EarliestLocal() (storage.TimestampAndOffset, error) {
	return l.withEpoch(max(l.LogStartOffset(), l.partition.LogStartOffset()))
}

// LatestTiered is the last offset of a tiered partition that can be read from the store (KIP-1005). Without one, all
// fields are -1.
func (l *Leader) LatestTiered() (storage.TimestampAndOffset, error) {
	if log := l.partition.tieredLog(); log != nil && log.Copy.End > log.Copy.Start {
		return l.withEpoch(log.Copy.End - 1)
	}
	return noOffset, l.errIfCurrent(nil)
}

// EarliestPendingUpload is the offset after LatestTiered (KIP-1023).
func (l *Leader) EarliestPendingUpload() (storage.TimestampAndOffset, error) {
	if log := l.partition.tieredLog(); log != nil {
		return l.withEpoch(log.Copy.End)
	}
	return noOffset, l.errIfCurrent(nil)
}

// withEpoch gives the epoch -1 to an offset that the local log knows nothing about.
func (l *Leader) withEpoch(offset int64) (storage.TimestampAndOffset, error) {
	return storage.TimestampAndOffset{Offset: offset, Timestamp: -1, LeaderEpoch: l.partition.log.EpochAt(offset)}, l.errIfCurrent(nil)
}

// Latest is the MaxReadableOffset, with the current epoch.
func (l *Leader) Latest(isolation Isolation) (storage.TimestampAndOffset, error) {
	highWatermark := l.HighWatermark()
	return storage.TimestampAndOffset{Offset: l.MaxReadableOffset(isolation), Timestamp: -1, LeaderEpoch: l.epoch}, l.checkMonotonic(highWatermark)
}

// AtTime finds the first readable record at or after timestamp. Without one, all fields are -1.
func (l *Leader) AtTime(ctx context.Context, timestamp int64, isolation Isolation) (storage.TimestampAndOffset, error) {
	highWatermark := l.HighWatermark()
	found, ok, err := l.partition.offsetForTime(ctx, timestamp, l.MaxReadableOffset(isolation))
	if err == nil && !ok {
		return noOffset, l.checkMonotonic(highWatermark)
	}
	return found, l.errIfCurrent(err)
}

// MaxTimestamp finds the readable record with the largest timestamp (KIP-734). Without one, all
// fields are -1.
func (l *Leader) MaxTimestamp(ctx context.Context, isolation Isolation) (storage.TimestampAndOffset, error) {
	highWatermark := l.HighWatermark()
	found, ok, err := l.partition.maxTimestamp(ctx, l.MaxReadableOffset(isolation))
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
