package replication

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/storage"
)

// LogStartOffset is the first offset that the log holds.
func (l *Leader) LogStartOffset() int64 { return l.partition.log.LogStartOffset() }

// LogEndOffset is the offset that the next record gets.
func (l *Leader) LogEndOffset() int64 { return l.partition.log.LogEndOffset() }

// HighWatermark is the offset below which every record is committed.
func (l *Leader) HighWatermark() int64 { return l.highWatermark.Load() }

// Isolation says how far a consumer may read.
type Isolation bool

const (
	// ReadUncommitted reads up to the high watermark.
	ReadUncommitted Isolation = false
	// ReadCommitted stops before the first transaction that is still open.
	ReadCommitted Isolation = true
)

// MaxReadableOffset is the offset below which a consumer may read.
func (l *Leader) MaxReadableOffset(isolation Isolation) int64 {
	if isolation == ReadCommitted {
		stable := l.partition.log.LastStableOffset()
		return min(stable, l.HighWatermark())
	}
	return l.HighWatermark()
}

// Consume is Read for a consumer. With ReadCommitted it lists the aborted transactions among the batches.
func (l *Leader) Consume(offset int64, isolation Isolation, maxBytes int, atLeastOne bool) (storage.Slice, []storage.AbortedTxn, error) {
	if isolation == ReadUncommitted {
		records, err := l.Read(offset, l.HighWatermark(), maxBytes, atLeastOne)
		return records, nil, err
	}
	records, aborted, err := l.partition.log.ReadCommitted(offset, l.MaxReadableOffset(isolation), maxBytes, atLeastOne)
	records, err = l.unlessStale(records, err)
	return records, aborted, err
}

// Read returns whole batches from offset and below limit, committed or not. It takes at most
// maxBytes, unless atLeastOne and the first batch is larger.
func (l *Leader) Read(offset, limit int64, maxBytes int, atLeastOne bool) (storage.Slice, error) {
	return l.unlessStale(l.partition.log.Read(offset, limit, maxBytes, atLeastOne))
}

// unlessStale follows a read, since a former leader's log may have been truncated or deleted.
func (l *Leader) unlessStale(records storage.Slice, err error) (storage.Slice, error) {
	if !l.IsCurrent() {
		records.Release()
		return storage.Slice{}, kerr.NotLeaderForPartition
	}
	return records, err
}

// EndOfEpoch returns the largest epoch not above epoch, and where it ends. Both are -1 for an
// epoch that this leader has not heard of.
func (l *Leader) EndOfEpoch(epoch int32) (found int32, end int64, err error) {
	found, end = -1, -1
	if epoch >= 0 && epoch <= l.epoch {
		found, end = l.partition.log.EndOffsetForEpoch(epoch)
	}
	return found, end, l.unlessResigned(nil)
}

// Earliest is the log start.
func (l *Leader) Earliest() (storage.TimestampAndOffset, error) {
	start := l.LogStartOffset()
	return storage.TimestampAndOffset{Offset: start, Timestamp: -1, LeaderEpoch: l.partition.log.EpochAt(start)}, l.unlessResigned(nil)
}

// Latest is the Limit.
func (l *Leader) Latest(isolation Isolation) (storage.TimestampAndOffset, error) {
	committed := l.HighWatermark()
	return storage.TimestampAndOffset{Offset: l.MaxReadableOffset(isolation), Timestamp: -1, LeaderEpoch: l.epoch}, l.checkSettled(committed)
}

// AtTime finds the first readable record at or after timestamp. Without one, all fields are -1.
func (l *Leader) AtTime(timestamp int64, isolation Isolation) (storage.TimestampAndOffset, error) {
	committed := l.HighWatermark()
	found, ok, err := l.partition.log.OffsetForTime(timestamp, l.MaxReadableOffset(isolation))
	if err == nil && !ok {
		return noOffset, l.checkSettled(committed)
	}
	return found, l.unlessResigned(err)
}

// MaxTimestamp finds the readable record with the largest timestamp. Without one, all fields are -1.
func (l *Leader) MaxTimestamp(isolation Isolation) (storage.TimestampAndOffset, error) {
	committed := l.HighWatermark()
	found, ok, err := l.partition.log.MaxTimestamp(l.MaxReadableOffset(isolation))
	if err != nil {
		return noOffset, l.unlessResigned(err)
	}
	if !ok {
		found = noOffset
	}
	return found, l.checkSettled(committed)
}

var noOffset = storage.TimestampAndOffset{Offset: -1, Timestamp: -1, LeaderEpoch: -1}

// checkSettled refuses answers from a high watermark that may be below the last leader's, so
// that clients never see the end of a log move backwards.
func (l *Leader) checkSettled(committed int64) error {
	if committed < l.epochStartOffset {
		return l.unlessResigned(kerr.OffsetNotAvailable)
	}
	return l.unlessResigned(nil)
}

func (l *Leader) unlessResigned(err error) error {
	if !l.IsCurrent() {
		return kerr.NotLeaderForPartition
	}
	return err
}
