package storage

import (
	"cmp"
	"path/filepath"
	"sync/atomic"

	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage/internal/journal"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// Flush makes durable everything that was appended before the call, and the leader epoch history.
// Appends go on meanwhile. A caller that holds a lock, or has many logs, uses RequestFlush instead.
func (l *Log) Flush() error {
	stream := l.local.stream.Load()
	if stream == nil || stream.NeedsSync() {
		if err := l.syncFiles(); err != nil {
			return err
		}
	}
	result := make(chan error, 1)
	if !l.awaitJournal(func(err error) { result <- err }) {
		return l.writable()
	}
	return <-result
}

// awaitJournal has done called once the log's entries in the journal are durable. It returns false
// instead if the log does not use the journal, or is closed.
func (l *Log) awaitJournal(done func(error)) bool {
	stream := l.local.anyStream()
	if stream == nil || l.closed.Load() {
		return false
	}
	stream.WhenDurable(done)
	return true
}

// syncFiles syncs the log's own files, or takes a checkpoint if that would not be enough.
func (l *Log) syncFiles() error {
	l.checkpointMu.Lock()
	defer l.checkpointMu.Unlock()
	if err := l.writable(); err != nil {
		return err
	}
	l.mu.Lock()
	flushes := &l.local.flushes
	stream := l.local.stream.Load()
	if flushes.needsCheckpoint || stream == nil && l.local.wantedJournal() != nil {
		l.mu.Unlock()
		return l.checkpointWith(nil)
	}
	if stream != nil && !stream.NeedsSync() {
		l.mu.Unlock()
		return nil
	}
	plan, end, flushesAll := l.local.beginFlush(), l.local.end(), flushes.beforeEveryAck
	l.mu.Unlock()
	err := flushes.sync(plan, l.local.files)
	if err == nil && stream == nil {
		err = l.local.noteFlushed(end, flushesAll)
	}
	if err == nil {
		flushes.finish(plan)
	}
	return l.fail(err)
}

// RequestFlush asks for a Flush, and returns at once. Usually the journal has all the log's changes, and
// the request only waits for its next sync. Otherwise the log waits in the directory's sync queue, where
// all its requests share one sync.
//
// Unless done is nil, another goroutine calls it exactly once, when the Flush is over. It may take the
// caller's locks and request another flush, but must not wait for one, or for any I/O.
func (l *Log) RequestFlush(done func(error)) {
	stream := l.local.stream.Load()
	switch {
	case done == nil:
		l.LogDir().syncQueue.Submit(l, nil)
	case stream != nil && !l.closed.Load() && !stream.NeedsSync():
		stream.WhenDurable(done)
	default:
		l.LogDir().syncQueue.Submit(l, func(err error) {
			if err != nil || !l.awaitJournal(done) {
				done(cmp.Or(err, l.writable()))
			}
		})
	}
}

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

// MarkerUnflushed reports whether a power cut could lose the marker that ends a transaction.
func (l *Log) MarkerUnflushed() bool { return l.local.flushes.markerEnd.Load() > l.FlushedOffset() }

// GapUnflushed reports whether a crash could cut the log off where it skips offsets. Past the
// recovery point, loading cannot tell such a gap from a corrupt base offset.
func (l *Log) GapUnflushed() bool {
	return l.local.flushes.gapEnd.Load() > l.local.flushes.recoveryPoint.Load()
}

// FlushedAllAcknowledged reports whether the log, as Open found it, must hold all that it ever
// acknowledged, even after a crash. That is so if it has run with flush.messages=1 since its last
// checkpoint and has no corruption. A log that does not use the journal must have no torn tail either.
func (l *Log) FlushedAllAcknowledged() bool { return l.flushedAllAtOpen }

// flushState tracks how much of a log is on the disk, and what the next flush must do.
type flushState struct {
	// Invariant: recoveryPoint <= synced <= log end, and recoveryPoint <= flushed <= log end.
	//
	// synced is the offset below which the segments are synced, and recoveryPoint the log end as of the
	// last checkpoint. Both change under Log.checkpointMu. flushed is what recovery is sure to restore.
	// The journal raises it for a log that uses the journal, and otherwise it equals synced.
	flushed, synced, recoveryPoint atomic.Int64
	// dueEnd, markerEnd and gapEnd are the offsets after the last batch that reached flush.messages,
	// that ended a transaction, and that did not start at the log end.
	dueEnd, markerEnd, gapEnd atomic.Int64
	// unflushedSince is the time of the first append that no flush has begun to cover, or 0.
	unflushedSince atomic.Int64
	// noteUnsyncedSince is the time of the first write of the flushNote since its last sync, or 0.
	noteUnsyncedSince atomic.Int64

	// neverCheckpointed means that no checkpoint of the log is durable yet.
	neverCheckpointed atomic.Bool

	neverSynced bool // the log's directory and its partition.metadata are not durable yet
	dirChanged  bool // a file was added to the directory since it was last synced
	// needsCheckpoint means that the state has changed in a way that replaying the batches would
	// not restore, so the next flush must be a checkpoint.
	needsCheckpoint bool
	// checkpointUnsynced means that the loaded checkpoint may be one that a killed process left unsynced.
	checkpointUnsynced bool
	// cutUnsynced means that a killed process may have cut off the active segment's end without syncing that,
	// and that no flush has begun to sync the segment since.
	cutUnsynced bool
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

// requireCheckpoint follows a change that replaying the batches would not restore.
func (l *localLog) requireCheckpoint() {
	l.flushes.needsCheckpoint = true
	if stream := l.stream.Load(); stream != nil {
		stream.Bypass()
	}
}

// truncateTo forgets the batches from end on.
func (f *flushState) truncateTo(end int64) {
	for _, offset := range [...]*atomic.Int64{&f.flushed, &f.synced, &f.dueEnd, &f.markerEnd, &f.gapEnd} {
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
	end                     journal.End
	segments                segment.List
	dirChanged, neverSynced bool
	// stream is the log's part of the journal, or nil, and mark is where that stood at end.
	stream *journal.Stream
	mark   journal.Mark
}

// beginFlush plans a flush. The caller holds Log.mu, and holds Log.checkpointMu until it is finished.
func (l *localLog) beginFlush() flushPlan {
	f := &l.flushes
	plan := flushPlan{end: l.end(), dirChanged: f.dirChanged, neverSynced: f.neverSynced, stream: l.stream.Load()}
	if synced := f.synced.Load(); synced < plan.end.Offset {
		plan.segments, f.cutUnsynced = l.segments.list.From(synced), false
	}
	if plan.stream != nil {
		plan.mark = plan.stream.Mark(plan.end)
	}
	f.dirChanged, f.neverSynced = false, false
	f.unflushedSince.Store(0)
	return plan
}

// finish follows the syncs of a flush that needs no checkpoint. It does not need Log.mu.
func (f *flushState) finish(plan flushPlan) {
	f.synced.Store(plan.end.Offset)
	if plan.stream != nil {
		plan.stream.Synced(plan.mark)
	} else {
		f.flushed.Store(plan.end.Offset)
	}
}

// sync makes the planned syncs.
func (f *flushState) sync(plan flushPlan, files logFiles) error {
	for _, s := range plan.segments {
		if s.Info().NextOffset <= max(s.BaseOffset(), f.synced.Load()) {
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
