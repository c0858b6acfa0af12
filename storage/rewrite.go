package storage

import (
	"errors"
	"math"
	"slices"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/storage/internal/diskguard"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// draftBuffer is how many bytes of batches go into one write.
const draftBuffer = 256 << 10

// rewriting is compaction's replacement of a group of segments by one.
type rewriting struct {
	*cleaning
	group     []*segment.Segment
	draft     *segment.Segment
	buffer    []byte
	tombstone int64 // the highest offset at which one was removed
}

func (c *cleaning) rewrite(group []*segment.Segment) error {
	r := rewriting{cleaning: c, group: group, tombstone: none}
	err := r.write(func() (err error) {
		r.draft, err = segment.NewCleaned(c.log.logDir.shared, c.log.dir, group[0].Info())
		return err
	})
	var saved segment.Checkpoint
	if err == nil {
		saved, err = r.fill()
	}
	if err == nil {
		err = r.swap(saved)
	}
	if err != nil && r.draft != nil {
		r.draft.Retire()
		_ = r.write(r.draft.Remove) // if the store has failed, the state file may need the draft
	}
	return err
}

// write runs a step on the draft's files while the log's directory stays in place.
func (r *rewriting) write(step func() error) error {
	r.log.layoutMu.RLock()
	defer r.log.layoutMu.RUnlock()
	if err := r.log.writable(); err != nil {
		return err
	}
	return r.log.logDir.fail(step())
}

func (r *rewriting) fill() (saved segment.Checkpoint, err error) {
	firstWrite, lastWrite := int64(math.MaxInt64), int64(0)
	for _, s := range r.group {
		if err := r.view.each(s, r.pace, r.add); err != nil {
			return saved, err
		}
		firstWrite, lastWrite = min(firstWrite, s.Info().FirstWrite), max(lastWrite, s.Info().LastWrite)
	}
	if err := r.drain(); err != nil {
		return saved, err
	}
	err = r.write(func() (err error) {
		saved, err = r.draft.Finish(firstWrite, lastWrite)
		return err
	})
	return saved, err
}

func (r *rewriting) add(b batch.Batch) error {
	sifted, err := r.round.Filter(b)
	if err != nil {
		return err
	}
	r.tombstone = max(r.tombstone, sifted.Tombstone)
	// An entry goes with its marker, or readers would skip the producer's next transaction.
	if abort, aborted := r.round.AbortedTxn(b); aborted && b.Control() && sifted.Batch != nil {
		r.draft.TxnIndex().Add(abort)
	}
	if r.buffer = append(r.buffer, sifted.Batch...); len(r.buffer) < draftBuffer {
		return nil
	}
	return r.drain()
}

func (r *rewriting) drain() error {
	data, guard := r.buffer, r.log.logDir.guard
	r.buffer = r.buffer[:0]
	if r.draft.Info().Size+int64(len(data)) > math.MaxInt32 {
		return errors.New("the compacted segment would be larger than 2 GiB")
	}
	if err := r.pace(len(data)); err != nil {
		return err
	}
	if err := guard.Acquire(int64(len(data)), diskguard.Internal); err != nil {
		return err
	}
	defer guard.Release(int64(len(data)))
	return r.write(func() error { return r.draft.Append(data, r.log.config.Load().IndexIntervalBytes, 0) })
}

// swap commits the draft through the state file, then moves it into place. The same checkpoint
// flushes the records that supersede the ones removed.
func (r *rewriting) swap(saved segment.Checkpoint) error {
	l := r.log
	l.checkpointMu.Lock()
	defer l.checkpointMu.Unlock()
	now := l.view()
	first := segmentIndexFor(now.segments, r.group[0].BaseOffset())
	last := first + len(r.group)
	if now.truncations != r.view.truncations || last > len(now.segments) || !slices.Equal(now.segments[first:last], r.group) {
		return errStale
	}
	l.mu.Lock()
	l.dirChanged = true // by the draft
	l.mu.Unlock()
	raise(&l.cleaned, r.tombstone)
	if err := l.save(func(s *checkpointState) { s.Segments = slices.Replace(s.Segments, first, last, saved) }); err != nil {
		return err
	}
	// Holding the old file open moves the cost of freeing it out of the lock.
	if _, err := r.group[0].File().Acquire(); err == nil {
		defer r.group[0].File().Release()
	}
	if err := r.install(saved, first, last); err != nil {
		return l.logDir.fail(err)
	}
	return l.logDir.fail(l.removeSegments(r.group[1:]))
}

func (r *rewriting) install(saved segment.Checkpoint, first, last int) error {
	l := r.log
	l.layoutMu.Lock()
	defer l.layoutMu.Unlock()
	r.group[0].Retire()
	installed, err := r.draft.Install(saved)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.segments = slices.Replace(slices.Clone(l.segments), first, last, installed)
	l.layouts.Add(1)
	return nil
}
