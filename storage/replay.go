package storage

import (
	"errors"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// replayTail takes in what was written past the recovery point, up to the first batch or segment
// that did not wholly reach the disk.
func (r *recovery) replayTail() error {
	later := r.basesAfter(r.active().Base())
	for {
		torn, err := r.replayActive()
		if err != nil {
			return err
		}
		if torn || len(later) == 0 || later[0] != r.End() {
			break
		}
		if err := r.adopt(later[0]); err != nil {
			return err
		}
		later = later[1:]
	}
	r.applyNote(r.End())
	// A note that the log no longer reaches must not come back when it has grown again.
	r.repaired = r.repaired || r.note != nil
	if r.sizes[r.active().Base()] < r.active().Info().Size {
		return r.roll() // appends must not fill in the hole of a short file
	}
	return nil
}

// replayActive cuts the active segment's file after its last good batch.
func (r *recovery) replayActive() (torn bool, err error) {
	active := r.active()
	size := r.sizes[active.Base()]
	if size <= active.Info().Size {
		return false, nil
	}
	if err := r.replay(active); err != nil {
		return false, err
	}
	kept := active.Info().Size
	if err := active.Trim(); err != nil || kept == size { // also frees what was preallocated
		return false, err
	}
	r.store.options.Logger.Warn("cut off the end of a log that was not wholly written",
		zap.String("file", active.File().Path()), zap.Int64("offset", r.End()), zap.Int64("bytes", size-kept))
	r.repaired = true
	return true, active.Sync()
}

func (r *recovery) replay(s *segment.Segment) error {
	before := s.Info().Size
	err := s.Replay(r.sizes[s.Base()], r.now, func(b batch.Batch) bool {
		r.applyNote(b.LastOffset())
		return r.account(b, r.now)
	})
	r.replayed += s.Info().Size - before
	r.appended(s.Info().Size-before, r.now)
	return err
}

// adopt makes an existing file the active segment.
func (r *recovery) adopt(base int64) error {
	saved, err := r.snapshotProducers(base)
	r.segments = append(r.segments, segment.Open(r.store.env, r.dir, saved))
	r.dirChanged, r.rolled = true, true
	r.touch()
	return err
}

func (r *recovery) readNote() error {
	var note epochNote
	if err := r.store.load(r.path(epochFile), &note); lost(err) {
		return nil
	} else if err != nil {
		return err
	}
	if note.Serial > r.epochNotes {
		r.note, r.epochNotes = &note, note.Serial
	}
	return nil
}

// applyNote repeats the last BeginEpoch at its place among the batches.
func (r *recovery) applyNote(reached int64) {
	if r.note != nil && r.note.Entry.Start <= reached {
		r.setEpochs(r.epochs().Begin(r.note.Entry.Epoch, r.note.Entry.Start))
		r.note, r.mustSave = nil, true
		r.touch()
	}
}

var errStateLost = errors.New(stateFile + " is missing or damaged, so what the log should hold is unknown")

// salvage reads every segment of a log that has lost its state file, and keeps all their bytes.
func (r *recovery) salvage() error {
	r.repaired, r.fresh = true, true
	if err := r.store.files.Remove(r.path(epochFile)); err != nil {
		return err
	}
	bases := r.basesAfter(none)
	if len(bases) == 0 {
		r.lowerDamage(0, errStateLost)
		return r.addSegment(0)
	}
	r.start.Store(bases[0])
	r.lowerDamage(bases[0], errStateLost)
	for i, base := range bases {
		if base < r.End() {
			continue // compaction merged it into the one before
		}
		if r.End() < base && i > 0 {
			r.cleaned.Store(base - 1)
		}
		r.end.Store(base)
		if err := r.adopt(base); err != nil {
			return err
		}
		if err := r.salvageActive(bases[i+1:]); err != nil {
			return err
		}
	}
	return r.removeUnlisted()
}

func (r *recovery) salvageActive(later []int64) error {
	active := r.active()
	if err := r.replay(active); err != nil {
		return err
	}
	if active.Info().Sparse {
		r.cleaned.Store(r.End() - 1) // any gap may have held a tombstone
	}
	size := r.sizes[active.Base()]
	if active.Info().Size == size {
		return nil
	}
	if len(later) > 0 {
		active.Cover(size, later[0])
		return nil
	}
	return errors.Join(active.Trim(), active.Sync())
}
