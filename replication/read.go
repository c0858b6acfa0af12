package replication

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/storage"
)

// Isolation is a consumer's isolation level, which says how far it may read.
type Isolation bool

const (
	// ReadUncommitted reads up to the high watermark.
	ReadUncommitted Isolation = false
	// ReadCommitted reads up to the last stable offset, where the first open transaction begins.
	ReadCommitted Isolation = true
)

// LogStartOffset is the first offset that the log holds.
func (p *Partition) LogStartOffset() int64 { return p.log.LogStartOffset() }

// LogEndOffset is the offset that the next record gets.
func (p *Partition) LogEndOffset() int64 { return p.log.LogEndOffset() }

// HighWatermark is the offset below which this replica knows every record to be committed. A
// follower learns it from responses to its fetches, so it may be behind the leader's.
func (p *Partition) HighWatermark() int64 { return p.log.HighWatermark() }

func (p *Partition) maxReadableOffset(isolation Isolation, highWatermark int64) int64 {
	if isolation == ReadCommitted {
		return min(p.log.LastStableOffset(), highWatermark)
	}
	return highWatermark
}

// consume skips the batches that compaction has emptied, as long as anything follows them, because kafka-go loses
// its position after a response without records. The last one lets a consumer reach the end of the log.
func (p *Partition) consume(offset, highWatermark int64, isolation Isolation, maxBytes int, atLeastOne bool) (records storage.Slice, aborted []storage.AbortedTxn, err error) {
	limit := p.maxReadableOffset(isolation, highWatermark)
	for {
		if isolation == ReadCommitted {
			records, aborted, err = p.log.ReadCommitted(offset, limit, maxBytes, atLeastOne)
		} else {
			records, err = p.log.Read(offset, limit, maxBytes, atLeastOne)
		}
		if !records.HasNoRecords() || records.Next() >= limit {
			break
		}
		offset = p.log.SkipEmptyBatches(records.Next(), limit)
		records.Release()
	}
	if records.Len() > 0 && p.noteRead(offset) {
		if err := p.log.VerifyBatch(offset); err != nil {
			records.Release()
			return storage.Slice{}, nil, err
		}
	}
	return records, aborted, err
}

// endOfEpoch is Leader.EndOfEpoch, for a replica whose role has the epoch current.
func (p *Partition) endOfEpoch(epoch, current int32) (found int32, end int64) {
	if epoch < 0 || epoch > current {
		return -1, -1
	}
	return p.log.EndOffsetForEpoch(epoch)
}

// A Leader's reads are those of its Partition, for a caller that must be answered by the leader of
// one epoch. Each checks afterwards that the epoch still lasts, because a former leader's log may
// have been truncated or deleted.

// LogStartOffset is the first offset that consumers can read. That of a tiered partition is below the Partition's.
func (l *Leader) LogStartOffset() int64 { return l.partition.visibleStart() }

// LogEndOffset is that of the Partition.
func (l *Leader) LogEndOffset() int64 { return l.partition.LogEndOffset() }

// HighWatermark is the offset below which every record is committed. It stops with the epoch.
func (l *Leader) HighWatermark() int64 { return l.highWatermark.Load() }

// MaxReadableOffset is the offset below which a consumer may read.
func (l *Leader) MaxReadableOffset(isolation Isolation) int64 {
	return l.partition.maxReadableOffset(isolation, l.HighWatermark())
}

// Consume returns whole batches for a consumer, from offset and below MaxReadableOffset. They take at
// most maxBytes, unless atLeastOne and the first is larger. With ReadCommitted it also lists the
// aborted transactions among them. The caller must release the batches.
func (l *Leader) Consume(offset int64, isolation Isolation, maxBytes int, atLeastOne bool) (storage.Slice, []storage.AbortedTxn, error) {
	return l.ConsumeBelow(offset, l.HighWatermark(), isolation, maxBytes, atLeastOne)
}

// ConsumeBelow is Consume for the batches that end below limit.
func (l *Leader) ConsumeBelow(offset, limit int64, isolation Isolation, maxBytes int, atLeastOne bool) (storage.Slice, []storage.AbortedTxn, error) {
	records, aborted, err := l.partition.consumeTiered(offset, min(limit, l.HighWatermark()), isolation, maxBytes, atLeastOne)
	records, err = l.recordsIfCurrent(records, err)
	return records, aborted, err
}

// Read is like Consume, but returns the batches below limit whether or not they are committed. A
// coordinator loads its state with it. Batches that must first come from an object store give a retriable error.
func (l *Leader) Read(offset, limit int64, maxBytes int, atLeastOne bool) (storage.Slice, error) {
	if l.Settings().Tiered && offset < l.partition.LogStartOffset() {
		records, _, err := l.ConsumeBelow(offset, limit, ReadUncommitted, maxBytes, atLeastOne)
		if err == nil && records.Len() == 0 && offset < limit && atLeastOne {
			err = errNotDownloaded
		}
		return records, err
	}
	return l.recordsIfCurrent(l.partition.log.Read(offset, limit, maxBytes, atLeastOne))
}

// PeekCommitted returns the first batch from offset on that is local and below the last stable offset, with the aborted
// transactions that overlap it. Unlike Consume it reads no records, and does not count as a consumer's read.
func (l *Leader) PeekCommitted(offset int64) (storage.Slice, []storage.AbortedTxn, error) {
	records, aborted, err := l.partition.log.ReadCommitted(offset, l.MaxReadableOffset(ReadCommitted), 1, true)
	records, err = l.recordsIfCurrent(records, err)
	return records, aborted, err
}

// EndOfEpoch returns the largest leader epoch that is not above epoch, and the offset at which it
// ends, as OffsetForLeaderEpoch does. Both are -1 for an epoch that this leader has not heard of.
func (l *Leader) EndOfEpoch(epoch int32) (found int32, end int64, err error) {
	found, end = l.partition.endOfEpoch(epoch, l.epoch)
	return found, end, l.errIfCurrent(nil)
}

// recordsIfCurrent passes on the result of a read, unless the epoch is over.
func (l *Leader) recordsIfCurrent(records storage.Slice, err error) (storage.Slice, error) {
	if !l.IsCurrent() {
		records.Release()
		return storage.Slice{}, kerr.NotLeaderForPartition
	}
	return records, err
}

// errIfCurrent passes on err, which may be nil, unless the epoch is over.
func (l *Leader) errIfCurrent(err error) error {
	if !l.IsCurrent() {
		return kerr.NotLeaderForPartition
	}
	return err
}
