package storage

import (
	"slices"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/storage/internal/epochs"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// readEpochNote sets expected from the checkpoint's history, and from the newest epochNote if that is newer.
func (r *loader) readEpochNote() error {
	l := r.log
	r.expected = new(l.epochs.history())
	note, err := r.files.readEpochNote()
	l.epochs.stored.Store(max(l.epochs.notes, note.Serial))
	journaled := r.journaled.note.Serial >= note.Serial
	if journaled {
		note = r.journaled.note
	}
	if err != nil || note.Serial <= l.epochs.notes {
		return err
	}
	if r.expected = &note.Recent; len(note.Recent) > 0 {
		r.expected = new(slices.Concat(l.epochs.history().Before(note.Recent[0].StartOffset), note.Recent))
	}
	if l.epochs.notes = note.Serial; !journaled || l.stream.Load() == nil {
		l.requireCheckpoint()
	}
	l.dirty.mark()
	return nil
}

// replayTail applies what was written past the recovery point, up to the first batch or segment that
// did not wholly reach the disk.
func (r *loader) replayTail() error {
	l := r.log
	noted, err := r.files.readFlushNote()
	if err != nil {
		return err
	}
	if noted.Offset > max(r.journaled.flushed.Offset, l.offsets.LogEnd()) {
		r.journaled.flushed = noted
	}
	later := r.basesAfter(l.segments.active().BaseOffset())
	for {
		torn, err := r.replayActive(&later)
		if err != nil {
			return err
		}
		if torn || len(later) > 0 && later[0] != l.offsets.LogEnd() {
			// Only the journal is sure to tell a torn write from the corruption of batches that were flushed.
			if r.repaired = true; l.stream.Load() == nil {
				r.mayHaveLostFlushed()
			}
			break
		}
		if len(later) == 0 {
			break
		}
		if err := r.adoptSegment(later[0]); err != nil {
			return err
		}
		later = later[1:]
	}
	r.finishJournalReplay()
	l.epochs.set(r.expected.Before(l.offsets.LogEnd() + 1))
	// An epoch whose start the log no longer reaches must not come back once the log has grown again.
	r.repaired = r.repaired || len(l.epochs.history()) < len(*r.expected)
	if active := l.segments.active(); r.sizes[active.BaseOffset()] < active.Info().Size {
		return l.roll() // An append beyond the end of a short file would turn its missing part into zeros.
	}
	return nil
}

// replayActive replays the active segment, and cuts its file off after the last valid batch. later lists
// the base offsets of the files that follow.
func (r *loader) replayActive(later *[]int64) (torn bool, err error) {
	active := r.log.segments.active()
	size, before := r.sizes[active.BaseOffset()], active.Info().Size
	if size > before {
		if err := r.replay(active); err != nil {
			return false, err
		}
	}
	if err := r.keepFlushed(later); err != nil {
		return false, err
	}
	kept := active.Info().Size
	if err := active.Rewrite(max(before, r.journaled.durableBytes(active.BaseOffset())), min(kept, size)); err != nil || size <= before || size < kept {
		return false, err
	}
	if err := active.Trim(); err != nil || kept == size { // Trim also frees what was preallocated.
		return false, err
	}
	r.files.shared.Logger.Warn("cut off the end of a log that was not wholly written",
		zap.String("file", active.File().Path()), zap.Int64("offset", r.log.offsets.LogEnd()), zap.Int64("bytes", size-kept))
	r.repaired = true
	return true, active.Sync()
}

// replay applies the batches that the segment's file holds beyond the known ones, while they are valid.
func (r *loader) replay(s *segment.Segment) error {
	l, before := r.log, s.Info().Size
	err := s.Replay(r.sizes[s.BaseOffset()], r.now, func(b batch.Batch) bool {
		// The checksum covers neither the base offset nor the leader epoch.
		end := l.offsets.LogEnd()
		asExpected := r.expected == nil || b.BaseOffset() == end && b.LeaderEpoch() == r.expected.At(end)
		return asExpected && b.BaseOffset() < maxOffset && l.applyBatch(b, r.now) == nil
	})
	r.replayedBytes += s.Info().Size - before
	l.flushes.onAppend(l.offsets.LogEnd(), 0, r.now)
	l.dirty.onAppend(s.Info().Size-before, r.now)
	return err
}

// replayPastCorruption keeps the bytes at which the replay of the active segment has stopped, and goes
// on with the next sound batch before end. If there is none, it keeps everything up to end, unless
// end.Offset is 0. It then changes nothing, and reports false.
func (r *loader) replayPastCorruption(end segment.Cursor, history epochs.Snapshot) (kept bool, err error) {
	l, active := r.log, r.log.segments.active()
	corrupt, err := active.FindCorruptRange(end, history)
	if err != nil || corrupt.End.Offset == 0 {
		return false, err
	}
	active.ExtendOverCorruption(corrupt)
	active.SetLastWrite(r.now)
	if !corrupt.NoMarker {
		r.mayHaveMissedAborts(corrupt.End.Offset)
	}
	if err := l.offsets.AdvanceLogEnd(active.Info().NextOffset); err != nil || corrupt.End == end {
		return true, err
	}
	return true, r.replay(active)
}

// mayHaveMissedAborts notes that each open transaction may have been aborted between the log end and end.
func (r *loader) mayHaveMissedAborts(end int64) {
	for _, p := range r.log.producers.SnapshotBelow(r.log.offsets.LogEnd()) {
		if first := p.CurrentTxnFirstOffset; first != nil {
			r.log.segments.active().TxnIndex().MarkIncomplete(*first, end-1)
		}
	}
}

// adoptSegment makes a .log file that no checkpoint lists the active segment.
func (r *loader) adoptSegment(base int64) error {
	l := r.log
	s, err := r.files.startSegment(base, l.producers.SnapshotBelow(base))
	if err != nil {
		return err
	}
	l.segments.add(s)
	l.flushes.dirChanged = true
	l.dirty.urgent.Store(true)
	l.dirty.mark()
	return nil
}
