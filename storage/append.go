package storage

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/storage/internal/diskguard"
	"github.com/ikada-io/ikada/storage/internal/epochs"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// ErrCorrupt means that replicated batches are corrupt or out of order. None of them was written.
var ErrCorrupt = errors.New("the replicated batches are corrupt")

// AppendInfo says where a batch is in the log.
type AppendInfo struct {
	BaseOffset int64
	EndOffset  int64 // one past the batch's last offset
	Timestamp  int64 // the largest in the batch
}

// Append is the leader's append. It assigns the next offsets and the leader epoch to a validated
// batch, in place, and writes it. A duplicate of a recent batch or marker is not written again, and
// gets the original's offsets (KIP-98).
//
// Append does not flush. The caller checks FlushDue before it acknowledges the batch. An append
// waits for a sync only in a new log: see lockForAppend and localLog.roll.
func (l *Log) Append(b batch.Batch, leaderEpoch int32) (AppendInfo, error) {
	if err := l.lockForAppend(); err != nil {
		return AppendInfo{}, err
	}
	defer l.mu.Unlock()
	if err := l.writable(); err != nil {
		return AppendInfo{}, err
	}
	if newest := l.local.epochs.history().Last(); leaderEpoch < newest {
		return AppendInfo{}, kafkaerr.New(kerr.NotLeaderForPartition, "leader epoch %d is over: the log has seen epoch %d", leaderEpoch, newest)
	}
	if end := l.LogEndOffset(); end >= maxOffset {
		return AppendInfo{}, kafkaerr.New(kerr.KafkaStorageError, "the log ends at offset %d, and has no offsets left", end)
	}
	original, duplicate, err := l.local.producers.Check(b)
	if duplicate || err != nil {
		return AppendInfo{original.BaseOffset, original.LastOffset + 1, original.Timestamp}, err
	}
	b.AssignOffsets(l.LogEndOffset(), leaderEpoch)
	return AppendInfo{b.BaseOffset(), b.LastOffset() + 1, b.MaxTimestamp()}, l.write(b)
}

// AppendReplicated is the follower's append. It writes whole batches as the leader stored them.
// Offsets that compaction removed may be skipped, and the first batch may start below the log end.
//
// Like Append, it does not flush.
func (l *Log) AppendReplicated(data []byte) error {
	if err := checkCRCs(data); err != nil {
		return err
	}
	if err := l.lockForAppend(); err != nil {
		return err
	}
	defer l.mu.Unlock()
	if err := l.writable(); err != nil || len(data) == 0 {
		return err
	}
	if err := checkOrder(data, l.local.epochs.history(), l.LogEndOffset()); err != nil {
		return err
	}
	l.limitMirroredProducers(l.config.Load())
	return l.write(data)
}

// checkCRCs requires data to be whole batches with correct checksums.
func checkCRCs(data []byte) error {
	for len(data) > 0 {
		b, rest, err := batch.Next(data)
		if err != nil {
			return fmt.Errorf("%w: %w", ErrCorrupt, err)
		}
		if !b.ChecksumValid() {
			return fmt.Errorf("%w: the batch at offset %d fails its CRC check", ErrCorrupt, b.BaseOffset())
		}
		data = rest
	}
	return nil
}

// checkOrder requires the batches' offsets and leader epochs to continue a log that ends at end.
func checkOrder(data []byte, history epochs.History, end int64) error {
	for at := 0; at < len(data); {
		b := batch.Batch(data[at:])
		if b.BaseOffset() < 0 || b.BaseOffset() >= maxOffset || b.LastOffset() < end || at > 0 && b.BaseOffset() < end {
			return fmt.Errorf("%w: offsets %d to %d do not follow offset %d", ErrCorrupt, b.BaseOffset(), b.LastOffset(), end-1)
		}
		var ok bool
		if history, ok = history.Observe(b.LeaderEpoch(), b.BaseOffset(), end); !ok {
			return fmt.Errorf("%w: leader epoch %d at offset %d follows a newer one", ErrCorrupt, b.LeaderEpoch(), b.BaseOffset())
		}
		at, end = at+b.Size(), b.LastOffset()+1
	}
	return nil
}

// write appends checked batches, if the disk has room for them. The caller holds mu.
func (l *Log) write(data []byte) error {
	d, config := l.LogDir(), l.limitRolls(l.config.Load())
	now := d.options.nowMs()
	need, err := l.acquireForAppend(data, config, now)
	if err != nil {
		return err
	}
	defer l.releaseAfterAppend(need)
	err = l.local.append(data, config, now, d.preallocate)
	d.checkpointer.onAppend(int64(len(data)), l.local.dirty.replayBytes.Load())
	return l.fail(err)
}

func onlyMarkers(data []byte) bool {
	for len(data) > 0 && batch.Batch(data).Control() {
		data = data[batch.Batch(data).Size():]
	}
	return len(data) == 0
}

// preallocate reserves space ahead of a busy segment's appends, while the disk has plenty.
func (d *LogDir) preallocate(active *segment.Segment, size int) error {
	length := active.PreallocationNeeded(size)
	if length == 0 || !d.guard.HasAmpleSpace() || d.guard.Acquire(length, diskguard.Ordinary) != nil {
		return nil
	}
	defer d.guard.Release(length)
	return active.Preallocate(length)
}
