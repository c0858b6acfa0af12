package storage

import (
	"errors"
	"io/fs"
	"maps"
	"slices"
	"strings"

	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage/internal/epochs"
	"github.com/ikada-io/ikada/storage/internal/producers"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// load builds the log from its directory, and returns how many bytes of batches it had to replay.
func (l *Log) load() (replayedBytes int64, err error) {
	defer l.lockAll()()
	r := loader{log: &l.local, files: l.local.files, now: l.LogDir().options.nowMs(), cleanShutdown: l.LogDir().cleanShutdownEpoch > 0}
	if err = r.load(); err != nil {
		r.unclaimStream()
	} else if r.heldKey != nil {
		err = l.fail(l.local.dirJournal.recovery.RemoveHeld(*r.heldKey))
	}
	_, corrupt := l.FirstCorruptOffset()
	l.flushedAllAtOpen = l.local.flushes.beforeEveryAck && !corrupt
	if r.unidentified { // The checkpointer may already be reading the field of any other log.
		l.unidentified = true
	}
	return r.replayedBytes, err
}

// loader fills an empty localLog from the log's directory, like Kafka's LogLoader. It starts from
// the checkpoint, completes what a crash interrupted, and replays the batches past the recovery
// point. Of the segments below that point it reads only the names and sizes.
type loader struct {
	log           *localLog
	files         logFiles
	now           int64
	cleanShutdown bool // the log directory had a clean-shutdown marker

	// names and sizes are the result of logFiles.listSegmentFiles.
	names []string
	sizes map[int64]int64
	// expected is the history that the batches past the recovery point must agree with. It is nil
	// for a log without a checkpoint.
	expected *epochs.History
	// journaled is what the journal has said about the log, if the log uses it.
	journaled journaledState
	// heldKey is the key of the log's stream, if the journal has held its entries since an earlier attempt.
	heldKey *uint64
	// repaired means that the result must be checkpointed before the log is used.
	repaired  bool
	dirSynced bool

	unidentified  bool
	replayedBytes int64
}

func (r *loader) load() error {
	saved, err := r.readCheckpoint()
	if err == nil && saved != nil {
		err = r.replayJournal(saved)
	}
	if err == nil {
		err = r.listFiles()
	}
	switch {
	case err != nil:
		return err
	case r.unidentified:
		r.log.segments.add(r.files.openSegment(segment.Empty(0)))
		return nil
	case saved != nil:
		err = r.resume(saved)
	default:
		err = r.rebuildWithoutCheckpoint()
	}
	if err != nil || !r.repaired {
		return err
	}
	r.log.flushes.dirChanged = true
	return r.log.checkpoint()
}

// readCheckpoint returns nil if the checkpoint is lost. A log that never had one gets that of an
// empty log. It also determines the topic ID, and repairs partition.metadata from the checkpoint.
func (r *loader) readCheckpoint() (*checkpointState, error) {
	topicID, identified, err := r.files.readPartitionMetadata()
	if err != nil {
		return nil, err
	}

	switch saved, err := r.files.readCheckpoint(); {
	case err == nil:
		r.log.id.TopicID = saved.TopicID
		if !identified || topicID != saved.TopicID {
			err = vfs.ReplaceFile(r.files.fs(), r.files.path(partitionMetadataFile), formatPartitionMetadata(saved.TopicID))
		}
		return saved, err
	case !isMissingOrCorrupt(err):
		return nil, err
	}
	r.log.id.TopicID, r.unidentified = topicID, !identified
	if isNew, err := r.isNewLog(); err != nil || !isNew {
		return nil, err
	}
	r.log.flushes.neverSynced = true
	r.log.flushes.neverCheckpointed.Store(true)
	r.log.dirty.mark()
	restored := r.log.dirJournal.restored[logAt{r.files.dir, topicID}]
	empty := &checkpointState{Segments: []segment.Checkpoint{segment.Empty(0)}, CleanedOffset: none, FirstCorruptOffset: none}
	empty.Journal, empty.FlushesAll = restored.position, restored.flushesAll
	return empty, nil
}

func (r *loader) listFiles() (err error) {
	r.names, r.sizes, err = r.files.listSegmentFiles()
	return err
}

// resume continues from a checkpoint.
func (r *loader) resume(saved *checkpointState) error {
	if err := r.finishCompaction(saved.Segments); err != nil {
		return err
	}
	if err := r.restore(saved); err != nil {
		return err
	}
	// A killed process may have renamed the checkpoint into place without syncing the directory. The
	// next flush must do that, or a power cut could lose the epochs that its batches are checked against.
	r.log.flushes.dirChanged, r.log.flushes.checkpointUnsynced = !r.cleanShutdown, !r.cleanShutdown
	r.log.flushes.cutUnsynced = !r.cleanShutdown
	if stream := r.log.stream.Load(); stream != nil && !r.cleanShutdown {
		stream.Bypass()
	}
	if r.journaled.untrusted {
		r.mayHaveLostFlushed()
	}
	if err := r.checkSizes(); err != nil {
		return err
	}
	if err := r.restoreIndexes(); err != nil {
		return err
	}
	if saved.Truncating {
		r.repaired = true
		return errors.Join(r.removeUnlisted(), r.log.finishTruncation())
	}
	if err := r.readEpochNote(); err != nil {
		return err
	}
	if err := r.replayTail(); err != nil {
		return err
	}
	return r.removeUnlisted()
}

// restore sets every part of the log to what the checkpoint says.
func (r *loader) restore(saved *checkpointState) error {
	l, segments, end := r.log, saved.Segments, saved.recoveryPoint()
	if saved.Truncating {
		segments = segments[:len(segments)-1] // finishTruncation creates the last one.
	}
	for _, s := range segments {
		l.segments.add(r.files.openSegment(s))
	}
	// A file is not trusted to keep the invariant, and checkpoints exist whose high watermark is
	// below their log start offset. Any value in range is safe, since replication corrects it.
	highWatermark := min(max(saved.HighWatermark, saved.LogStartOffset), end)
	l.dirty.savedHighWatermark.Store(highWatermark)
	l.flushes.flushed.Store(end)
	l.flushes.synced.Store(end)
	l.flushes.recoveryPoint.Store(end)
	l.flushes.beforeEveryAck = saved.FlushesAll
	l.movedAt = saved.MovedAt
	l.epochs.set(saved.History)
	l.epochs.notes = saved.EpochNotes
	l.epochs.stored.Store(saved.EpochNotes)
	l.producers = producers.Restore(saved.Producers)
	l.corruption.offset.Store(saved.FirstCorruptOffset)
	if r.mayHaveLostStateEarlier(saved) {
		l.corruption.offset.Store(stateLost)
		r.repaired = true
	}
	l.cleaning.cleanedOffset.Store(saved.CleanedOffset)
	l.cleaning.progress = saved.Progress
	return l.offsets.Restore(saved.LogStartOffset, highWatermark, end)
}

// mayHaveLostFlushed notes that the log may lack records that it acknowledged.
func (r *loader) mayHaveLostFlushed() { r.log.flushes.beforeEveryAck, r.repaired = false, true }

// syncBeforeRepair makes sure that the checkpoint that a repair acts on is durable. A killed process
// may have renamed it into place without syncing the directory.
func (r *loader) syncBeforeRepair() error {
	if r.dirSynced {
		return nil
	}
	r.dirSynced = true
	return r.files.syncDir()
}

// finishCompaction renames the files of the cleaned segments that the checkpoint lists into place.
func (r *loader) finishCompaction(segments []segment.Checkpoint) error {
	renamed := false
	for _, name := range r.names {
		if !strings.HasSuffix(name, segment.CleanedExtension) {
			continue
		}
		base, _, _ := segment.ParseName(name)
		i := slices.IndexFunc(segments, func(s segment.Checkpoint) bool { return s.Info.BaseOffset == base })
		if i < 0 {
			continue
		}
		if target, committed := strings.CutSuffix(name, segment.CleanedSuffix(segments[i].Info.Rewrites)); committed {
			if err := errors.Join(r.syncBeforeRepair(), r.files.fs().Rename(r.files.path(name), r.files.path(target))); err != nil {
				return err
			}
			renamed, r.repaired = true, true
		}
	}
	if !renamed {
		return nil
	}
	return r.listFiles()
}

// checkSizes marks the log as corrupt if a segment's file is missing or holds less than was flushed
// to it. The segment keeps its offsets, so that none of them is ever given to another record.
func (r *loader) checkSizes() error {
	for _, s := range r.log.segments.list {
		size, exists := r.sizes[s.BaseOffset()]
		if !exists {
			r.sizes[s.BaseOffset()] = 0
			r.mayHaveLostFlushed()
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
		_, offset, err := s.FindTruncationPoint(s.Info().NextOffset, r.log.epochSnapshot())
		if err != nil && !isCorruption(err) {
			return err
		}
		r.log.markCorrupt(offset, cause)
		r.repaired = true
	}
	return nil
}

// restoreIndexes rebuilds missing index files. Corrupt ones are found when they are first used.
func (r *loader) restoreIndexes() error {
	for _, s := range r.log.segments.list {
		_, hasOffsets := slices.BinarySearch(r.names, segment.Name(s.BaseOffset(), segment.IndexSuffix))
		_, hasTimes := slices.BinarySearch(r.names, segment.Name(s.BaseOffset(), segment.TimeIndexSuffix))
		if hasOffsets && hasTimes || !s.HasIndexEntries() {
			continue
		}
		r.repaired = true
		if err := s.RestoreIndexes(); err != nil {
			return err
		}
	}
	return nil
}

// removeUnlisted deletes the files that an interrupted truncation, deletion or compaction left behind.
func (r *loader) removeUnlisted() error {
	segments := r.log.segments.list
	for _, name := range r.names {
		base, suffix, _ := segment.ParseName(name)
		listed := len(segments) > 0 && segments.For(base).BaseOffset() == base
		ours := segment.IsKafkaSuffix(suffix) || suffix == segment.ProducersSuffix
		if ours && !listed || segment.IsCleanedSuffix(suffix) {
			r.repaired = true
			if err := errors.Join(r.syncBeforeRepair(), r.files.fs().Remove(r.files.path(name))); err != nil {
				return err
			}
		}
	}
	return nil
}

// basesAfter returns, in order, the base offsets above base for which a .log file exists.
func (r *loader) basesAfter(base int64) []int64 {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(r.sizes)), func(other int64) bool { return other <= base })
}
