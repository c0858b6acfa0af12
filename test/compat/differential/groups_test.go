//go:build compat

package differential_test

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func describeGroupsRequest(groups ...string) *kmsg.DescribeGroupsRequest {
	return &kmsg.DescribeGroupsRequest{Groups: groups}
}

// groupsOfEachKind creates a group in every state, and returns their names.
func (s *caseRun) groupsOfEachKind() []string {
	rebalancing, empty := s.stable("rebalancing", nil), s.stable("empty", nil)
	s.triggerRebalance(rebalancing)
	s.must(empty.leave())
	left := s.consuming("consumer-empty")
	s.must(left.beat(leaving))
	offsetsOnly := classicMember{group: s.named("offsets-only"), generation: -1}
	s.must(s.commitRequest(offsetsOnly, sharedTopic, 0))
	share, _ := s.shareGroupOfOne("share")
	emptyShare, _ := s.shareGroupOfOne("share-empty")
	s.must(shareBeat(emptyShare, "member-a", leaving))
	stopped := s.streaming("streams-empty")
	s.must(stopped.beat(leaving))
	return []string{
		s.stable("stable", new("instance")).group, s.joined("completing", nil).group, rebalancing.group, empty.group,
		offsetsOnly.group, s.consuming("consumer").group, left.group, share, emptyShare, s.streaming("streams").group, stopped.group,
	}
}

// checkEachGroup asks about groups of each kind, and in the ways that must fail.
func (s *caseRun) checkEachGroup(request func(groups ...string) kmsg.Request) {
	groups := s.groupsOfEachKind()
	delete(s.aliases, "epoch") // Kafka takes more epochs to create some kinds of group.
	s.offCoordinator().check("wrong broker", request(groups[0]))
	s.check("each kind of group", request(groups...))
	s.check("unknown group", request(s.named("absent")))
	s.check("no groups", request())
}

func describeGroups(s *caseRun) {
	s = s.onCoordinator()
	s.checkEachGroup(func(groups ...string) kmsg.Request { return describeGroupsRequest(groups...) })
	s.check("authorized operations", &kmsg.DescribeGroupsRequest{Groups: []string{s.named("stable")}, IncludeAuthorizedOperations: true})

	m := s.stable("reassigning", nil)
	s.must(m.join())
	s.check("group that awaits a new assignment", describeGroupsRequest(m.group))
}

func consumerGroupDescribe(s *caseRun) {
	s = s.onCoordinator()
	s.checkEachGroup(func(groups ...string) kmsg.Request { return &kmsg.ConsumerGroupDescribeRequest{Groups: groups} })
	s.check("empty group ID", &kmsg.ConsumerGroupDescribeRequest{Groups: []string{""}})
	s.check("authorized operations", &kmsg.ConsumerGroupDescribeRequest{Groups: []string{s.named("consumer")}, IncludeAuthorizedOperations: true})
}

func deleteGroups(s *caseRun) {
	s = s.onCoordinator()
	s.checkEachGroup(func(groups ...string) kmsg.Request { return &kmsg.DeleteGroupsRequest{Groups: groups} })
	s.check("deleted group", describeGroupsRequest(s.named("empty")))
	s.check("offsets of a deleted group", s.offsetFetchRequest(s.named("offsets-only"), sharedTopic, 0))
}

func listGroups(s *caseRun) {
	s.onCoordinator().groupsOfEachKind()
	check := func(s *caseRun, label string, request *kmsg.ListGroupsRequest) {
		response := s.do(request).(*kmsg.ListGroupsResponse)
		response.Groups = slices.DeleteFunc(response.Groups, func(g kmsg.ListGroupsResponseGroup) bool {
			return !strings.HasPrefix(g.Group, s.prefix)
		})
		s.note(label, with(response, func(r *kmsg.ListGroupsResponse) { r.Groups = append([]kmsg.ListGroupsResponseGroup{}, r.Groups...) }))
	}
	check(s.offCoordinator(), "broker without groups", &kmsg.ListGroupsRequest{})
	s = s.onCoordinator()
	check(s, "all", &kmsg.ListGroupsRequest{})
	check(s, "by state", &kmsg.ListGroupsRequest{StatesFilter: []string{"Stable", "empty"}})
	check(s, "unknown state", &kmsg.ListGroupsRequest{StatesFilter: []string{"Asleep"}})
	check(s, "by type", &kmsg.ListGroupsRequest{TypesFilter: []string{"Consumer"}})
	check(s, "by the newer types", &kmsg.ListGroupsRequest{TypesFilter: []string{"Share", "streams"}})
	check(s, "by state and type", &kmsg.ListGroupsRequest{StatesFilter: []string{"Empty"}, TypesFilter: []string{"classic"}})
	check(s, "unknown type", &kmsg.ListGroupsRequest{TypesFilter: []string{"antique"}})
}

// checkOtherAPIs sends the requests of classic and consumer groups and of their offsets to a group, in which
// "member-a" has or had the given epoch.
func (s *caseRun) checkOtherAPIs(state, group string, epoch int32) {
	check := func(label string, request kmsg.Request) { s.check(state+": "+label, request) }
	member, outsider := classicMember{group: group, id: "member-a", generation: epoch}, classicMember{group: group, generation: -1}
	check("member commits", s.commitRequest(member, sharedTopic, 0))
	check("member commits at a later epoch", s.commitRequest(member.at(epoch+1), sharedTopic, 0))
	check("outsider commits", s.commitRequest(outsider, sharedTopic, 1))
	check("outsider fetches", s.offsetFetchRequest(group, sharedTopic, 0, 1))
	check("stranger fetches", with(s.offsetFetchRequest(group, sharedTopic, 0), func(r *kmsg.OffsetFetchRequest) {
		r.Groups[0].MemberID, r.Groups[0].MemberEpoch = new(stranger), epoch
	}))
	check("offsets deleted", &kmsg.OffsetDeleteRequest{Group: group, Topics: []kmsg.OffsetDeleteRequestTopic{
		{Topic: sharedTopic, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{Partition: 0}}},
		{Topic: remoteTopic, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{Partition: 0}}},
	}})
	check("classic heartbeat", member.heartbeat())
	check("classic sync", member.sync())
	check("classic leave", member.leave())
	check("consumer joins", consumerMember{group: group, id: "member-b"}.join())
	check("classic member joins", classicMember{group: group}.join())
}
