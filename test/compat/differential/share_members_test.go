//go:build compat

package differential_test

import "github.com/twmb/franz-go/pkg/kmsg"

type (
	shareBeatRequest = kmsg.ShareGroupHeartbeatRequest
	shareBeatAnswer  = kmsg.ShareGroupHeartbeatResponse
)

func shareJoin(group, id string) *shareBeatRequest {
	return &shareBeatRequest{GroupID: group, MemberID: id, SubscribedTopicNames: []string{remoteTopic}}
}

// shareBeat returns a heartbeat that changes nothing.
func shareBeat(group, id string, epoch int32) *shareBeatRequest {
	return &shareBeatRequest{GroupID: group, MemberID: id, MemberEpoch: epoch}
}

// awaitShares sends a heartbeat, and more until the member has the given number of topics. Kafka assigns a
// partition only once it has created the partition's state, which it does in the background.
func (s *caseRun) awaitShares(first *shareBeatRequest, topics int) *shareBeatAnswer {
	request := first
	return s.until(request, func(response kmsg.Response) bool {
		answer := response.(*shareBeatAnswer)
		request.MemberEpoch = answer.MemberEpoch
		return answer.Assignment != nil && len(answer.Assignment.TopicPartitions) == topics
	}).(*shareBeatAnswer)
}

// shareGroupOfOne creates a share group in which "member-a" has its assignment.
func (s *caseRun) shareGroupOfOne(name string) (group string, epoch int32) {
	epoch = s.awaitShares(shareJoin(s.named(name), "member-a"), 1).MemberEpoch
	s.alias("epoch", epoch)
	return s.named(name), epoch
}

func shareHeartbeat(s *caseRun) {
	s = s.onCoordinator()
	group := s.named("group")
	first := s.awaitShares(shareJoin(group, "member-a"), 1)
	s.note("new member", first)
	s.check("nothing new", shareBeat(group, "member-a", first.MemberEpoch))
	second := s.check("second member on one partition", shareJoin(group, "member-b")).(*shareBeatAnswer)
	s.check("member at an old epoch", &kmsg.ShareGroupDescribeRequest{GroupIDs: []string{group}})
	s.check("follows the epoch", shareBeat(group, "member-a", first.MemberEpoch))
	s.check("previous epoch", shareBeat(group, "member-a", first.MemberEpoch))
	s.check("future epoch", shareBeat(group, "member-a", second.MemberEpoch+5))
	s.check("joins again", shareJoin(group, "member-a"))
	s.check("leaves", shareBeat(group, "member-b", leaving))
	s.check("member that has left", shareBeat(group, "member-b", second.MemberEpoch))
	more := with(shareBeat(group, "member-a", second.MemberEpoch), func(r *shareBeatRequest) {
		r.SubscribedTopicNames = []string{remoteTopic, sharedTopic, absentTopic}
	})
	last := s.awaitShares(more, 2)
	s.note("one more topic", last)
	s.check("no topics", with(shareBeat(group, "member-a", last.MemberEpoch), func(r *shareBeatRequest) { r.SubscribedTopicNames = []string{} }))
}

func shareHeartbeatRefused(s *caseRun) {
	s = s.onCoordinator()
	group, epoch := s.shareGroupOfOne("group")
	check := func(label string, change func(*shareBeatRequest)) {
		s.check(label, with(shareJoin(s.named("fresh"), "member-b"), change))
	}
	check("empty group ID", func(r *shareBeatRequest) { r.GroupID = "" })
	check("empty member ID", func(r *shareBeatRequest) { r.MemberID = "" })
	check("empty rack", func(r *shareBeatRequest) { r.RackID = new("") })
	check("join with null topics", func(r *shareBeatRequest) { r.SubscribedTopicNames = nil })
	check("join with no topics", func(r *shareBeatRequest) { r.SubscribedTopicNames = []string{} })
	s.check("unknown group", shareBeat(s.named("fresh"), "member-b", 1))
	s.check("leaves an unknown group", shareBeat(s.named("fresh"), "member-b", leaving))
	s.check("unknown member", shareBeat(group, stranger, epoch))
	s.check("unknown member leaves", shareBeat(group, stranger, leaving))
	s.check("leaves for a while", shareBeat(group, "member-a", leavingForAWhile))
	s.offCoordinator().check("wrong broker", shareJoin(s.named("fresh"), "member-b"))
	for _, other := range s.groupsOfEachKind() {
		if other != s.named("share") && other != s.named("share-empty") {
			s.check("joins "+other[len(s.prefix):], shareJoin(other, "member-b"))
		}
	}
}

// shareGroupInOtherAPIs names a share group in the requests of other group types.
func shareGroupInOtherAPIs(s *caseRun) {
	s = s.onCoordinator()
	group, epoch := s.shareGroupOfOne("group")
	s.checkOtherAPIs("with a member", group, epoch)
	s.must(shareBeat(group, "member-a", leaving))
	s.checkOtherAPIs("empty", group, epoch)
}

func shareGroupDescribe(s *caseRun) {
	s = s.onCoordinator()
	s.checkEachGroup(func(groups ...string) kmsg.Request { return &kmsg.ShareGroupDescribeRequest{GroupIDs: groups} })
	s.check("empty group ID", &kmsg.ShareGroupDescribeRequest{GroupIDs: []string{""}})
	s.check("authorized operations", &kmsg.ShareGroupDescribeRequest{GroupIDs: []string{s.named("share")}, IncludeAuthorizedOperations: true})
}
