package storage

import (
	"context"
	"errors"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/storage/internal/filecache"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// scrub finds damage in data that nobody reads, while other replicas can still repair it.
func (m *LogManager) scrub(ctx context.Context) {
	if m.options.ScrubBytesPerSecond <= 0 {
		return
	}
	pace := newThrottle(ctx, float64(m.options.ScrubBytesPerSecond))
	for more := true; more; more = notify.Sleep(ctx, scrubPause, nil) {
		for _, l := range m.Logs() {
			if err := l.scrub(pace); ctx.Err() != nil {
				return
			} else if err != nil && !errors.Is(err, errClosed) {
				m.options.Logger.Warn("a log could not be checked for damage", zap.String("log", l.dir), zap.Error(err))
			}
		}
	}
}

func (l *Log) scrub(pace throttle) error {
	v := l.view()
	for _, s := range v.segments {
		err := l.scrubSegment(v, s, pace)
		if l.reportCorruption(v, err) {
			s.ResetVerified()
		} else if err != nil && !errors.Is(err, filecache.ErrRetired) {
			return err
		}
	}
	return nil
}

func (l *Log) scrubSegment(v view, s *segment.Segment, pace throttle) error {
	if s.Info().Size == 0 {
		return nil
	}
	if err := pace(scrubVisitBytes); err != nil {
		return err
	}
	err := l.withLayout(func(now view) error {
		if now.segments[segmentIndexFor(now.segments, s.BaseOffset())] != s {
			return filecache.ErrRetired
		}
		return s.CheckIndexes()
	})
	if err != nil {
		return err
	}
	return v.each(s, pace, func(batch.Batch) error { return nil })
}
