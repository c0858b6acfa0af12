package storage

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

var errTruncatedMeanwhile = kafkaerr.New(kerr.NotLeaderForPartition, "the log was truncated before its records could be deleted")

// DeleteBeforeAsync asks for the log start offset to be advanced to offset (KIP-107), and returns
// without any I/O. It refuses an offset beyond the high watermark, as Kafka does.
//
// The directory's checkpointer makes the new offset durable. Only then does LogStartOffset return
// it, and only then are the segments below it deleted. So a replica may report its LogStartOffset at
// any time, and a crash never brings back records whose deletion was acknowledged.
//
// Unless done is nil or this call fails, a worker calls done exactly once, with nil if the log start
// offset has reached offset. A truncation cancels the part of the request that lies beyond it.
func (l *Log) DeleteBeforeAsync(offset int64, done func(error)) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err := l.writable(); err != nil {
		return err
	}
	if highWatermark := l.HighWatermark(); offset > highWatermark {
		return kafkaerr.New(kerr.OffsetOutOfRange, "offset %d is beyond the high watermark, %d", offset, highWatermark)
	}
	l.local.requestedStart = max(l.local.requestedStart, offset)
	var answer func(error)
	if done != nil {
		answer = func(err error) {
			if err == nil && l.LogStartOffset() < offset {
				err = errTruncatedMeanwhile
			}
			done(err)
		}
	}
	l.LogDir().checkpointer.tasks.Submit(checkpointTask{l, taskAdvanceLogStart}, answer)
	return nil
}

// advanceLogStart durably raises the log start offset to the one that choose returns, and deletes
// the segments that lie wholly below it. No truncation can come between the choice and its effect.
func (l *Log) advanceLogStart(choose func(view) int64) error {
	l.checkpointMu.Lock()
	defer l.checkpointMu.Unlock()
	start := choose(l.view())
	if start <= l.LogStartOffset() {
		return nil
	}
	var segments segment.List
	err := l.update(func(local *localLog) error {
		// The offset is checked before it is saved, and again when it takes effect.
		err := local.offsets.CheckLogStart(start)
		if err == nil {
			err = local.rollIf(func(active segment.Info) bool { return active.NextOffset <= start })
		}
		segments = local.segments.list
		return err
	})
	if err != nil {
		return err
	}
	deleted := segments.IndexFor(start)
	mark := l.local.corruption.afterDeleting(l.view(), deleted)
	err = l.checkpointWith(func(s *checkpointState) {
		s.LogStartOffset, s.Segments, s.History = start, s.Segments[deleted:], s.History.From(start)
		s.FirstCorruptOffset = mark
	})
	if err != nil {
		return err
	}

	l.layoutMu.Lock()
	err = l.update(func(local *localLog) error {
		if err := local.offsets.AdvanceLogStart(start); err != nil {
			return err
		}
		local.segments.replace(0, deleted)
		local.epochs.set(local.epochs.history().From(start))
		local.corruption.offset.Store(mark)
		return nil
	})
	l.layoutMu.Unlock()
	if err != nil {
		return err
	}
	return l.fail(l.local.files.removeSegments(segments[:deleted]))
}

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

// retainedLog is what retention needs of a Log.
type retainedLog interface {
	Dir() string
	LastStableOffset() int64
	advanceLogStart(choose func(view) int64) error
}

// applyRetention deletes the segments that are past the topic's limits.
func applyRetention(l retainedLog, config Config, options *Options) error {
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
