package storage

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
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
