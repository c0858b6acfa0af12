package machine

import (
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/kafkaerr"
)

func (c *classicGroup) join(s *Step, j *joinRequest) error {
	known, unknown := c.byInstance[j.InstanceID], error(nil)
	if _, pending := s.group.pendingMembers[j.id]; !j.generatedID && (!pending || j.InstanceID != "") {
		known, unknown = c.validateMember(j.id, j.InstanceID)
	}
	if err := c.checkJoin(j, known, c.protocolType, s.config.MaxClassicMembers); err != nil {
		delete(s.group.pendingMembers, j.id)
		c.tryCompleteJoin(s)
		return err
	}
	switch {
	case unknown != nil:
		return unknown
	case j.needsMemberID() && len(s.group.pendingMembers) >= maxMembers:
		return kafkaerr.New(kerr.GroupMaxSizeReached, "%d members are already about to join", maxMembers)
	case j.needsMemberID():
		s.group.pendingMembers[j.id] = s.deadline(j.SessionTimeout)
		s.replyMemberIDRequired(j)
	case known == nil:
		c.addNewMember(s, j)
	case j.generatedID:
		c.replaceStaticMember(s, known, j)
	default:
		c.rejoin(s, known, j)
	}
	return nil
}

// addNewMember adds a member that the group does not have, and starts a rebalance.
func (c *classicGroup) addNewMember(s *Step, j *joinRequest) {
	delete(s.group.pendingMembers, j.id)
	m := &member{id: j.id, Member: j.Member, isNew: true}
	c.add(m)
	c.protocolType = j.protocolType
	storeReplacement(s, m)
	if delay := s.config.InitialRebalanceDelay; delay > 0 && (c.state == stateEmpty || !c.initialDelayEnd.IsZero()) {
		c.initialDelayEnd = s.deadline(delay)
	}
	c.awaitJoin(s, m, j.ticket)
}

// awaitJoin makes a member's JoinGroup wait for the next generation, and starts a rebalance if none
// is being prepared.
func (c *classicGroup) awaitJoin(s *Step, m *member, ticket Ticket) {
	c.prepareRebalance(s)
	c.failDelayed(s, m, kerr.RebalanceInProgress)
	m.delayed = ticket
	c.joined++
	c.tryCompleteJoin(s)
}

// rejoin handles a JoinGroup from a known member. If its protocols are unchanged, it has probably
// missed the response, and gets it again. The leader of a stable group is the exception: it rejoins
// to request a rebalance when topics change.
func (c *classicGroup) rejoin(s *Step, m *member, j *joinRequest) {
	missedReply := c.state == stateCompleting || c.state == stateStable && m.id != c.leader
	if missedReply && sameProtocols(m.Protocols, j.Protocols) {
		s.renewSession(m)
		s.reply(j.ticket, c.joinResponse(m))
		return
	}
	j.InstanceID = m.InstanceID
	c.update(m, m.id, j.Member)
	c.awaitJoin(s, m, j.ticket)
}

// replaceStaticMember gives a restarted static member a new member ID, which fences its previous
// process (KIP-345). A stable group does not rebalance if the assignment is still valid.
func (c *classicGroup) replaceStaticMember(s *Step, m *member, j *joinRequest) {
	c.failDelayed(s, m, kerr.FencedInstanceID)
	oldID, oldLeader, oldMetadata := m.id, c.leader, m.metadata(c.protocolName)
	c.update(m, j.id, j.Member)
	if c.leader == oldID {
		c.leader = m.id
	}
	if c.state != stateStable || c.selectProtocol() != c.protocolName || !c.assignmentStillFits(m, oldMetadata) {
		storeReplacement(s, m)
		c.awaitJoin(s, m, j.ticket)
		return
	}
	c.store(s)
	s.renewSession(m)
	resp := c.joinResponse(m)
	// The assignment stays, so a restarted leader must not compute another. From version 9 it can be
	// told to skip that (KIP-814). An older client is told that its old member ID is the leader.
	if j.version >= 9 {
		resp.SkipAssignment = m.id == c.leader
	} else {
		resp.LeaderID, resp.Members = oldLeader, nil
	}
	s.reply(j.ticket, resp)
}

// assignmentStillFits reports whether a restarted static consumer can keep its assignment. It cannot
// if it subscribes to other topics, or if its previous process stopped halfway through a cooperative
// rebalance. No other member would request the rebalance that these cases need.
func (c *classicGroup) assignmentStillFits(m *member, oldMetadata []byte) bool {
	before, beforeErr := readSubscription(oldMetadata)
	after, afterErr := readSubscription(m.metadata(c.protocolName))
	assigned, assignedErr := readAssignment(m.assignment)
	if c.protocolType != consumerProtocolType || beforeErr != nil || afterErr != nil || assignedErr != nil {
		return true
	}
	kept := map[topicPartition]bool{}
	for _, topic := range assigned.Topics {
		for _, index := range topic.Partitions {
			kept[topicPartition{topic.Topic, index}] = true
		}
	}
	for _, topic := range before.OwnedPartitions {
		if slices.ContainsFunc(topic.Partitions, func(index int32) bool { return !kept[topicPartition{topic.Topic, index}] }) {
			return false
		}
	}
	return slices.Equal(before.Topics, after.Topics)
}

// joinResponse describes the current generation. Only the leader gets the list of members.
func (c *classicGroup) joinResponse(m *member) *kmsg.JoinGroupResponse {
	resp := &kmsg.JoinGroupResponse{
		Generation:   c.generation,
		ProtocolType: new(c.protocolType),
		Protocol:     new(c.protocolName),
		LeaderID:     c.leader,
		MemberID:     m.id,
	}
	if m.id == c.leader {
		for _, each := range c.inJoinOrder() {
			resp.Members = append(resp.Members, kmsg.JoinGroupResponseMember{
				MemberID: each.id, InstanceID: orNil(each.InstanceID), ProtocolMetadata: each.metadata(c.protocolName),
			})
		}
	}
	return resp
}
