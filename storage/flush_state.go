package storage

import (
	"path/filepath"
	"sync/atomic"

	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage/internal/journal"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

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
