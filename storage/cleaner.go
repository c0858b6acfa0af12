package storage

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/storage/internal/compaction"
	"github.com/ikada-io/ikada/storage/internal/filecache"
	"github.com/ikada-io/ikada/storage/internal/producers"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// errStale ends a round of compaction whose log was truncated, lost a segment, moved or ceased to be
// compacted meanwhile.
var errStale = errors.New("the log changed during compaction")

// cleaningState is what a log remembers about its compaction.
type cleaningState struct {
	progress compaction.Progress
	// cleanedOffset is described at Log.CleanedOffset. It changes under Log.checkpointMu.
	cleanedOffset  atomic.Int64
	keepTombstones atomic.Bool
	// rewriting is held by a round of compaction or by a repair, whose cleaned segments would have the
	// same names. Neither waits for it.
	rewriting sync.Mutex
}

func (c *cleaningState) raiseCleanedOffset(offset int64) {
	c.cleanedOffset.Store(max(c.cleanedOffset.Load(), offset))
}

// CleanedOffset returns an offset at or beyond every tombstone and transaction marker that
// compaction has removed, or -1. A follower that has not reached it may have missed one of them.
func (l *Log) CleanedOffset() int64 { return l.local.cleaning.cleanedOffset.Load() }

// RaiseCleanedOffset durably takes over the CleanedOffset of the log that this one is copied from.
func (l *Log) RaiseCleanedOffset(offset int64) error {
	if offset <= l.CleanedOffset() {
		return nil
	}
	return l.updateAndCheckpoint(func() { l.local.cleaning.raiseCleanedOffset(offset) })
}

// LowerCleanedOffset durably takes back the part of RaiseCleanedOffset that concerns the offsets yet to be copied, before
// they come from a log with a lower CleanedOffset. That log may still remove tombstones there, which this one must notice.
func (l *Log) LowerCleanedOffset(offset int64) error {
	if offset = max(offset, l.LogEndOffset()-1); offset >= l.CleanedOffset() {
		return nil
	}
	l.checkpointMu.Lock()
	defer l.checkpointMu.Unlock()
	if err := l.checkpointWith(func(s *checkpointState) { s.CleanedOffset = offset }); err != nil {
		return err
	}
	l.local.cleaning.cleanedOffset.Store(offset)
	return nil
}

// KeepTombstones suspends or resumes the removal of tombstones and transaction markers. The rest of
// compaction goes on.
func (l *Log) KeepTombstones(keep bool) { l.local.cleaning.keepTombstones.Store(keep) }

// runCleaner is the directory's log cleaner. It compacts the logs that are due, the dirtiest first.
func (d *LogDir) runCleaner(ctx context.Context, limits cleanerLimits) {
	options, pace := d.options, newThrottle(ctx, limits.rate)
	for unfinished := false; unfinished || notify.Sleep(ctx, options.CleanerBackoff, nil); {
		unfinished = false
		for _, l := range dirtiestFirst(d.compactedLogs()) {
			var progress compaction.Progress
			var err error
			limits.inTurn(ctx, d.disk, func() {
				if l.LogDir() == d { // The log may have moved, and so be another cleaner's.
					progress, err = compactLog(l, pace)
				}
			})
			if ctx.Err() != nil {
				return
			}
			unfinished = unfinished || progress.Unfinished
			if err != nil && !errors.Is(err, errStale) && !errors.Is(err, errClosed) && !errors.Is(err, filecache.ErrRetired) {
				options.Logger.Warn("a log could not be compacted", zap.String("log", l.Dir()), zap.Error(err))
			}
		}
	}
}

func (d *LogDir) compactedLogs() []*Log {
	return sortedByPath(slices.DeleteFunc(d.appendLogs(nil), func(l *Log) bool { return !l.config.Load().Compact }))
}

// dirtiestFirst keeps the logs that are due for compaction, and sorts them by their dirty ratio.
func dirtiestFirst(logs []*Log) []*Log {
	ratios := map[*Log]float64{}
	logs = slices.DeleteFunc(logs, func(l *Log) bool {
		_, plan, due := planCompaction(l)
		if due {
			ratios[l] = plan.DirtyRatio
		}
		return !due
	})
	slices.SortFunc(logs, func(a, b *Log) int { return cmp.Compare(ratios[b], ratios[a]) })
	return logs
}

// planCompaction decides whether a round is due. It first rolls an active segment that has waited
// too long, since no append may come to do so (KIP-354). It leaves a corrupt log alone, because
// compaction would act on records that may be wrong.
func planCompaction(l *Log) (v view, plan compaction.Plan, due bool) {
	config := l.config.Load()
	if _, corrupt := l.FirstCorruptOffset(); !config.Compact || corrupt {
		return v, plan, false
	}
	now := l.LogDir().options.nowMs()
	policy := compaction.Policy{MinDirtyRatio: config.MinDirtyRatio, MinLagMs: config.MinCompactionLagMs, MaxLagMs: config.MaxCompactionLagMs}
	err := l.update(func(local *localLog) error {
		return local.rollIf(func(active segment.Info) bool {
			return policy.Overdue(active, now) || local.rollDueByAge(active, config, now)
		})
	})
	if err != nil {
		return v, plan, false
	}
	v = l.view()
	if l.local.cleaning.keepTombstones.Load() {
		v.progress.TombstonesDue = 0
	}
	plan, due = policy.Due(v.segments.Infos(), v.progress, l.LastStableOffset(), now)
	return v, plan, due
}

// compactLog runs one round of compaction, if one is due.
func compactLog(l *Log, pace throttle) (compaction.Progress, error) {
	if !l.local.cleaning.rewriting.TryLock() {
		return compaction.Progress{}, errStale
	}
	defer l.local.cleaning.rewriting.Unlock()
	v, plan, due := planCompaction(l)
	if !due {
		return compaction.Progress{}, nil
	}
	d, config, began, sizeBefore := l.LogDir(), l.config.Load(), time.Now(), l.Size()
	segments, end := v.segments[:plan.Segments], v.segments[plan.Segments].BaseOffset()
	aborted, err := abortedTxnsBetween(l, segments[0].BaseOffset(), end)
	if err != nil {
		return compaction.Progress{}, err
	}
	keepEmpty, err := producerBatchesToKeep(l, v.segments[plan.Segments])
	if err != nil {
		return compaction.Progress{}, err
	}
	target := compactionTarget{l, v}
	job := compaction.Job{
		Log: target, Round: target.newRound(segments, end, aborted, keepEmpty), Segments: segments, Epochs: v.epochs,
		Dir: l.Dir(), Shared: d.shared, Guard: d.guard, Throttle: pace,
		SegmentBytes: config.segmentBytes(), IndexIntervalBytes: config.IndexIntervalBytes,
	}
	if err = job.Run(); err == nil {
		err = target.setProgress(job.Round.Progress())
	}
	if l.reportCorruption(v, err) {
		return compaction.Progress{}, kerr.CorruptMessage
	}
	if err != nil {
		return compaction.Progress{}, err
	}
	d.options.Logger.Info("compacted a log", zap.String("log", l.Dir()), zap.Int64("below", job.Round.End()),
		zap.Int64("bytes_before", sizeBefore), zap.Int64("bytes_after", l.Size()), zap.Duration("took", time.Since(began)))
	return job.Round.Progress(), nil
}

// producerBatchesToKeep returns the last offsets of the batches from which a replica learns each producer's
// sequence and recognizes its retries, for a round that ends at the segment next. Those are the producer's
// newest batches. If one is not committed, a truncation may remove it, and so the newest below next are kept too.
func producerBatchesToKeep(l *Log, next *segment.Segment) (offsets map[int64]bool, err error) {
	err = l.readDisk(func(view) error {
		l.mu.Lock()
		offsets = l.local.producers.LastOffsets()
		files, uncommitted := l.local.files, l.local.producers.Reaching(l.HighWatermark())
		l.mu.Unlock()
		if len(uncommitted) == 0 || !next.Info().HasProducers {
			return nil
		}
		snapshot, err := files.readProducers(next.BaseOffset())
		if isMissingOrCorrupt(err) { // The file is not synced, so a power cut may have lost it.
			snapshot, err = l.producersBelow(next.BaseOffset()), nil
		}
		earlier := producers.Restore(slices.DeleteFunc(snapshot, func(p producers.Producer) bool { return !uncommitted[p.ID] }))
		maps.Copy(offsets, earlier.LastOffsets())
		return err
	})
	return offsets, err
}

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
