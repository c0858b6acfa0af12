package share

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/share/inflight"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
)

const (
	// maxSweepInterval is how long the state of a partition stays in memory after its leader has changed.
	maxSweepInterval = time.Minute
	// minSweepInterval lets locks that run out close together be released in one sweep.
	minSweepInterval = 50 * time.Millisecond
)

// shareGroup holds the share partitions of one group that this broker leads. Its goroutine writes
// their state and releases expired locks, for as long as the group has sessions here.
type shareGroup struct {
	manager *Manager
	id      string
	logger  *zap.Logger
	// users counts the sessions and the requests in progress. It rises from 0 only under Manager.mu.
	users atomic.Int32
	// writes counts the writes that have begun, and so numbers them. It changes only under mu.
	writes atomic.Int64
	// wake has a token when the goroutine may have work.
	wake chan struct{}
	// written is raised when a write has ended, and acquirable when records may have become acquirable
	// for another reason than a change of the log.
	written, acquirable notify.Signal

	mu         sync.Mutex
	partitions map[metadata.TopicIDPartition]*sharePartition
	// dirty lists the partitions that wait for a write, oldest first.
	dirty []*sharePartition
	// sweepAt is when sweep next has work to do.
	sweepAt time.Time
	// archiving holds the partitions that may have records for the dead-letter topic. A second goroutine
	// writes those, and archiverRuns says whether it exists.
	archiving    map[*sharePartition]struct{}
	archiverRuns bool
}

// sharePartition is one group's state of one partition, for one leader epoch and one state epoch.
type sharePartition struct {
	key    metadata.TopicIDPartition
	leader *replication.Leader
	// reading has a token while a fetch reads the log in order to acquire records.
	reading chan struct{}

	// The rest is guarded by shareGroup.mu.

	// records is nil until the state has been claimed.
	records    *inflight.Partition
	stateEpoch int64
	// lastBegun and lastStored are the numbers of the last write of this partition that has begun, and
	// that has succeeded. The first write is the claim.
	lastBegun, lastStored int64
	isDirty               bool
	// archiveFailure says why the last attempt to write dead letters has failed. It is nil if it has not.
	archiveFailure error
	// dropped says why the partition is no longer in use. It is nil until then.
	dropped error
}

func newShareGroup(m *Manager, id string) *shareGroup {
	return &shareGroup{
		manager: m, id: id, logger: m.options.Logger.With(zap.String("group", id)), wake: make(chan struct{}, 1),
		partitions: map[metadata.TopicIDPartition]*sharePartition{}, archiving: map[*sharePartition]struct{}{},
	}
}

func rulesOf(settings *config.ShareGroup) inflight.Rules {
	return inflight.Rules{
		LockDuration: settings.RecordLockDuration, DeliveryLimit: int16(settings.DeliveryCountLimit),
		MaxInFlight: int64(settings.MaxRecordLocks), DeadLetters: settings.DeadLetterTopic != "",
	}
}

// run is the group's goroutine.
func (g *shareGroup) run() {
	ctx, backoff := g.manager.ctx, notify.Backoff{Limit: maxWriteBackoff}
	for ctx.Err() == nil {
		sweepAt := g.sweep(time.Now())
		switch wrote, err := g.write(ctx); {
		case err != nil:
			backoff.Wait(ctx, nil)
		case wrote:
			backoff.Reset()
		case g.manager.removeIfIdle(g):
			return
		default:
			notify.Sleep(ctx, time.Until(sweepAt), g.wake)
		}
	}
}

// leave ends one use of the group, by a session or a request.
func (g *shareGroup) leave() {
	if g.users.Add(-1) == 0 {
		notify.Poke(g.wake)
	}
}

// sweep releases expired locks and drops the partitions that this broker no longer leads, if that is
// due. It returns when it is due next.
func (g *shareGroup) sweep(now time.Time) time.Time {
	g.mu.Lock()
	defer g.mu.Unlock()
	if now.Before(g.sweepAt) {
		return g.sweepAt
	}
	rules, wait := rulesOf(g.manager.settingsOf(g.id)), maxSweepInterval
	for _, p := range g.partitions {
		switch {
		case !p.leader.IsCurrent() && !p.isDirty:
			g.drop(p, kerr.NotLeaderForPartition)
		case p.records != nil:
			if p.records.Expire(now, rules) {
				g.changed(p)
			}
			if expiry, found := p.records.NextExpiry(); found {
				wait = min(wait, expiry.Sub(now))
			}
		}
	}
	g.sweepAt = now.Add(max(wait, minSweepInterval))
	return g.sweepAt
}

// sweepBy makes sure that a lock which runs out at deadline is noticed. The caller holds mu.
func (g *shareGroup) sweepBy(deadline time.Time) {
	if deadline.Before(g.sweepAt) {
		g.sweepAt = deadline
		notify.Poke(g.wake)
	}
}

// partitionFor returns the share partition for a leader epoch. The caller holds mu.
func (g *shareGroup) partitionFor(key metadata.TopicIDPartition, leader *replication.Leader) *sharePartition {
	p := g.partitions[key]
	if p != nil && (p.leader == leader || !leader.IsCurrent()) {
		return p
	}
	if p != nil {
		g.drop(p, kerr.NotLeaderForPartition)
	}
	p = &sharePartition{key: key, leader: leader, reading: make(chan struct{}, 1)}
	g.partitions[key] = p
	return p
}

// drop stops using a partition, and fails the requests that wait for its writes. The caller holds mu.
func (g *shareGroup) drop(p *sharePartition, reason error) {
	if p.dropped == nil {
		p.dropped = reason
		delete(g.partitions, p.key)
		g.written.Raise()
		g.acquirable.Raise()
	}
}

// changed has a partition written, and tells the waiting fetches to look at it. The caller holds mu.
func (g *shareGroup) changed(p *sharePartition) {
	g.markDirty(p)
	notify.Poke(g.wake)
	g.acquirable.Raise()
}

func (g *shareGroup) releaseMember(member string) {
	rules := rulesOf(g.manager.settingsOf(g.id))
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, p := range g.partitions {
		if p.records != nil && p.records.ReleaseMember(member, rules) {
			g.changed(p)
		}
	}
}
