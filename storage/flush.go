package storage

import (
	"cmp"
	"path/filepath"
	"sync/atomic"

	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// Flush makes durable everything that was appended before the call, and the leader epoch history.
// Appends go on meanwhile. A caller that holds a lock, or has many logs, uses RequestFlush instead.
func (l *Log) Flush() error {
	l.checkpointMu.Lock()
	defer l.checkpointMu.Unlock()
	if err := l.writable(); err != nil {
		return err
	}
	l.mu.Lock()
	flushes := &l.local.flushes
	if flushes.needsCheckpoint {
		l.mu.Unlock()
		return l.checkpointWith(nil)
	}
	plan := flushes.begin(l.local.segments.list, l.LogEndOffset())
	l.mu.Unlock()
	return l.fail(flushes.finish(plan, l.local.files))
}

// RequestFlush queues a Flush in the log directory's sync queue, and returns at once. Requests that
// arrive while the log waits there share one flush.
//
// Unless done is nil, a worker calls it exactly once, after a flush that began after this call. It
// may take the caller's locks and request another flush, but must not wait for one.
func (l *Log) RequestFlush(done func(error)) { l.logDir.syncQueue.Submit(l, done) }

// FlushAll flushes logs in parallel, through their directories' sync queues, and waits for them all.
func FlushAll(logs []*Log) (err error) {
	if len(logs) == 0 {
		return nil
	}
	results := make(chan error, len(logs))
	done := func(err error) { results <- err }
	for _, l := range logs {
		l.RequestFlush(done)
	}
	for range logs {
		err = cmp.Or(err, <-results)
	}
	return err
}

// FlushedOffset returns the offset below which every record survives a power cut.
func (l *Log) FlushedOffset() int64 { return l.local.flushes.flushed.Load() }

// FlushDue reports whether an append has reached a flush.messages above 1, and no flush has covered
// that append yet. Until then the caller acknowledges neither it nor a later one.
func (l *Log) FlushDue() bool { return l.local.flushes.dueEnd.Load() > l.FlushedOffset() }

// AbortUnflushed reports whether a power cut could lose the marker of an aborted transaction.
func (l *Log) AbortUnflushed() bool { return l.local.flushes.abortEnd.Load() > l.FlushedOffset() }

// GapUnflushed reports whether a crash could cut the log off where it skips offsets. Past the
// recovery point, loading cannot tell such a gap from a corrupt base offset.
func (l *Log) GapUnflushed() bool {
	return l.local.flushes.gapEnd.Load() > l.local.flushes.recoveryPoint.Load()
}

// FlushedAllAcknowledged reports whether the log, as Open found it, must hold all that it ever
// acknowledged, even after a crash. That is so if it has run with flush.messages=1 since its last
// checkpoint, and had neither corruption nor a torn tail.
func (l *Log) FlushedAllAcknowledged() bool { return l.flushedAllAtOpen }

// flushState tracks how much of a log is on the disk, and what the next flush must do.
type flushState struct {
	// flushed is the offset below which the batches are synced, and recoveryPoint the log end as of
	// the last checkpoint. Both change under Log.checkpointMu, and neither is beyond the log end.
	flushed, recoveryPoint atomic.Int64
	// dueEnd, abortEnd and gapEnd are the offsets after the last batch that reached flush.messages,
	// that aborted a transaction, and that did not start at the log end.
	dueEnd, abortEnd, gapEnd atomic.Int64
	// unflushedSince is the time of the first append that no flush has begun to cover, or 0.
	unflushedSince atomic.Int64

	neverSynced bool // the log's directory and its partition.metadata are not durable yet
	dirChanged  bool // a file was added to the directory since it was last synced
	// needsCheckpoint means that the state has changed in a way that replaying the batches would
	// not restore, so the next flush must be a checkpoint.
	needsCheckpoint bool
	// beforeEveryAck means that the topic has flush.messages=1.
	beforeEveryAck bool
}

// onAppend follows an append that has moved the log end to end.
func (f *flushState) onAppend(end, flushMessages, now int64) {
	if f.unflushedSince.Load() == 0 {
		f.unflushedSince.Store(now)
	}
	// While a due flush is under way, the count starts at the append that made it due.
	if flushMessages > 1 && end-max(f.flushed.Load(), f.dueEnd.Load()) >= flushMessages {
		f.dueEnd.Store(end)
	}
}

// onGap notes a batch that ends at end and did not start at the log end.
func (f *flushState) onGap(end int64) {
	f.gapEnd.Store(end)
	f.needsCheckpoint = true
}

// truncateTo forgets the batches from end on.
func (f *flushState) truncateTo(end int64) {
	for _, offset := range [...]*atomic.Int64{&f.flushed, &f.dueEnd, &f.abortEnd, &f.gapEnd} {
		offset.Store(min(offset.Load(), end))
	}
}

// olderThan reports whether an append has been unflushed for ageMs.
func (f *flushState) olderThan(ageMs, now int64) bool {
	since := f.unflushedSince.Load()
	return since != 0 && now-since >= ageMs
}

// flushPlan lists the syncs that make a log durable up to end.
type flushPlan struct {
	end                     int64
	segments                segment.List
	dirChanged, neverSynced bool
}

// begin plans a flush. The caller holds Log.mu, and holds Log.checkpointMu until finish returns.
func (f *flushState) begin(segments segment.List, end int64) flushPlan {
	plan := flushPlan{end: end, dirChanged: f.dirChanged, neverSynced: f.neverSynced}
	if flushed := f.flushed.Load(); flushed < end {
		plan.segments = segments.From(flushed)
	}
	f.dirChanged, f.neverSynced = false, false
	f.unflushedSince.Store(0)
	return plan
}

// finish completes a flush that needs no checkpoint. It does not need Log.mu.
func (f *flushState) finish(plan flushPlan, files logFiles) error {
	if err := f.sync(plan, files); err != nil {
		return err
	}
	f.flushed.Store(plan.end)
	return nil
}

// sync makes the planned syncs.
func (f *flushState) sync(plan flushPlan, files logFiles) error {
	for _, s := range plan.segments {
		if s.Info().NextOffset <= max(s.BaseOffset(), f.flushed.Load()) {
			continue
		}
		if err := s.Sync(); err != nil {
			return err
		}
	}
	if plan.neverSynced {
		if err := vfs.With(files.fs(), files.path(partitionMetadataFile), vfs.Existing, vfs.File.Sync); err != nil {
			return err
		}
	}
	if plan.dirChanged || plan.neverSynced {
		if err := files.syncDir(); err != nil {
			return err
		}
	}
	if plan.neverSynced {
		return files.fs().SyncDir(filepath.Dir(files.dir))
	}
	return nil
}
