package storage

import (
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/storage/internal/compaction"
	"github.com/ikada-io/ikada/storage/internal/diskguard"
	"github.com/ikada-io/ikada/storage/internal/producers"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// TruncateTo durably removes the batches that hold offset or a later one, with their leader epochs,
// producer state and corruption mark. If offset is below the log start offset, the log starts again,
// empty, at offset.
//
// Later appends go to a new file, so that a send still in flight can never pick up their bytes.
func (l *Log) TruncateTo(offset int64) error {
	if offset < 0 {
		return fmt.Errorf("the log %s cannot be truncated to offset %d", l.Dir(), offset)
	}
	v := l.view()
	err := l.exclusively(func() error {
		if offset >= l.LogEndOffset() {
			return l.fail(l.local.truncateAtEnd(offset))
		}
		point, err := l.local.findTruncationPoint(offset)
		if err != nil {
			return err // Nothing has been written, so the directory has not failed.
		}
		return l.fail(l.local.truncate(point))
	})
	if l.reportCorruption(v, err) {
		return kafkaerr.New(kerr.CorruptMessage, "%v", err)
	}
	return err
}

// TruncateFullyAndStartAt durably removes everything, and starts the log again at start.
// producerState is the leader's ProducerSnapshot for that offset, or nil.
func (l *Log) TruncateFullyAndStartAt(start int64, producerState []byte) error {
	if start < 0 || start >= maxOffset {
		return fmt.Errorf("the log %s cannot restart at offset %d", l.Dir(), start)
	}
	var snapshot producerSnapshot
	if len(producerState) > 0 {
		if err := frame.Open(producerState, &snapshot); err != nil {
			return fmt.Errorf("reading the leader's producer state: %w", err)
		}
		// The state goes into the segment's snapshot and into two checkpoints, which the log has not claimed.
		guard, need := l.LogDir().guard, producerRoom(len(snapshot.Producers)).Times(3)
		if err := guard.AcquireRoom(need, diskguard.Internal); err != nil {
			return err
		}
		defer guard.ReleaseRoom(need)
		defer l.lockAndUpdateClaim()
	}
	return l.exclusively(func() error { return l.fail(l.local.restartAt(start, snapshot.Producers)) })
}

// truncationPoint is the place at which a log is cut off.
type truncationPoint struct {
	segment int // the index of the segment that the cut is in
	cursor  segment.Cursor
	end     int64 // the new log end offset
}

// findTruncationPoint finds where the batches that reach offset begin. Corruption on the way there
// lowers the point only if the log is already marked as corrupt by then. Otherwise it is an error,
// because the log would lose records that the partition relies on it to have.
func (l *localLog) findTruncationPoint(offset int64) (truncationPoint, error) {
	index, start := l.segments.list.IndexFor(offset), l.offsets.LogStart()
	s := l.segments.list[index]
	if offset <= max(start, s.BaseOffset()) {
		return truncationPoint{segment: index, end: offset}, nil
	}
	cursor, end, err := s.FindTruncationPoint(offset, l.epochSnapshot())
	if isCorruption(err) && (end >= offset || l.corruption.covers(offset)) {
		err = nil
	}
	return truncationPoint{index, cursor, max(end, start)}, err
}

// truncateAtEnd is a truncation that removes no batch, but perhaps empty epochs or the corruption mark.
func (l *localLog) truncateAtEnd(offset int64) error {
	if history := l.epochs.history(); len(history.Before(offset)) < len(history) {
		l.epochs.set(history.Before(offset))
		if err := l.saveEpochs(); err != nil {
			return err
		}
	}
	if at, corrupt := l.corruption.first(l.offsets.LogStart()); corrupt && at >= offset {
		l.corruption.clear()
		return l.checkpoint()
	}
	return nil
}

func (l *localLog) truncate(point truncationPoint) error {
	kept, end := point.segment, point.end
	if end <= l.offsets.LogStart() {
		l.corruption.clear()
		l.producers = producers.Restore(l.producers.SnapshotBelow(end))
		// A higher value would keep a leader from noticing that the log, as it fills again, misses a tombstone.
		l.cleaning.cleanedOffset.Store(min(l.cleaning.cleanedOffset.Load(), end-1))
		return l.commitTruncation(0, end)
	}
	if point.cursor.Position > 0 {
		if err := l.segments.list[kept].TruncateTo(point.cursor); err != nil {
			return err
		}
		kept++
	}
	if !l.corruption.covers(end - 1) {
		l.corruption.clear()
	}
	// The producers of committed batches may have been forgotten since, with a transaction that is now open again.
	if l.producers.Reaches(end) || end < l.offsets.HighWatermark() {
		rollback := producerRollback{l.files, l.segments.list[:kept], &l.producers, l.cleaning.cleanedOffset.Load()}
		state, err := rollback.stateAt(end, l.dirty.now().UnixMilli())
		if err != nil {
			return err
		}
		l.producers = state
	}
	return l.commitTruncation(kept, end)
}

func (l *localLog) restartAt(start int64, snapshot []producers.Producer) error {
	if err := l.offsets.Restore(start, start, start); err != nil {
		return err
	}
	l.corruption.clear()
	l.epochs.set(nil)
	l.producers = producers.Restore(snapshot)
	l.cleaning.cleanedOffset.Store(none)
	l.cleaning.progress = compaction.Progress{}
	return l.commitTruncation(0, start)
}

// commitTruncation keeps the first segments, and continues the log in a new segment at end. A
// checkpoint announces the truncation before any batch is removed, so that a crash cannot leave a
// part of the removed batches in the log.
func (l *localLog) commitTruncation(kept int, end int64) error {
	if err := errors.Join(l.offsets.TruncateTo(end), l.removeFlushNote()); err != nil {
		return err
	}
	removed := l.segments.list[kept:]
	l.segments.replace(kept, len(l.segments.list))
	l.segments.truncations++
	if stream := l.stream.Load(); stream != nil {
		stream.Truncated()
	}
	l.flushes.truncateTo(end)
	l.epochs.set(l.epochs.history().Before(end))
	l.cleaning.progress.FirstDirtyOffset = min(l.cleaning.progress.FirstDirtyOffset, end)
	l.requestedStart = min(l.requestedStart, end)

	c, err := l.beginCheckpoint()
	if err == nil {
		c.state.Segments, c.state.Truncating = append(c.state.Segments, segment.Empty(end)), true
		err = l.finishCheckpoint(c)
	}
	if err == nil {
		err = l.files.removeSegments(removed)
	}
	if err == nil {
		err = l.finishTruncation()
	}
	if len(l.segments.list) == 0 { // After a failure, readers still need an active segment.
		l.segments.list = removed
	}
	return err
}

// finishTruncation shortens the last kept segment's file and starts the new active segment. The
// files of the later segments are already gone.
func (l *localLog) finishTruncation() error {
	if len(l.segments.list) > 0 {
		if err := errors.Join(l.segments.active().Trim(), l.segments.active().Sync()); err != nil {
			return err
		}
	}
	if err := l.addSegment(l.offsets.LogEnd()); err != nil {
		return err
	}
	return l.checkpoint()
}
