package machine

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
	"github.com/ikada-io/ikada/metadata"
)

// protocol is the part of a group that depends on its type: the members and how they rebalance.
// classicGroup, consumerGroup, shareGroup and streamsGroup implement it.
type protocol interface {
	// typeName returns the group type as ListGroups reports it. It must work on a nil receiver.
	typeName() string
	// listing returns the group's entry for ListGroups, without the group ID.
	listing() kmsg.ListGroupsResponseGroup
	members() *memberSet

	// removeMembers removes the given members, which may be none, and then advances any rebalance
	// that can proceed.
	removeMembers(s *Step, members []*member)
	// rebalanceTimer returns when removeMembers must be called even if no member has expired, or the
	// zero time.
	rebalanceTimer() time.Time

	// checkCommit checks that a member may commit offsets for the given partitions.
	checkCommit(s *Step, req *kmsg.OffsetCommitRequest, partitions []metadata.TopicIDPartition) error
	// checkFetch checks the member ID and epoch that an OffsetFetch request names.
	checkFetch(id string, epoch int32) error
	// subscribed returns a function that reports whether a member subscribes to a topic. The offsets
	// of such a topic neither expire nor can be deleted.
	subscribed(s *Step) func(topic string) bool
}

// classicSupport is implemented by the group types that accept members of the classic protocol.
// A consumer group does, so that an application can migrate one member at a time.
type classicSupport interface {
	// join and sync either return an error, or make sure that the ticket gets a reply.
	join(s *Step, j *joinRequest) error
	sync(s *Step, m *member, req *kmsg.SyncGroupRequest, ticket Ticket) error
	heartbeat(s *Step, m *member, generation int32) error
}

var (
	_ classicSupport = (*classicGroup)(nil)
	_ classicSupport = (*consumerGroup)(nil)
)

// topicPartition names a partition by topic name, as the key of an offset record does.
type topicPartition struct {
	topic string
	index int32
}

// group is what all group types have in common: the stored records, the offsets and the timer.
type group struct {
	id string
	protocol
	// pendingMembers holds the member IDs that were handed out with MEMBER_ID_REQUIRED (KIP-394) and
	// have not joined yet, with their deadlines.
	pendingMembers map[string]time.Time

	// stored and offsets mirror the log, and change only when a record or marker is applied. stored has
	// the last value of each key that is not an offset.
	stored  map[record.Key]record.Value
	offsets map[topicPartition]record.Offset
	// pendingOffsets holds the offsets of open transactions, oldest first. It has only those that are
	// later in the log than the committed offset.
	pendingOffsets map[topicPartition][]pendingOffset
	// storedAt is when the members were last written. For an empty group, it is when the last member
	// left.
	storedAt time.Time
	// end is the log offset after the group's last record, and membersEnd the offset after its last
	// record that is not about one partition. Heartbeats wait only for membersEnd.
	end, membersEnd int64

	// wakeAt is no later than any deadline in the group. Only Machine.setWake may change it, because it
	// orders the wake queue.
	wakeAt time.Time
	// cleanupAt is when the group next looks for expired offsets.
	cleanupAt time.Time
}

// newGroup returns an empty classic group. Answers about it wait for the log offset end.
func newGroup(id string, end int64) *group {
	return &group{
		id:             id,
		protocol:       newClassicGroup(),
		pendingMembers: map[string]time.Time{},
		stored:         map[record.Key]record.Value{},
		offsets:        map[topicPartition]record.Offset{},
		end:            end,
		membersEnd:     end,
	}
}

func (g *group) key(kind record.Kind, member string) record.Key {
	return record.Key{Kind: kind, Group: g.id, Name: member}
}

// apply updates the group's copy of the log. It does not touch the live members.
func (g *group) apply(r record.Record, written time.Time, end int64) {
	g.end = end
	if r.Kind == record.KindOffsetCommit {
		delete(g.pendingOffsets, topicPartition{r.Name, r.Partition})
		if offset, ok := r.Value.(record.Offset); ok {
			g.offsets[topicPartition{r.Name, r.Partition}] = offset
		} else {
			delete(g.offsets, topicPartition{r.Name, r.Partition})
		}
		return
	}
	if !r.Kind.PerPartition() {
		g.membersEnd, g.storedAt = end, written
	}
	if r.Value != nil {
		g.stored[r.Key] = r.Value
	} else {
		delete(g.stored, r.Key)
	}
}

// storedKeys returns the keys in the order in which Kafka deletes them: a key comes before those that
// it depends on.
func (g *group) storedKeys() []record.Key {
	return slices.SortedFunc(maps.Keys(g.stored), func(a, b record.Key) int {
		return cmp.Or(cmp.Compare(b.Kind, a.Kind), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Partition, b.Partition))
	})
}

// stored returns the last value of a key in the log, or the zero value if it has none.
func stored[V record.Value](g *group, kind record.Kind, member string) V {
	value, _ := g.stored[g.key(kind, member)].(V)
	return value
}

// load is stored for a key whose value has a record.Format.
func load[T any](g *group, format *record.Format[T], member string) T {
	return format.Content(g.stored[g.key(format.Kind, member)])
}

// has reports whether the log has the group's record of a kind that is not about one member.
func (g *group) has(kind record.Kind) bool { return g.stored[g.key(kind, "")] != nil }

func (g *group) empty() bool { return g.members().size() == 0 }

// hasNoState reports whether the group has no members, records or offsets of any kind.
func (g *group) hasNoState() bool {
	return g.empty() && len(g.pendingMembers)+len(g.stored)+len(g.offsets)+len(g.pendingOffsets) == 0
}
