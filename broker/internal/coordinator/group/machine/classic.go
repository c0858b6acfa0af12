package machine

import (
	"bytes"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/metadata"
)

// classicGroup is a group of the classic protocol, in which one member, the leader, computes the
// assignment. The group is stored when it becomes stable or empty, so a rebalance in progress starts
// again after a coordinator failover.
type classicGroup struct {
	memberSet
	state                      string
	generation                 int32
	protocolType, protocolName string
	// leader is the leader's member ID. It is empty before the first rebalance, which includes the time
	// just after a downgrade from a consumer group.
	leader string

	// In PreparingRebalance, joined counts the members that have a JoinGroup waiting, and joinDeadline
	// is when the group stops waiting for the others.
	joined       int
	joinDeadline time.Time
	// initialDelayEnd, unless zero, delays the first rebalance of an empty group so that more members
	// can join (group.initial.rebalance.delay.ms, KIP-134).
	initialDelayEnd time.Time
}

func newClassicGroup() *classicGroup {
	return &classicGroup{memberSet: newMemberSet(), state: stateEmpty}
}

func (g *group) isClassic() bool {
	_, ok := g.protocol.(*classicGroup)
	return ok
}

func (*classicGroup) typeName() string { return "classic" }

func (c *classicGroup) listing() kmsg.ListGroupsResponseGroup {
	return kmsg.ListGroupsResponseGroup{GroupType: c.typeName(), GroupState: c.state, ProtocolType: c.protocolType}
}

func (c *classicGroup) rebalanceTimer() time.Time { return earliest(c.initialDelayEnd, c.joinDeadline) }

func (c *classicGroup) removeMembers(s *Step, members []*member) {
	for _, m := range members {
		c.removeMember(s, m)
	}
	if len(members) > 0 {
		c.prepareRebalance(s)
	}
	c.tryCompleteJoin(s)
}

func (c *classicGroup) removeMember(s *Step, m *member) {
	c.failDelayed(s, m, kerr.UnknownMemberID)
	c.remove(m)
}

// failDelayed is Step.failDelayed, and also keeps joined correct.
func (c *classicGroup) failDelayed(s *Step, m *member, err error) {
	if m.delayed != 0 && c.state == statePreparing {
		c.joined--
	}
	s.failDelayed(m, err)
}

// prepareRebalance enters PreparingRebalance, unless the group is already in that state.
func (c *classicGroup) prepareRebalance(s *Step) {
	if c.state == statePreparing {
		return
	}
	for _, m := range c.inJoinOrder() {
		s.failDelayed(m, kerr.RebalanceInProgress)
		m.rebalanceDeadline = time.Time{}
	}
	c.state, c.joinDeadline = statePreparing, s.deadline(c.rebalanceTimeout())
}

func (c *classicGroup) rebalanceTimeout() (longest time.Duration) {
	for _, m := range c.byID {
		longest = max(longest, m.RebalanceTimeout)
	}
	return longest
}

// tryCompleteJoin starts the next generation if every member has joined or the join deadline has
// passed. Dynamic members that did not join are removed. Static ones stay until their sessions
// expire.
func (c *classicGroup) tryCompleteJoin(s *Step) {
	if s.reached(c.initialDelayEnd) {
		c.initialDelayEnd = time.Time{}
	}
	everybody := c.joined == c.size() && len(s.group.pendingMembers) == 0 && c.initialDelayEnd.IsZero()
	if c.state != statePreparing || c.size() > 0 && !everybody && !s.reached(c.joinDeadline) {
		return
	}
	for _, m := range c.inJoinOrder() {
		if m.delayed == 0 && m.InstanceID == "" {
			c.remove(m)
		}
	}
	if c.size() > 0 && c.joined == 0 {
		c.joinDeadline = s.deadline(c.rebalanceTimeout()) // No member has joined, so none can be the leader.
		return
	}
	c.generation++
	c.joined, c.joinDeadline, c.initialDelayEnd = 0, time.Time{}, time.Time{}
	if c.size() == 0 {
		c.state, c.protocolName, c.leader = stateEmpty, "", ""
		c.store(s)
		return
	}
	c.completeJoin(s)
}

// completeJoin chooses the leader and the protocol, and answers the waiting JoinGroup requests.
func (c *classicGroup) completeJoin(s *Step) {
	members := c.inJoinOrder()
	if leader := c.byID[c.leader]; leader == nil || leader.delayed == 0 {
		c.leader = members[slices.IndexFunc(members, func(m *member) bool { return m.delayed != 0 })].id
	}
	c.state, c.protocolName = stateCompleting, c.selectProtocol()
	syncDeadline := s.deadline(c.rebalanceTimeout())
	for _, m := range members {
		m.rebalanceDeadline, m.isNew = syncDeadline, false
		if m.delayed != 0 {
			s.reply(m.delayed, c.joinResponse(m))
			m.delayed = 0
			s.renewSession(m)
		}
	}
}

func (c *classicGroup) sync(s *Step, m *member, req *kmsg.SyncGroupRequest, ticket Ticket) error {
	if req.Generation != c.generation {
		return kerr.IllegalGeneration
	}
	// A group without a leader has just been downgraded. Its members last joined a consumer group,
	// which gave each its own protocol name, so the names are not compared.
	if err := checkProtocol(req, c.protocolType, c.protocolName); err != nil && c.leader != "" {
		return err
	}
	if c.state == statePreparing {
		return kerr.RebalanceInProgress
	}
	s.failDelayed(m, kerr.RebalanceInProgress)
	m.delayed, m.rebalanceDeadline = ticket, time.Time{}
	switch {
	case c.state == stateStable:
		c.answerSync(s, m)
	case m.id == c.leader:
		c.setAssignments(s, req.GroupAssignment)
	}
	return nil
}

// setAssignments stores the leader's assignment, answers the waiting SyncGroup requests and makes the
// group stable.
func (c *classicGroup) setAssignments(s *Step, assignments []kmsg.SyncGroupRequestGroupAssignment) {
	given := map[string][]byte{}
	for _, entry := range assignments {
		given[entry.MemberID] = entry.MemberAssignment
	}
	for _, m := range c.inJoinOrder() {
		m.assignment = bytes.Clone(given[m.id])
		if m.delayed != 0 {
			c.answerSync(s, m)
		}
	}
	c.state = stateStable
	c.store(s)
}

func (c *classicGroup) answerSync(s *Step, m *member) {
	s.reply(m.delayed, &kmsg.SyncGroupResponse{
		ProtocolType: new(c.protocolType), Protocol: new(c.protocolName), MemberAssignment: m.assignment,
	})
	m.delayed = 0
	s.renewSession(m)
}

func (c *classicGroup) heartbeat(s *Step, m *member, generation int32) error {
	if generation != c.generation {
		return kerr.IllegalGeneration
	}
	s.renewSession(m)
	if c.state == statePreparing {
		return kerr.RebalanceInProgress
	}
	return nil
}

func (c *classicGroup) checkCommit(s *Step, req *kmsg.OffsetCommitRequest, _ []metadata.TopicIDPartition) error {
	m, err := c.validateMember(req.MemberID, orEmpty(req.InstanceID))
	switch {
	case err != nil:
		return err
	case req.Generation != c.generation:
		return kerr.IllegalGeneration
	case s.transaction != nil:
		return nil // The producer sends this commit, so it does not renew the member's session.
	case c.state == stateCompleting:
		return kerr.RebalanceInProgress
	}
	s.renewSession(m)
	return nil
}

func (*classicGroup) checkFetch(string, int32) error { return nil }

// subscribed treats every topic as subscribed if the members' metadata cannot be read as a consumer's
// subscription.
func (c *classicGroup) subscribed(*Step) func(string) bool {
	topics := map[string]bool{}
	for _, m := range c.byID {
		subscription, err := readSubscription(m.Protocols[0].Metadata)
		if err != nil || c.protocolType != consumerProtocolType {
			return func(string) bool { return true }
		}
		for _, topic := range subscription.Topics {
			topics[topic] = true
		}
	}
	return func(topic string) bool { return topics[topic] }
}
