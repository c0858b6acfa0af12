package storage

import (
	"context"
	"slices"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// DeleteBefore durably raises Start, and removes the segments that lie wholly below it.
func (l *Log) DeleteBefore(offset int64) error {
	l.checkpointMu.Lock()
	defer l.checkpointMu.Unlock()
	if err := l.writable(); err != nil {
		return err
	}
	if offset > l.LogEndOffset() {
		return l.outOfRange(offset)
	}
	return l.raiseStart(offset)
}

// DeleteBeforeAsync is DeleteBefore without the wait. A worker calls done, unless it is nil or this call fails.
func (l *Log) DeleteBeforeAsync(offset int64, done func(error)) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.writable(); err != nil {
		return err
	}
	if offset > l.HighWatermark() {
		return l.outOfRange(offset)
	}
	l.requestedStart = max(l.requestedStart, offset)
	l.logDir.startOffsets.Submit(l, func(err error) {
		if err == nil && l.LogStartOffset() < offset {
			err = errClosed
		}
		if done != nil {
			done(err)
		}
	})
	return nil
}

func (l *Log) applyRequestedStart() error {
	l.checkpointMu.Lock()
	defer l.checkpointMu.Unlock()
	l.mu.Lock()
	start := l.requestedStart
	l.mu.Unlock()
	return l.raiseStart(start)
}

// raiseStart needs saving.
func (l *Log) raiseStart(start int64) error {
	if start <= l.LogStartOffset() {
		return nil
	}
	if err := l.rollIf(func(active segment.Info) bool { return active.NextOffset <= start }); err != nil {
		return err
	}
	segments := l.view().segments
	count := segmentIndexFor(segments, start)
	// Damage elsewhere in the log, if any, is marked again when it is next met.
	clearsDamage := l.damage.Load() < segments[count].BaseOffset()
	err := l.save(func(s *checkpointState) {
		s.LogStartOffset, s.Segments, s.History = start, s.Segments[count:], s.History.From(start)
		if clearsDamage {
			s.FirstCorruptOffset = none
		}
	})
	if err != nil {
		return err
	}

	l.layoutMu.Lock()
	l.mu.Lock()
	l.start.Store(start)
	l.layouts.Add(1)
	l.segments = slices.Clone(l.segments[count:])
	l.setEpochs(l.epochs().From(start))
	if clearsDamage {
		l.damage.Store(none)
	}
	l.mu.Unlock()
	l.layoutMu.Unlock()
	return l.logDir.fail(l.removeSegments(segments[:count]))
}

// rollIf rolls an active segment that is not empty and meets the condition.
func (l *Log) rollIf(due func(active segment.Info) bool) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.writable(); err != nil {
		return err
	}
	if active := l.active().Info(); active.Size == 0 || !due(active) {
		return nil
	}
	return l.logDir.fail(l.roll())
}

// enforceRetention visits every log at each interval. A visit that finds nothing to do touches no file.
func (m *LogManager) enforceRetention(ctx context.Context) {
	for notify.Sleep(ctx, m.options.RetentionCheckInterval, nil) {
		for _, l := range m.Logs() {
			if ctx.Err() != nil {
				return
			}
			l.expireProducers()
			_ = l.retain() // the log is closed, or the store has reported its failure
		}
	}
}

func (l *Log) expireProducers() {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.producers.Expire(l.manager.now() - l.manager.options.ProducerExpiry.Milliseconds()) {
		l.touch()
	}
}

// retain deletes the segments that are past the topic's limits.
func (l *Log) retain() error {
	config := l.config.Load()
	if !config.Delete {
		return nil
	}
	l.checkpointMu.Lock()
	defer l.checkpointMu.Unlock()
	start := retainedFrom(segmentInfos(l.view().segments), config, l.LastStableOffset(), l.manager.now())
	if start <= l.LogStartOffset() {
		return nil
	}
	l.manager.options.Logger.Info("deleting records past their retention", zap.String("log", l.dir), zap.Int64("start", start))
	return l.raiseStart(start)
}

// retainedFrom is the offset below which whole, stable segments are too old, or can go and still
// leave the size limit's worth.
func retainedFrom(segments []segment.Info, config *Config, stable, now int64) (start int64) {
	var size int64
	for _, s := range segments {
		size += s.Size
	}
	for i, s := range segments {
		end := s.NextOffset
		if i+1 < len(segments) {
			end = segments[i+1].BaseOffset
		}
		size -= s.Size
		tooOld := config.RetentionMs >= 0 && now-s.LargestTimestamp() > config.RetentionMs
		tooLarge := config.RetentionBytes >= 0 && size >= config.RetentionBytes
		if end > stable || !tooOld && !tooLarge {
			break
		}
		start = end
	}
	return start
}
