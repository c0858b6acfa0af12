package machine

import (
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/assignment"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// ListGroups lists every group, in no order.
func (s *Step) ListGroups() []kmsg.ListGroupsResponseGroup {
	s.readsAll = true
	listings := make([]kmsg.ListGroupsResponseGroup, 0, len(s.machine.groups))
	for id, g := range s.machine.groups {
		listing := g.listing()
		listing.Group = id
		listings = append(listings, listing)
	}
	return listings
}

// DeleteGroup deletes an empty group with its offsets.
func (s *Step) DeleteGroup(id string) error {
	g, err := s.findDeletable(id)
	if err != nil {
		return err
	}
	for _, at := range g.offsetsInOrder() {
		s.writeOffset(at, nil)
	}
	for at := range g.pendingOffsets {
		s.writeOffset(at, nil)
	}
	s.deleteMemberRecords()
	s.dropsGroup = true
	return nil
}

func (s *Step) findDeletable(id string) (*group, error) {
	s.readsOffsets = true
	switch g := s.find(id); {
	case g == nil:
		return nil, kerr.GroupIDNotFound
	case !g.empty():
		return nil, kerr.NonEmptyGroup
	default:
		return g, nil
	}
}

// DescribeGroup describes a classic group. An unknown group, or one of another type, is reported as
// Dead. From version 6 it also gets GROUP_ID_NOT_FOUND (KIP-1043).
func (s *Step) DescribeGroup(id string, version int16) kmsg.DescribeGroupsResponseGroup {
	s.readsOffsets = true // A group may exist only because it has offsets.
	described := kmsg.NewDescribeGroupsResponseGroup()
	described.Group = id
	c, err := findAs[*classicGroup](s, id)
	if err != nil {
		described.State = stateDead
		if version >= 6 {
			described.ErrorCode, described.ErrorMessage = kafkaerr.Code(err), kafkaerr.Message(err)
		}
		return described
	}
	described.State, described.ProtocolType = c.state, c.protocolType
	for _, m := range c.inJoinOrder() {
		entry := kmsg.DescribeGroupsResponseGroupMember{
			MemberID: m.id, InstanceID: orNil(m.InstanceID), ClientID: m.ClientID, ClientHost: m.ClientHost,
			MemberAssignment: m.assignment,
		}
		if c.state == stateStable {
			described.Protocol = c.protocolName
			entry.ProtocolMetadata = m.metadata(c.protocolName)
		}
		described.Members = append(described.Members, entry)
	}
	return described
}

// findDescribed is findAs for a request that describes groups of type P.
func findDescribed[P protocol](s *Step, id string) (p P, err error) {
	if err := checkGroupID(id); err != nil {
		return p, err
	}
	return findAs[P](s, id)
}

// ConsumerGroupDescribe describes a consumer group.
func (s *Step) ConsumerGroupDescribe(id string) (kmsg.ConsumerGroupDescribeResponseGroup, error) {
	described := kmsg.NewConsumerGroupDescribeResponseGroup()
	c, err := findDescribed[*consumerGroup](s, id)
	if err != nil {
		return described, err
	}
	described.Group, described.State, described.AssignorName = id, c.state(), c.assignor(s)
	described.Epoch, described.AssignmentEpoch = c.describedEpochs()
	for _, m := range c.inStableOrder() {
		described.Members = append(described.Members, s.describeMember(m))
	}
	return described, nil
}

func (s *Step) describeMember(m *member) kmsg.ConsumerGroupDescribeResponseGroupMember {
	const classicMember, consumerMember = 0, 1
	described := kmsg.ConsumerGroupDescribeResponseGroupMember{
		MemberID:             m.id,
		InstanceID:           orNil(m.InstanceID),
		RackID:               orNil(m.RackID),
		MemberEpoch:          m.current.Epoch,
		ClientID:             m.ClientID,
		ClientHost:           m.ClientHost,
		SubscribedTopics:     m.Topics,
		SubscribedTopicRegex: new(m.Regex),
		Assignment:           s.describeSet(m.held()),
		TargetAssignment:     s.describeSet(m.target),
		MemberType:           consumerMember,
	}
	if m.Classic() {
		described.MemberType = classicMember
	}
	return described
}

func (s *Step) describeSet(set assignment.Set) (described kmsg.Assignment) {
	for id, indexes := range assignment.ByTopic(set) {
		if topic := s.Image.Topic(id); topic != nil {
			described.TopicPartitions = append(described.TopicPartitions,
				kmsg.AssignmentTopicPartition{TopicID: id, Topic: topic.Name, Partitions: indexes})
		}
	}
	return described
}
