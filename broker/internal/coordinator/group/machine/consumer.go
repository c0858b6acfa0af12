package machine

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/assignment"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
	"github.com/ikada-io/ikada/metadata"
)

// consumerGroup is a group of the consumer protocol (KIP-848), in which the coordinator computes the
// assignment. A change of members or topics bumps the group epoch. The next heartbeat computes a
// target assignment for that epoch, and each member then reconciles towards its own target.
// Everything except the deadlines is stored in the log.
type consumerGroup struct {
	memberSet
	subscriptions subscriptions
	epoch         record.ConsumerGroupMetadata
	// targetEpoch is the group epoch for which the target assignment was computed.
	targetEpoch int32
	// owners maps each partition to the one member that has it assigned or is revoking it.
	owners map[metadata.TopicIDPartition]*member
	// assignorVotes counts the members that ask for each assignor.
	assignorVotes map[string]int
}

func newConsumerGroup() *consumerGroup {
	return &consumerGroup{
		memberSet:     newMemberSet(),
		subscriptions: subscriptions{byKey: map[string]*subscription{}},
		owners:        map[metadata.TopicIDPartition]*member{},
		assignorVotes: map[string]int{},
	}
}

// restoreConsumerGroup builds a consumer group from its stored records. sessionEnd is the session
// deadline for members of the consumer protocol.
func restoreConsumerGroup(g *group, sessionEnd, now time.Time) *consumerGroup {
	c := newConsumerGroup()
	c.epoch = stored[record.ConsumerGroupMetadata](g, record.KindConsumerGroupMetadata, "")
	c.targetEpoch = int32(stored[record.TargetAssignmentMetadata](g, record.KindTargetAssignmentMetadata, ""))
	for _, key := range g.storedKeys() {
		details, ok := g.stored[key].(record.Member)
		if !ok {
			continue
		}
		m := &member{id: key.Name, Member: details, sessionDeadline: sessionEnd}
		m.target = assignment.Set(stored[record.TargetAssignmentMember](g, record.KindTargetAssignmentMember, m.id))
		c.addMember(m)
		c.setCurrent(m, stored[record.CurrentAssignment](g, record.KindCurrentAssignment, m.id))
		if m.Classic() {
			m.sessionDeadline = now.Add(m.SessionTimeout)
		}
		if m.current.State == record.UnrevokedPartitions {
			m.rebalanceDeadline = now.Add(m.RebalanceTimeout)
		}
	}
	return c
}

func (c *consumerGroup) state() string {
	switch {
	case c.size() == 0:
		return stateEmpty
	case c.targetEpoch != c.epoch.Epoch:
		return stateAssigning
	}
	for _, m := range c.byID {
		if !c.isReconciled(m) {
			return stateReconciling
		}
	}
	return stateStable
}

func (*consumerGroup) typeName() string { return "consumer" }

func (c *consumerGroup) listing() kmsg.ListGroupsResponseGroup {
	return kmsg.ListGroupsResponseGroup{GroupType: c.typeName(), GroupState: c.state(), ProtocolType: consumerProtocolType}
}

func (c *consumerGroup) rebalanceTimer() time.Time { return time.Time{} }

func (c *consumerGroup) addMember(m *member) {
	c.add(m)
	c.subscriptions.subscribe(m)
	adjustCount(c.assignorVotes, m.Assignor, 1)
}

// upsertMember stores a member's ID and details, and adds a new member if m is nil. A static member
// that returns with a new ID keeps its partitions and its target. The group epoch is bumped if the
// member is new, or has changed its subscription or assignor.
func (c *consumerGroup) upsertMember(s *Step, m *member, id string, details record.Member) *member {
	if m == nil {
		m = &member{id: id, Member: details}
		c.addMember(m)
		s.write(record.KindMemberMetadata, id, details)
		c.bumpEpoch(s)
		return m
	}
	old, oldID, oldSubscription := m.Member, m.id, m.subscription
	if oldID == id && sameDetails(old, details) {
		return m
	}
	c.update(m, id, details)
	c.subscriptions.subscribe(m)
	c.subscriptions.release(oldSubscription)
	adjustCount(c.assignorVotes, old.Assignor, -1)
	adjustCount(c.assignorVotes, m.Assignor, 1)
	if oldID != id {
		s.deleteRecordsOf(oldID)
		s.storeMember(m)
	} else {
		s.write(record.KindMemberMetadata, id, details)
	}
	if m.subscription != oldSubscription || m.Assignor != old.Assignor {
		c.bumpEpoch(s)
	}
	return m
}

func sameDetails(a, b record.Member) bool {
	return a.InstanceID == b.InstanceID && a.RackID == b.RackID && a.ClientID == b.ClientID && a.ClientHost == b.ClientHost &&
		a.Regex == b.Regex && a.Principal == b.Principal && a.Assignor == b.Assignor && slices.Equal(a.Topics, b.Topics) &&
		a.RebalanceTimeout == b.RebalanceTimeout && a.SessionTimeout == b.SessionTimeout && sameProtocols(a.Protocols, b.Protocols)
}

// storeMember writes all three records of a consumer group's member.
func (s *Step) storeMember(m *member) {
	s.write(record.KindMemberMetadata, m.id, m.Member)
	s.write(record.KindTargetAssignmentMember, m.id, record.TargetAssignmentMember(m.target))
	s.write(record.KindCurrentAssignment, m.id, m.current)
}

// deleteRecordsOf writes tombstones for the three records of a consumer group's member.
func (s *Step) deleteRecordsOf(id string) {
	for _, kind := range []record.Kind{record.KindCurrentAssignment, record.KindTargetAssignmentMember, record.KindMemberMetadata} {
		s.write(kind, id, nil)
	}
}

func (c *consumerGroup) removeMembers(s *Step, members []*member) {
	for _, m := range members {
		c.setCurrent(m, record.CurrentAssignment{})
		c.remove(m)
		c.subscriptions.release(m.subscription)
		adjustCount(c.assignorVotes, m.Assignor, -1)
		s.deleteRecordsOf(m.id)
	}
	if len(members) > 0 {
		c.bumpEpoch(s)
	}
}

// bumpEpoch increments the group epoch, which makes the target assignment out of date.
func (c *consumerGroup) bumpEpoch(s *Step) {
	c.subscriptions.refresh(s.Inputs)
	c.epoch = record.ConsumerGroupMetadata{Epoch: c.epoch.Epoch + 1, TopicsHash: c.subscriptions.hash}
	s.write(record.KindConsumerGroupMetadata, "", c.epoch)
}

// bumpEpochIfTopicsChanged bumps the group epoch if a subscribed topic has been created, grown or
// deleted.
func (c *consumerGroup) bumpEpochIfTopicsChanged(s *Step) {
	if c.subscriptions.refresh(s.Inputs); c.subscriptions.hash != c.epoch.TopicsHash {
		c.bumpEpoch(s)
	}
}

// assignor returns the name of the assignor that most members ask for, or else the default.
func (c *consumerGroup) assignor(config *Config) string {
	return slices.MaxFunc(config.Assignors, func(a, b string) int { return cmp.Compare(c.assignorVotes[a], c.assignorVotes[b]) })
}

// updateTargets computes a new target assignment if the group epoch has changed since the last one.
func (c *consumerGroup) updateTargets(s *Step) {
	if c.bumpEpochIfTopicsChanged(s); c.targetEpoch == c.epoch.Epoch {
		return
	}
	members := c.inStableOrder()
	for i, target := range assignment.Assignors[c.assignor(s.config)](c.groupSpec(members)) {
		if m := members[i]; !slices.Equal(m.target, target) {
			m.target = target
			s.write(record.KindTargetAssignmentMember, m.id, record.TargetAssignmentMember(target))
		}
	}
	c.targetEpoch = c.epoch.Epoch
	s.write(record.KindTargetAssignmentMetadata, "", record.TargetAssignmentMetadata(c.targetEpoch))
}

// inStableOrder returns the members in an order that is the same on every coordinator, and that does
// not change when a static member restarts.
func (c *consumerGroup) inStableOrder() []*member {
	return slices.SortedFunc(maps.Values(c.byID), func(a, b *member) int {
		return cmp.Or(cmp.Compare(a.InstanceID, b.InstanceID), cmp.Compare(a.id, b.id))
	})
}

// groupSpec builds the assignor's input.
func (c *consumerGroup) groupSpec(members []*member) assignment.GroupSpec {
	problem := assignment.GroupSpec{Topics: c.subscriptions.topics}
	topicIndexes := map[string]int{}
	for i, topic := range problem.Topics {
		topicIndexes[topic.Name] = i
	}
	indexes := map[*subscription]int{}
	for _, m := range members {
		if _, ok := indexes[m.subscription]; !ok {
			indexes[m.subscription] = len(indexes)
			var topics []int
			for name := range m.subscription.topics {
				topics = append(topics, topicIndexes[name])
			}
			problem.Subscriptions = append(problem.Subscriptions, topics)
		}
		problem.Members = append(problem.Members, assignment.Member{Subscription: indexes[m.subscription], Previous: m.target})
	}
	return problem
}

// checkCommit accepts an older member epoch if the member has owned all the partitions since that
// epoch. A commit therefore does not fail just because a heartbeat overtook it.
func (c *consumerGroup) checkCommit(_ *Step, req *kmsg.OffsetCommitRequest, partitions []metadata.TopicIDPartition) error {
	m := c.byID[req.MemberID]
	switch {
	case m == nil:
		return kerr.UnknownMemberID
	case !m.Classic() && req.Version < 9:
		return kerr.UnsupportedVersion
	case req.Generation < m.current.Epoch && !slices.ContainsFunc(partitions, func(key metadata.TopicIDPartition) bool {
		since, held := m.current.AssignmentEpochs[key]
		return !held || req.Generation < since
	}):
		return nil
	}
	return m.checkEpoch(req.Generation)
}

// checkEpoch rejects any epoch but the member's current one, with the error that its protocol
// expects.
func (m *member) checkEpoch(epoch int32) error {
	switch {
	case epoch == m.current.Epoch:
		return nil
	case m.Classic():
		return kerr.IllegalGeneration
	}
	return kerr.StaleMemberEpoch
}

func (c *consumerGroup) subscribed(s *Step) func(string) bool {
	c.subscriptions.refresh(s.Inputs)
	names := map[string]bool{}
	for _, topic := range c.subscriptions.topics {
		names[topic.Name] = true
	}
	return func(topic string) bool { return names[topic] }
}
