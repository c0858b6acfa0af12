package machine

import (
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/assignment"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// upgradingMember is a classic group's member, with its opaque metadata decoded for a consumer group.
type upgradingMember struct {
	*member
	details record.Member
	// assigned is the member's last assignment, and owned is what it reported when it last joined. A
	// cooperative member may still own partitions that are no longer assigned to it.
	assigned, owned assignment.Set
}

// asConsumerGroup returns the step's group as a consumer group, and upgrades it if it is classic.
func (s *Step) asConsumerGroup() (*consumerGroup, error) {
	if classic, ok := s.group.protocol.(*classicGroup); ok {
		return s.upgrade(classic)
	}
	return findAs[*consumerGroup](s, s.group.id)
}

// convertEmptyToClassic makes the step's group, which has no members, a classic group if it is a
// consumer or Streams group. The group keeps its offsets.
func (s *Step) convertEmptyToClassic() {
	if s.group.isClassic() || s.group.isShareGroup() {
		return
	}
	s.deleteMemberRecords()
	classic := newClassicGroup()
	classic.protocolType = consumerProtocolType
	s.group.protocol = classic
	classic.store(s)
}

// upgrade converts the step's group from classic to consumer. The members keep their partitions, and
// the generation becomes their epoch. After an error, nothing has changed.
func (s *Step) upgrade(classic *classicGroup) (*consumerGroup, error) {
	members, err := classic.membersToUpgrade(s)
	if err != nil {
		return nil, err
	}
	for _, m := range classic.inJoinOrder() {
		s.failDelayed(m, kerr.RebalanceInProgress)
	}
	s.deleteMemberRecords()
	clear(s.group.pendingMembers)
	c := newConsumerGroup()
	s.group.protocol = c
	if len(members) > 0 {
		c.addUpgradedMembers(s, members, classic.generation)
	}
	return c, nil
}

// membersToUpgrade decodes the members, or says why the group cannot be upgraded. It leaves out new
// members, which own nothing and may not know their member IDs yet.
func (c *classicGroup) membersToUpgrade(s *Step) ([]upgradingMember, error) {
	var all []upgradingMember
	stored := 0 // A consumer group stores all of a member's protocols, and the upgrade must fit one batch.
	for _, m := range c.inJoinOrder() {
		subscription, subscriptionErr := readSubscription(m.Protocols[0].Metadata)
		assigned, assignedErr := readAssignment(m.assignment)
		if c.protocolType != consumerProtocolType || subscriptionErr != nil || assignedErr != nil || len(assigned.UserData) > 0 {
			return nil, kafkaerr.New(kerr.GroupIDNotFound,
				"group %q cannot move to the consumer protocol while it has members with their own protocol type or assignor", s.group.id)
		}
		if m.isNew {
			continue
		}
		old := upgradingMember{member: m, details: m.Member, assigned: assignedPartitions(assigned, s.Image), owned: ownedPartitions(subscription, s.Image)}
		old.details.Topics, old.details.RackID = subscription.Topics, orEmpty(subscription.Rack)
		all, stored = append(all, old), stored+len(record.Consumer.Member.Value(old.details).AppendTo(nil))
	}
	if stored > maxGroupBytes {
		return nil, kafkaerr.New(kerr.GroupMaxSizeReached,
			"group %q cannot move to the consumer protocol while its classic members' metadata has %d bytes; the limit is %d", s.group.id, stored, maxGroupBytes)
	}
	return all, nil
}

// addUpgradedMembers adds the members of a classic group. If two of them claim a partition, it goes
// to the first one that had it assigned.
func (c *consumerGroup) addUpgradedMembers(s *Step, members []upgradingMember, generation int32) {
	free := func(key metadata.TopicIDPartition) bool { return c.owners[key] == nil }
	adopted := make([]*member, len(members))
	for i, old := range members {
		m := &member{id: old.id, Member: old.details, sessionDeadline: old.sessionDeadline}
		m.target, _ = old.assigned.Split(free)
		c.addMember(m)
		c.setCurrent(m, record.CurrentPartitions{Assigned: m.target})
		store(s, c.schema.Member, m.id, m.Member)
		store(s, c.schema.Target, m.id, m.target)
		adopted[i] = m
	}
	for i, m := range adopted {
		next := record.CurrentPartitions{Epoch: generation, PreviousEpoch: generation, Assigned: m.target}
		if next.PendingRevocation, _ = members[i].owned.Split(free); len(next.PendingRevocation) > 0 {
			next.State, m.rebalanceDeadline = record.Unrevoked, s.deadline(m.RebalanceTimeout)
		}
		c.storeCurrent(s, m, next)
	}
	c.epoch.Epoch = generation
	c.setTargetEpoch(s)
	c.bumpEpoch(s)
}

// downgradeIfReady converts the group to a classic one if all its members use the classic protocol
// and have reached their targets. Only then do they share an epoch that can become the generation, so
// that no member is fenced. A rebalance follows, because a classic group needs a leader to watch its
// topics.
func (c *consumerGroup) downgradeIfReady(s *Step) {
	if c.classicCount < c.size() || c.size() > s.config.MaxClassicMembers || c.state() != stateStable {
		return
	}
	classic := newClassicGroup()
	classic.generation, classic.protocolType, classic.protocolName = c.epoch.Epoch, consumerProtocolType, c.selectProtocol()
	for _, m := range c.inJoinOrder() {
		details := m.Member
		details.Topics, details.RackID = nil, ""
		classic.add(&member{id: m.id, Member: details, sessionDeadline: m.sessionDeadline, assignment: encodeMemberAssignment(m, s.Image)})
	}
	// The records that this step has written so far are for keys that the downgrade deletes.
	s.records = nil
	s.deleteMemberRecords()
	s.group.protocol = classic
	classic.store(s)
	classic.prepareRebalance(s)
}
