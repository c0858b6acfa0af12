package storage

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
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
