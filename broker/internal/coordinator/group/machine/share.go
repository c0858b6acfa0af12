package machine

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/assignment"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// shareGroup is a share group (KIP-932). Its members may have the same partitions, because a partition's
// leader locks each record for one of them. So nothing is revoked, and a member reaches its target in one
// heartbeat. A share group commits no offsets, never expires and never changes its type.
type shareGroup struct{ subscriberGroup }

func newShareGroup() *shareGroup {
	g := &shareGroup{}
	g.subscriberGroup = newSubscriberGroup(g, record.Share)
	return g
}

func (g *group) isShareGroup() bool {
	_, ok := g.protocol.(*shareGroup)
	return ok
}

func (*shareGroup) typeName() string { return "share" }

func (g *shareGroup) listing() kmsg.ListGroupsResponseGroup {
	if g.size() == 0 {
		return newListing(g.typeName(), stateEmpty)
	}
	return newListing(g.typeName(), stateStable)
}

func (*shareGroup) membership(settings *config.Group) config.Membership {
	return settings.Share.Membership
}

func (g *shareGroup) assign(_ *Step, members []*member) []assignment.Set {
	return assignment.Simple(g.groupSpec(members))
}

func (*shareGroup) setHeld(*member, assignment.Set, bool) {}

func (*shareGroup) blocked(*member, metadata.TopicIDPartition) bool { return false }

func (*shareGroup) checkCommit(*Step, *kmsg.OffsetCommitRequest, []metadata.TopicIDPartition) error {
	return kerr.GroupIDNotFound
}

func (*shareGroup) checkFetch(string, int32) error { return nil }

// findOrCreateShareGroup returns the named share group, and stores an empty one if there is no such group.
func (s *Step) findOrCreateShareGroup(id string) (*shareGroup, error) {
	if err := cmp.Or(s.checkLevel("share groups", version.LevelShareGroups), checkGroupID(id), s.checkGroupLimit(id)); err != nil {
		return nil, err
	}
	if s.create(id).hasNoState() {
		g := newShareGroup()
		s.group.protocol = g
		g.initialize(s)
	}
	return findAs[*shareGroup](s, id)
}

// ShareGroupHeartbeat handles the one request with which a member of a share group joins, stays in the
// group, gets its assignment and leaves.
func (s *Step) ShareGroupHeartbeat(client Client, req *kmsg.ShareGroupHeartbeatRequest) (*kmsg.ShareGroupHeartbeatResponse, error) {
	from := sender{group: req.GroupID, id: req.MemberID, rack: req.RackID, epoch: req.MemberEpoch}
	if err := cmp.Or(s.checkLevel("share groups", version.LevelShareGroups), from.check(true)); err != nil {
		return nil, err
	}
	// The size is checked first, so that a rejected member leaves no group behind and has nothing sorted.
	if err := checkMemberSize(memberSize(req.MemberID, from.applyTo(record.Member{Topics: req.SubscribedTopicNames}, client))); err != nil {
		return nil, err
	}
	g, m, err := s.findShareMember(req)
	if err != nil {
		return nil, err
	}
	if req.MemberEpoch == epochLeave {
		g.leave(s, m, epochLeave)
		return &kmsg.ShareGroupHeartbeatResponse{MemberID: new(m.id), MemberEpoch: epochLeave}, nil
	}
	// The member is taken to own nothing, so it is never asked to revoke.
	report, details := partitionReport{epoch: req.MemberEpoch, known: true}, record.Member{}
	if req.MemberEpoch != epochJoin {
		details, err = m.Member, g.checkReport(m, report)
	}
	if details = from.applyTo(details, client); req.SubscribedTopicNames != nil {
		details.Topics = sortedNames(req.SubscribedTopicNames)
	}
	if err := cmp.Or(err, g.checkCapacity(m, memberSize(req.MemberID, details), s.config.MaxShareMembers)); err != nil {
		return nil, err
	}
	m = g.upsertMember(s, m, req.MemberID, details)
	// After an error, a client sends its subscription again. It may then have missed an assignment.
	return g.respond(s, m, g.advance(s, m, report) || req.SubscribedTopicNames != nil), nil
}

// findShareMember finds the sender of a heartbeat. The member is nil if it is new.
func (s *Step) findShareMember(req *kmsg.ShareGroupHeartbeatRequest) (*shareGroup, *member, error) {
	if req.MemberEpoch != epochJoin {
		g, err := findAs[*shareGroup](s, req.GroupID)
		if err != nil {
			return nil, nil, err
		}
		m, err := g.validateMember(req.MemberID, "")
		return g, m, err
	}
	if len(req.SubscribedTopicNames) == 0 {
		return nil, nil, invalidRequest("a joining member must give topic names")
	}
	g, err := s.findOrCreateShareGroup(req.GroupID)
	if err != nil {
		return nil, nil, err
	}
	return g, g.byID[req.MemberID], nil
}

func (g *shareGroup) respond(s *Step, m *member, withAssignment bool) *kmsg.ShareGroupHeartbeatResponse {
	resp := &kmsg.ShareGroupHeartbeatResponse{MemberID: new(m.id), MemberEpoch: m.current.Epoch, HeartbeatIntervalMillis: g.heartbeatIntervalMillis(s)}
	if withAssignment {
		resp.Assignment = &kmsg.ShareGroupHeartbeatResponseAssignment{}
		for topic, indexes := range assignment.ByTopic(m.current.Assigned) {
			resp.Assignment.TopicPartitions = append(resp.Assignment.TopicPartitions,
				kmsg.ShareGroupHeartbeatResponseAssignmentTopicPartition{TopicID: topic, Partitions: indexes})
		}
	}
	return resp
}

// ShareGroupDescribe describes a share group.
func (s *Step) ShareGroupDescribe(id string) (kmsg.ShareGroupDescribeResponseGroup, error) {
	described := kmsg.NewShareGroupDescribeResponseGroup()
	g, err := findDescribed[*shareGroup](s, id)
	if err != nil {
		return described, err
	}
	described.GroupID, described.GroupState, described.Assignor = id, g.listing().GroupState, "simple"
	described.GroupEpoch, described.AssignmentEpoch = g.describedEpochs()
	for _, m := range g.inStableOrder() {
		entry := kmsg.ShareGroupDescribeResponseGroupMember{
			MemberID: m.id, RackID: orNil(m.RackID), MemberEpoch: m.current.Epoch, ClientID: m.ClientID, ClientHost: m.ClientHost,
			SubscribedTopicNames: m.Topics,
		}
		for _, topic := range s.describeSet(m.current.Assigned).TopicPartitions {
			entry.Assignment.TopicPartitions = append(entry.Assignment.TopicPartitions,
				kmsg.ShareGroupDescribeResponseGroupMemberAssignmentTopicPartition(topic))
		}
		described.Members = append(described.Members, entry)
	}
	return described, nil
}
