// Package machine decides everything about the groups of one __consumer_offsets partition. It does
// no I/O, starts no goroutine and reads no clock.
//
// Its owner replays the log through Apply and calls Start. From then on each request and each
// wake-up is one Step, which concerns one group and yields records and replies. A group keeps
// the last stored value of each of its keys beside its live state, so a step whose records the
// log refuses is undone just as a new coordinator starts: by building the group from those values.
package machine

import (
	"cmp"
	"time"

	"github.com/tidwall/btree"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
	"github.com/ikada-io/ikada/metadata"
)

// Config holds the broker's group settings.
type Config struct {
	MaxGroups int

	MinSessionTimeout, MaxSessionTimeout time.Duration
	InitialRebalanceDelay                time.Duration
	MaxClassicMembers                    int

	SessionTimeout, HeartbeatInterval time.Duration
	MaxConsumerMembers                int
	// Assignors starts with the default.
	Assignors []string

	OffsetsRetention, RetentionCheckInterval time.Duration
	MaxOffsetMetadata                        int

	// NewID returns a short text that it has never returned, on any broker.
	NewID func() string
}

// Inputs is the world as one step sees it.
type Inputs struct {
	Now   time.Time
	Image *metadata.Image
	// TopicChanges rises whenever a topic has been created, grown or deleted, or an ACL has changed.
	TopicChanges uint64
	Authorizer   *auth.Authorizer
}

// Client says who sent a request.
type Client struct{ ID, Host, Principal string }

// Machine is not safe for concurrent use.
type Machine struct {
	config Config
	groups map[string]*group
	// txnOffsetKeys lists each producer's pending offsets, and some that have been superseded.
	txnOffsetKeys map[int64][]record.Key
	// wakeQueue orders the groups by the time of their next wake-up.
	wakeQueue *btree.BTreeG[*group]
	// end follows the last record, and droppedEnd the last record of any group that is gone.
	end, droppedEnd int64
}

// New returns a machine with no groups.
func New(config Config) *Machine {
	sooner := func(a, b *group) bool { return cmp.Or(a.wakeAt.Compare(b.wakeAt), cmp.Compare(a.id, b.id)) < 0 }
	return &Machine{
		config:        config,
		groups:        map[string]*group{},
		txnOffsetKeys: map[int64][]record.Key{},
		wakeQueue:     btree.NewBTreeGOptions(sooner, btree.Options{NoLocks: true}),
	}
}

// Apply takes in a record of the log, written at the given time in a batch that ends before end.
func (m *Machine) Apply(r record.Record, written time.Time, end int64) {
	m.end = end
	m.groupOrNew(r.Group).apply(r, written, end)
}

// Start follows the replay. Every member gets a whole session to find the new coordinator.
func (m *Machine) Start(now time.Time) {
	for _, g := range m.groups {
		g.cleanupAt = now.Add(m.config.RetentionCheckInterval)
		m.restore(g, now)
	}
}

// NextWake is when Step.Wake next has work. It is zero if there are no groups.
func (m *Machine) NextWake() time.Time {
	if g, ok := m.wakeQueue.Min(); ok {
		return g.wakeAt
	}
	return time.Time{}
}

// ScheduleOffsetCleanup has every group that holds offsets look for those of deleted topics.
func (m *Machine) ScheduleOffsetCleanup(now time.Time) {
	for _, g := range m.groups {
		if len(g.offsets) > 0 {
			g.cleanupAt = now
			m.wakeBy(g, now)
		}
	}
}

func (m *Machine) groupOrNew(id string) *group {
	g := m.groups[id]
	if g == nil {
		g = newGroup(id, m.droppedEnd)
		m.groups[id] = g
	}
	return g
}

// restore replaces a group's members with those that the log has.
func (m *Machine) restore(g *group, now time.Time) {
	if len(g.stored)+len(g.offsets)+len(g.pendingOffsets) == 0 {
		m.drop(g)
		return
	}
	clear(g.pendingMembers)
	if _, ok := g.stored[g.key(record.KindConsumerGroupMetadata, "")]; ok {
		g.protocol = restoreConsumerGroup(g, now.Add(m.config.SessionTimeout), now)
	} else {
		g.protocol = restoreClassicGroup(g, now)
	}
	m.scheduleNextWake(g, now, retryPause)
}

func (m *Machine) drop(g *group) {
	m.droppedEnd = max(m.droppedEnd, g.end)
	m.wakeQueue.Delete(g)
	delete(m.groups, g.id)
}

func (m *Machine) setWake(g *group, at time.Time) {
	m.wakeQueue.Delete(g)
	g.wakeAt = at
	m.wakeQueue.Set(g)
}

// wakeBy only ever brings an alarm forward. A deadline that moves back, as each heartbeat's does,
// costs nothing: the group wakes, finds nothing due and sets the next alarm.
func (m *Machine) wakeBy(g *group, at time.Time) {
	if at.Before(g.wakeAt) {
		m.setWake(g, at)
	}
}
