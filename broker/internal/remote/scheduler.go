package remote

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
)

const (
	// maxRounds is how many partitions are worked on at once.
	maxRounds = 32
	// restorePoll is how often a partition that is being restored is looked at while it waits.
	restorePoll = 100 * time.Millisecond
	// maxRepeats is how often in a row a round starts again because its input changed, before that counts as a failure.
	maxRepeats = 3
)

// scheduler decides which partitions get a round. A partition has one at a time, and no goroutine in between.
type scheduler struct {
	replicas atomic.Pointer[replication.ReplicaManager]
	wake     chan struct{}
	// roundEnded is raised after each round.
	roundEnded notify.Signal

	mu sync.Mutex
	// partitions has those that the broker leads, once the cluster has a store, and restoring some of them.
	partitions map[metadata.TopicIDPartition]*partition
	restoring  map[*partition]struct{}
	queue      []*partition
	workers    int
	// loggedAt is when a failure was last logged.
	loggedAt time.Time
}

// partition is what the Service remembers during one leader epoch.
type partition struct {
	leader *replication.Leader

	// These are guarded by scheduler.mu. busy means that the partition is queued, or has a round.
	busy bool
	// tasks are waiting for the next round. A Flush is done at flushTo.
	tasks   Task
	flushTo int64
	// requests counts the requests for tasks. Those up to dropped may have failed, and the rest up to served are done.
	requests, served, dropped int
	lag                       lag
	failure                   error
	failedAt                  time.Time

	// The rest belongs to the round, and may be read under scheduler.mu while the partition is not busy.
	garbage              []garbage
	garbageStore         uint64
	sweepDue, uncertain  bool
	sweptAt, committedAt time.Time
	repeats              int
	names                serials
}

// OnLeadershipChange is the listener for the replica manager's leadership changes. A restore begins with a partition's
// first epoch or goes on in a new one, so it need not hear of any other change.
func (s *Service) OnLeadershipChange(_ string, _ int32, leader *replication.Leader) {
	if leader != nil && leader.Mirror().Restoring() {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.restoring[s.partitionOf(leader)] = struct{}{}
		notify.Poke(s.wake)
	}
}

// partitionOf is called with mu held.
func (s *Service) partitionOf(leader *replication.Leader) *partition {
	p := s.partitions[leader.Key()]
	if p != nil && p.leader == leader {
		return p
	}
	next := &partition{leader: leader, sweepDue: true}
	if p == nil || p.leader.Epoch() < leader.Epoch() {
		s.partitions[leader.Key()] = next
	}
	return next
}

// leaders lists the partitions that the broker leads, if the cluster has ever had a store.
func (s *Service) leaders(yield func(*replication.Leader) bool) {
	image, replicas := s.Image(), s.replicas.Load()
	if replicas == nil || len(slices.Collect(image.RemoteStores())) == 0 {
		return
	}
	for state := range image.PartitionsInSyncOn(s.Self.ID) {
		if state.Leader != s.Self.ID {
			continue
		}
		if leader := replicas.CurrentLeader(state.Key); leader != nil && !yield(leader) {
			return
		}
	}
}

// scan queues the partitions that have work due.
func (s *Service) scan() {
	for leader := range s.leaders {
		c, concerned := s.situationOf(leader)
		if !concerned || leader.Mirror().Restoring() {
			continue
		}
		behind, sound := c.lacks(c.highWatermark), c.local.IsSound()
		// The remaining questions may take the log's lock.
		due := sound && (c.hasOtherWorkDue() || behind && c.wantsEarlyUpload())
		regular := behind || sound && (c.hasDecidedTail() || c.followsLocalStart())
		s.mu.Lock()
		p := s.partitionOf(leader)
		if p.lag.observe(behind, &c); !p.busy {
			// The upload comes early enough to leave half the interval for itself and for the snapshot.
			due = due || behind && p.lag.isDue(c.now, s.interval*2/5) || !behind && regular && c.now.Sub(p.committedAt) >= s.interval*2/5
			// A partition that keeps changing deletes its garbage in those rounds, which saves a commit.
			if due = due || sound && c.canCollectGarbage(p) && c.now.Sub(p.committedAt) >= s.interval*3/5; due {
				s.enqueue(p)
			} else if !regular && len(p.garbage) == 0 && !c.log.Garbage {
				p.failure = nil
			}
		}
		s.mu.Unlock()
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.partitions, func(_ metadata.TopicIDPartition, p *partition) bool { return !p.leader.IsCurrent() })
}

// visitRestoring queues the partitions that are being restored, and reports whether there are any.
func (s *Service) visitRestoring() bool {
	due, found := s.dueRestores()
	slices.SortFunc(due, func(a, b *partition) int { return a.leader.Key().Compare(b.leader.Key()) })
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range due {
		s.enqueue(p)
	}
	return found
}

// dueRestores returns the partitions whose restores need a round, and whether any is being restored at all.
func (s *Service) dueRestores() (due []*partition, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for p := range s.restoring {
		if !p.leader.IsCurrent() || !p.leader.Mirror().Restoring() {
			delete(s.restoring, p)
		} else if !p.busy && (p.failure == nil || time.Since(p.failedAt) >= retryAfter) {
			due = append(due, p)
		}
	}
	return due, len(s.restoring) > 0
}

// enqueue is called with mu held.
func (s *Service) enqueue(p *partition) {
	if p.busy {
		return
	}
	p.busy, s.queue = true, append(s.queue, p)
	if s.workers < maxRounds && s.start(s.work) {
		s.workers++
	}
}

// work runs rounds until the queue is empty.
func (s *Service) work() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.queue) > 0 && s.ctx.Err() == nil {
		p := s.queue[0]
		s.queue[0], s.queue = nil, s.queue[1:]
		r, requests := &round{ctx: s.ctx, p: p, tasks: p.tasks, budget: newBudget()}, p.requests
		p.tasks = 0
		s.mu.Unlock()
		var concerned bool
		var err error = kerr.NotLeaderForPartition
		if r.situation, concerned = s.situationOf(p.leader); concerned {
			err = r.run()
		}
		s.mu.Lock()
		s.finish(r, requests, err)
	}
	s.workers--
}

// finish notes the outcome of a round, and queues the next if that is wanted. The caller holds mu.
func (s *Service) finish(r *round, requests int, err error) {
	p := r.p
	defer s.roundEnded.Raise()
	if p.busy = false; err != nil {
		p.sweepDue = p.sweepDue || r.wrote.Load()
		s.fail(r, err)
		return
	}
	if r.copiedAll {
		p.lag.committed(&r.situation)
	}
	switch {
	case r.tolerated != nil && r.tasks&(FindGarbage|DeleteGarbage) != 0:
		s.fail(r, r.tolerated)
		return
	case r.tasks != 0 && !r.finished:
		p.tasks |= r.tasks
	case r.tasks&Flush != 0 && !r.copiedAll && (r.lacks(p.flushTo) || r.settings.Compact):
		p.tasks |= Flush
	default:
		p.served = requests
	}
	if r.finished {
		p.failure, p.repeats = nil, 0
	}
	if r.tolerated != nil && !isTransient(r.tolerated) {
		s.noteFailure(r, r.tolerated)
		r.more = !r.copiedAll
	}
	if r.more || p.tasks != 0 {
		s.enqueue(p)
	}
}

// fail gives up the partition's tasks, unless the round is worth repeating at once. The caller holds mu.
func (s *Service) fail(r *round, err error) {
	p := r.p
	if p.repeats++; isTransient(err) && p.repeats <= maxRepeats && p.leader.IsCurrent() {
		p.tasks |= r.tasks
		s.enqueue(p)
		return
	}
	p.failure, p.tasks, p.dropped, p.repeats = nil, 0, p.requests, 0
	if p.leader.IsCurrent() && s.ctx.Err() == nil && !errors.Is(err, kerr.NotLeaderForPartition) {
		s.noteFailure(r, err)
	}
}

func (s *Service) noteFailure(r *round, err error) {
	r.p.failure, r.p.failedAt = err, time.Now()
	s.counters.failures.Add(1)
	if time.Since(s.loggedAt) >= time.Minute { // A store that is down fails every partition.
		s.loggedAt = time.Now()
		r.logger().Warn("the work with the object store has failed, and will be tried again", zap.Error(err))
	}
}

// isTransient reports whether a round failed only because the log or the record changed under it.
func isTransient(err error) bool {
	return errors.Is(err, errSuperseded) || errors.Is(err, errCompacted) || errors.Is(err, kerr.OffsetOutOfRange) || errors.Is(err, kerr.InvalidUpdateVersion)
}
