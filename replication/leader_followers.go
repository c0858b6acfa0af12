package replication

import (
	"slices"
	"time"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication/internal/fetchserver"
	"github.com/ikada-io/ikada/replication/internal/isr"
	"github.com/ikada-io/ikada/replication/internal/stream"
	"github.com/ikada-io/ikada/storage"
)

// connectedFollower is what a Leader keeps of a follower's connection. The follower's log end offset
// is in the tracker.
type connectedFollower struct {
	*fetchserver.Follower
	logStartOffset int64
	// hasReaders means that consumers wait at the follower for the high watermark to rise.
	hasReaders bool
	// displaced are the same replica's other connections that this one has taken the partition from, and
	// that have not given it up. A replica that moves to another log directory changes its connection.
	displaced []*fetchserver.Follower
}

// followerIndex is the place of a broker in l.followers, or -1. The caller holds partition.mu.
func (l *Leader) followerIndex(broker int32) int {
	return slices.IndexFunc(l.followers, func(f connectedFollower) bool { return f.Member().Broker == broker })
}

// wakeFollowers has the followers' waiting fetches answered: at once by their own goroutines, or with
// a burst, when that is flushed. The caller holds partition.mu.
func (l *Leader) wakeFollowers(burst *AppendBurst) {
	for _, f := range l.followers {
		f.MarkReady()
		if burst == nil {
			f.Session().Wake()
		} else {
			burst.add(f.Session())
		}
	}
}

// sendHighWatermark has a new high watermark sent at once to the followers that have readers. The caller holds
// partition.mu.
func (l *Leader) sendHighWatermark() {
	for _, f := range l.followers {
		if f.hasReaders {
			f.MarkReady()
			f.Session().Wake()
		}
	}
}

// helpToJoin proposes a follower that is outside the ISR if it has caught up, and otherwise may pause
// the high watermark for it. The caller holds partition.mu.
func (l *Leader) helpToJoin(member metadata.ISRMember, fetchOffset int64, now time.Time) {
	p, m := l.partition, l.partition.manager
	l.maybeAlterISR(now)
	if l.mayJoinISR(member) && l.tracker.PauseForJoin(member.Broker, fetchOffset, now) {
		m.routines.Go(func() {
			notify.Sleep(m.ctx, isr.MaxJoinPause, nil)
			p.mu.Lock()
			defer p.mu.Unlock()
			if l.IsCurrent() {
				l.tracker.EndJoinPause(member.Broker)
				l.publishOffsets()
			}
		})
	}
	l.publishOffsets()
}

// dropFollower forgets the follower at index i of l.followers. The caller holds partition.mu.
func (l *Leader) dropFollower(i int) {
	l.tracker.Forget(l.followers[i].Member().Broker, time.Now())
	l.partition.unsettle()
	l.followers = slices.Delete(l.followers, i, i+1)
	l.updateTombstoneRetention()
}

// updateTombstoneRetention keeps compaction from removing tombstones while a follower is catching
// up, however long that takes. Each tombstone removed ahead of the follower would make it start
// again. The caller holds partition.mu.
func (l *Leader) updateTombstoneRetention() {
	if l.IsCurrent() {
		l.partition.log.KeepTombstones(l.copyingToStore || slices.ContainsFunc(l.followers, func(f connectedFollower) bool {
			return !l.tracker.InMaximalISR(f.Member().Broker)
		}))
	}
}

// fetchServerLeader implements fetchserver.Leader, whose methods are of no use to a Leader's callers.
type fetchServerLeader struct{ *Leader }

func (m *ReplicaManager) leaderForFollowers(key metadata.TopicIDPartition) fetchserver.Leader {
	if l := m.CurrentLeader(key); l != nil && !l.partition.isHiddenFromFollowers() {
		return fetchServerLeader{l}
	}
	return nil
}

func (l fetchServerLeader) EpochStartOffset() int64 { return l.epochStartOffset }

func (l fetchServerLeader) Log() *storage.Log { return l.partition.log }

func (l fetchServerLeader) FlushesAll() bool { return l.Settings().FlushMessages == 1 }

func (l fetchServerLeader) SendRate(broker int32) int64 {
	return l.partition.throttle.Load().SendRate(broker)
}

func (l fetchServerLeader) Attach(f *fetchserver.Follower) bool {
	l.partition.mu.Lock()
	defer l.partition.mu.Unlock()
	member := f.Member()
	if !slices.Contains(l.tracker.Partition().Replicas, member.Broker) || f.Session().Dropped() {
		return false
	}
	attached := connectedFollower{Follower: f}
	if i := l.followerIndex(member.Broker); i >= 0 {
		earlier := l.followers[i]
		if earlier.Member().BrokerEpoch > member.BrokerEpoch {
			return false
		}
		attached.displaced = append(slices.Clip(earlier.displaced), earlier.Follower)
		l.dropFollower(i)
	}
	l.followers = append(l.followers, attached)
	return true
}

// indexOf is the place of f in l.followers, or -1. The caller holds partition.mu.
func (l fetchServerLeader) indexOf(f *fetchserver.Follower) int {
	return slices.IndexFunc(l.followers, func(c connectedFollower) bool { return c.Follower == f })
}

func (l fetchServerLeader) Detach(f *fetchserver.Follower) {
	l.partition.mu.Lock()
	defer l.partition.mu.Unlock()
	i := l.followerIndex(f.Member().Broker)
	if i < 0 {
		return
	}
	attached := &l.followers[i]
	if attached.Follower != f {
		attached.displaced = slices.DeleteFunc(attached.displaced, func(other *fetchserver.Follower) bool { return other == f })
		return
	}
	// The fetches of two connections may arrive in either order, so one that still wants the partition may
	// be the newer. It asks for the partition again when it reconnects.
	for _, other := range attached.displaced {
		other.Session().Drop()
	}
	l.dropFollower(i)
}

func (l fetchServerLeader) IsAttached(f *fetchserver.Follower) bool {
	l.partition.mu.Lock()
	defer l.partition.mu.Unlock()
	return l.IsCurrent() && l.indexOf(f) >= 0
}

func (l fetchServerLeader) RecordFetch(f *fetchserver.Follower, progress fetchserver.Progress, now time.Time) (fetchserver.Status, bool) {
	l.partition.mu.Lock()
	defer l.partition.mu.Unlock()
	i, member := l.indexOf(f), f.Member()
	if !l.IsCurrent() || i < 0 {
		return fetchserver.Status{}, false
	}
	l.followers[i].hasReaders = progress.HasReaders
	if progress.DurableOffset != stream.NoOffset {
		l.tracker.Acknowledged(member, progress.DurableOffset, now)
		l.partition.unsettle()
		l.publishOffsets()
		if !l.tracker.InMaximalISR(member.Broker) {
			l.helpToJoin(member, progress.FetchOffset, now)
		}
	}
	if progress.LogStartOffset != l.followers[i].logStartOffset {
		l.followers[i].logStartOffset = progress.LogStartOffset
		l.wakeWaiters() // DeleteRecords waits for this.
	}
	l.updateTombstoneRetention()
	return fetchserver.Status{
		InMaximalISR: l.tracker.InMaximalISR(member.Broker),
		Electable:    isElectable(l.tracker.Partition(), member.Broker),
	}, true
}

func (l fetchServerLeader) InMaximalISR(broker int32) bool {
	l.partition.mu.Lock()
	defer l.partition.mu.Unlock()
	return l.tracker.InMaximalISR(broker)
}
