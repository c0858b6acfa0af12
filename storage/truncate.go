package storage

import (
	"errors"
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/storage/internal/compaction"
	"github.com/ikada-io/ikada/storage/internal/epochs"
	"github.com/ikada-io/ikada/storage/internal/producers"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// TruncateTo durably drops the batches that hold offsets at or past offset, with their epochs,
// producer state and damage. Below Start, the log restarts empty at offset. Later appends go to a
// new file, so that a send still in flight can never pick up their bytes.
func (l *Log) TruncateTo(offset int64) error {
	if offset < 0 {
		return fmt.Errorf("the log %s cannot be truncated to offset %d", l.dir, offset)
	}
	v := l.view()
	err := l.exclusively(func() error {
		if offset >= l.LogEndOffset() {
			return l.truncateAtEnd(offset)
		}
		kept := segmentIndexFor(l.segments, offset)
		cut, end, err := l.findCut(l.segments[kept], offset)
		if err != nil {
			return err
		}
		return l.logDir.fail(l.truncate(kept, cut, end))
	})
	if l.reportCorruption(v, err) {
		return kafkaerr.New(kerr.CorruptMessage, "%v", err)
	}
	return err
}

// truncateAtEnd has no batches to drop.
func (l *Log) truncateAtEnd(offset int64) error {
	if kept := l.epochs().Before(offset); len(kept) < len(l.epochs()) {
		l.setEpochs(kept)
		if err := l.noteEpochs(); err != nil {
			return err
		}
	}
	if at, damaged := l.FirstCorruptOffset(); damaged && at >= offset {
		l.damage.Store(none)
		return l.logDir.fail(l.saveLocked())
	}
	return nil
}

// findCut lets damage below offset lower the cut only in a log already known to be damaged there.
// Any other would lose records that it is trusted to have.
func (l *Log) findCut(s *segment.Segment, offset int64) (cut segment.Cursor, end int64, err error) {
	if offset <= max(l.LogStartOffset(), s.BaseOffset()) {
		return segment.Cursor{}, offset, nil
	}
	cut, end, err = s.FindTruncationPoint(offset, l.known())
	if at, damaged := l.FirstCorruptOffset(); isCorruption(err) && (end >= offset || damaged && at <= offset) {
		err = nil
	}
	return cut, max(end, l.LogStartOffset()), err
}

// truncate keeps the segments before the given one, and that one up to the cut.
func (l *Log) truncate(kept int, cut segment.Cursor, end int64) error {
	if end <= l.LogStartOffset() {
		l.start.Store(end)
		l.damage.Store(none)
		l.producers = producers.Restore(l.producers.SnapshotBelow(end))
		return l.cutAt(0, end)
	}
	if cut.Position > 0 {
		if err := l.segments[kept].TruncateTo(cut); err != nil {
			return err
		}
		kept++
	}
	if l.damage.Load() >= end {
		l.damage.Store(none)
	}
	if err := l.rollBackProducers(l.segments[:kept], end); err != nil {
		return err
	}
	return l.cutAt(kept, end)
}

// TruncateFullyAndStartAt durably drops everything and restarts the log, empty, at start. producerState is a result
// of ProducersBelow, or nil.
func (l *Log) TruncateFullyAndStartAt(start int64, producerState []byte) error {
	if start < 0 {
		return fmt.Errorf("the log %s cannot restart at offset %d", l.dir, start)
	}
	var snapshot producerSnapshot
	if len(producerState) > 0 {
		if err := frame.Open(producerState, &snapshot); err != nil {
			return fmt.Errorf("reading the leader's producer state: %w", err)
		}
	}
	return l.exclusively(func() error {
		l.start.Store(start)
		l.damage.Store(none)
		l.cleaned.Store(none)
		l.setEpochs(nil)
		l.producers, l.progress = producers.Restore(snapshot.Producers), compaction.Progress{}
		return l.logDir.fail(l.cutAt(0, start))
	})
}

// ProducerSnapshot encodes the producer state for the offsets below offset, for another log's Reset.
func (l *Log) ProducerSnapshot(offset int64) []byte {
	l.mu.Lock()
	defer l.mu.Unlock()
	return frame.Seal(producerSnapshot{l.producers.SnapshotBelow(offset)})
}

// cutAt keeps the first segments and continues in a new one at end. The state file announces the
// cut before any batch goes, so a crash cannot leave a part of what was dropped.
func (l *Log) cutAt(kept int, end int64) error {
	dropped := l.segments[kept:]
	l.segments = slices.Clone(l.segments[:kept])
	l.truncations++
	l.layouts.Add(1)
	l.end.Store(end)
	l.flushed.Store(min(l.FlushedOffset(), end))
	l.skippedTo.Store(min(l.skippedTo.Load(), end))
	l.committed.Store(l.HighWatermark())
	l.flushDueAt.Store(min(l.flushDueAt.Load(), end))
	l.requestedStart = min(l.requestedStart, end)
	l.setEpochs(l.epochs().Before(end))
	l.progress.FirstDirtyOffset = min(l.progress.FirstDirtyOffset, end)

	c, err := l.capture()
	if err == nil {
		c.Segments, c.Truncating = append(c.Segments, segment.Empty(end)), true
		err = l.writeCheckpoint(c)
	}
	if err == nil {
		err = l.removeSegments(dropped)
	}
	if err == nil {
		err = l.finishCut()
	}
	if len(l.segments) == 0 { // after a failure, readers still need an active segment
		l.segments = dropped
	}
	return err
}

// finishCut follows the removal of the dropped segments.
func (l *Log) finishCut() error {
	if len(l.segments) > 0 {
		if err := errors.Join(l.active().Trim(), l.active().Sync()); err != nil {
			return err
		}
	}
	if err := l.addSegment(l.LogEndOffset()); err != nil {
		return err
	}
	return l.saveLocked()
}

// rollBackProducers makes the producer state that of a log that ends at end, by replaying the
// batches after the nearest snapshot.
func (l *Log) rollBackProducers(segments []*segment.Segment, end int64) error {
	if !l.producers.Reaches(end) {
		return nil
	}
	snapshot, from, err := l.latestProducers(segments, end)
	if err != nil {
		return err
	}
	table, now := producers.Restore(snapshot), l.manager.now()
	for _, s := range segments {
		if s.Info().NextOffset <= from {
			continue
		}
		err := replayProducers(s, from, &table, now, func(producers.AbortedTxn) {})
		if isCorruption(err) {
			// What the current state knows below the cut is right, if not complete.
			table = producers.Restore(l.producers.SnapshotBelow(end))
			break
		}
		if err != nil {
			return err
		}
	}
	l.producers = table
	return nil
}

// latestProducers finds the latest producer state recorded at or below end, and its offset.
func (l *Log) latestProducers(segments []*segment.Segment, end int64) ([]producers.Producer, int64, error) {
	var saved checkpointState
	err := l.manager.load(l.path(stateFile), &saved)
	if err != nil && !isMissingOrCorrupt(err) {
		return nil, 0, err
	}
	usable, from := err == nil && saved.recoveryPoint() <= end, end
	for _, s := range slices.Backward(segments) {
		if from = s.BaseOffset(); usable && saved.recoveryPoint() >= from {
			return saved.Producers, saved.recoveryPoint(), nil
		}
		if !s.Info().HasProducers {
			return nil, from, nil
		}
		var snapshot producerSnapshot
		err := l.manager.load(l.producersPath(from), &snapshot)
		// Nothing would end an open transaction whose marker compaction has removed since.
		outdated := l.CleanedOffset() >= from && slices.ContainsFunc(snapshot.Producers, func(p producers.Producer) bool { return p.CurrentTxnFirstOffset != nil })
		if !isMissingOrCorrupt(err) && !outdated {
			return snapshot.Producers, from, err
		}
	}
	return l.producers.SnapshotBelow(from), from, nil
}

func replayProducers(s *segment.Segment, from int64, table *producers.StateManager, now int64, aborted func(producers.AbortedTxn)) error {
	scan, err := s.ScanFrom(from, epochs.Snapshot{})
	if err != nil {
		return err
	}
	defer scan.Close()
	for scan.More() {
		header, err := scan.VerifiedHeader()
		if err == nil && header.Control() {
			header, err = scan.Batch()
		}
		if err != nil {
			return err
		}
		if abort, ok := table.Update(header, now); ok {
			aborted(abort)
		}
		scan.Skip(header)
	}
	return nil
}
