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

// scrubVisitBytes is what opening a segment counts as, so that many tiny ones are throttled too.
const scrubVisitBytes = 64 << 10

// runScrubber checksums the logs of one directory again and again. It finds corruption in data that
// nobody reads, while other replicas can still repair it.
func runScrubber(ctx context.Context, options *Options, pace throttle, logs func() []*Log) {
	for more := true; more; more = notify.Sleep(ctx, options.scrubPause, nil) {
		for _, l := range logs() {
			if err := scrubLog(l, pace); ctx.Err() != nil {
				return
			} else if err != nil && !errors.Is(err, errClosed) {
				options.Logger.Warn("a log could not be checked for corruption", zap.String("log", l.Dir()), zap.Error(err))
			}
		}
	}
}

// scrubLog checks every segment, and goes on after one that is corrupt or has been removed.
func scrubLog(l *Log, pace throttle) error {
	v := l.view()
	for _, s := range v.segments {
		err := scrubSegment(l, v, s, pace)
		if l.reportCorruption(v, err) {
			s.ResetVerified()
		} else if err != nil && !errors.Is(err, filecache.ErrRetired) {
			return err
		}
	}
	return nil
}

func scrubSegment(l *Log, v view, s *segment.Segment, pace throttle) error {
	if s.Info().Size == 0 {
		return nil
	}
	if err := pace(scrubVisitBytes); err != nil {
		return err
	}
	err := l.readDisk(func(current view) error {
		if current.segments.For(s.BaseOffset()) != s {
			return filecache.ErrRetired
		}
		return s.CheckIndexes()
	})
	if err != nil {
		return err
	}
	if err := s.EachBatch(v.epochs, pace, func(batch.Batch) error { return nil }); err != nil || !s.LacksIndexedGaps() {
		return err
	}
	return l.indexGaps(s)
}

// indexGaps gives a segment from an earlier level the protection of segment.Info.GapsIndexed.
func (l *Log) indexGaps(s *segment.Segment) error {
	l.layoutMu.Lock()
	defer l.layoutMu.Unlock()
	if err := l.writable(); err != nil || l.view().segments.For(s.BaseOffset()) != s {
		return err
	}
	defer l.local.dirty.mark()
	return s.IndexGaps()
}
