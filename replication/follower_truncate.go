package replication

import (
	"errors"
	"fmt"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/replication/internal/fetcher"
	"github.com/ikada-io/ikada/replication/internal/stream"
)

// submitTruncation handles the responses that shorten the log, each of which takes several syncs.
func (f *follower) submitTruncation(response stream.PartitionResponse, payload []byte) fetcher.Outcome {
	p := f.partition
	p.mu.Lock()
	f.continues = false
	accepted := f.accepts(&response)
	if accepted {
		f.truncating, f.wantedLogStart, f.flushes = true, 0, newFollowerFlushes()
		f.reads.highWatermark.Store(unknownHighWatermark)
	}
	p.mu.Unlock()
	if !accepted {
		return fetcher.FetchNext
	}
	work := func() error {
		var err error
		if f.isCurrent() {
			err = f.truncate(&response, payload)
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		f.truncating, f.truncationFailed = false, err != nil
		f.noteResult(err)
		p.notifyWatchers()
		f.fetching.Refetch()
		return nil // A failure is tried again. If the disk has failed, the replica goes offline.
	}
	p.submit(func(done func()) { p.runOn(p.workers.slow, work, done) }, func() {})
	return fetcher.AwaitRefetch
}

// truncate is called by a job, as are the functions that it chooses from.
func (f *follower) truncate(response *stream.PartitionResponse, payload []byte) error {
	switch response.Kind {
	case stream.Diverged:
		return f.truncateDiverged(response)
	case stream.Reset:
		return f.restartAtLeaderStart(response, payload)
	case stream.Verified:
		if f.mustCopyAfresh && response.EndOffset <= f.partition.log.LogStartOffset() {
			return f.copyAfresh()
		}
		return f.truncateCorrupt(response.EndOffset)
	default:
		return fmt.Errorf("the leader sent a response of the unknown kind %d", response.Kind)
	}
}

// truncateDiverged drops the records that the leader does not have. It goes by the epoch histories
// alone, never by the high watermark (KIP-101). If one round is not enough, the leader's next
// response says so (KIP-279).
func (f *follower) truncateDiverged(response *stream.PartitionResponse) error {
	p, log, offset := f.partition, f.partition.log, response.EndOffset
	if response.DivergingEpoch >= 0 {
		if _, ownEnd := log.EndOffsetForEpoch(response.DivergingEpoch); ownEnd >= 0 {
			offset = min(offset, ownEnd)
		}
	}
	fields := []zap.Field{zap.Int64("from", log.LogEndOffset()), zap.Int64("to", offset), zap.Int32("leader_epoch", f.epoch)}
	if offset < log.HighWatermark() {
		p.logger().Warn("dropping committed records that the leader does not have", fields...)
		if p.settings.Load().Compact && !isElectable(p.state, p.manager.self.Broker) {
			// Compaction may have removed the older records of the same keys, which the leader still has.
			p.mu.Lock()
			defer p.mu.Unlock()
			f.mustCopyAfresh = true
			return nil
		}
	} else {
		p.manager.routineEvents.droppedUncommitted.note(p, fields...)
	}
	epoch := log.EpochAt(offset)
	if err := log.TruncateTo(offset); err != nil || log.LogEndOffset() != offset {
		return err
	}
	// An epoch that loses all its records stays in the history, because an election must still see
	// that the log has what was committed in that epoch.
	return log.AssignEpochStartOffset(epoch, offset)
}

// copyAfresh drops the whole log, and leaves the leader to say where it starts.
func (f *follower) copyAfresh() error {
	p := f.partition
	err := p.log.TruncateFullyAndStartAt(0, nil)
	p.mu.Lock()
	defer p.mu.Unlock()
	if err == nil {
		f.mustCopyAfresh = false
		p.corruptionReported.Store(false)
	}
	return err
}

// errStillElectable keeps a follower from dropping its log until the controller has stopped counting on it.
var errStillElectable = errors.New("the log must first leave the ISR")

// restartAtLeaderStart drops the whole log, which cannot be continued, so that it is copied again.
func (f *follower) restartAtLeaderStart(response *stream.PartitionResponse, producerSnapshot []byte) error {
	p := f.partition
	if isElectable(p.state, p.manager.self.Broker) {
		p.manager.lostReplicaReports.add(p)
		return errStillElectable
	}
	p.manager.routineEvents.copiedAfresh.note(p, zap.Int64("end", p.log.LogEndOffset()), zap.Int64("leader_start", response.LogStartOffset))
	if err := p.log.TruncateFullyAndStartAt(response.LogStartOffset, producerSnapshot); err != nil {
		return err
	}
	// The copy will lack the tombstones that the leader's log lacks. If this broker comes to lead, it
	// must tell its own followers so.
	return p.log.RaiseCleanedOffset(response.CleanedOffset)
}
