package compaction

import (
	"errors"
	"math"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/storage/internal/diskguard"
	"github.com/ikada-io/ikada/storage/internal/epochs"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// Log is all that a Job may do to the log that it compacts.
type Log interface {
	// WriteFiles runs a step that writes in the log's directory, unless the log is closed. The
	// directory stays in place meanwhile, and an error of the step counts as a failure of the disk.
	WriteFiles(step func() error) error
	// ReplaceSegments durably puts a cleaned segment in the place of those that it was made from.
	// It fails if they are no longer the log's.
	ReplaceSegments(Replacement) error
}

// Replacement is a finished cleaned segment, still under its temporary file names.
type Replacement struct {
	Old        segment.List
	Cleaned    *segment.Segment
	Checkpoint segment.Checkpoint // describes Cleaned
	// Tombstone is the highest Filtered.Tombstone among the old segments' batches, or -1.
	Tombstone int64
}

// Job carries out one Round on a log's files. It reads without holding any of the log's locks, so
// appends, reads and even truncations go on meanwhile.
type Job struct {
	Log   Log
	Round *Round
	// Segments are those that the round covers, from the log's first.
	Segments segment.List
	Epochs   epochs.Snapshot

	// Dir is the log's own directory, and Shared and Guard belong to the log directory above it.
	Dir    string
	Shared *segment.Shared
	Guard  *diskguard.Guard
	// Throttle is told of the bytes read and written. It may wait, and its error ends the job.
	Throttle func(bytes int) error

	// SegmentBytes and IndexIntervalBytes are the topic's settings.
	SegmentBytes, IndexIntervalBytes int64
}

// writeBufferBytes is how many bytes of batches go into one write.
const writeBufferBytes = 256 << 10

// cleanedFiles is what a cleaned segment and its three indexes take, besides their contents.
var cleanedFiles = diskguard.Room{Bytes: 4 * diskguard.BlockBytes, Inodes: 4}

// errChanged ends a scan at the first batch that compaction would change.
var errChanged = errors.New("the segment needs to be rewritten")

// Run maps the keys of the dirty segments, then cleans the segments in groups that each fit into one.
func (j *Job) Run() error {
	for _, s := range j.Segments {
		if s.Info().NextOffset <= j.Round.from || s.BaseOffset() >= j.Round.End() {
			continue
		}
		if err := s.EachBatch(j.Epochs, j.Throttle, j.Round.MapKeys); err != nil {
			return err
		}
	}
	segments := j.Segments[:j.Segments.IndexFor(j.Round.End()-1)+1]
	for infos := segments.Infos(); len(segments) > 0; {
		count := mergeable(infos, j.SegmentBytes)
		if err := j.cleanGroup(segments[:count]); err != nil {
			return err
		}
		segments, infos = segments[count:], infos[count:]
	}
	return nil
}

// cleanGroup rewrites segments as one. A single segment with nothing to change is left as it is.
func (j *Job) cleanGroup(group segment.List) error {
	if len(group) == 1 {
		rewind := j.Round.bookmark()
		err := group[0].EachBatch(j.Epochs, j.Throttle, func(b batch.Batch) error {
			filtered, err := j.Round.Filter(b)
			if err == nil && filtered.Changed {
				return errChanged
			}
			return err
		})
		if !errors.Is(err, errChanged) {
			return err
		}
		rewind()
	}
	r := rewrite{job: j, Replacement: Replacement{Old: group, Tombstone: -1}}
	return r.run()
}

// rewrite builds the Replacement for one group of segments.
type rewrite struct {
	Replacement
	job    *Job
	buffer []byte // retained batches that are not written yet
}

func (r *rewrite) run() error {
	log := r.job.Log
	if err := r.job.Guard.AcquireRoom(cleanedFiles, diskguard.Internal); err != nil {
		return err
	}
	defer r.job.Guard.ReleaseRoom(cleanedFiles)
	err := log.WriteFiles(func() (err error) {
		r.Cleaned, err = segment.NewCleaned(r.job.Shared, r.job.Dir, r.Old[0].Info())
		return err
	})
	if err == nil {
		err = r.copyRetained()
	}
	if err == nil {
		err = log.ReplaceSegments(r.Replacement)
	}
	if err != nil && r.Cleaned != nil {
		r.Cleaned.Retire()
		// This is refused after a disk failure, and rightly: the checkpoint may list the segment.
		_ = log.WriteFiles(r.Cleaned.Remove)
	}
	return err
}

// copyRetained fills the cleaned segment and makes it durable.
func (r *rewrite) copyRetained() error {
	firstWrite, lastWrite := int64(math.MaxInt64), int64(0)
	for _, s := range r.Old {
		if err := s.EachBatch(r.job.Epochs, r.job.Throttle, r.add); err != nil {
			return err
		}
		firstWrite, lastWrite = min(firstWrite, s.Info().FirstWrite), max(lastWrite, s.Info().LastWrite)
	}
	if err := r.writeBuffer(); err != nil {
		return err
	}
	return r.job.Log.WriteFiles(func() (err error) {
		r.Checkpoint, err = r.Cleaned.Finish(firstWrite, lastWrite)
		return err
	})
}

func (r *rewrite) add(b batch.Batch) error {
	filtered, err := r.job.Round.Filter(b)
	if err != nil {
		return err
	}
	r.Tombstone = max(r.Tombstone, filtered.Tombstone)
	// An entry of the transaction index stays exactly as long as its abort marker. Without the
	// marker, the entry would make readers skip the producer's next transaction.
	if txn, aborted := r.job.Round.AbortedTxn(b); aborted && b.Control() && filtered.Batch != nil {
		r.Cleaned.TxnIndex().Add(txn)
	}
	if r.buffer = append(r.buffer, filtered.Batch...); len(r.buffer) < writeBufferBytes {
		return nil
	}
	return r.writeBuffer()
}

func (r *rewrite) writeBuffer() error {
	j, data, size := r.job, r.buffer, int64(len(r.buffer))
	r.buffer = r.buffer[:0]
	if r.Cleaned.Info().Size+size > math.MaxInt32 {
		return errors.New("the compacted segment would be larger than 2 GiB")
	}
	if err := j.Throttle(len(data)); err != nil {
		return err
	}
	if err := j.Guard.Acquire(size, diskguard.Internal); err != nil {
		return err
	}
	defer j.Guard.Release(size)
	return j.Log.WriteFiles(func() error { return r.Cleaned.Append(data, j.IndexIntervalBytes, 0) })
}
