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
// classicGroup and consumerGroup implement it.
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

type topicPartition struct {
	topic string
	index int32
}

type group struct {
	id string
	protocol
	// pendingMembers holds member IDs that were handed out but have yet to join, with their deadlines.
	pendingMembers map[string]time.Time

	// The log decides these, through apply alone.
	stored  map[record.Key]record.Value
	offsets map[topicPartition]record.Offset
	// pendingOffsets holds the offsets of open transactions that are later in the log than the committed
	// one, oldest first.
	pendingOffsets map[topicPartition][]pendingOffset
	// storedAt is when the members were last written. In an empty group, that is when it emptied.
	storedAt time.Time
	// end follows the group's last record, and membersEnd its last one that is not an offset.
	end, membersEnd int64

	// wakeAt is no later than any deadline in the group. Only Machine.setAlarm changes it.
	wakeAt    time.Time
	cleanupAt time.Time
}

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
	g.membersEnd, g.storedAt = end, written
	if r.Value != nil {
		g.stored[r.Key] = r.Value
	} else {
		delete(g.stored, r.Key)
	}
}

// storedKeys come in the order in which Kafka deletes them: what depends on a key precedes it.
func (g *group) storedKeys() []record.Key {
	return slices.SortedFunc(maps.Keys(g.stored), func(a, b record.Key) int {
		return cmp.Or(cmp.Compare(b.Kind, a.Kind), cmp.Compare(a.Name, b.Name))
	})
}

// stored returns the value of a key in the log, or the zero value.
func stored[V record.Value](g *group, kind record.Kind, member string) V {
	value, _ := g.stored[g.key(kind, member)].(V)
	return value
}

func (g *group) empty() bool { return g.members().size() == 0 }

// hasNoState reports whether nothing at all is known about the group.
func (g *group) hasNoState() bool {
	return g.empty() && len(g.pendingMembers)+len(g.stored)+len(g.offsets)+len(g.pendingOffsets) == 0
}
