package storage

import (
	"errors"
	"math"
	"slices"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage/internal/compaction"
	"github.com/ikada-io/ikada/storage/internal/diskguard"
	"github.com/ikada-io/ikada/storage/internal/producers"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// A repair rewrites segments as compaction does: it makes cleaned segments beside the closed ones,
// commits them all with one checkpoint, and then renames them into place.

// rewriteBufferBytes is how many bytes of batches go into one write.
const rewriteBufferBytes = 256 << 10

// apply carries out what the survey has decided.
func (r *repair) apply() error {
	l := r.log
	if _, marked := l.FirstCorruptOffset(); len(r.corrupt) == 0 && !marked {
		return nil
	}
	if !l.local.cleaning.rewriting.TryLock() {
		return errRepairInterrupted // No new round of compaction starts once the corruption is marked.
	}
	defer l.local.cleaning.rewriting.Unlock()
	// Appends wait while the active segment is replayed, so that one is kept short.
	replays := len(r.known.LostIndexes) > 0 || r.restoresProducers
	err := l.update(func(local *localLog) error {
		return local.rollIf(func(active segment.Info) bool { return replays || r.corruptAt(active.BaseOffset) != nil })
	})
	if err != nil {
		return err
	}
	w := &repairWriter{repair: r, target: compactionTarget{l, r.view}}
	if replays {
		w.replay = &txnReplay{aborts: map[*segment.Segment][]producers.AbortedTxn{}}
	}
	if err = w.rewriteAll(); err == nil {
		err = w.commit()
	}
	if err != nil {
		for _, unused := range w.replacements {
			unused.Cleaned.Retire()
			// This is refused after a disk failure, and rightly: the checkpoint may list the segment.
			_ = w.target.WriteFiles(unused.Cleaned.Remove)
		}
		return err
	}
	r.result.Applied = len(r.corrupt)+len(r.result.Lost) > 0
	r.logOutcome()
	return nil
}

// corruptAt returns the corrupt segment with a base offset, or nil.
func (r *repair) corruptAt(base int64) *corruptSegment {
	if i := slices.IndexFunc(r.corrupt, func(s *corruptSegment) bool { return s.BaseOffset() == base }); i >= 0 {
		return r.corrupt[i]
	}
	return nil
}

func (r *repair) logOutcome() {
	logger := r.log.LogDir().options.Logger.With(zap.String("log", r.log.Dir()))
	for _, restored := range r.result.Restored {
		logger.Warn("restored corrupt batches from another replica", zap.Int64("first_offset", restored.From), zap.Int64("last_offset", restored.To-1))
	}
	for _, lost := range r.result.Lost {
		logger.Error("gave up batches that are sound on no replica, as the operator asked", zap.Int64("first_offset", lost.From),
			zap.Int64("last_offset", lost.To-1), zap.String("cause", lost.Cause), zap.String("saved_as", lost.SavedAs))
	}
	if len(r.result.InDoubt) > 0 {
		logger.Error("aborted transactions whose outcome is lost", zap.Int64s("producer_ids", r.result.InDoubt))
	}
}

// repairWriter makes and commits the cleaned segments of a repair.
type repairWriter struct {
	*repair
	target       compactionTarget
	replacements []compaction.Replacement
	buffer       []byte // batches that are not written yet
	// replay is nil unless the producers' state and the transaction indexes are derived again.
	replay *txnReplay
}

func (w *repairWriter) rewriteAll() error {
	segments := w.log.view().segments
	for _, s := range segments[:len(segments)-1] {
		var err error
		if corrupt := w.corruptAt(s.BaseOffset()); corrupt != nil {
			err = w.rewrite(corrupt)
		} else if w.replay != nil {
			err = w.log.readDisk(func(view) error { return w.replay.addSegment(s, w.log.LogDir().options.nowMs()) })
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// rewrite makes the cleaned segment for s. It fails unless it comes to the same losses as the survey.
func (w *repairWriter) rewrite(s *corruptSegment) error {
	info, d := s.Info(), w.log.LogDir()
	var cleaned *segment.Segment
	err := w.target.WriteFiles(func() (err error) {
		cleaned, err = segment.NewCleaned(d.shared, w.log.Dir(), info)
		return err
	})
	if err != nil {
		return err
	}
	w.replacements = append(w.replacements, compaction.Replacement{Old: segment.List{s.Segment}, Cleaned: cleaned})
	keep := func(b batch.Batch) error { return w.add(cleaned, b) }
	restored := func(b batch.Batch) error {
		switch {
		case b.LeaderEpoch() != w.history.At(b.LastOffset()):
			return errRepairInterrupted
		case w.unmarked[b.LastOffset()]:
			return keep(batch.Empty(b.BaseOffset(), b.LastOffset(), b.LeaderEpoch(), -1))
		}
		return keep(b)
	}
	expected := s.lost
	giveUp := func(lost OffsetRange, _ bool) error {
		if len(expected) == 0 || expected[0] != lost {
			return errRepairInterrupted
		}
		expected = expected[1:]
		for _, b := range w.planner.Fill(lost) {
			if err := keep(b); err != nil {
				return err
			}
		}
		return nil
	}
	err = w.view.visitSegment(s.Segment, info, 0, w.log.view().epochs, segment.Visitor{Sound: keep, Corrupt: func(c segment.CorruptRange) error {
		if err := w.restore(s.Segment, c, restored, giveUp); err != nil {
			return err
		}
		return w.saveBytes(s.Segment, c)
	}})
	if err == nil && len(expected) > 0 {
		err = errRepairInterrupted
	}
	if err != nil {
		return err
	}
	return w.finish(s.Segment, &w.replacements[len(w.replacements)-1])
}

func (w *repairWriter) add(cleaned *segment.Segment, b batch.Batch) error {
	if w.replay != nil {
		w.replay.addBatch(cleaned, b, w.log.LogDir().options.nowMs())
	}
	if w.buffer = append(w.buffer, b...); len(w.buffer) < rewriteBufferBytes {
		return nil
	}
	return w.writeBuffer(cleaned)
}

func (w *repairWriter) writeBuffer(cleaned *segment.Segment) error {
	data := w.buffer
	w.buffer = w.buffer[:0]
	if cleaned.Info().Size+int64(len(data)) > math.MaxInt32 {
		return errors.New("the repaired segment would be larger than 2 GiB")
	}
	return w.write(len(data), func() error { return cleaned.Append(data, w.log.config.Load().IndexIntervalBytes, 0) })
}

// write runs a step that writes size bytes, if the disk has room for them.
func (w *repairWriter) write(size int, step func() error) error {
	guard := w.log.LogDir().guard
	if err := w.checkWanted(); err != nil {
		return err
	}
	if err := guard.Acquire(int64(size), diskguard.Internal); err != nil {
		return err
	}
	defer guard.Release(int64(size))
	return w.target.WriteFiles(step)
}

// finish gives a cleaned segment its transaction index, and makes it durable. Every abort marker of
// the old segment is in the new one, at the same offset.
func (w *repairWriter) finish(old *segment.Segment, r *compaction.Replacement) error {
	if w.replay != nil {
		w.replay.next = old.Info().NextOffset
	} else if aborts, err := old.TxnIndex().Overlapping(nil, 0, maxOffset); err == nil {
		r.Cleaned.TxnIndex().Replace(aborts)
	} else {
		return err
	}
	if err := w.writeBuffer(r.Cleaned); err != nil {
		return err
	}
	return w.target.WriteFiles(func() (err error) {
		r.Checkpoint, err = r.Cleaned.Finish(old.Info().FirstWrite, old.Info().LastWrite)
		return err
	})
}

// saveBytes keeps the bytes of a corrupt range in a file of their own, if any of its batches is lost.
func (w *repairWriter) saveBytes(s *segment.Segment, c segment.CorruptRange) error {
	within := func(lost LostRange) bool { return c.At.Offset <= lost.From && lost.To <= c.End.Offset }
	if !slices.ContainsFunc(w.result.Lost, within) {
		return nil
	}
	files := logFiles{w.view.location.path, w.view.location.logDir.shared}
	path, mode := files.path(segment.Name(c.At.Offset, segment.CorruptSuffix(s.Info().Rewrites))), vfs.Empty
	err := s.CopyRange(c, func(data []byte, position int64) error {
		return w.write(len(data), func() error {
			return vfs.With(files.fs(), path, mode, func(f vfs.File) error {
				mode = vfs.Existing
				_, err := f.WriteAt(data, position)
				return errors.Join(err, f.Sync())
			})
		})
	})
	for i, lost := range w.result.Lost {
		if within(lost) && mode == vfs.Existing {
			w.result.Lost[i].SavedAs = path
		}
	}
	return err
}

// commit puts all cleaned segments in place, and clears the corruption mark.
func (w *repairWriter) commit() error {
	l := w.log
	l.checkpointMu.Lock()
	defer l.checkpointMu.Unlock()
	current := l.view()
	indexOf := func(r compaction.Replacement) int { return slices.Index(current.segments, r.Old[0]) }
	if !w.Wanted() || current.truncations != w.view.truncations || len(w.replacements) < len(w.corrupt) ||
		slices.ContainsFunc(w.replacements, func(r compaction.Replacement) bool { return indexOf(r) < 0 }) {
		return errRepairInterrupted
	}
	if err := w.prepareCheckpoint(); err != nil {
		return err
	}
	clears := w.clearsMark()
	err := l.checkpointWith(func(s *checkpointState) {
		for _, r := range w.replacements {
			s.Segments[indexOf(r)] = r.Checkpoint
		}
		if clears {
			s.FirstCorruptOffset = none
		}
	})
	if err != nil {
		return err
	}
	for _, r := range w.replacements {
		if err := w.target.install(r, indexOf(r), indexOf(r)+1); err != nil {
			return l.fail(err)
		}
	}
	return l.update(func(local *localLog) error {
		local.segments.truncations++ // A reader of the old segments must not mark their corruption again.
		if clears {
			local.corruption.clear()
		}
		return nil
	})
}

// prepareCheckpoint makes the changes that are right for the old segments as well as the new.
func (w *repairWriter) prepareCheckpoint() error {
	l := w.log
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.writable(); err != nil {
		return err
	}
	l.local.flushes.dirChanged = true // The cleaned segments' files are new.
	l.local.epochs.set(w.withLearned(l.local.epochs.history()))
	if progress := &l.local.cleaning.progress; len(w.result.Restored) > 0 {
		// The other replica may not have compacted these batches yet.
		progress.FirstDirtyOffset = min(progress.FirstDirtyOffset, w.result.Restored[0].From)
	}
	l.local.cleaning.raiseCleanedOffset(w.supersededEnd - 1) // A superseded range may have held a tombstone.
	if w.replay == nil {
		return nil
	}
	return w.replay.install(&l.local, l.LogDir().options.nowMs())
}

// clearsMark reports whether the repair leaves no reason for the corruption mark, which may have been set
// or lowered since the survey began.
func (w *repairWriter) clearsMark() bool {
	marked := w.log.local.corruption.offset.Load()
	if len(w.Replicas) == 0 {
		return marked <= w.view.epochs.End
	}
	if w.keepsMark {
		return false
	}
	return marked == w.marked || slices.ContainsFunc(w.corrupt, func(s *corruptSegment) bool {
		return slices.ContainsFunc(s.ranges, func(c segment.CorruptRange) bool { return c.At.Offset <= marked && marked < c.End.Offset })
	})
}
