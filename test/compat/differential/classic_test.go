//go:build compat

package differential_test

import (
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

const stranger = "member-unknown"

// classicMember is a member of a classic group, as its last JoinGroup answer left it.
type classicMember struct {
	group, id  string
	instance   *string
	generation int32
}

func (m classicMember) as(id string) classicMember {
	m.id = id
	return m
}

func (m classicMember) at(generation int32) classicMember {
	m.generation = generation
	return m
}

func (m classicMember) in(group string) classicMember {
	m.group = group
	return m
}

func (m *classicMember) adopt(answer kmsg.Response) {
	joined := answer.(*kmsg.JoinGroupResponse)
	m.id, m.generation = joined.MemberID, joined.Generation
}

func (m classicMember) join() *kmsg.JoinGroupRequest {
	subscription := kmsg.ConsumerMemberMetadata{Topics: []string{sharedTopic}}
	return &kmsg.JoinGroupRequest{
		Group: m.group, MemberID: m.id, InstanceID: m.instance, SessionTimeoutMillis: 300_000, RebalanceTimeoutMillis: 300_000,
		ProtocolType: "consumer", Protocols: []kmsg.JoinGroupRequestProtocol{{Name: "range", Metadata: subscription.AppendTo(nil)}},
	}
}

// sync gives the member itself partition 0.
func (m classicMember) sync() *kmsg.SyncGroupRequest {
	assignment := kmsg.ConsumerMemberAssignment{Topics: []kmsg.ConsumerMemberAssignmentTopic{{Topic: sharedTopic, Partitions: []int32{0}}}}
	return &kmsg.SyncGroupRequest{
		Group: m.group, MemberID: m.id, InstanceID: m.instance, Generation: m.generation, ProtocolType: new("consumer"), Protocol: new("range"),
		GroupAssignment: []kmsg.SyncGroupRequestGroupAssignment{{MemberID: m.id, MemberAssignment: assignment.AppendTo(nil)}},
	}
}

func (m classicMember) heartbeat() *kmsg.HeartbeatRequest {
	return &kmsg.HeartbeatRequest{Group: m.group, MemberID: m.id, InstanceID: m.instance, Generation: m.generation}
}

func (m classicMember) leave() *kmsg.LeaveGroupRequest {
	return &kmsg.LeaveGroupRequest{Group: m.group, MemberID: m.id, Members: []kmsg.LeaveGroupRequestMember{{MemberID: m.id, InstanceID: m.instance}}}
}

// introduce obtains a member ID first, in the versions of JoinGroup that require one (KIP-394).
func (s *caseRun) introduce(m classicMember) classicMember {
	if m.instance == nil && s.versionOf(kmsg.JoinGroup) >= 4 {
		answer := s.do(m.join())
		require.Equal(s.t, kerr.MemberIDRequired.Code, answer.(*kmsg.JoinGroupResponse).ErrorCode)
		m.adopt(answer)
	}
	return m
}

// joined returns the only member of a new group, which awaits its assignment.
func (s *caseRun) joined(group string, instance *string) classicMember {
	m := s.introduce(classicMember{group: s.named(group), instance: instance})
	m.adopt(s.must(m.join()))
	s.memberName(m.id)
	return m
}

// stable returns the only member of a new group, which has its assignment.
func (s *caseRun) stable(group string, instance *string) classicMember {
	m := s.joined(group, instance)
	s.must(m.sync())
	return m
}

// triggerRebalance has a second member ask to join m's group, and waits until m is told to rejoin.
func (s *caseRun) triggerRebalance(m classicMember) (secondJoin func() kmsg.Response) {
	secondJoin = s.begin(s.introduce(classicMember{group: m.group}).join())
	s.until(m.heartbeat(), func(r kmsg.Response) bool { return !s.accepted(r) })
	return secondJoin
}

func joinAlone(s *caseRun) {
	s = s.onCoordinator()
	m := classicMember{group: s.named("group")}
	m.adopt(s.check("new member", m.join()))
	m.adopt(s.check("member with its ID", m.join()))
	s.must(m.sync())
	s.check("leader of a stable group", m.join())

	worker := s.introduce(classicMember{group: s.named("workers")})
	s.check("other protocol type", with(worker.join(), func(r *kmsg.JoinGroupRequest) {
		r.ProtocolType, r.Protocols = "connect", []kmsg.JoinGroupRequestProtocol{{Name: "sessioned", Metadata: []byte("opaque")}}
	}))
}

func joinRefused(s *caseRun) {
	s = s.onCoordinator()
	existing, fresh := classicMember{group: s.stable("group", nil).group}, classicMember{group: s.named("fresh")}
	check := func(label string, m classicMember, change func(*kmsg.JoinGroupRequest)) {
		s.check(label, with(m.join(), change))
	}
	s.check("empty group ID", classicMember{}.join())
	s.check("unknown member", existing.as(stranger).join())
	s.check("unknown member of an unknown group", fresh.as(stranger).join())
	s.offCoordinator().check("wrong broker", fresh.join())
	check("session too short", fresh, func(r *kmsg.JoinGroupRequest) { r.SessionTimeoutMillis = 1 })
	check("session too long", fresh, func(r *kmsg.JoinGroupRequest) { r.SessionTimeoutMillis = 1 << 30 })
	check("no protocols", fresh, func(r *kmsg.JoinGroupRequest) { r.Protocols = nil })
	check("no protocol type", fresh, func(r *kmsg.JoinGroupRequest) { r.ProtocolType = "" })
	check("different protocol type", existing, func(r *kmsg.JoinGroupRequest) { r.ProtocolType = "connect" })
	check("no common protocol", existing, func(r *kmsg.JoinGroupRequest) { r.Protocols[0].Name = "sticky" })
}

func joinInPair(s *caseRun) {
	s = s.onCoordinator()
	leader := s.stable("group", nil)
	secondJoin := s.triggerRebalance(leader)
	leader.adopt(s.check("leader of two", leader.join()))
	follower, answer := classicMember{group: leader.group}, secondJoin()
	follower.adopt(answer)
	s.note("follower", answer)
	s.must(leader.sync())
	s.check("follower of a stable group", follower.join())
	s.check("no rebalance for an unchanged follower", leader.heartbeat())
}

func joinStatic(s *caseRun) {
	if s.version < 5 {
		return
	}
	s = s.onCoordinator()
	old := classicMember{group: s.named("group"), instance: new("instance")}
	old.adopt(s.check("new static member", old.join()))
	s.must(old.sync())
	restarted := old.as("")
	restarted.adopt(s.check("restarted static member", restarted.join()))
	s.check("assignment survives the restart", restarted.sync())
	s.check("replaced static member", old.join())
	restarted.instance = new("another")
	s.check("unknown instance", restarted.join())
}

// checkMisaddressed sends a request with each kind of wrong group, member or generation, and to the wrong
// broker.
func (s *caseRun) checkMisaddressed(m classicMember, request func(classicMember) kmsg.Request) {
	s.check("unknown member", request(m.as(stranger)))
	s.check("no member ID", request(m.as("")))
	s.check("unknown group", request(m.in(s.named("absent"))))
	s.check("empty group ID", request(m.in("")))
	s.offCoordinator().check("wrong broker", request(m))
	s.check("static member under another ID", request(s.stable("static", new("instance")).as(stranger)))
}

func syncGroup(s *caseRun) {
	s = s.onCoordinator()
	m := s.joined("group", nil)
	s.checkMisaddressed(m, func(m classicMember) kmsg.Request { return m.sync() })
	s.check("wrong generation", m.at(9).sync())
	if s.version >= 5 {
		s.check("wrong protocol", with(m.sync(), func(r *kmsg.SyncGroupRequest) { r.Protocol = new("sticky") }))
		s.check("wrong protocol type", with(m.sync(), func(r *kmsg.SyncGroupRequest) { r.ProtocolType = new("connect") }))
		s.check("no protocol", with(m.sync(), func(r *kmsg.SyncGroupRequest) { r.Protocol, r.ProtocolType = nil, nil }))
	}
	s.check("leader", m.sync())
	s.check("repeated", with(m.sync(), func(r *kmsg.SyncGroupRequest) { r.GroupAssignment = nil }))

	secondJoin := s.triggerRebalance(m)
	s.check("while members rejoin", m.sync())
	m.adopt(s.must(m.join()))
	follower := classicMember{group: m.group}
	follower.adopt(secondJoin())
	followerSync := s.begin(with(follower.sync(), func(r *kmsg.SyncGroupRequest) { r.GroupAssignment = nil }))
	s.check("leader of two", m.sync())
	s.note("follower that is given nothing", followerSync())
}

func heartbeat(s *caseRun) {
	s = s.onCoordinator()
	m := s.joined("group", nil)
	s.check("before the assignment", m.heartbeat())
	s.must(m.sync())
	s.check("stable", m.heartbeat())
	s.check("wrong generation", m.at(9).heartbeat())
	s.checkMisaddressed(m, func(m classicMember) kmsg.Request { return m.heartbeat() })
	s.triggerRebalance(m)
	s.check("while members rejoin", m.heartbeat())
	s.must(m.leave())
	s.check("after leaving", m.heartbeat())
}

func leaveGroup(s *caseRun) {
	s = s.onCoordinator()
	m := s.stable("group", nil)
	s.checkMisaddressed(m, func(m classicMember) kmsg.Request { return m.leave() })
	s.check("member", m.leave())
	s.check("member that has left", m.leave())
	s.check("group after the last member", describeGroupsRequest(m.group))
	s.check("member that only has an ID", s.introduce(classicMember{group: m.group}).leave())
	if s.version >= 3 {
		static := s.stable("batch", new("instance"))
		s.check("no members", &kmsg.LeaveGroupRequest{Group: static.group})
		s.check("by instance and unknown", with(static.as("").leave(), func(r *kmsg.LeaveGroupRequest) {
			r.Members = append(r.Members, kmsg.LeaveGroupRequestMember{MemberID: stranger})
		}))
	}
}
