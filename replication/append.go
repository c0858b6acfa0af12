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
// broker, and the disk in one sync. Appends made through it wake no follower and start no sync until
// Flush, so its owner must call Flush before it waits for anything. The zero value is ready for use,
// by one goroutine at a time.
type AppendBurst struct {
	sessions  []*fetchserver.Session
	unflushed []*Leader
}

// Append is Leader.Append without waking the followers.
func (burst *AppendBurst) Append(l *Leader, b batch.Batch, acks Acks) (storage.AppendInfo, error) {
	return l.append(b, acks, burst)
}

// AppendTransactional is Leader.AppendTransactional without waking the followers.
func (burst *AppendBurst) AppendTransactional(l *Leader, b batch.Batch, verifiedAt int64, acks Acks) (storage.AppendInfo, error) {
	return l.appendTransactional(b, verifiedAt, acks, burst)
}

// Flush starts the syncs, has the followers' waiting fetches answered, and empties the burst. It
// writes a small response itself if that takes no waiting, which is quicker than waking another
// goroutine.
func (burst *AppendBurst) Flush() {
	for _, l := range burst.unflushed {
		l.partition.log.RequestFlush(l.flushes.onFlushed)
	}
	clear(burst.unflushed)
	burst.unflushed = burst.unflushed[:0]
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

// requestFlush has the leader's log flushed when the burst ends, or at once for a nil burst.
func (burst *AppendBurst) requestFlush(l *Leader) {
	if burst == nil {
		l.partition.log.RequestFlush(l.flushes.onFlushed)
	} else if n := len(burst.unflushed); n == 0 || burst.unflushed[n-1] != l {
		burst.unflushed = append(burst.unflushed, l)
	}
}

// append takes a nil burst for an append that wakes the followers itself.
func (l *Leader) append(b batch.Batch, acks Acks, burst *AppendBurst) (storage.AppendInfo, error) {
	l.partition.mu.Lock()
	defer l.partition.mu.Unlock()
	return l.appendLocked(b, acks, burst)
}

func (l *Leader) appendLocked(b batch.Batch, acks Acks, burst *AppendBurst) (storage.AppendInfo, error) {
	if err := l.CheckWritable(); err != nil && (!b.Control() || !l.TakesMarkers()) {
		return storage.AppendInfo{}, err
	}
	return l.write(b, acks, burst, l.assignAndAppend)
}

// write has store add batches to the log, and starts their replication. The caller holds partition.mu.
func (l *Leader) write(b batch.Batch, acks Acks, burst *AppendBurst, store func(batch.Batch) (storage.AppendInfo, error)) (storage.AppendInfo, error) {
	log := l.partition.log
	if !l.IsCurrent() {
		return storage.AppendInfo{}, kerr.NotLeaderForPartition
	}
	if acks == AckAll && !l.tracker.MeetsMinISR() {
		return storage.AppendInfo{}, l.tooFewReplicas(kerr.NotEnoughReplicas)
	}
	if acks == AckAll {
		if err := l.checkFollowersHaveRoom(b); err != nil {
			return storage.AppendInfo{}, err
		}
	}
	l.flushes.appending.Store(true) // onFlushed need not wait meanwhile, since countOwnLog follows in any case.
	appended, err := store(b)
	l.flushes.appending.Store(false)
	if err != nil {
		l.countOwnLog(burst)
		return appended, err
	}
	l.tracker.Appended(log.LogEndOffset(), time.Now())
	l.partition.unsettle()
	if acks == AckLeader {
		l.tracker.AppendedForLeaderAck()
		l.tookLeaderAck.Store(true)
	}
	l.countOwnLog(burst)
	l.wakeFollowers(burst)
	return appended, nil
}

func (l *Leader) assignAndAppend(b batch.Batch) (storage.AppendInfo, error) {
	return l.partition.log.Append(b, l.epoch)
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
		l.awaitsLeaderAck = l.awaitsLeaderAck || acks == AckLeader
		return false, nil
	})
}

func (l *Leader) tooFewReplicas(kind *kerr.Error) error {
	state := l.tracker.Partition()
	return kafkaerr.New(kind, "only the replicas %v are in sync, and min.insync.replicas is %d%s", state.ISR, state.MinISR, l.partition.manager.describeDisks(state))
}
