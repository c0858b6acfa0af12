package storage

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/storage/internal/compaction"
	"github.com/ikada-io/ikada/storage/internal/filecache"
	"github.com/ikada-io/ikada/storage/internal/producers"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// errStale ends a round whose log was truncated or lost a segment meanwhile.
var errStale = errors.New("the log changed during compaction")

// errEnough ends a scan early.
var errEnough = errors.New("the scan has seen enough")

// clean compacts the logs that are due, one at a time and the dirtiest first.
func (m *LogManager) clean(ctx context.Context) {
	pace := newThrottle(ctx, m.options.CleanerBytesPerSecond)
	for unfinished := false; unfinished || notify.Sleep(ctx, m.options.CleanerBackoff, nil); {
		unfinished = false
		for _, l := range m.logsToClean() {
			progress, err := l.compact(pace)
			if ctx.Err() != nil {
				return
			}
			unfinished = unfinished || progress.Unfinished
			if err != nil && !errors.Is(err, errStale) && !errors.Is(err, errClosed) && !errors.Is(err, filecache.ErrRetired) {
				m.options.Logger.Warn("a log could not be compacted", zap.String("log", l.dir), zap.Error(err))
			}
		}
	}
}

func (m *LogManager) logsToClean() []*Log {
	ratios := map[*Log]float64{}
	logs := slices.DeleteFunc(m.Logs(), func(l *Log) bool {
		_, plan, due := l.planCompaction()
		if due {
			ratios[l] = plan.DirtyRatio
		}
		return !due
	})
	slices.SortFunc(logs, func(a, b *Log) int { return cmp.Compare(ratios[b], ratios[a]) })
	return logs
}

// planCompaction first rolls an active segment that has waited too long, since no append may come
// to do so. It leaves a damaged log alone: compaction would spread what is wrong with it.
func (l *Log) planCompaction() (view, compaction.Plan, bool) {
	config := l.config.Load()
	if _, damaged := l.FirstCorruptOffset(); !config.Compact || damaged {
		return view{}, compaction.Plan{}, false
	}
	now := l.manager.now()
	policy := compaction.Policy{MinDirtyRatio: config.MinDirtyRatio, MinLagMs: config.MinCompactionLagMs, MaxLagMs: config.MaxCompactionLagMs}
	if l.rollIf(func(active segment.Info) bool { return policy.Overdue(active, now) || l.aged(active, config, now) }) != nil {
		return view{}, compaction.Plan{}, false
	}
	v := l.view()
	if l.keepsTombstones.Load() {
		v.progress.TombstonesDue = 0
	}
	plan, due := policy.Due(segmentInfos(v.segments), v.progress, l.LastStableOffset(), now)
	return v, plan, due
}

// compact runs one round, if one is due.
func (l *Log) compact(pace throttle) (compaction.Progress, error) {
	v, plan, due := l.planCompaction()
	if !due {
		return compaction.Progress{}, nil
	}
	began, sizeBefore := time.Now(), l.Size()
	aborts, err := l.abortsBetween(v.segments[0].BaseOffset(), v.segments[plan.Segments].BaseOffset())
	if err != nil {
		return compaction.Progress{}, err
	}
	c := cleaning{log: l, view: v, pace: pace, round: l.newRound(v, plan, aborts)}
	err = c.run(v.segments[:plan.Segments])
	if l.reportCorruption(v, err) {
		return compaction.Progress{}, kerr.CorruptMessage
	}
	if err != nil {
		return compaction.Progress{}, err
	}
	l.manager.options.Logger.Info("compacted a log", zap.String("log", l.dir), zap.Int64("below", c.round.End()),
		zap.Int64("bytes_before", sizeBefore), zap.Int64("bytes_after", l.Size()), zap.Duration("took", time.Since(began)))
	return c.round.Progress(), nil
}

func (l *Log) newRound(v view, plan compaction.Plan, aborts []producers.AbortedTxn) *compaction.Round {
	l.mu.Lock()
	keepEmpty := l.producers.LastOffsets()
	l.mu.Unlock()
	scope := compaction.Scope{
		From: max(v.progress.FirstDirtyOffset, v.segments[0].BaseOffset()), To: v.segments[plan.Segments].BaseOffset(),
		Memory: l.manager.options.CleanerMemory, Now: l.manager.now(), Cleaned: l.CleanedOffset(),
		DeleteRetentionMs: l.config.Load().DeleteRetentionMs, KeepTombstones: l.keepsTombstones.Load(), KeepEmpty: keepEmpty, Aborts: aborts, History: v.history.History,
	}
	last := int64(none)
	for _, s := range segmentInfos(v.segments[:plan.Segments]) {
		if s.Size > 0 {
			scope.MaxKeys += max(0, s.NextOffset-max(s.BaseOffset, scope.From))
			last = s.NextOffset - 1
		}
	}
	keepEmpty[last] = true
	return compaction.NewRound(scope)
}

// cleaning is one round at work on a log. It reads with no lock held, and checks that its view
// still stands before it changes anything.
type cleaning struct {
	log   *Log
	view  view
	round *compaction.Round
	pace  throttle
}

func (c *cleaning) run(segments []*segment.Segment) error {
	for _, s := range segments {
		if s.Info().NextOffset <= c.view.progress.FirstDirtyOffset || s.BaseOffset() >= c.round.End() {
			continue
		}
		if err := c.view.each(s, c.pace, c.round.MapKeys); err != nil {
			return err
		}
	}
	segments = segments[:segmentIndexFor(segments, c.round.End()-1)+1]
	for infos := segmentInfos(segments); len(segments) > 0; {
		count := compaction.Mergeable(infos, c.log.config.Load().segmentBytes())
		if err := c.cleanGroup(segments[:count]); err != nil {
			return err
		}
		segments, infos = segments[count:], infos[count:]
	}
	return c.finish()
}

// cleanGroup rewrites segments as one, unless it is a single one with nothing to change.
func (c *cleaning) cleanGroup(group []*segment.Segment) error {
	if len(group) == 1 {
		rewind := c.round.Bookmark()
		err := c.view.each(group[0], c.pace, func(b batch.Batch) error {
			sifted, err := c.round.Filter(b)
			if err == nil && sifted.Changed {
				return errEnough
			}
			return err
		})
		if !errors.Is(err, errEnough) {
			return err
		}
		rewind()
	}
	return c.rewrite(group)
}

func (c *cleaning) finish() error {
	l := c.log
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.truncations != c.view.truncations {
		return errStale
	}
	l.progress = c.round.Progress()
	l.touch()
	return nil
}
