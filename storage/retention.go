package storage

import (
	"context"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/notify"
)

// runRetention applies retention to the logs of one directory, and expires their idle producers, at
// every interval. A log with nothing to delete costs no file operation.
func runRetention(ctx context.Context, options *Options, logs func() []*Log) {
	for notify.Sleep(ctx, options.RetentionCheckInterval, nil) {
		for _, l := range logs() {
			if ctx.Err() != nil {
				return
			}
			// An error means that the log is closed, or that its directory has reported a failure.
			_ = expireProducers(l, options)
			_ = applyRetention(l, *l.config.Load(), options)
		}
	}
}

// expireProducers forgets the producers that have been idle for Options.ProducerExpiry.
func expireProducers(l *Log, options *Options) error {
	return l.update(func(local *localLog) error {
		if local.producers.Expire(options.nowMs() - options.ProducerExpiry.Milliseconds()) {
			local.dirty.mark()
		}
		return nil
	})
}

// applyRetention deletes the segments that are past the topic's limits.
func applyRetention(l *Log, config Config, options *Options) error {
	if !config.Delete {
		return nil
	}
	return l.advanceLogStart(func(v view) int64 {
		start := v.firstRetainedOffset(&config, l.LastStableOffset(), options.nowMs())
		if start > v.logStart {
			options.Logger.Info("deleting records past their retention", zap.String("log", l.Dir()), zap.Int64("start", start))
		}
		return start
	})
}

// firstRetainedOffset returns the end of the leading segments that retention may delete. Such a
// segment lies wholly below the last stable offset, and either it is older than retention.ms, or
// the log still has retention.bytes without it.
func (v view) firstRetainedOffset(config *Config, lastStable, now int64) (start int64) {
	segments := v.segments.Infos()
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
		newest := s.LargestTimestamp()
		if v.corrupt { // The batches that cannot be read may be newer, and the other replicas follow a leader's log start.
			newest = max(newest, s.LastWrite)
		}
		tooOld := config.RetentionMs >= 0 && now-newest > config.RetentionMs
		tooLarge := config.RetentionBytes >= 0 && size >= config.RetentionBytes
		if end > lastStable || !tooOld && !tooLarge {
			break
		}
		start = end
	}
	return start
}
