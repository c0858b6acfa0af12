package machine

import (
	"cmp"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/assignment"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

type heartbeatRequest = kmsg.ConsumerGroupHeartbeatRequest

func consumerSender(req *heartbeatRequest) sender {
	return sender{req.Group, req.MemberID, req.InstanceID, req.RackID, req.MemberEpoch, req.RebalanceTimeoutMillis}
}

// ConsumerGroupHeartbeat handles the one request with which a member of the consumer protocol joins,
// stays in the group, follows its assignment and leaves.
func (s *Step) ConsumerGroupHeartbeat(client Client, req *heartbeatRequest) (*kmsg.ConsumerGroupHeartbeatResponse, error) {
	if err := cmp.Or(checkConsumerHeartbeat(req), s.checkAssignor(req.ServerAssignor)); err != nil {
		return nil, err
	}
	if req.MemberEpoch == epochJoin {
		return s.joinConsumerGroup(client, req)
	}
	c, err := findAs[*consumerGroup](s, req.Group)
	if err != nil {
		return nil, err
	}
	m, err := c.validateMember(req.MemberID, orEmpty(req.InstanceID))
	if err != nil {
		return nil, err
	}
	if req.MemberEpoch < 0 {
		c.leave(s, m, req.MemberEpoch)
		return &kmsg.ConsumerGroupHeartbeatResponse{MemberID: new(m.id), MemberEpoch: req.MemberEpoch}, nil
	}
	if err := c.checkReport(m, newPartitionReport(req)); err != nil {
		return nil, err
	}
	details, err := updatedDetails(m.Member, client, req)
	if err == nil && details.Regex == m.Regex {
		err = m.subscription.patternErr
	}
	if err == nil {
		err = c.checkCapacity(m, memberSize(m.id, details), s.config.MaxConsumerMembers)
	}
	if err != nil {
		return nil, err
	}
	return c.reconcileAndRespond(s, c.upsertMember(s, m, m.id, details), req), nil
}

// joinConsumerGroup handles a heartbeat with epoch 0. It makes every check before the upgrade, so
// that a rejected member does not change the group's type.
func (s *Step) joinConsumerGroup(client Client, req *heartbeatRequest) (*kmsg.ConsumerGroupHeartbeatResponse, error) {
	details, err := updatedDetails(record.Member{}, client, req)
	if err = cmp.Or(err, s.checkGroupLimit(req.Group)); err != nil {
		return nil, err
	}
	id := req.MemberID
	if id == "" {
		id = s.config.NewID()
	}
	g := s.create(req.Group)
	if _, ok := g.protocol.(classicSupport); !ok {
		return nil, wrongType[*consumerGroup](g)
	}
	m, err := g.members().findReplaced(id, details.InstanceID)
	if err != nil {
		return nil, err
	}
	if err := g.members().checkCapacity(m, memberSize(id, details), s.config.MaxConsumerMembers); err != nil {
		return nil, err
	}
	c, err := s.asConsumerGroup()
	if err != nil {
		return nil, err
	}
	m, _ = c.findReplaced(id, details.InstanceID) // An upgrade replaces the members, and drops the new ones.
	return c.reconcileAndRespond(s, c.upsertMember(s, m, id, details), req), nil
}

// updatedDetails applies a heartbeat to a member's details. A null field in the request means no
// change.
func updatedDetails(details record.Member, client Client, req *heartbeatRequest) (record.Member, error) {
	details = consumerSender(req).applyTo(details, client)
	details.SessionTimeout, details.Protocols = 0, nil
	details.Assignor = cmp.Or(orEmpty(req.ServerAssignor), details.Assignor)
	if req.SubscribedTopicNames != nil {
		details.Topics = sortedNames(req.SubscribedTopicNames)
	}
	if regex := req.SubscribedTopicRegex; regex != nil && *regex != details.Regex {
		if _, err := compileRegex(*regex); err != nil {
			return details, err
		}
		details.Regex = *regex
	}
	if details.Principal, details.PrincipalGroups = "", nil; details.Regex != "" {
		details.Principal, details.PrincipalGroups = client.Principal, client.Groups
	}
	return details, checkMemberSize(memberSize(req.MemberID, details))
}

func newPartitionReport(req *heartbeatRequest) partitionReport {
	var keys []metadata.TopicIDPartition
	for _, topic := range req.Topics {
		keys = assignment.AppendKeys(keys, topic.TopicID, topic.Partitions)
	}
	return partitionReport{epoch: req.MemberEpoch, owned: assignment.NewSet(keys), known: req.Topics != nil}
}

// reconcileAndRespond reconciles a member and builds its response, which has the assignment only if
// the member may not know it.
func (c *consumerGroup) reconcileAndRespond(s *Step, m *member, req *heartbeatRequest) *kmsg.ConsumerGroupHeartbeatResponse {
	sendAssignment := c.advance(s, m, newPartitionReport(req))
	resp := &kmsg.ConsumerGroupHeartbeatResponse{MemberID: new(m.id), MemberEpoch: m.current.Epoch, HeartbeatIntervalMillis: c.heartbeatIntervalMillis(s)}
	// After an error, a client sends every field. It may then have missed an assignment.
	if full := req.RebalanceTimeoutMillis != unchanged && req.Topics != nil && hasSubscription(req); full || sendAssignment {
		resp.Assignment = &kmsg.ConsumerGroupHeartbeatResponseAssignment{}
		for topic, indexes := range assignment.ByTopic(m.current.Assigned) {
			resp.Assignment.Topics = append(resp.Assignment.Topics,
				kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic{TopicID: topic, Partitions: indexes})
		}
	}
	return resp
}

func hasSubscription(req *heartbeatRequest) bool {
	return req.SubscribedTopicNames != nil || req.SubscribedTopicRegex != nil
}

func checkConsumerHeartbeat(req *heartbeatRequest) error {
	if err := consumerSender(req).check(req.Version >= 1 || req.MemberEpoch > 0 || req.MemberEpoch == epochLeave); err != nil {
		return err
	}
	switch joining := req.MemberEpoch == epochJoin; {
	case joining && (req.Topics == nil || len(req.Topics) > 0):
		return invalidRequest("a joining member must send an empty list of owned partitions")
	case joining && !hasSubscription(req):
		return invalidRequest("a joining member must give topic names or a regular expression")
	}
	return checkLength(kerr.InvalidRegularExpression, "regular expression", orEmpty(req.SubscribedTopicRegex), maxRegexBytes)
}

func (s *Step) checkAssignor(name *string) error {
	if name != nil && !slices.Contains(s.config.Assignors, *name) {
		return kafkaerr.New(kerr.UnsupportedAssignor,
			"there is no assignor %q: group.consumer.assignors has %s", *name, strings.Join(s.config.Assignors, ", "))
	}
	return nil
}
