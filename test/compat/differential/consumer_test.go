//go:build compat

package differential_test

import "github.com/twmb/franz-go/pkg/kmsg"

type (
	beatRequest = kmsg.ConsumerGroupHeartbeatRequest
	beatAnswer  = kmsg.ConsumerGroupHeartbeatResponse
)

// Member epochs with a special meaning.
const (
	leaving          = -1
	leavingForAWhile = -2
)

// consumerMember is a member that speaks the consumer protocol, as the answers so far left it.
type consumerMember struct {
	group, id string
	instance  *string
	epoch     int32
	owned     []kmsg.ConsumerGroupHeartbeatRequestTopic
}

// join returns the heartbeat that joins. It asks for the range assignor, whose result is the same in both
// systems.
func (m consumerMember) join() *beatRequest {
	return &beatRequest{
		Group: m.group, MemberID: m.id, InstanceID: m.instance, RebalanceTimeoutMillis: 300_000,
		SubscribedTopicNames: []string{sharedTopic}, ServerAssignor: new("range"), Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
	}
}

// beat returns a heartbeat that changes nothing.
func (m consumerMember) beat(epoch int32) *beatRequest {
	return &beatRequest{Group: m.group, MemberID: m.id, InstanceID: m.instance, MemberEpoch: epoch, RebalanceTimeoutMillis: -1}
}

// confirm reports that the member owns what it was last given.
func (m consumerMember) confirm() *beatRequest {
	return with(m.beat(m.epoch), func(r *beatRequest) { r.Topics = m.owned })
}

func (m *consumerMember) adopt(response kmsg.Response) {
	answer := response.(*beatAnswer)
	m.epoch = answer.MemberEpoch
	if answer.Assignment != nil {
		m.owned = []kmsg.ConsumerGroupHeartbeatRequestTopic{}
		for _, topic := range answer.Assignment.Topics {
			m.owned = append(m.owned, kmsg.ConsumerGroupHeartbeatRequestTopic{TopicID: topic.TopicID, Partitions: topic.Partitions})
		}
	}
}

// consuming returns the only member of a new group, which has its assignment.
func (s *caseRun) consuming(group string) consumerMember {
	m := consumerMember{group: s.named(group), id: "member-a"}
	m.adopt(s.must(m.join()))
	s.alias("epoch", m.epoch)
	s.must(m.confirm())
	return m
}

func heartbeatAlone(s *caseRun) {
	s = s.onCoordinator()
	m := consumerMember{group: s.named("group"), id: "member-a"}
	m.adopt(s.check("new member", m.join()))
	s.check("assignment confirmed", m.confirm())
	s.check("nothing new", m.beat(m.epoch))
	m.adopt(s.check("one more topic", with(m.beat(m.epoch), func(r *beatRequest) {
		r.SubscribedTopicNames = []string{sharedTopic, remoteTopic, absentTopic}
	})))
	s.check("previous epoch", with(m.confirm(), func(r *beatRequest) { r.MemberEpoch-- }))
	s.check("future epoch", m.beat(m.epoch+5))
	s.check("leaves", m.beat(leaving))
	s.check("member that has left", m.beat(m.epoch))
	s.check("no member ID", consumerMember{group: s.named("anonymous")}.join())
	s.check("default assignor", with(consumerMember{group: s.named("default"), id: m.id}.join(), func(r *beatRequest) { r.ServerAssignor = nil }))
}

func heartbeatAmongClassicMembers(s *caseRun) {
	s = s.onCoordinator()
	classic := s.stable("group", nil)
	m := consumerMember{group: classic.group, id: "member-a"}
	s.check("joins a classic group", m.join())
	s.check("classic member of a converted group", classic.heartbeat())
	s.must(m.beat(leaving))
	describe := &kmsg.ConsumerGroupDescribeRequest{Groups: []string{m.group}}
	s.check("only classic members remain", describe)
	s.must(classic.join())
	s.check("classic members have rejoined", describe)
}

func heartbeatRefused(s *caseRun) {
	s = s.onCoordinator()
	m := s.consuming("group")
	fresh := consumerMember{group: s.named("fresh"), id: "member-b"}
	check := func(label string, change func(*beatRequest)) { s.check(label, with(fresh.join(), change)) }
	check("empty group ID", func(r *beatRequest) { r.Group = "" })
	check("empty instance ID", func(r *beatRequest) { r.InstanceID = new("") })
	check("empty rack", func(r *beatRequest) { r.RackID = new("") })
	check("join without a timeout", func(r *beatRequest) { r.RebalanceTimeoutMillis = -1 })
	check("join without a subscription", func(r *beatRequest) { r.SubscribedTopicNames = nil })
	check("join with null partitions", func(r *beatRequest) { r.Topics = nil })
	check("join with partitions", func(r *beatRequest) { r.Topics = m.owned })
	check("unknown assignor", func(r *beatRequest) { r.ServerAssignor = new("lottery") })
	s.check("unknown group", fresh.beat(1))
	s.check("unknown member", consumerMember{group: m.group, id: stranger}.beat(m.epoch))
	s.check("unknown member leaves", consumerMember{group: m.group, id: stranger}.beat(leaving))
	s.check("epoch below the special ones", m.beat(-3))
	s.check("dynamic member leaves for a while", m.beat(leavingForAWhile))
	s.offCoordinator().check("wrong broker", fresh.join())

	worker := s.introduce(classicMember{group: s.named("workers")})
	s.must(with(worker.join(), func(r *kmsg.JoinGroupRequest) { r.ProtocolType = "connect" }))
	check("group of another protocol type", func(r *beatRequest) { r.Group = worker.group })
}

func heartbeatInPair(s *caseRun) {
	s = s.onCoordinator()
	first := s.consuming("group")
	second := consumerMember{group: first.group, id: "member-b"}
	second.adopt(s.check("second member", second.join()))
	first.adopt(s.check("asked to give up a partition", first.beat(first.epoch)))
	second.adopt(s.check("waits for the partition", second.beat(second.epoch)))
	s.check("group in mid-move", &kmsg.ConsumerGroupDescribeRequest{Groups: []string{first.group}})
	first.adopt(s.check("gives up the partition", first.confirm()))
	second.adopt(s.check("gets the partition", second.beat(second.epoch)))
	s.must(first.beat(leaving))
	s.check("gets the rest", second.confirm())
}

func heartbeatStatic(s *caseRun) {
	s = s.onCoordinator()
	old := consumerMember{group: s.named("group"), id: "member-a", instance: new("instance")}
	old.adopt(s.check("new static member", old.join()))
	restarted := consumerMember{group: old.group, id: "member-b", instance: old.instance}
	s.check("instance in use", restarted.join())
	s.check("instance under another ID", restarted.beat(old.epoch))
	s.check("leaves for a while", old.beat(leavingForAWhile))
	s.check("restarted static member", restarted.join())
	s.check("replaced static member", old.beat(old.epoch))
}

func heartbeatByRegex(s *caseRun) {
	if s.version < 1 {
		return
	}
	s = s.onCoordinator()
	m := consumerMember{group: s.named("group"), id: "member-a"}
	join := func(regex string) kmsg.Request {
		return with(m.join(), func(r *beatRequest) { r.SubscribedTopicNames, r.SubscribedTopicRegex = nil, &regex })
	}
	s.check("illegal regex", join("("))
	// Kafka resolves the expression in the background, which takes it one more epoch.
	answer := s.must(join("sh.*d|emote")).(*beatAnswer)
	if m.adopt(answer); len(m.owned) == 0 {
		answer = s.until(m.confirm(), func(r kmsg.Response) bool { return r.(*beatAnswer).Assignment != nil }).(*beatAnswer)
	}
	answer.MemberEpoch = 0
	s.note("regex matches whole names", answer)
}
