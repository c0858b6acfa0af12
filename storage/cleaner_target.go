package storage

import (
	"slices"

	"github.com/ikada-io/ikada/storage/internal/compaction"
	"github.com/ikada-io/ikada/storage/internal/producers"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// compactionTarget is a log as one round of compaction sees it. It implements compaction.Log, and
// refuses every change once the view that the round started from is out of date.
type compactionTarget struct {
	log  *Log
	view view
}

// newRound prepares a round over the log's first segments, which end at end.
func (t compactionTarget) newRound(segments segment.List, end int64, aborted []producers.AbortedTxn, keepEmpty map[int64]bool) *compaction.Round {
	l, options := t.log, t.log.LogDir().options
	scope := compaction.Scope{
		From: max(t.view.progress.FirstDirtyOffset, segments[0].BaseOffset()), To: end,
		Memory: options.CleanerMemory, Decompression: options.Decompression, Now: options.nowMs(),
		DeleteRetentionMs: l.config.Load().DeleteRetentionMs, KeepTombstones: l.local.cleaning.keepTombstones.Load(),
		Cleaned: l.CleanedOffset(), KeepEmpty: keepEmpty, Aborts: aborted, History: t.view.epochs.History,
	}
	last := int64(none)
	for _, s := range segments.Infos() {
		if s.Size > 0 {
			scope.MaxKeys += max(0, s.NextOffset-max(s.BaseOffset, scope.From))
			last = s.NextOffset - 1
		}
	}
	keepEmpty[last] = true
	return compaction.NewRound(scope)
}

func (t compactionTarget) WriteFiles(step func() error) error {
	t.log.layoutMu.RLock()
	defer t.log.layoutMu.RUnlock()
	if err := t.log.writable(); err != nil {
		return err
	}
	if t.log.location.Load() != t.view.location {
		return errStale
	}
	return t.log.fail(step())
}

// ReplaceSegments commits the cleaned segment with a checkpoint, and then renames it into place. The
// same checkpoint flushes the newer records that supersede the removed ones.
func (t compactionTarget) ReplaceSegments(r compaction.Replacement) error {
	l := t.log
	l.checkpointMu.Lock()
	defer l.checkpointMu.Unlock()
	if !l.config.Load().Compact {
		return errStale
	}
	current := l.view()
	from := current.segments.IndexFor(r.Old[0].BaseOffset())
	to := from + len(r.Old)
	if current.truncations != t.view.truncations || to > len(current.segments) || !slices.Equal(current.segments[from:to], r.Old) {
		return errStale
	}
	l.mu.Lock()
	l.local.flushes.dirChanged = true // The cleaned segment's files are new.
	l.mu.Unlock()
	l.local.cleaning.raiseCleanedOffset(r.Tombstone)
	if err := l.checkpointWith(func(s *checkpointState) { s.Segments = slices.Replace(s.Segments, from, to, r.Checkpoint) }); err != nil {
		return err
	}
	// While the old file is open, renaming over it does not free its blocks. That moves the cost of
	// doing so out of layoutMu.
	if _, err := r.Old[0].File().Acquire(); err == nil {
		defer r.Old[0].File().Release()
	}
	if err := t.install(r, from, to); err != nil {
		return l.fail(err)
	}
	return l.fail(l.local.files.removeSegments(r.Old[1:]))
}

func (t compactionTarget) install(r compaction.Replacement, from, to int) error {
	l := t.log
	l.layoutMu.Lock()
	defer l.layoutMu.Unlock()
	r.Old[0].Retire()
	installed, err := r.Cleaned.Install(r.Checkpoint)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.local.segments.replace(from, to, installed)
	return nil
}

// setProgress records how far the round got. The next checkpoint saves it.
func (t compactionTarget) setProgress(progress compaction.Progress) error {
	l := t.log
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.local.segments.truncations != t.view.truncations {
		return errStale
	}
	l.local.cleaning.progress = progress
	l.local.dirty.mark()
	return nil
}
