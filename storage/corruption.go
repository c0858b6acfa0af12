package storage

import (
	"errors"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/storage/internal/segment"
)

// FirstCorruptOffset returns the first offset that cannot be trusted, if the log is marked as
// corrupt. The mark survives restarts. It is cleared when a truncation or retention removes that
// offset, or by Repair or ClearCorruptionIfIntact. A marked log still takes appends, and serves the
// batches that are intact.
func (l *Log) FirstCorruptOffset() (offset int64, corrupt bool) {
	return l.local.corruption.first(l.LogStartOffset())
}

// LayoutVersion rises whenever segments are replaced or removed. Until it does, a batch that could not
// be read will stay so.
func (l *Log) LayoutVersion() int64 { return l.local.segments.version.Load() }

// ClearCorruptionIfIntact clears the corruption mark if every batch from there on is intact, and no segment
// is missing between two others. It is for a partition's only replica: whatever that may have lost at its
// start or end, there is no copy to restore it from.
func (l *Log) ClearCorruptionIfIntact(wanted func() bool) error {
	if err := l.AcceptCompactionGaps(); err != nil {
		return err
	}
	mark := &l.local.corruption.offset
	marked := mark.Load()
	if marked == none {
		return nil
	}
	if err := l.VerifyFrom(marked, wanted); err != nil || !wanted() {
		return err
	}
	return l.updateAndCheckpoint(func() { mark.CompareAndSwap(marked, none) })
}

// reportCorruption returns whether err, which came from reading v, is corruption. If it is, it
// marks the log and calls Options.OnCorruption, so the caller must hold none of the log's locks.
func (l *Log) reportCorruption(v view, err error) bool {
	corruption, ok := errors.AsType[*segment.Corruption](err)
	if !ok {
		l.failIfUnreadable(err)
		return false
	}
	if onCorruption := l.LogDir().options.OnCorruption; l.markCorrupt(v, corruption) && onCorruption != nil {
		onCorruption(l)
	}
	return true
}

// markCorrupt durably marks the log, and reports whether the mark is new or lower. It ignores what
// was found in batches that have been truncated or deleted since v.
func (l *Log) markCorrupt(v view, corruption *segment.Corruption) bool {
	l.checkpointMu.Lock()
	defer l.checkpointMu.Unlock()
	offset, current := corruption.At.Offset, l.view()
	if l.closed.Load() || current.truncations != v.truncations || offset < current.segments[0].BaseOffset() {
		return false
	}
	if l.local.corruption.covers(offset) {
		l.local.corruption.noteHighest(offset, current.truncations)
		return false
	}
	l.resetVerified(offset)
	l.local.markCorrupt(offset, corruption)
	_ = l.checkpointWith(nil) // The log directory reports a failure.
	return true
}

func (l *localLog) markCorrupt(offset int64, cause error) {
	l.files.shared.Logger.Error("a log is corrupt", zap.String("log", l.files.dir), zap.Int64("offset", offset), zap.Error(cause))
	if l.corruption.noteHighest(offset, l.segments.truncations); !l.corruption.covers(offset) {
		l.corruption.offset.Store(offset)
	}
}

func isCorruption(err error) bool {
	_, ok := errors.AsType[*segment.Corruption](err)
	return ok
}

// stateLost is the corruption mark of a log that has lost its checkpoint, and so may lack whole segments and
// parts of its epoch history. It lies below every offset, so that no other mark replaces it, and so that a
// binary of any level takes the log to be corrupt from its start.
const stateLost = -2

// corruptionMark is the lowest offset at which a log is known to be corrupt. It changes under
// Log.checkpointMu, and can be read without a lock.
type corruptionMark struct {
	offset atomic.Int64 // or none, or stateLost
	// highest is the highest offset at which this process has found corruption, while the log's count of
	// truncations was highestAt. It becomes the mark if retention deletes the marked segment.
	highest, highestAt int64
}

func (m *corruptionMark) noteHighest(offset, truncations int64) {
	if m.highestAt != truncations || offset > m.highest {
		m.highest, m.highestAt = offset, truncations
	}
}

// afterDeleting returns the mark for a log once so many of its first segments are deleted.
func (m *corruptionMark) afterDeleting(v view, deleted int) int64 {
	base := v.segments[deleted].BaseOffset()
	switch marked := m.offset.Load(); {
	case marked == none || marked >= base, marked == stateLost && (deleted == 0 || v.mayLackSegmentFrom(deleted)):
		return marked
	case marked == stateLost:
		return base // The batches that remain have not been verified.
	case m.highestAt == v.truncations && m.highest >= base:
		return m.highest
	}
	return none
}

// first returns the first corrupt offset that can be read. The mark itself may be lower, because
// the first segment may begin below the log start offset.
func (m *corruptionMark) first(logStart int64) (offset int64, corrupt bool) {
	if offset = m.offset.Load(); offset == none {
		return 0, false
	}
	return max(offset, logStart), true
}

// covers reports whether the mark is at or below offset.
func (m *corruptionMark) covers(offset int64) bool {
	marked := m.offset.Load()
	return marked != none && marked <= offset
}

func (m *corruptionMark) isStateLost() bool { return m.offset.Load() == stateLost }

func (m *corruptionMark) clear() { m.offset.Store(none) }
