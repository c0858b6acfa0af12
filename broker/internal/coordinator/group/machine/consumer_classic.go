package machine

import (
	"cmp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// This file serves the classic members of a consumer group (KIP-848). To such a member, the group
// looks like a classic group with some other leader. Its generation is its member epoch. JoinGroup
// reports the partitions that it owns, SyncGroup fetches those that it may own, and Heartbeat tells
// it when to do both again.

func (c *consumerGroup) join(s *Step, j *joinRequest) error {
	subscription, unreadable := readSubscription(j.Protocols[0].Metadata)
	j.Topics, j.RackID = subscription.Topics, orEmpty(subscription.Rack)
	owned := ownedPartitions(subscription, s.Image)

	m, unknown := c.byInstance[j.InstanceID], error(nil)
	// A consumer group keeps no pending member IDs, so it accepts an unknown ID. But an unknown member
	// that owns partitions has been removed, and must be told that it has lost them.
	if !j.generatedID && (j.InstanceID != "" || c.byID[j.id] != nil || len(owned) > 0) {
		m, unknown = c.validateMember(j.id, j.InstanceID)
	}
	if err := cmp.Or(c.checkJoin(j, m, consumerProtocolType, s.config.MaxConsumerMembers), unknown); err != nil {
		return err
	}
	if j.needsMemberID() {
		s.replyMemberIDRequired(j)
		return nil
	}
	if unreadable != nil {
		return kafkaerr.New(kerr.InconsistentGroupProtocol, "the member's metadata is not a consumer's subscription")
	}
	if m != nil {
		j.InstanceID = m.InstanceID
	}
	if m == nil || j.generatedID {
		owned = nil
	}
	m = c.upsertMember(s, m, j.id, j.Member)
	c.reconcile(s, m, partitionReport{epoch: m.current.Epoch, owned: owned, known: true})
	s.renewSession(m)
	m.rebalanceDeadline = s.deadline(m.RebalanceTimeout)
	s.reply(j.ticket, &kmsg.JoinGroupResponse{
		Generation: m.current.Epoch, ProtocolType: new(consumerProtocolType), Protocol: new(m.Protocols[0].Name), MemberID: m.id,
	})
	c.downgradeIfReady(s)
	return nil
}

func (c *consumerGroup) sync(s *Step, m *member, req *kmsg.SyncGroupRequest, ticket Ticket) error {
	// A member that joined before the upgrade names the protocol that the classic group chose.
	name := m.Protocols[0].Name
	if slices.ContainsFunc(m.Protocols, func(p record.Protocol) bool { return p.Name == orEmpty(req.Protocol) }) {
		name = orEmpty(req.Protocol)
	}
	if err := cmp.Or(c.checkEpoch(m, req.Generation), checkProtocol(req, consumerProtocolType, name)); err != nil {
		return err
	}
	s.renewSession(m)
	switch {
	case m.current.State == record.Unrevoked:
		m.rebalanceDeadline = s.deadline(m.RebalanceTimeout) // This response tells it what to revoke.
	case m.current.Epoch != c.epoch.Epoch:
		return requestRejoin(s, m)
	default:
		m.rebalanceDeadline = time.Time{}
	}
	s.reply(ticket, &kmsg.SyncGroupResponse{
		ProtocolType: new(consumerProtocolType), Protocol: &name, MemberAssignment: encodeMemberAssignment(m, s.Image),
	})
	return nil
}

func (c *consumerGroup) heartbeat(s *Step, m *member, generation int32) error {
	if err := c.checkEpoch(m, generation); err != nil {
		return err
	}
	s.renewSession(m)
	c.bumpEpochIfInputsChanged(s)
	blocked := func(key metadata.TopicIDPartition) bool { return c.blocked(m, key) }
	if m.current.Epoch != c.epoch.Epoch || m.current.State == record.Unrevoked ||
		m.current.State == record.Unreleased && !slices.ContainsFunc(m.target, blocked) {
		return requestRejoin(s, m)
	}
	return nil
}

// requestRejoin tells a classic member to send JoinGroup, which it must do within its rebalance
// timeout.
func requestRejoin(s *Step, m *member) error {
	if m.rebalanceDeadline.IsZero() {
		m.rebalanceDeadline = s.deadline(m.RebalanceTimeout)
	}
	return kerr.RebalanceInProgress
}
