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

// Damage is the first offset that cannot be trusted. The mark survives restarts, and goes when
// TruncateTo, Reset or retention drops that offset, or by Absolve. A damaged log still takes
// appends, and serves the batches that are intact.
func (l *Log) Damage() (offset int64, damaged bool) {
	offset = l.damage.Load()
	if offset == none {
		return 0, false
	}
	return max(offset, l.Start()), true
}

// Verify checksums the batches from offset again: the first few megabytes now, and the rest of
// their segment as it is read.
func (l *Log) Verify(offset int64) {
	l.distrust(offset)
	slice, _ := l.Read(offset, l.End(), verifyBytes, true) // marks the damage that it finds
	slice.Release()
}

// Audit checksums every batch from offset to the present end, for as long as wanted holds.
func (l *Log) Audit(offset int64, wanted func() bool) error {
	segments, end := l.view().segments, l.End()
	for _, s := range segments[covering(segments, offset):] {
		l.distrust(s.Base())
	}
	for wanted() {
		if offset = max(offset, l.Start()); offset >= end {
			break
		}
		slice, err := l.Read(offset, end, verifyBytes, true)
		slice.Release()
		if offset >= l.Start() && (err != nil || slice.Len() == 0) {
			return err
		}
		offset = slice.Next()
	}
	return nil
}

// Absolve clears the damage mark if every batch from there on is sound. It is for a log that has
// no other replica to be compared with: what it may have lost is gone either way.
func (l *Log) Absolve(wanted func() bool) error {
	marked := l.damage.Load()
	if marked == none {
		return nil
	}
	if err := l.Audit(marked, wanted); err != nil || !wanted() {
		return err
	}
	return l.amend(func() { l.damage.CompareAndSwap(marked, none) })
}

func (l *Log) distrust(offset int64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.segments[covering(l.segments, offset)].Distrust()
	l.tail.Clear()
}

func isDamage(err error) bool {
	_, ok := errors.AsType[*segment.Damage](err)
	return ok
}

// noteDamage reports whether err is damage, found in v, and if so marks the log. No lock may be held.
func (l *Log) noteDamage(v view, err error) bool {
	damage, ok := errors.AsType[*segment.Damage](err)
	if !ok {
		return false
	}
	if l.markDamage(v, damage) && l.store.options.OnDamage != nil {
		l.store.options.OnDamage(l)
	}
	return true
}

// markDamage reports whether the mark is new or lower.
func (l *Log) markDamage(v view, damage *segment.Damage) bool {
	l.saving.Lock()
	defer l.saving.Unlock()
	offset := damage.At.Offset
	if now := l.view(); now.closed || now.cuts != v.cuts || offset < now.segments[0].Base() {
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
	l.store.options.Logger.Error("a log is damaged", zap.String("log", l.dir), zap.Int64("offset", offset), zap.Error(cause))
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
