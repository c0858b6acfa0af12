package storage

import (
	"errors"
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/storage/internal/diskguard"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// ErrCorrupt means that replicated data is damaged or out of order. None of it was written.
var ErrCorrupt = errors.New("the replicated batches are corrupt")

// AppendInfo is where a batch is in the log.
type AppendInfo struct {
	BaseOffset int64
	EndOffset  int64 // one past the batch's last offset
	Timestamp  int64 // the batch's largest
}

// Append stamps an admitted batch, in place, with the next offsets and the epoch, and writes it. A
// batch or marker that has come before is not written again, and gets its original place.
func (l *Log) Append(b batch.Batch, leaderEpoch int32) (AppendInfo, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.writable(); err != nil {
		return AppendInfo{}, err
	}
	if newest := l.epochs().Last(); leaderEpoch < newest {
		return AppendInfo{}, kafkaerr.New(kerr.NotLeaderForPartition, "leader epoch %d is over: the log has seen epoch %d", leaderEpoch, newest)
	}
	original, repeated, err := l.producers.Check(b)
	if repeated || err != nil {
		return AppendInfo{original.BaseOffset, original.LastOffset + 1, original.Timestamp}, err
	}
	b.AssignOffsets(l.LogEndOffset(), leaderEpoch)
	return AppendInfo{b.BaseOffset(), b.LastOffset() + 1, b.MaxTimestamp()}, l.write(b)
}

// AppendReplicated writes whole batches as the leader stored them. Offsets may be skipped, and the
// first batch may start below End.
func (l *Log) AppendReplicated(data []byte) error {
	for rest := data; len(rest) > 0; {
		b, after, err := batch.Next(rest)
		if err != nil {
			return fmt.Errorf("%w: %w", ErrCorrupt, err)
		}
		if !b.ChecksumValid() {
			return fmt.Errorf("%w: the batch at offset %d fails its CRC check", ErrCorrupt, b.BaseOffset())
		}
		rest = after
	}
	return l.appendCopied(data)
}

func (l *Log) appendCopied(data []byte) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.writable(); err != nil || len(data) == 0 {
		return err
	}
	history, end := l.epochs(), l.LogEndOffset()
	for at := 0; at < len(data); {
		b := batch.Batch(data[at:])
		if b.BaseOffset() < 0 || b.LastOffset() < end || at > 0 && b.BaseOffset() < end {
			return fmt.Errorf("%w: offsets %d to %d do not follow offset %d", ErrCorrupt, b.BaseOffset(), b.LastOffset(), end-1)
		}
		var ok bool
		if history, ok = history.Observe(b.LeaderEpoch(), b.BaseOffset(), end); !ok {
			return fmt.Errorf("%w: leader epoch %d at offset %d follows a newer one", ErrCorrupt, b.LeaderEpoch(), b.BaseOffset())
		}
		at, end = at+b.Size(), b.LastOffset()+1
	}
	return l.write(data)
}

// write appends checked batches, with one system call for each segment that they go to.
func (l *Log) write(data []byte) error {
	config, size := l.config.Load(), int64(len(data))
	claim := diskguard.Ordinary
	// An open transaction holds back retention, so its marker must pass to let the disk be freed.
	if config.UsesReserve || onlyMarkers(data) {
		claim = diskguard.Internal
	}
	if err := l.logDir.guard.Acquire(size, claim); err != nil {
		return err
	}
	defer l.logDir.guard.Release(size)

	now, history := l.manager.now(), l.history.Load()
	for len(data) > 0 {
		if err := l.rollFor(data, config, now); err != nil {
			return l.logDir.fail(err)
		}
		run := fitting(data, l.active().Info(), config)
		if err := l.writeRun(data[:run], config, now); err != nil {
			return l.logDir.fail(err)
		}
		data = data[run:]
	}
	l.appended(size, now)
	if end := l.LogEndOffset(); config.FlushMessages > 1 && end-max(l.FlushedOffset(), l.flushDueAt.Load()) >= config.FlushMessages {
		l.flushDueAt.Store(end)
	}
	if l.history.Load() != history {
		return l.noteEpochs()
	}
	return nil
}

func onlyMarkers(data []byte) bool {
	for len(data) > 0 && batch.Batch(data).Control() {
		data = data[batch.Batch(data).Size():]
	}
	return len(data) == 0
}

// fitting is the length of the batches that go into a segment, the first in any case.
func fitting(data []byte, s segment.Info, config *Config) int {
	length := batch.Batch(data).Size()
	for length < len(data) {
		b := batch.Batch(data[length:])
		if s.Size+int64(length+b.Size()) > config.segmentBytes() || b.LastOffset()-s.BaseOffset > math.MaxInt32 {
			break
		}
		length += b.Size()
	}
	return length
}

func (l *Log) writeRun(data []byte, config *Config, now int64) error {
	active := l.active()
	if err := l.preallocate(active, len(data)); err != nil {
		return err
	}
	at := segment.Cursor{Position: active.Info().Size, Offset: l.LogEndOffset()}
	if err := active.Append(data, config.IndexIntervalBytes, now); err != nil {
		return err
	}
	for len(data) > 0 {
		b := batch.Batch(data)
		if b.BaseOffset() != l.LogEndOffset() {
			l.skippedTo.Store(b.LastOffset() + 1)
			l.mustSave, l.urgent = true, true
		}
		l.tail.Add(at, b)
		l.account(b[:b.Size()], now)
		at, data = segment.Cursor{Position: at.Position + int64(b.Size()), Offset: l.LogEndOffset()}, data[b.Size():]
	}
	return nil
}

// account moves the log's end past a stored batch, unless its epoch is out of order.
func (l *Log) account(b batch.Batch, now int64) bool {
	history := l.epochs()
	if n := len(history); n == 0 || history[n-1].Epoch != b.LeaderEpoch() || history[n-1].StartOffset > l.LogEndOffset() {
		history, ok := history.Observe(b.LeaderEpoch(), b.BaseOffset(), l.LogEndOffset())
		if !ok {
			return false
		}
		l.setEpochs(history)
	}
	if abort, aborted := l.producers.Update(b, now); aborted {
		l.active().TxnIndex().Add(abort)
		l.abortedTo.Store(abort.LastOffset + 1)
	}
	if b.Control() {
		l.producers.OnHighWatermark(l.HighWatermark()) // on a follower nobody asks for Stable
	}
	l.end.Store(b.LastOffset() + 1)
	return true
}

func (l *Log) preallocate(active *segment.Segment, size int) error {
	guard, length := l.logDir.guard, active.PreallocationNeeded(size)
	if length == 0 || !guard.HasAmpleSpace() || guard.Acquire(length, diskguard.Ordinary) != nil {
		return nil
	}
	defer guard.Release(length)
	return active.Preallocate(length)
}
