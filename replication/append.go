package replication

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/replication/internal/fetchserver"
	"github.com/ikada-io/ikada/storage"
)

// Acks says how far a write must get before it is acknowledged.
type Acks bool

const (
	// AckLeader is acks=1 or acks=0. It waits for the leader's own log and, during a leadership
	// transfer, for the replicas that could succeed it.
	AckLeader Acks = false
	// AckAll is acks=all. It waits for the high watermark, and so for every replica in the ISR.
	AckAll Acks = true
)

// Append writes a transaction marker, or a validated batch that is not part of a transaction, and
// wakes the followers. The write may be acknowledged once Await returns nil.
//
// It does no work for the followers and waits for no sync, so a caller may hold a lock of its own.
func (l *Leader) Append(b batch.Batch, acks Acks) (storage.AppendInfo, error) {
	return l.append(b, acks, nil)
}

// AppendBurst lets a run of appends reach each follower in one response, which saves CPU on every
// broker. Appends made through it wake no follower until Flush, so its owner must call Flush before
// it waits for anything. The zero value is ready for use, by one goroutine at a time.
type AppendBurst struct{ sessions []*fetchserver.Session }

// Append is Leader.Append without waking the followers.
func (burst *AppendBurst) Append(l *Leader, b batch.Batch, acks Acks) (storage.AppendInfo, error) {
	return l.append(b, acks, burst)
}

// AppendTransactional is Leader.AppendTransactional without waking the followers.
func (burst *AppendBurst) AppendTransactional(l *Leader, b batch.Batch, verifiedAt int64, acks Acks) (storage.AppendInfo, error) {
	return l.appendTransactional(b, verifiedAt, acks, burst)
}

// Flush has the followers' waiting fetches answered, and empties the burst. It writes a small
// response itself if that takes no waiting, which is quicker than waking another goroutine.
func (burst *AppendBurst) Flush() {
	for _, s := range burst.sessions {
		s.TryRespond()
	}
	clear(burst.sessions)
	burst.sessions = burst.sessions[:0]
}

func (burst *AppendBurst) add(s *fetchserver.Session) {
	if !slices.Contains(burst.sessions, s) {
		burst.sessions = append(burst.sessions, s)
	}
}

// append takes a nil burst for an append that wakes the followers itself.
func (l *Leader) append(b batch.Batch, acks Acks, burst *AppendBurst) (storage.AppendInfo, error) {
	l.partition.mu.Lock()
	defer l.partition.mu.Unlock()
	return l.appendLocked(b, acks, burst)
}

func (l *Leader) appendLocked(b batch.Batch, acks Acks, burst *AppendBurst) (storage.AppendInfo, error) {
	log := l.partition.log
	if !l.IsCurrent() {
		return storage.AppendInfo{}, kerr.NotLeaderForPartition
	}
	if acks == AckAll && !l.tracker.MeetsMinISR() {
		return storage.AppendInfo{}, l.tooFewReplicas(kerr.NotEnoughReplicas)
	}
	appended, err := log.Append(b, l.epoch)
	if err != nil {
		return appended, err
	}
	l.tracker.Appended(log.LogEndOffset(), time.Now())
	if acks == AckLeader {
		l.tracker.AppendedForLeaderAck()
	}
	l.countOwnLog()
	l.wakeFollowers(burst)
	return appended, nil
}

// Reached reports whether Await would succeed at once. It takes no lock.
func (l *Leader) Reached(end int64, acks Acks) bool {
	if acks == AckAll {
		return l.highWatermark.Load() >= end
	}
	return l.leaderAckLimit.Load() >= end
}

// Await blocks until the records below the offset end may be acknowledged.
func (l *Leader) Await(ctx context.Context, end int64, acks Acks) error {
	return l.await(ctx, func() (bool, error) {
		if l.Reached(end, acks) {
			return true, nil
		}
		if acks == AckAll && l.IsCurrent() && !l.tracker.MeetsMinISR() {
			return true, l.tooFewReplicas(kerr.NotEnoughReplicasAfterAppend)
		}
		return false, nil
	})
}

func (l *Leader) tooFewReplicas(kind *kerr.Error) error {
	state := l.tracker.Partition()
	return kafkaerr.New(kind, "only the replicas %v are in sync, and min.insync.replicas is %d", state.ISR, state.MinISR)
}

// countOwnLog lets the leader's own log count towards acknowledgements up to its end, either at once
// or after a flush. One flush is requested at a time, and the next covers all that was appended
// meanwhile, which makes a group commit. The caller holds partition.mu.
func (l *Leader) countOwnLog() {
	p := l.partition
	switch {
	case !p.mustFlushBeforeAck():
		l.tracker.Stored(p.log.LogEndOffset())
		l.publishOffsets()
	case !l.flushing:
		l.flushing = true
		p.startInBackground("flush", l.requestFlush)
	}
}

func (l *Leader) requestFlush() {
	if l.IsCurrent() {
		l.partition.log.RequestFlush(l.onFlushed)
	}
}

// onFlushed is called by a worker of the log directory.
func (l *Leader) onFlushed(err error) {
	p := l.partition
	p.mu.Lock()
	defer p.mu.Unlock()
	l.flushing = false
	if err != nil || !l.IsCurrent() {
		return // Storage reports a failure itself, and that stops the broker.
	}
	flushed := p.log.FlushedOffset()
	l.tracker.Stored(flushed)
	l.publishOffsets()
	if flushed < p.log.LogEndOffset() {
		l.countOwnLog()
	}
	l.wakeWaiters()
}
