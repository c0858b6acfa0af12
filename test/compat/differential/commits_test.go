//go:build compat

package differential_test

import (
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type commitPartition = kmsg.OffsetCommitRequestTopicPartition

func (s *caseRun) commitRequest(m classicMember, topic string, partition int32, changes ...func(*commitPartition)) *kmsg.OffsetCommitRequest {
	commit := commitPartition{Partition: partition, Offset: 5, Timestamp: -1, Metadata: new("note")}
	for _, change := range changes {
		change(&commit)
	}
	return &kmsg.OffsetCommitRequest{
		Group: m.group, MemberID: m.id, InstanceID: m.instance, Generation: m.generation, RetentionTimeMillis: -1,
		Topics: []kmsg.OffsetCommitRequestTopic{{Topic: topic, TopicID: s.topicIDs[topic], Partitions: []commitPartition{commit}}},
	}
}

// offsetFetchRequest asks for all topics if topic is empty.
func (s *caseRun) offsetFetchRequest(group, topic string, partitions ...int32) *kmsg.OffsetFetchRequest {
	request := &kmsg.OffsetFetchRequest{Group: group, Groups: []kmsg.OffsetFetchRequestGroup{{Group: group, MemberEpoch: -1}}}
	if topic != "" {
		request.Topics = []kmsg.OffsetFetchRequestTopic{{Topic: topic, Partitions: partitions}}
		request.Groups[0].Topics = []kmsg.OffsetFetchRequestGroupTopic{{Topic: topic, TopicID: s.topicIDs[topic], Partitions: partitions}}
	}
	return request
}

func commitWithoutMembers(s *caseRun) {
	s = s.onCoordinator()
	m := classicMember{group: s.named("group"), generation: -1}
	s.check("new group", s.commitRequest(m, sharedTopic, 0))
	s.check("null metadata", s.commitRequest(m, sharedTopic, 1, func(p *commitPartition) { p.Metadata = nil }))
	s.check("negative offset", s.commitRequest(m, sharedTopic, 2, func(p *commitPartition) { p.Offset = -5 }))
	s.check("metadata too large", s.commitRequest(m, remoteTopic, 0, func(p *commitPartition) { p.Metadata = new(strings.Repeat("m", 4097)) }))
	s.check("unknown topic", s.commitRequest(m, absentTopic, 0))
	s.check("unknown partition", s.commitRequest(m, sharedTopic, 3))
	s.check("empty group ID", s.commitRequest(m.in(""), sharedTopic, 0))
	s.offCoordinator().check("wrong broker", s.commitRequest(m, sharedTopic, 0))
	if s.version >= 1 {
		s.check("generation in an unknown group", s.commitRequest(m.in(s.named("absent")).as(stranger).at(3), sharedTopic, 0))
		s.check("member of an empty group", s.commitRequest(m.as(stranger).at(3), sharedTopic, 0))
	}
	s.check("what was committed", s.offsetFetchRequest(m.group, ""))
}

func commitAsClassicMember(s *caseRun) {
	s = s.onCoordinator()
	m := s.joined("group", nil)
	check := func(label string, m classicMember) { s.check(label, s.commitRequest(m, sharedTopic, 0)) }
	check("before the assignment", m)
	s.must(m.sync())
	check("member", m)
	check("wrong generation", m.at(9))
	check("unknown member", m.as(stranger))
	check("outsider", m.as("").at(-1))
	check("static member under another ID", s.stable("static", new("instance")).as(stranger))
	s.triggerRebalance(m)
	check("while members rejoin", m)
}

func commitAsConsumerMember(s *caseRun) {
	s = s.onCoordinator()
	member := s.consuming("group")
	m := classicMember{group: member.group, id: member.id, generation: member.epoch}
	check := func(label string, m classicMember) { s.check(label, s.commitRequest(m, sharedTopic, 0)) }
	check("consumer member", m)
	check("future member epoch", m.at(member.epoch+1))
	check("past member epoch", m.at(member.epoch-1))
	check("unknown consumer member", m.as(stranger))
	check("outsider of a consumer group", m.as("").at(-1))
	s.must(member.beat(leaving))
	check("outsider of an empty consumer group", m.as("").at(-1))
}

func offsetFetch(s *caseRun) {
	s = s.onCoordinator()
	m := classicMember{group: s.named("group"), generation: -1}
	s.must(s.commitRequest(m, sharedTopic, 0))
	s.must(s.commitRequest(m, remoteTopic, 0, func(p *commitPartition) { p.Metadata, p.LeaderEpoch = nil, -1 }))
	s.check("committed and not", s.offsetFetchRequest(m.group, sharedTopic, 0, 1))
	s.check("unknown partition", s.offsetFetchRequest(m.group, sharedTopic, 3))
	s.check("unknown topic", s.offsetFetchRequest(m.group, absentTopic, 0))
	s.check("unknown group", s.offsetFetchRequest(s.named("absent"), sharedTopic, 0))
	s.check("stable offsets", with(s.offsetFetchRequest(m.group, sharedTopic, 0), func(r *kmsg.OffsetFetchRequest) { r.RequireStable = true }))
	s.offCoordinator().check("wrong broker", s.offsetFetchRequest(m.group, sharedTopic, 0))
	if s.version >= 2 {
		s.check("all topics", s.offsetFetchRequest(m.group, ""))
		s.check("all topics of an unknown group", s.offsetFetchRequest(s.named("absent"), ""))
	}
	s.check("several groups", with(s.offsetFetchRequest(m.group, sharedTopic, 0), func(r *kmsg.OffsetFetchRequest) {
		r.Groups = append(r.Groups, s.offsetFetchRequest(s.named("absent"), sharedTopic, 0).Groups...)
	}))

	member := s.consuming("consumer")
	check := func(label, id string, epoch int32) {
		s.check(label, with(s.offsetFetchRequest(member.group, sharedTopic, 0), func(r *kmsg.OffsetFetchRequest) {
			r.Groups[0].MemberID, r.Groups[0].MemberEpoch = &id, epoch
		}))
	}
	check("consumer member", member.id, member.epoch)
	check("future member epoch", member.id, member.epoch+1)
	check("unknown consumer member", stranger, member.epoch)
}

func offsetDelete(s *caseRun) {
	s = s.onCoordinator()
	request := func(group, topic string, partition int32) kmsg.Request {
		return &kmsg.OffsetDeleteRequest{Group: group, Topics: []kmsg.OffsetDeleteRequestTopic{{
			Topic: topic, Partitions: []kmsg.OffsetDeleteRequestTopicPartition{{Partition: partition}},
		}}}
	}
	for _, group := range s.groupsOfEachKind() {
		kind := strings.TrimPrefix(group, s.prefix)
		s.check("subscribed topic of group "+kind, request(group, sharedTopic, 0))
		s.check("other topic of group "+kind, request(group, remoteTopic, 0))
	}
	group := s.named("offsets-only")
	s.check("deleted offset", s.offsetFetchRequest(group, sharedTopic, 0))
	s.check("unknown topic", request(s.named("empty"), absentTopic, 0))
	s.check("unknown partition", request(s.named("empty"), sharedTopic, 3))
	s.check("unknown group", request(s.named("absent"), sharedTopic, 0))
	s.check("empty group ID", request("", sharedTopic, 0))
	s.offCoordinator().check("wrong broker", request(group, sharedTopic, 0))

	worker := s.introduce(classicMember{group: s.named("workers")})
	s.must(with(worker.join(), func(r *kmsg.JoinGroupRequest) { r.ProtocolType = "connect" }))
	s.check("group of another protocol type", request(worker.group, sharedTopic, 0))
}
