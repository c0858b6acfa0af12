package machine

import (
	"cmp"
	"time"

	"github.com/tidwall/btree"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/metadata"
)

// Config holds the broker's group settings.
type Config struct {
	// MaxGroups is the limit for one partition of __consumer_offsets.
	MaxGroups int

	// These apply to classic members and groups.
	MinSessionTimeout, MaxSessionTimeout time.Duration
	InitialRebalanceDelay                time.Duration
	MaxClassicMembers                    int

	// These apply to consumer, share and Streams groups. Group returns a group's current settings.
	Group                                                  func(id string) *config.Group
	MaxConsumerMembers, MaxShareMembers, MaxStreamsMembers int
	// Assignors names the assignors that a consumer group's members may ask for. The first is the default.
	Assignors []string

	OffsetsRetention, RetentionCheckInterval time.Duration
	MaxOffsetMetadata                        int

	// NewID returns a short string that is unique across all brokers, for use in member IDs.
	NewID func() string
	// OffsetsCopiedAt returns when a link began its last complete copy of the offsets, or the zero time.
	OffsetsCopiedAt func(link string) time.Time
}

// Inputs is everything outside the Machine that a step depends on.
type Inputs struct {
	Now   time.Time
	Image *metadata.Image
	// TopicChanges rises whenever a topic is created, grown or deleted, or an ACL changes. Groups
	// resolve their subscriptions again when it differs from the last value that they saw.
	TopicChanges uint64
	Authorizer   *auth.Authorizer
}

// Client identifies the sender of a request.
type Client struct {
	ID, Host, Principal string
	// Groups is auth.Caller.Groups.
	Groups []string
}

// Machine holds the groups of one partition. It is not safe for concurrent use.
type Machine struct {
	config Config
	groups map[string]*group
	// txnOffsetKeys lists, by producer ID, the offsets written in that producer's open transaction.
	// Some may have been superseded since.
	txnOffsetKeys map[int64][]record.Key
	// wakeQueue orders the groups by wakeAt.
	wakeQueue *btree.BTreeG[*group]
	// end is the log offset after the last record. droppedEnd is the offset after the last record of
	// any deleted group, so an answer that a group does not exist must wait for it.
	end, droppedEnd int64
}

// New returns a machine with no groups.
func New(settings Config) *Machine {
	sooner := func(a, b *group) bool { return cmp.Or(a.wakeAt.Compare(b.wakeAt), cmp.Compare(a.id, b.id)) < 0 }
	return &Machine{
		config:        settings,
		groups:        map[string]*group{},
		txnOffsetKeys: map[int64][]record.Key{},
		wakeQueue:     btree.NewBTreeGOptions(sooner, btree.Options{NoLocks: true}),
	}
}

// Apply applies a record of the log. written is the record's timestamp, and end is the offset after
// its batch.
func (m *Machine) Apply(r record.Record, written time.Time, end int64) {
	m.end = end
	m.groupOrNew(r.Group).apply(r, written, end)
}

// Start builds the groups' members once the log has been replayed. Every member gets a full session
// timeout to find the new coordinator.
func (m *Machine) Start(now time.Time) {
	for _, g := range m.groups {
		g.cleanupAt = now.Add(m.config.RetentionCheckInterval)
		m.restore(g, now)
	}
}

// NextWake returns when Step.Wake next has work to do. It is the zero time if there are no groups.
func (m *Machine) NextWake() time.Time {
	if g, ok := m.wakeQueue.Min(); ok {
		return g.wakeAt
	}
	return time.Time{}
}

// ScheduleOffsetCleanup makes the offset cleanup due at once in every group that has offsets, and in every
// share group. Call it after a topic is deleted.
func (m *Machine) ScheduleOffsetCleanup(now time.Time) {
	for _, g := range m.groups {
		if len(g.offsets) > 0 || g.isShareGroup() {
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

// restore rebuilds a group's members from its stored records, or drops the group if it has none.
func (m *Machine) restore(g *group, now time.Time) {
	if len(g.stored)+len(g.offsets)+len(g.pendingOffsets) == 0 {
		m.drop(g)
		return
	}
	clear(g.pendingMembers)
	g.protocol = m.restoreProtocol(g, now)
	m.scheduleNextWake(g, now, retryPause)
}

// restoreProtocol builds the type of group whose records the log has.
func (m *Machine) restoreProtocol(g *group, now time.Time) protocol {
	var modern interface {
		protocol
		restore(from *group, settings *config.Group, now time.Time)
	}
	switch {
	case g.has(record.KindConsumerGroupMetadata):
		modern = newConsumerGroup()
	case g.has(record.KindShareGroupMetadata):
		modern = newShareGroup()
	case g.has(record.KindStreamsGroupMetadata):
		modern = newStreamsGroup(load(g, record.StreamsTopology, ""))
	default:
		return restoreClassicGroup(g, now)
	}
	modern.restore(g, m.config.Group(g.id), now)
	return modern
}

// drop forgets a group that has no records left.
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

// wakeBy makes sure that a group wakes no later than at. It never postpones a wake-up, so that
// heartbeats need not reorder the queue. The group then wakes early, finds nothing due, and schedules
// the next wake-up.
func (m *Machine) wakeBy(g *group, at time.Time) {
	if at.Before(g.wakeAt) {
		m.setWake(g, at)
	}
}
