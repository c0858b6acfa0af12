package storage

import (
	"errors"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage/internal/epochs"
	"github.com/ikada-io/ikada/storage/internal/producers"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// recovery rebuilds a log from its directory. Of the segments below the recovery point it reads
// only the names and sizes.
type recovery struct {
	*Log
	now   int64
	sizes map[int64]int64 // of the segment files, by base
	names []string        // of all segments' files, in order
	// expected is the history that batches past the recovery point must agree with. Salvage has none.
	expected  *epochs.History
	replayed  int64
	repaired  bool // the result must be saved before the log is used
	dirSynced bool
}

func (l *Log) recover() (replayedBytes int64, err error) {
	defer l.lockAll()()
	r := recovery{Log: l, now: l.manager.now()}
	saved, err := r.readState()
	if err == nil {
		err = r.survey()
	}
	if err != nil {
		return 0, err
	}
	if l.unidentified {
		l.segments = []*segment.Segment{segment.Open(l.logDir.shared, l.dir, segment.Empty(0))}
		return 0, nil
	}
	if saved != nil {
		err = r.resume(saved)
	} else {
		err = r.salvage()
	}
	if err == nil && r.repaired {
		l.dirChanged = true
		err = l.saveLocked()
	}
	l.flushedAllAtOpen = l.flushesAll && l.damage.Load() == none
	return r.replayed, err
}

// readState also settles the topic ID. The state is nil if it is lost; a log that never had a
// checkpoint has that of a new one.
func (r *recovery) readState() (*checkpointState, error) {
	identity, err := vfs.ReadFile(r.manager.files, r.path(partitionMetadataFile))
	if err != nil && !isMissingOrCorrupt(err) {
		return nil, err
	}
	topicID, identified := parsePartitionMetadata(identity)

	var saved checkpointState
	switch err := r.manager.load(r.path(stateFile), &saved); {
	case err == nil:
		r.id.TopicID = saved.TopicID
		if !identified || topicID != saved.TopicID {
			err = vfs.ReplaceFile(r.manager.files, r.path(partitionMetadataFile), formatPartitionMetadata(saved.TopicID))
		}
		return &saved, err
	case !isMissingOrCorrupt(err):
		return nil, err
	}
	r.id.TopicID, r.unidentified = topicID, !identified
	if size, err := r.manager.files.Size(r.path(stateFile)); err != nil || size > 0 || r.logDir.clean || !identified {
		return nil, nil
	}
	r.fresh = true
	r.touch()
	return &checkpointState{Segments: []segment.Checkpoint{segment.Empty(0)}, CleanedOffset: none, FirstCorruptOffset: none}, nil
}

func (r *recovery) survey() (err error) {
	r.names, r.sizes, err = surveyDir(r.manager.files, r.dir)
	return err
}

// surveyDir returns the names of all segments' files, in order, and the sizes of the segments by base.
func surveyDir(files vfs.FS, dir string) (names []string, sizes map[int64]int64, err error) {
	entries, err := files.List(dir)
	if err != nil {
		return nil, nil, err
	}
	sizes = map[int64]int64{}
	for _, entry := range entries {
		base, suffix, ok := segment.ParseName(entry.Name)
		if !ok || entry.IsDir {
			continue
		}
		names = append(names, entry.Name)
		if suffix == segment.LogSuffix {
			if sizes[base], err = files.Size(filepath.Join(dir, entry.Name)); err != nil {
				return nil, nil, err
			}
		}
	}
	return names, sizes, nil
}

// resume continues from a checkpoint.
func (r *recovery) resume(saved *checkpointState) error {
	if err := r.installDrafts(saved.Segments); err != nil {
		return err
	}
	r.restore(saved)
	// A killed process may have renamed the state file into place without syncing, and flushed
	// batches would be cut without the epochs that it holds.
	r.dirChanged = !r.logDir.clean
	if err := r.checkSizes(); err != nil {
		return err
	}
	if err := r.restoreIndexes(); err != nil {
		return err
	}
	if saved.Truncating {
		r.repaired = true
		return errors.Join(r.removeUnlisted(), r.finishCut())
	}
	if err := r.readNote(); err != nil {
		return err
	}
	if err := r.replayTail(); err != nil {
		return err
	}
	return r.removeUnlisted()
}

func (r *recovery) restore(saved *checkpointState) {
	segments := saved.Segments
	if saved.Truncating {
		segments = segments[:len(segments)-1] // finishCut makes it anew
	}
	for _, s := range segments {
		r.segments = append(r.segments, segment.Open(r.logDir.shared, r.dir, s))
	}
	r.start.Store(saved.LogStartOffset)
	r.end.Store(saved.recoveryPoint())
	r.flushed.Store(saved.recoveryPoint())
	r.recoveryPoint.Store(saved.recoveryPoint())
	r.committed.Store(saved.HighWatermark)
	r.cleaned.Store(saved.CleanedOffset)
	r.damage.Store(saved.FirstCorruptOffset)
	r.setEpochs(saved.History)
	r.producers, r.progress = producers.Restore(saved.Producers), saved.Progress
	r.epochNotes, r.flushesAll, r.savedCommitted = saved.EpochNotes, saved.FlushesAll, r.HighWatermark()
}

// doubt withdraws the log's claim to hold all that it flushed. Past the recovery point, a torn
// write cannot be told from damage to flushed batches.
func (r *recovery) doubt() { r.flushesAll, r.repaired = false, true }

// beforeRepair makes durable the state file that a repair acts on. A killed process may have
// renamed it into place without syncing.
func (r *recovery) beforeRepair() error {
	if r.dirSynced {
		return nil
	}
	r.dirSynced = true
	return r.manager.files.SyncDir(r.dir)
}

// installDrafts finishes a compaction that the state file has committed.
func (r *recovery) installDrafts(segments []segment.Checkpoint) error {
	installed := false
	for _, name := range r.names {
		base, _, _ := segment.ParseName(name)
		if !strings.HasSuffix(name, segment.CleanedExtension) {
			continue
		}
		i := slices.IndexFunc(segments, func(s segment.Checkpoint) bool { return s.Info.BaseOffset == base })
		if i < 0 {
			continue
		}
		if target, committed := strings.CutSuffix(name, segment.CleanedSuffix(segments[i].Info.Rewrites)); committed {
			if err := errors.Join(r.beforeRepair(), r.manager.files.Rename(r.path(name), r.path(target))); err != nil {
				return err
			}
			installed, r.repaired = true, true
		}
	}
	if !installed {
		return nil
	}
	return r.survey()
}

// checkSizes marks the segments that hold less than was flushed to them. They keep their offsets,
// so that none is ever given to another record.
func (r *recovery) checkSizes() error {
	for _, s := range r.segments {
		size, exists := r.sizes[s.BaseOffset()]
		if !exists {
			r.sizes[s.BaseOffset()] = 0
			r.doubt()
			if err := s.CreateFile(); err != nil {
				return err
			}
		}
		if size >= s.Info().Size {
			continue
		}
		cause := error(&fs.PathError{Op: "open", Path: s.File().Path(), Err: fs.ErrNotExist})
		if exists {
			cause = errors.New(s.File().Path() + " is shorter than what was flushed to it")
		}
		_, offset, err := s.FindTruncationPoint(s.Info().NextOffset, r.known())
		if err != nil && !isCorruption(err) {
			return err
		}
		r.lowerDamage(offset, cause)
		r.repaired = true
	}
	return nil
}

// restoreIndexes rebuilds missing index files. Damaged ones are found when first used.
func (r *recovery) restoreIndexes() error {
	for _, s := range r.segments {
		_, hasOffsets := slices.BinarySearch(r.names, segment.Name(s.BaseOffset(), segment.IndexSuffix))
		_, hasTimes := slices.BinarySearch(r.names, segment.Name(s.BaseOffset(), segment.TimeIndexSuffix))
		if hasOffsets && hasTimes || s.Info().Size == 0 {
			continue
		}
		r.repaired = true
		if err := s.RestoreIndexes(); err != nil {
			return err
		}
	}
	return nil
}

// removeUnlisted deletes what an interrupted truncation, deletion or compaction left behind.
func (r *recovery) removeUnlisted() error {
	for _, name := range r.names {
		base, suffix, _ := segment.ParseName(name)
		listed := len(r.segments) > 0 && r.segments[segmentIndexFor(r.segments, base)].BaseOffset() == base
		ours := segment.IsKafkaSuffix(suffix) || suffix == segment.ProducersSuffix
		if ours && !listed || segment.IsCleanedSuffix(suffix) {
			r.repaired = true
			if err := errors.Join(r.beforeRepair(), r.manager.files.Remove(r.path(name))); err != nil {
				return err
			}
		}
	}
	return nil
}

// basesAfter lists the segment files that start past base, in order.
func (r *recovery) basesAfter(base int64) []int64 {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.sizes)), func(other int64) bool { return other <= base })
}
