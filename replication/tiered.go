package replication

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/storage"
)

// The log of a tiered partition (KIP-405) begins at the local log start offset, and an object store has the records
// before it. Replication knows only the local log: followers start theirs where the leader's starts, and so a new
// replica copies only that. The offset that clients see as the start is in the metadata.

// RemoteLogs reaches the records of tiered partitions that have left the brokers.
type RemoteLogs interface {
	// Read is like storage.Log.ReadCommitted, but never waits for the store. If the batches are not at hand, it returns
	// none, and calls Wake when they are.
	Read(log *metadata.RemoteLog, read RemoteRead) (storage.Slice, []storage.AbortedTxn, error)
	// OffsetForTime and MaxTimestamp are like those of storage.Log.
	OffsetForTime(ctx context.Context, log *metadata.RemoteLog, timestamp, limit int64) (storage.TimestampAndOffset, bool, error)
	MaxTimestamp(ctx context.Context, log *metadata.RemoteLog, limit int64) (storage.TimestampAndOffset, bool, error)
	// DeleteBefore raises the log start offset in the metadata.
	DeleteBefore(ctx context.Context, key metadata.TopicIDPartition, leaderEpoch int32, offset int64) error
}

// RemoteRead asks for the batches from Offset on that end below Limit.
type RemoteRead struct {
	Offset, Limit int64
	MaxBytes      int
	AtLeastOne    bool
	Wake          func()
}

// ErrNoRemoteRecords is the result of RemoteLogs.Read if the store has no batch from Offset to Limit.
var ErrNoRemoteRecords = errors.New("the object store has no records there")

var errNotDownloaded = kafkaerr.New(kerr.KafkaStorageError, "the records are still being downloaded from the object store")

// tieredLog returns the partition's record of the object store if consumers read from there, and otherwise nil.
func (p *Partition) tieredLog() *metadata.RemoteLog {
	if settings := p.settings.Load(); settings == nil || !settings.Tiered {
		return nil
	}
	if log := p.manager.options.Cluster.Image().RemoteLog(p.key); log.IsTiered() {
		return log
	}
	return nil
}

// visibleStart is the first offset that consumers can read, from a replica or from the store.
func (p *Partition) visibleStart() int64 {
	if log := p.tieredLog(); log != nil {
		return log.Copy.Start
	}
	return p.log.LogStartOffset()
}

// consumeTiered is consume for the whole of a partition that may be tiered.
func (p *Partition) consumeTiered(offset, highWatermark int64, isolation Isolation, maxBytes int, atLeastOne bool) (storage.Slice, []storage.AbortedTxn, error) {
	// The local log goes first, because its start may pass the offset at any moment.
	records, aborted, err := p.consume(offset, highWatermark, isolation, maxBytes, atLeastOne)
	log := p.tieredLog()
	if log != nil && offset < log.Copy.Start {
		records.Release()
		return storage.Slice{}, nil, kafkaerr.New(kerr.OffsetOutOfRange, "offset %d is below the log's start, %d", offset, log.Copy.Start)
	}
	if log == nil || !errors.Is(err, kerr.OffsetOutOfRange) {
		return records, aborted, err
	}
	localStart := p.log.LogStartOffset()
	if offset >= localStart {
		return records, aborted, err
	}
	if offset >= log.Copy.End { // This broker's metadata is older than its log, as it may be after a quorum recovery.
		return storage.Slice{}, nil, kerr.NotLeaderForPartition
	}
	// A batch may reach across the local start, so the store is read as far as it goes.
	limit := min(highWatermark, log.Copy.End)
	records, aborted, err = p.manager.options.Remote.Read(log, RemoteRead{offset, limit, maxBytes, atLeastOne, p.wakeReaders})
	if isolation == ReadUncommitted {
		aborted = nil
	}
	if !errors.Is(err, ErrNoRemoteRecords) {
		return records, aborted, err
	}
	if limit < log.Copy.End {
		return storage.Slice{}, nil, nil
	}
	return p.consumeTiered(limit, highWatermark, isolation, maxBytes, atLeastOne)
}

func (p *Partition) wakeReaders() {
	if p.lockUnlessHung() {
		defer p.mu.Unlock()
		p.notifyWatchers()
	}
}

// lookUp runs a search in the local log, and lets combine add the store's result if the partition has records that
// only the store holds. It starts again if the local log start moves meanwhile.
func (p *Partition) lookUp(
	local func() (storage.TimestampAndOffset, bool, error),
	combine func(log *metadata.RemoteLog, localStart int64, found storage.TimestampAndOffset, ok bool) (storage.TimestampAndOffset, bool, error),
) (storage.TimestampAndOffset, bool, error) {
	for {
		localStart := p.log.LogStartOffset()
		found, ok, err := local()
		log := p.tieredLog()
		switch {
		case err != nil || log == nil:
			return found, ok, err
		case localStart != p.log.LogStartOffset():
		case log.Copy.Start >= localStart:
			return found, ok, nil
		case log.Copy.End < localStart:
			return found, false, kerr.NotLeaderForPartition
		default:
			return combine(log, localStart, found, ok)
		}
	}
}

// storeMayReach reports whether a record below the local log start may have a timestamp at or after the given one.
func storeMayReach(log *metadata.RemoteLog, localStart, timestamp int64) bool {
	return localStart > log.LocalStart || log.MaxTimestamp >= timestamp
}

func (p *Partition) offsetForTime(ctx context.Context, timestamp, limit int64) (storage.TimestampAndOffset, bool, error) {
	local := func() (storage.TimestampAndOffset, bool, error) { return p.log.OffsetForTime(timestamp, limit) }
	return p.lookUp(local, func(log *metadata.RemoteLog, localStart int64, found storage.TimestampAndOffset, ok bool) (storage.TimestampAndOffset, bool, error) {
		if storeMayReach(log, localStart, timestamp) {
			if earlier, exists, err := p.manager.options.Remote.OffsetForTime(ctx, log, timestamp, localStart); exists || err != nil {
				return earlier, exists, err
			}
		}
		return found, ok, nil
	})
}

func (p *Partition) maxTimestamp(ctx context.Context, limit int64) (storage.TimestampAndOffset, bool, error) {
	local := func() (storage.TimestampAndOffset, bool, error) { return p.log.MaxTimestamp(limit) }
	return p.lookUp(local, func(log *metadata.RemoteLog, localStart int64, found storage.TimestampAndOffset, ok bool) (storage.TimestampAndOffset, bool, error) {
		if !ok || storeMayReach(log, localStart, found.Timestamp) {
			earlier, exists, err := p.manager.options.Remote.MaxTimestamp(ctx, log, localStart)
			if err != nil || exists && (!ok || earlier.Timestamp >= found.Timestamp) {
				return earlier, exists, err
			}
		}
		return found, ok, nil
	})
}

// deleteFromStore raises the log start offset in the metadata, if the partition is tiered or about to be.
func (l *Leader) deleteFromStore(ctx context.Context, offset int64) error {
	p := l.partition
	if settings := l.Settings(); !settings.Tiered && !settings.RemoteStorage {
		return nil
	}
	if log := p.manager.options.Cluster.Image().RemoteLog(p.key); offset == 0 || log != nil && log.Copy.Start >= offset {
		return nil
	}
	return p.manager.options.Remote.DeleteBefore(ctx, p.key, l.epoch, offset)
}

// continueAfterStore starts a log that ends below the records in the store afresh, after them. Such a log is that of
// a new replica in a restore, or of a leader that has lost records. Their offsets must not be used again. It is called
// by a job, for a partition without a role.
func (p *Partition) continueAfterStore(leading bool) error {
	log, restoring := p.manager.options.Cluster.Image().RemoteLog(p.key), p.state.Mirror.Restoring()
	isEmpty := p.log.LogEndOffset() == p.log.LogStartOffset()
	if log == nil || p.log.LogEndOffset() >= log.RestoreFrom() || (!leading || !log.Tiered) && (!restoring || !isEmpty) {
		return nil
	}
	if !restoring {
		p.logger().Warn("the log ends before the records in the object store do; continuing after those",
			zap.Int64("end", p.log.LogEndOffset()), zap.Int64("store_end", log.RestoreFrom()))
	}
	return p.log.TruncateFullyAndStartAt(log.RestoreFrom(), nil)
}
