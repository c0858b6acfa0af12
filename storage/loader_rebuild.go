package storage

import (
	"errors"
	"io/fs"
	"slices"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/storage/internal/epochs"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

var errCheckpointLost = errors.New(stateFile + " is missing or corrupt, so what the log should hold is unknown")

// rebuildWithoutCheckpoint reads every segment of a log that has lost its checkpoint, and keeps all
// their bytes. Whole segments may be missing too, so it sets the corruption mark to stateLost.
func (r *loader) rebuildWithoutCheckpoint() error {
	l := r.log
	r.repaired, l.flushes.neverSynced = true, true
	if err := errors.Join(r.files.fs().Remove(r.files.path(epochFile)), l.removeFlushNote()); err != nil {
		return err
	}
	r.files.shared.Logger.Error("a log is corrupt", zap.String("log", r.files.dir), zap.Error(errCheckpointLost))
	l.corruption.offset.Store(stateLost)
	bases := r.basesAfter(none)
	if len(bases) == 0 {
		return l.addSegment(0)
	}
	if err := l.offsets.Restore(bases[0], bases[0], bases[0]); err != nil {
		return err
	}
	for i, base := range bases {
		if base < l.offsets.LogEnd() {
			continue // Compaction has merged it into the segment before.
		}
		if base > l.offsets.LogEnd() {
			l.cleaning.cleanedOffset.Store(base - 1) // Any gap may have held a tombstone.
			r.mayHaveMissedAborts(base)
		}
		if err := errors.Join(l.offsets.AdvanceLogEnd(base), r.adoptSegment(base)); err != nil {
			return err
		}
		if err := r.rebuildActive(bases[i+1:]); err != nil {
			return err
		}
	}
	return r.removeUnlisted()
}

// mayHaveLostStateEarlier reports whether a release without stateLost may have rebuilt the log. That left a
// mark at the log's start and no progress of compaction. Such a release cannot open a directory with a journal.
func (r *loader) mayHaveLostStateEarlier(saved *checkpointState) bool {
	return !r.log.dirJournal.exists() && saved.FirstCorruptOffset == saved.Segments[0].Info.BaseOffset && saved.Progress.FirstDirtyOffset == 0
}

// mayNeverHaveSynced reports whether a power cut alone explains the lack of a checkpoint. Without a journal it
// can take the empty log.state from a log that has never rolled, and leave holes between its batches.
func (r *loader) mayNeverHaveSynced() bool {
	_, err := r.files.fs().Size(r.files.path(stateFile))
	return errors.Is(err, fs.ErrNotExist) && !r.cleanShutdown && r.log.dirJournal.recovery == nil && slices.Equal(r.basesAfter(none), []int64{0})
}

// rebuildActive replays the active segment. Bytes that cannot be read count as corruption if sound
// batches or later segments follow, and as a torn tail otherwise.
func (r *loader) rebuildActive(later []int64) error {
	active := r.log.segments.active()
	active.SetLastWrite(r.now) // It may have lost every batch.
	if err := r.replay(active); err != nil {
		return err
	}
	size := r.sizes[active.BaseOffset()]
	for kept := !r.mayNeverHaveSynced(); kept && active.Info().Size < size; {
		var err error
		if kept, err = r.replayPastCorruption(segment.Cursor{Position: size}, epochs.Snapshot{}); err != nil {
			return err
		}
	}
	if active.Info().Sparse {
		r.log.cleaning.cleanedOffset.Store(r.log.offsets.LogEnd() - 1)
	}
	if len(later) == 0 {
		if err := active.Rewrite(0, active.Info().Size); err != nil {
			return err
		}
	}
	if active.Info().Size == size {
		return nil
	}
	if len(later) > 0 {
		_, err := r.replayPastCorruption(segment.Cursor{Position: size, Offset: later[0]}, epochs.Snapshot{})
		return err
	}
	return errors.Join(active.Trim(), active.Sync())
}
