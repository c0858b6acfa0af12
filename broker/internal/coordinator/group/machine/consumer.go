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

// consumerGroup does the assigning itself (KIP-848). A change of members or topics raises the
// epoch, the next heartbeat computes a target for every member, and each member then moves
// towards its own. Everything but the deadlines is in the log.
type consumerGroup struct {
	roster
	subscriptions subscriptions
	epoch         record.Epoch
	targetEpoch   int32
	// holders has the one member that has each partition assigned, or is giving it up.
	holders map[metadata.TopicIDPartition]*member
	// preferences counts the members that ask for each assignor.
	preferences map[string]int
}

func newConsumerGroup() *consumerGroup {
	return &consumerGroup{
		roster:        newRoster(),
		subscriptions: subscriptions{byKey: map[string]*subscription{}},
		holders:       map[metadata.TopicIDPartition]*member{},
		preferences:   map[string]int{},
	}
}

func restoreConsumerGroup(g *group, sessionEnd, now time.Time) *consumerGroup {
	c := newConsumerGroup()
	c.epoch = stored[record.Epoch](g, record.KindEpoch, "")
	c.targetEpoch = int32(stored[record.TargetEpoch](g, record.KindTargetEpoch, ""))
	for _, key := range g.storedKeys() {
		details, ok := g.stored[key].(record.Member)
		if !ok {
			continue
		}
		m := &member{id: key.Name, Member: details, expires: sessionEnd}
		m.target = assignment.Set(stored[record.Target](g, record.KindTarget, m.id))
		c.addMember(m)
		c.hold(m, stored[record.Current](g, record.KindCurrent, m.id))
		if m.Classic() {
			m.expires = now.Add(m.SessionTimeout)
		}
		if m.current.Progress == record.Revoking {
			m.due = now.Add(m.RebalanceTimeout)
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
		if !c.settled(m) {
			return stateReconciling
		}
	}
	return stateStable
}

func (c *consumerGroup) listing() kmsg.ListGroupsResponseGroup {
	return kmsg.ListGroupsResponseGroup{GroupType: "consumer", GroupState: c.state(), ProtocolType: consumerProtocolType}
}

func (c *consumerGroup) alarm() time.Time { return time.Time{} }

func (c *consumerGroup) addMember(m *member) {
	c.add(m)
	c.subscriptions.subscribe(m)
	tally(c.preferences, m.Assignor, 1)
}

// introduce records what a member says about itself, under the given ID. It enrols a new member
// if m is nil. A static member that comes back under a new ID keeps its partitions and its target.
// The group then needs a new assignment if the member is new or wants something else.
func (c *consumerGroup) introduce(s *Step, m *member, id string, details record.Member) *member {
	if m == nil {
		m = &member{id: id, Member: details}
		c.addMember(m)
		s.write(record.KindMember, id, details)
		c.raiseEpoch(s)
		return m
	}
	old, oldID, oldSubscription := m.Member, m.id, m.subscription
	if oldID == id && sameDetails(old, details) {
		return m
	}
	c.update(m, id, details)
	c.subscriptions.subscribe(m)
	c.subscriptions.release(oldSubscription)
	tally(c.preferences, old.Assignor, -1)
	tally(c.preferences, m.Assignor, 1)
	if oldID != id {
		s.eraseMember(oldID)
		s.storeMember(m)
	} else {
		s.write(record.KindMember, id, details)
	}
	if m.subscription != oldSubscription || m.Assignor != old.Assignor {
		c.raiseEpoch(s)
	}
	return m
}

func sameDetails(a, b record.Member) bool {
	return a.InstanceID == b.InstanceID && a.RackID == b.RackID && a.ClientID == b.ClientID && a.ClientHost == b.ClientHost &&
		a.Regex == b.Regex && a.Principal == b.Principal && a.Assignor == b.Assignor && slices.Equal(a.Topics, b.Topics) &&
		a.RebalanceTimeout == b.RebalanceTimeout && a.SessionTimeout == b.SessionTimeout && sameProtocols(a.Protocols, b.Protocols)
}

func (s *Step) storeMember(m *member) {
	s.write(record.KindMember, m.id, m.Member)
	s.write(record.KindTarget, m.id, record.Target(m.target))
	s.write(record.KindCurrent, m.id, m.current)
}

func (s *Step) eraseMember(id string) {
	for _, kind := range []record.Kind{record.KindCurrent, record.KindTarget, record.KindMember} {
		s.write(kind, id, nil)
	}
}

func (c *consumerGroup) evict(s *Step, members []*member) {
	for _, m := range members {
		c.hold(m, record.Current{})
		c.remove(m)
		c.subscriptions.release(m.subscription)
		tally(c.preferences, m.Assignor, -1)
		s.eraseMember(m.id)
	}
	if len(members) > 0 {
		c.raiseEpoch(s)
	}
}

func (c *consumerGroup) raiseEpoch(s *Step) {
	c.subscriptions.refresh(s.Env)
	c.epoch = record.Epoch{Epoch: c.epoch.Epoch + 1, TopicsHash: c.subscriptions.hash}
	s.write(record.KindEpoch, "", c.epoch)
}

// followTopics raises the epoch if subscribed topics have come, grown or gone.
func (c *consumerGroup) followTopics(s *Step) {
	if c.subscriptions.refresh(s.Env); c.subscriptions.hash != c.epoch.TopicsHash {
		c.raiseEpoch(s)
	}
}

// assignor is the one that most members ask for, or else the default.
func (c *consumerGroup) assignor(config *Config) string {
	return slices.MaxFunc(config.Assignors, func(a, b string) int { return cmp.Compare(c.preferences[a], c.preferences[b]) })
}

// updateTargets runs the assignor if the epoch has risen since it last ran.
func (c *consumerGroup) updateTargets(s *Step) {
	if c.followTopics(s); c.targetEpoch == c.epoch.Epoch {
		return
	}
	members := c.byName()
	for i, target := range assignment.Assignors[c.assignor(s.config)](c.problem(members)) {
		if m := members[i]; !slices.Equal(m.target, target) {
			m.target = target
			s.write(record.KindTarget, m.id, record.Target(target))
		}
	}
	c.targetEpoch = c.epoch.Epoch
	s.write(record.KindTargetEpoch, "", record.TargetEpoch(c.targetEpoch))
}

// byName lists the members in an order that is the same on every coordinator, and after the
// restart of a static member.
func (c *consumerGroup) byName() []*member {
	return slices.SortedFunc(maps.Values(c.byID), func(a, b *member) int {
		return cmp.Or(cmp.Compare(a.InstanceID, b.InstanceID), cmp.Compare(a.id, b.id))
	})
}

func (c *consumerGroup) problem(members []*member) assignment.Problem {
	problem := assignment.Problem{Topics: c.subscriptions.topics}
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

// checkCommit lets a member that is behind commit the partitions that it has held ever since the
// epoch it names, so that a commit does not fail for racing with a heartbeat.
func (c *consumerGroup) checkCommit(_ *Step, req *kmsg.OffsetCommitRequest, partitions []metadata.TopicIDPartition) error {
	m := c.byID[req.MemberID]
	switch {
	case m == nil:
		return kerr.UnknownMemberID
	case !m.Classic() && req.Version < 9:
		return kerr.UnsupportedVersion
	case req.Generation < m.current.Epoch && !slices.ContainsFunc(partitions, func(key metadata.TopicIDPartition) bool {
		since, held := m.current.Since[key]
		return !held || req.Generation < since
	}):
		return nil
	}
	return m.checkEpoch(req.Generation)
}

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
	c.subscriptions.refresh(s.Env)
	names := map[string]bool{}
	for _, topic := range c.subscriptions.topics {
		names[topic.Name] = true
	}
	return func(topic string) bool { return names[topic] }
}
