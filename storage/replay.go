package storage

import (
	"errors"
	"fmt"
	"slices"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// replayTail takes in what was written past the recovery point, up to the first batch or segment
// that did not wholly reach the disk.
func (r *recovery) replayTail() error {
	later := r.basesAfter(r.active().BaseOffset())
	for {
		torn, err := r.replayActive()
		if err != nil {
			return err
		}
		if torn || len(later) > 0 && later[0] != r.LogEndOffset() {
			r.doubt()
			break
		}
		if len(later) == 0 {
			break
		}
		if err := r.adopt(later[0]); err != nil {
			return err
		}
		later = later[1:]
	}
	r.setEpochs(r.expected.Before(r.LogEndOffset() + 1))
	// An epoch that the log no longer reaches must not come back when it has grown again.
	r.repaired = r.repaired || len(r.epochs()) < len(*r.expected)
	if r.sizes[r.active().BaseOffset()] < r.active().Info().Size {
		return r.roll() // appends must not fill in the hole of a short file
	}
	return nil
}

// replayActive cuts the active segment's file after its last good batch.
func (r *recovery) replayActive() (torn bool, err error) {
	active := r.active()
	size := r.sizes[active.BaseOffset()]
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
	r.manager.options.Logger.Warn("cut off the end of a log that was not wholly written",
		zap.String("file", active.File().Path()), zap.Int64("offset", r.LogEndOffset()), zap.Int64("bytes", size-kept))
	r.repaired = true
	return true, active.Sync()
}

func (r *recovery) replay(s *segment.Segment) error {
	before := s.Info().Size
	err := s.Replay(r.sizes[s.BaseOffset()], r.now, func(b batch.Batch) bool {
		// The checksum covers neither the base offset nor the epoch.
		believable := r.expected == nil || b.BaseOffset() == r.LogEndOffset() && b.LeaderEpoch() == r.expected.At(r.LogEndOffset())
		return believable && r.account(b, r.now)
	})
	r.replayed += s.Info().Size - before
	r.appended(s.Info().Size-before, r.now)
	return err
}

// adopt makes an existing file the active segment.
func (r *recovery) adopt(base int64) error {
	saved, err := r.snapshotProducers(base)
	r.segments = append(r.segments, segment.Open(r.logDir.shared, r.dir, saved))
	r.dirChanged, r.urgent = true, true
	r.touch()
	return err
}

func (r *recovery) readNote() error {
	r.expected = new(r.epochs())
	var note epochNote
	data, err := vfs.ReadFile(r.manager.files, r.path(epochFile))
	if err == nil {
		err = frame.Open(frame.TrimTrailing(data), &note)
	}
	if err != nil && !isMissingOrCorrupt(err) {
		return fmt.Errorf("reading %s: %w", r.path(epochFile), err)
	}
	if note.Serial <= r.epochNotes {
		return nil
	}
	if r.expected = &note.Recent; len(note.Recent) > 0 {
		r.expected = new(slices.Concat(r.epochs().Before(note.Recent[0].StartOffset), note.Recent))
	}
	r.epochNotes, r.mustSave = note.Serial, true
	r.touch()
	return nil
}

var errStateLost = errors.New(stateFile + " is missing or damaged, so what the log should hold is unknown")

// salvage reads every segment of a log that has lost its state file, and keeps all their bytes.
func (r *recovery) salvage() error {
	r.repaired, r.fresh = true, true
	if err := r.manager.files.Remove(r.path(epochFile)); err != nil {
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
		if base < r.LogEndOffset() {
			continue // compaction merged it into the one before
		}
		if r.LogEndOffset() < base && i > 0 {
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
		r.cleaned.Store(r.LogEndOffset() - 1) // any gap may have held a tombstone
	}
	size := r.sizes[active.BaseOffset()]
	if active.Info().Size == size {
		return nil
	}
	if len(later) > 0 {
		active.ExtendOverCorruption(size, later[0])
		return nil
	}
	return errors.Join(active.Trim(), active.Sync())
}
