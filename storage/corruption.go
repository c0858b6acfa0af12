package storage

import (
	"errors"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

const (
	// verifyBytes is how much Verify checksums at once.
	verifyBytes = 4 << 20
	// scrubPause lies between the scrubber's passes over the store.
	scrubPause = 6 * time.Hour
	// scrubVisitBytes is what opening a segment counts for, so that many tiny ones are paced too.
	scrubVisitBytes = 64 << 10
)

// FirstCorruptOffset is the first offset that cannot be trusted. The mark survives restarts, and goes when
// TruncateTo, Reset or retention drops that offset, or by Absolve. A damaged log still takes
// appends, and serves the batches that are intact.
func (l *Log) FirstCorruptOffset() (offset int64, damaged bool) {
	offset = l.damage.Load()
	if offset == none {
		return 0, false
	}
	return max(offset, l.LogStartOffset()), true
}

// VerifyAt checksums the batches from offset again: the first few megabytes now, and the rest of
// their segment as it is read.
func (l *Log) VerifyAt(offset int64) {
	l.distrust(offset)
	slice, _ := l.Read(offset, l.LogEndOffset(), verifyBytes, true) // marks the damage that it finds
	slice.Release()
}

// VerifyFrom checksums every batch from offset to the present end, for as long as wanted holds.
func (l *Log) VerifyFrom(offset int64, wanted func() bool) error {
	segments, end := l.view().segments, l.LogEndOffset()
	for _, s := range segments[segmentIndexFor(segments, offset):] {
		l.distrust(s.BaseOffset())
	}
	for wanted() {
		if offset = max(offset, l.LogStartOffset()); offset >= end {
			break
		}
		slice, err := l.Read(offset, end, verifyBytes, true)
		slice.Release()
		if offset >= l.LogStartOffset() && (err != nil || slice.Len() == 0) {
			return err
		}
		offset = slice.Next()
	}
	return nil
}

// ClearCorruptionIfIntact clears the damage mark if every batch from there on is sound. It is for a log that has
// no other replica to be compared with: what it may have lost is gone either way.
func (l *Log) ClearCorruptionIfIntact(wanted func() bool) error {
	marked := l.damage.Load()
	if marked == none {
		return nil
	}
	if err := l.VerifyFrom(marked, wanted); err != nil || !wanted() {
		return err
	}
	return l.updateAndCheckpoint(func() { l.damage.CompareAndSwap(marked, none) })
}

func (l *Log) distrust(offset int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.segments[segmentIndexFor(l.segments, offset)].ResetVerified()
	l.tail.Clear()
}

func isCorruption(err error) bool {
	_, ok := errors.AsType[*segment.Corruption](err)
	return ok
}

// reportCorruption reports whether err is damage, found in v, and if so marks the log. No lock may be held.
func (l *Log) reportCorruption(v view, err error) bool {
	damage, ok := errors.AsType[*segment.Corruption](err)
	if !ok {
		return false
	}
	if l.markDamage(v, damage) && l.manager.options.OnCorruption != nil {
		l.manager.options.OnCorruption(l)
	}
	return true
}

// markDamage reports whether the mark is new or lower.
func (l *Log) markDamage(v view, damage *segment.Corruption) bool {
	l.checkpointMu.Lock()
	defer l.checkpointMu.Unlock()
	offset := damage.At.Offset
	if now := l.view(); now.closed || now.truncations != v.truncations || offset < now.segments[0].BaseOffset() {
		return false
	}
	if marked := l.damage.Load(); marked != none && marked <= offset {
		return false
	}
	l.distrust(offset)
	l.lowerDamage(offset, damage)
	_ = l.save(nil) // the store reports a failure
	return true
}

func (l *Log) lowerDamage(offset int64, cause error) {
	l.manager.options.Logger.Error("a log is damaged", zap.String("log", l.dir), zap.Int64("offset", offset), zap.Error(cause))
	if marked := l.damage.Load(); marked == none || offset < marked {
		l.damage.Store(offset)
	}
}

// each visits a segment's batches, checksummed, at the throttle's pace and with no lock held.
func (v view) each(s *segment.Segment, pace throttle, visit func(batch.Batch) error) error {
	scan, err := s.Scan(v.history)
	if err != nil {
		return err
	}
	defer scan.Close()
	return scan.Each(func(b batch.Batch) error {
		if err := pace(len(b)); err != nil {
			return err
		}
		return visit(b)
	})
}
