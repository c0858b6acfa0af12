package machine

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/assignment"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// Member epochs that have a special meaning in a heartbeat.
const (
	epochJoin  = 0
	epochLeave = -1
	// epochStaticLeave is sent by a static member that stops. Its partitions are kept for it until its
	// session expires.
	epochStaticLeave = -2
)

// unchanged is the rebalance timeout in a heartbeat that does not change it.
const unchanged = -1

type heartbeatRequest = kmsg.ConsumerGroupHeartbeatRequest

// ConsumerGroupHeartbeat handles the one request with which a member of the consumer protocol joins,
// stays in the group, follows its assignment and leaves.
func (s *Step) ConsumerGroupHeartbeat(client Client, req *heartbeatRequest) (*kmsg.ConsumerGroupHeartbeatResponse, error) {
	if err := cmp.Or(checkHeartbeatFields(req), checkHeartbeatLimits(req), s.checkAssignor(req.ServerAssignor)); err != nil {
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
	if err := m.checkReport(newMemberReport(req)); err != nil {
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
	details, err := updatedDetails(record.Member{InstanceID: orEmpty(req.InstanceID)}, client, req)
	if err = cmp.Or(err, s.checkGroupLimit(req.Group)); err != nil {
		return nil, err
	}
	id := req.MemberID
	if id == "" {
		id = s.config.NewID()
	}
	members := s.create(req.Group).members()
	m, err := members.findReplaced(id, details.InstanceID)
	if err != nil {
		return nil, err
	}
	if m != nil && m.id != id && !m.Classic() && m.current.Epoch != epochStaticLeave {
		return nil, kafkaerr.New(kerr.UnreleasedInstanceID, "instance %q is in use by member %q", m.InstanceID, m.id)
	}
	if err := members.checkCapacity(m, memberSize(id, details), s.config.MaxConsumerMembers); err != nil {
		return nil, err
	}
	c, err := s.asConsumerGroup()
	if err != nil {
		return nil, err
	}
	m, _ = c.findReplaced(id, details.InstanceID) // An upgrade replaces the members, and drops the new ones.
	return c.reconcileAndRespond(s, c.upsertMember(s, m, id, details), req), nil
}

// findReplaced returns the member whose place a joining member takes, or nil.
func (ms *memberSet) findReplaced(id, instance string) (*member, error) {
	m := ms.byID[id]
	if m != nil && m.InstanceID != instance {
		return nil, kafkaerr.New(kerr.FencedInstanceID, "member %q is in the group with another instance ID", id)
	}
	return cmp.Or(m, ms.byInstance[instance]), nil
}

// updatedDetails applies a heartbeat to a member's details. A null field in the request means no
// change.
func updatedDetails(details record.Member, client Client, req *heartbeatRequest) (record.Member, error) {
	details.ClientID, details.ClientHost = client.ID, client.Host
	details.SessionTimeout, details.Protocols = 0, nil
	details.RackID = cmp.Or(orEmpty(req.RackID), details.RackID)
	details.Assignor = cmp.Or(orEmpty(req.ServerAssignor), details.Assignor)
	if req.RebalanceTimeoutMillis != unchanged {
		details.RebalanceTimeout = millis(req.RebalanceTimeoutMillis)
	}
	if req.SubscribedTopicNames != nil {
		details.Topics = sortedNames(req.SubscribedTopicNames)
	}
	if regex := req.SubscribedTopicRegex; regex != nil && *regex != details.Regex {
		if _, err := compileRegex(*regex); err != nil {
			return details, err
		}
		details.Regex = *regex
	}
	if details.Principal = ""; details.Regex != "" {
		details.Principal = client.Principal
	}
	return details, checkMemberSize(memberSize(req.MemberID, details))
}

func newMemberReport(req *heartbeatRequest) memberReport {
	var keys []metadata.TopicIDPartition
	for _, topic := range req.Topics {
		keys = assignment.AppendKeys(keys, topic.TopicID, topic.Partitions)
	}
	return memberReport{epoch: req.MemberEpoch, owned: assignment.NewSet(keys), known: req.Topics != nil}
}

// checkReport fences a member that has the wrong epoch, unless it only missed the response that
// bumped its epoch.
func (m *member) checkReport(r memberReport) error {
	missedReply := r.epoch == m.current.PreviousEpoch && r.epoch < m.current.Epoch && r.known &&
		!slices.ContainsFunc(r.owned, func(key metadata.TopicIDPartition) bool {
			return !m.current.Assigned.Has(key) && !m.current.PendingRevocation.Has(key)
		})
	if r.epoch == m.current.Epoch || missedReply {
		return nil
	}
	return kafkaerr.New(kerr.FencedMemberEpoch,
		"the member's epoch is %d, not %d: it must give up its partitions and join again", m.current.Epoch, r.epoch)
}

// reconcileAndRespond reconciles a member and builds its response, which has the assignment only if
// the member may not know it.
func (c *consumerGroup) reconcileAndRespond(s *Step, m *member, req *heartbeatRequest) *kmsg.ConsumerGroupHeartbeatResponse {
	before := m.current
	c.reconcile(s, m, newMemberReport(req))
	s.renewSession(m)
	resp := &kmsg.ConsumerGroupHeartbeatResponse{
		MemberID:                new(m.id),
		MemberEpoch:             m.current.Epoch,
		HeartbeatIntervalMillis: int32(s.config.HeartbeatInterval.Milliseconds()),
	}
	// After an error, a client sends every field. It may then have missed an assignment.
	full := req.RebalanceTimeoutMillis != unchanged && req.Topics != nil && hasSubscription(req)
	if full || req.MemberEpoch != before.Epoch || !slices.Equal(before.Assigned, m.current.Assigned) {
		resp.Assignment = &kmsg.ConsumerGroupHeartbeatResponseAssignment{}
		for topic, indexes := range m.current.Assigned.ByTopic() {
			resp.Assignment.Topics = append(resp.Assignment.Topics,
				kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic{TopicID: topic, Partitions: indexes})
		}
	}
	return resp
}

// leave removes a member or, for epochStaticLeave, keeps its assignment for its next process.
func (c *consumerGroup) leave(s *Step, m *member, epoch int32) {
	if epoch == epochLeave {
		c.removeMembers(s, []*member{m})
		return
	}
	m.rebalanceDeadline = time.Time{}
	c.storeCurrent(s, m, record.CurrentAssignment{Epoch: epochStaticLeave, PreviousEpoch: m.current.Epoch, Assigned: m.current.Assigned})
}

func hasSubscription(req *heartbeatRequest) bool {
	return req.SubscribedTopicNames != nil || req.SubscribedTopicRegex != nil
}

func checkHeartbeatFields(req *heartbeatRequest) error {
	blank := func(text *string) bool { return text != nil && strings.TrimSpace(*text) == "" }
	joining := req.MemberEpoch == epochJoin
	var problem string
	switch {
	case blank(&req.MemberID) && (req.Version >= 1 || req.MemberEpoch > 0 || req.MemberEpoch == epochLeave):
		problem = "the member ID is empty"
	case blank(&req.Group):
		problem = "the group ID is empty"
	case blank(req.InstanceID):
		problem = "the instance ID is empty"
	case blank(req.RackID):
		problem = "the rack ID is empty"
	case req.MemberEpoch < epochStaticLeave:
		problem = "the member epoch is below -2"
	case req.MemberEpoch == epochStaticLeave && req.InstanceID == nil:
		problem = "only a member with an instance ID can leave with epoch -2"
	case joining && req.RebalanceTimeoutMillis == unchanged:
		problem = "a joining member must give its rebalance timeout"
	case joining && (req.Topics == nil || len(req.Topics) > 0):
		problem = "a joining member must send an empty list of owned partitions"
	case joining && !hasSubscription(req):
		problem = "a joining member must give topic names or a regular expression"
	default:
		return nil
	}
	return kafkaerr.New(kerr.InvalidRequest, "%s", problem)
}

func checkHeartbeatLimits(req *heartbeatRequest) error {
	return cmp.Or(
		checkLength(kerr.InvalidRequest, "group ID", req.Group, maxNameBytes),
		checkLength(kerr.InvalidRequest, "member ID", req.MemberID, maxNameBytes),
		checkLength(kerr.InvalidRequest, "instance ID", orEmpty(req.InstanceID), maxNameBytes),
		checkLength(kerr.InvalidRequest, "rack ID", orEmpty(req.RackID), maxNameBytes),
		checkLength(kerr.InvalidRegularExpression, "regular expression", orEmpty(req.SubscribedTopicRegex), maxRegexBytes),
	)
}

func (s *Step) checkAssignor(name *string) error {
	if name != nil && !slices.Contains(s.config.Assignors, *name) {
		return kafkaerr.New(kerr.UnsupportedAssignor,
			"there is no assignor %q: group.consumer.assignors has %s", *name, strings.Join(s.config.Assignors, ", "))
	}
	return nil
}
