package replication

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/storage"
)

// Acks says how far a write must get before it is acknowledged.
type Acks bool

const (
	// AckLeader waits for the leader's own copy and, during a handover, for its possible successors.
	AckLeader Acks = false
	// AckAll waits for the high watermark, and so for every replica in sync.
	AckAll Acks = true
)

// AppendBurst lets a run of appends reach each follower in one response. Appends made through it
// wake no follower until Flush. The zero value is ready for use, by one goroutine at a time.
type AppendBurst struct{ sessions []*replicaFetchSession }

// Append is Leader.Append without waking the followers.
func (burst *AppendBurst) Append(l *Leader, b batch.Batch, acks Acks) (storage.AppendInfo, error) {
	l.partition.mu.Lock()
	defer l.partition.mu.Unlock()
	return l.append(b, acks, burst)
}

// AppendTransactional is Leader.AppendTransactional without waking the followers.
func (burst *AppendBurst) AppendTransactional(l *Leader, b batch.Batch, verifiedAt int64, acks Acks) (storage.AppendInfo, error) {
	return l.appendTransactional(b, verifiedAt, acks, burst)
}

// Flush completes the followers' waiting fetches.
func (burst *AppendBurst) Flush() {
	for _, s := range burst.sessions {
		s.offer()
	}
	clear(burst.sessions)
	burst.sessions = burst.sessions[:0]
}

// Settings are those of the partition's topic.
func (l *Leader) Settings() *config.Topic { return l.partition.settings.Load() }

// Append writes a marker, or an admitted batch outside a transaction.
// The write may be acknowledged once Await returns nil.
func (l *Leader) Append(b batch.Batch, acks Acks) (storage.AppendInfo, error) {
	l.partition.mu.Lock()
	defer l.partition.mu.Unlock()
	return l.append(b, acks, nil)
}

func (l *Leader) append(b batch.Batch, acks Acks, burst *AppendBurst) (storage.AppendInfo, error) {
	r := l.partition
	if !l.IsCurrent() {
		return storage.AppendInfo{}, kerr.NotLeaderForPartition
	}
	if acks == AckAll && !l.tracker.MeetsMinISR() {
		return storage.AppendInfo{}, l.tooFewReplicas(kerr.NotEnoughReplicas)
	}
	appended, err := r.log.Append(b, l.epoch)
	if err != nil {
		return appended, err
	}
	end := r.log.LogEndOffset()
	l.tracker.Appended(end, time.Now())
	if acks == AckLeader {
		l.tracker.AppendedForLeaderAck()
	}
	l.storeOwnCopy(end)
	l.notifyFollowers(burst)
	return appended, nil
}

// Reached reports whether Await would succeed at once.
func (l *Leader) Reached(end int64, acks Acks) bool {
	if acks == AckAll {
		return l.highWatermark.Load() >= end
	}
	return l.leaderAckLimit.Load() >= end
}

// Await blocks until the log up to end may be acknowledged.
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
	p := l.tracker.Partition()
	return kafkaerr.New(kind, "only the replicas %v are in sync, and min.insync.replicas is %d", p.ISR, p.MinISR)
}

func (l *Leader) notifyFollowers(burst *AppendBurst) {
	for _, f := range l.followers {
		f.cursor.queue()
		if burst == nil {
			l.partition.manager.routines.Go(f.session.offer)
		} else if !slices.Contains(burst.sessions, f.session) {
			burst.sessions = append(burst.sessions, f.session)
		}
	}
}

// storeOwnCopy counts the leader's own copy up to end, at once or after a flush. The caller holds
// replica.mu.
func (l *Leader) storeOwnCopy(end int64) {
	if !l.partition.flushesBeforeAck() {
		l.countOwnCopy(end)
		return
	}
	l.flushWanted = true
	if !l.flushing {
		l.flushing = true
		l.partition.manager.routines.Go(l.flush)
	}
}

func (l *Leader) countOwnCopy(end int64) {
	l.tracker.Stored(end)
	l.publish()
}

// flush is the group commit: each round covers all that was appended during the one before.
func (l *Leader) flush() {
	r := l.partition
	r.manager.yield("flush", r.key)
	r.mu.Lock()
	defer r.mu.Unlock()
	for l.flushWanted && l.IsCurrent() {
		l.flushWanted = false
		end := r.log.LogEndOffset()
		r.mu.Unlock()
		err := r.log.Flush() // a failure stops the broker, through the Store
		r.mu.Lock()
		if err == nil && l.IsCurrent() {
			l.countOwnCopy(end)
			l.wakeWaiters()
		}
	}
	l.flushing = false
}
