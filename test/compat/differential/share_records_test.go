//go:build compat

package differential_test

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type (
	shareFetchRequest = kmsg.ShareFetchRequest
	shareAckRequest   = kmsg.ShareAcknowledgeRequest
	shareAckBatch     = kmsg.ShareAcknowledgeRequestTopicPartitionAcknowledgementBatch
)

// These are the types of acknowledgement.
const ackGap, ackAccept, ackRelease, ackReject, ackRenew int8 = 0, 1, 2, 3, 4

// shareSession is a member's share session on broker 1, for partition 0 of a topic.
type shareSession struct {
	*caseRun
	group, member, topic string
	epoch                int32
}

// startingAt creates an empty share group that starts a topic at an offset. The group's settings are given as
// name=value. Such a group can be fetched from without being joined.
func (s *caseRun) startingAt(offset int64, topic string, settings ...string) *shareSession {
	m := &shareSession{caseRun: s, group: s.named("group"), member: "member-a", topic: topic}
	for _, setting := range settings {
		name, value, _ := strings.Cut(setting, "=")
		s.must(&kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
			ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: m.group,
			Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: name, Value: &value}},
		}}})
		s.until(&kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{
			{ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: m.group, ConfigNames: []string{name}},
		}}, func(r kmsg.Response) bool {
			return *r.(*kmsg.DescribeConfigsResponse).Resources[0].Configs[0].Value == value
		})
	}
	s.onCoordinator().untilAccepted(resetShareOffset(m.group, topic, 0, offset))
	return m
}

// queueOfNine returns a session that starts at the first of sharedBatches, in a topic of its own.
func (s *caseRun) queueOfNine(settings ...string) *shareSession {
	topic := s.ownTopic("topic")
	s.fill(topic)
	return s.startingAt(0, topic, settings...)
}

func (m *shareSession) as(member string) *shareSession {
	return &shareSession{caseRun: m.caseRun, group: m.group, member: member, topic: m.topic}
}

func (m *shareSession) nextEpoch() int32 {
	m.epoch++
	return m.epoch - 1
}

// fetch returns a request that waits for records. Kafka needs the time to load a share partition.
func (m *shareSession) fetch(records int32, acks ...shareAckBatch) *shareFetchRequest {
	partition := kmsg.ShareFetchRequestTopicPartition{}
	for _, ack := range acks {
		partition.AcknowledgementBatches = append(partition.AcknowledgementBatches, kmsg.ShareFetchRequestTopicPartitionAcknowledgementBatch(ack))
	}
	return &shareFetchRequest{
		GroupID: &m.group, MemberID: &m.member, ShareSessionEpoch: m.nextEpoch(),
		MaxWaitMillis: 20_000, MinBytes: 1, MaxBytes: 1 << 20, MaxRecords: records, BatchSize: 500,
		Topics: []kmsg.ShareFetchRequestTopic{{TopicID: m.topicIDs[m.topic], Partitions: []kmsg.ShareFetchRequestTopicPartition{partition}}},
	}
}

func atOnce(r *shareFetchRequest) *shareFetchRequest {
	r.MaxWaitMillis = 100
	return r
}

func (m *shareSession) ack(acks ...shareAckBatch) *shareAckRequest {
	return &shareAckRequest{
		GroupID: &m.group, MemberID: &m.member, ShareSessionEpoch: m.nextEpoch(),
		Topics: []kmsg.ShareAcknowledgeRequestTopic{{
			TopicID: m.topicIDs[m.topic], Partitions: []kmsg.ShareAcknowledgeRequestTopicPartition{{AcknowledgementBatches: acks}},
		}},
	}
}

func acking(first, last int64, types ...int8) shareAckBatch {
	return shareAckBatch{FirstOffset: first, LastOffset: last, AcknowledgeTypes: types}
}

// checkFetch is check for a fetch. It lists each acquired offset by itself, since a broker may divide them
// into ranges as it likes.
func (m *shareSession) checkFetch(label string, request *shareFetchRequest) {
	response := m.do(request).(*kmsg.ShareFetchResponse)
	for _, topic := range response.Topics {
		for i, p := range topic.Partitions {
			var single []kmsg.ShareFetchResponseTopicPartitionAcquiredRecord
			for _, r := range p.AcquiredRecords {
				for offset := r.FirstOffset; offset <= r.LastOffset; offset++ {
					single = append(single, kmsg.ShareFetchResponseTopicPartitionAcquiredRecord{FirstOffset: offset, LastOffset: offset, DeliveryCount: r.DeliveryCount})
				}
			}
			topic.Partitions[i].AcquiredRecords = single
		}
	}
	m.note(label, response)
}

func shareFetch(s *caseRun) {
	a := s.queueOfNine("share.delivery.count.limit=2")
	b := a.as("member-b")
	a.checkFetch("whole batches", a.fetch(4))
	b.checkFetch("another member", b.fetch(100))
	b.checkFetch("nothing left", atOnce(b.fetch(100)))
	b.checkFetch("acknowledges and gets nothing", atOnce(b.fetch(100, acking(6, 8, ackAccept))))
	b.checkFetch("acknowledges another's records", atOnce(b.fetch(100, acking(0, 0, ackAccept))))
	a.checkFetch("released records return", a.fetch(100, acking(0, 2, ackAccept, ackRelease, ackReject)))
	a.checkFetch("last delivery released", atOnce(a.fetch(100, acking(1, 1, ackRelease))))
	a.epoch = -1
	a.checkFetch("closes with an acknowledgement", a.fetch(100, acking(3, 3, ackGap)))
	b.checkFetch("records of a closed session", b.fetch(100))
	b.checkFetch("forgets the partition", with(atOnce(b.fetch(100)), func(r *shareFetchRequest) {
		r.Topics, r.ForgottenTopicsData = nil, []kmsg.ShareFetchRequestForgottenTopicsData{{TopicID: r.Topics[0].TopicID, Partitions: []int32{0}}}
	}))
}

func shareFetchLimited(s *caseRun) {
	m := s.queueOfNine()
	m.checkFetch("one byte", with(m.fetch(100), func(r *shareFetchRequest) { r.MaxBytes = 1 }))
	if s.version < 2 {
		return
	}
	strictly := func(r *shareFetchRequest) { r.ShareAcquireMode = 1 }
	m.checkFetch("record limit", with(m.fetch(2), strictly))
	m.checkFetch("record limit in mid-batch", with(m.fetch(2), strictly))
	m.checkFetch("renews", with(m.fetch(0, acking(0, 1, ackRenew)), func(r *shareFetchRequest) {
		r.IsRenewAck, r.MaxWaitMillis, r.MinBytes, r.MaxBytes = true, 0, 0, 0
	}))
	m.checkFetch("renews and fetches", with(m.fetch(1, acking(0, 1, ackRenew)), func(r *shareFetchRequest) { r.IsRenewAck = true }))
}

func shareFetchRefused(s *caseRun) {
	m := s.queueOfNine()
	opening := func(label string, change func(*shareFetchRequest)) {
		m.checkFetch(label, with(m.as("member-b").fetch(1), change))
	}
	opening("no session", func(r *shareFetchRequest) { r.ShareSessionEpoch = 1 })
	opening("closes no session", func(r *shareFetchRequest) { r.ShareSessionEpoch = -1 })
	opening("null group ID", func(r *shareFetchRequest) { r.GroupID = nil })
	opening("null member ID", func(r *shareFetchRequest) { r.MemberID = nil })
	opening("long member ID", func(r *shareFetchRequest) { r.MemberID = new(strings.Repeat("m", 37)) })
	opening("unknown topic", func(r *shareFetchRequest) { r.Topics[0].TopicID = absentTopicID })
	opening("unknown partition", func(r *shareFetchRequest) { r.Topics[0].Partitions[0].Partition = 9 })
	opening("partition on another broker", func(r *shareFetchRequest) { r.Topics[0].TopicID = s.topicIDs[remoteTopic] })
	opening("follower", func(r *shareFetchRequest) {
		r.Topics[0].TopicID, r.Topics[0].Partitions[0].Partition = s.topicIDs[sharedTopic], 2
	})
	opening("group without state", func(r *shareFetchRequest) { r.GroupID = new(s.named("unknown")) })
	m.checkFetch("opens with an acknowledgement", m.as("member-c").fetch(1, acking(0, 0, ackAccept)))
	s.must(m.fetch(1))
	m.epoch = 5
	m.checkFetch("wrong epoch", m.fetch(1))
}

func shareFetchInIsolation(s *caseRun) {
	topic := s.ownTopic("topic")
	s.interleave(topic)
	m := s.startingAt(0, topic, "share.isolation.level=read_committed")
	m.checkFetch("committed", m.fetch(100))
}

func shareAcknowledge(s *caseRun) {
	m := s.queueOfNine()
	s.check("no session", with(m.as("member-b").ack(), func(r *shareAckRequest) { r.ShareSessionEpoch = 1 }))
	s.check("opens a session", m.as("member-b").ack())
	s.must(m.fetch(6))
	s.check("one type", m.ack(acking(0, 1, ackAccept)))
	s.check("below the start offset", m.ack(acking(0, 1, ackAccept)))
	s.check("a type for each", m.ack(acking(3, 4, ackReject, ackRelease)))
	s.check("finished record", m.ack(acking(3, 3, ackAccept)))
	s.check("released record", m.ack(acking(4, 4, ackAccept)))
	s.check("record that was not delivered", m.ack(acking(8, 8, ackAccept)))
	s.check("ends before it starts", m.ack(acking(5, 2, ackAccept)))
	s.check("out of order", m.ack(acking(5, 5, ackAccept), acking(2, 2, ackAccept)))
	s.check("no types", m.ack(acking(2, 2)))
	s.check("too many types", m.ack(acking(2, 2, ackAccept, ackAccept)))
	s.check("unknown type", m.ack(acking(2, 2, 9)))
	s.check("renews without saying so", m.ack(acking(2, 2, ackRenew)))
	s.check("renews", with(m.ack(acking(2, 2, ackRenew)), func(r *shareAckRequest) { r.IsRenewAck = true }))
	s.check("unknown topic", with(m.ack(acking(2, 2, ackAccept)), func(r *shareAckRequest) { r.Topics[0].TopicID = absentTopicID }))
	s.check("wrong epoch", with(m.as(m.member).ack(), func(r *shareAckRequest) { r.ShareSessionEpoch = 99 }))
	m.epoch = -1
	s.check("closes", m.ack(acking(2, 2, ackAccept)))
	m.epoch = -1
	s.check("closes again", m.ack())
}

func resetShareOffset(group, topic string, partition int32, offset int64) *kmsg.AlterShareGroupOffsetsRequest {
	return &kmsg.AlterShareGroupOffsetsRequest{GroupID: group, Topics: []kmsg.AlterShareGroupOffsetsRequestTopic{
		{Topic: topic, Partitions: []kmsg.AlterShareGroupOffsetsRequestTopicPartition{{Partition: partition, StartOffset: offset}}},
	}}
}

// describeShareOffsetsOf asks about partition 0 of the topics or, without any, about all that the group has.
func describeShareOffsetsOf(group string, topics ...string) kmsg.Request {
	asked := kmsg.DescribeShareGroupOffsetsRequestGroup{GroupID: group}
	for _, topic := range topics {
		asked.Topics = append(asked.Topics, kmsg.DescribeShareGroupOffsetsRequestGroupTopic{Topic: topic, Partitions: []int32{0}})
	}
	return &kmsg.DescribeShareGroupOffsetsRequest{Groups: []kmsg.DescribeShareGroupOffsetsRequestGroup{asked}}
}

func describeShareOffsets(s *caseRun) {
	m, coordinator := s.queueOfNine(), s.onCoordinator()
	coordinator.check("just set", describeShareOffsetsOf(m.group))
	s.must(m.fetch(6))
	s.must(m.ack(acking(0, 1, ackAccept), acking(3, 4, ackReject)))
	coordinator.check("all topics", describeShareOffsetsOf(m.group))
	coordinator.check("named topics", describeShareOffsetsOf(m.group, m.topic, sharedTopic, absentTopic))
	coordinator.check("unknown group", describeShareOffsetsOf(s.named("unknown")))
	coordinator.check("unknown group, named topic", describeShareOffsetsOf(s.named("unknown"), m.topic))
	coordinator.check("consumer group", describeShareOffsetsOf(coordinator.consuming("consumers").group))
	s.offCoordinator().check("wrong broker", describeShareOffsetsOf(m.group))
}

// joinShareGroup gives the group a member.
func (m *shareSession) joinShareGroup() *kmsg.ShareGroupHeartbeatResponse {
	join := &kmsg.ShareGroupHeartbeatRequest{GroupID: m.group, MemberID: m.member, SubscribedTopicNames: []string{m.topic}}
	return m.onCoordinator().must(join).(*kmsg.ShareGroupHeartbeatResponse)
}

func alterShareOffsets(s *caseRun) {
	m, coordinator := s.queueOfNine(), s.onCoordinator()
	coordinator.check("into a batch", resetShareOffset(m.group, m.topic, 0, 4))
	m.checkFetch("after a reset", m.fetch(100))
	coordinator.check("past the end", resetShareOffset(m.group, m.topic, 0, 100))
	coordinator.check("unknown topic", resetShareOffset(m.group, absentTopic, 0, 0))
	coordinator.check("unknown partition", resetShareOffset(m.group, m.topic, 9, 0))
	coordinator.check("new group", resetShareOffset(s.named("new"), m.topic, 0, 0))
	coordinator.check("empty group ID", resetShareOffset("", m.topic, 0, 0))
	coordinator.check("consumer group", resetShareOffset(coordinator.consuming("consumers").group, m.topic, 0, 0))
	s.offCoordinator().check("wrong broker", resetShareOffset(m.group, m.topic, 0, 0))
	m.joinShareGroup()
	coordinator.check("group with a member", resetShareOffset(m.group, m.topic, 0, 0))
}

func deleteShareOffsets(s *caseRun) {
	m, coordinator := s.queueOfNine(), s.onCoordinator()
	request := func(group, topic string) kmsg.Request {
		return &kmsg.DeleteShareGroupOffsetsRequest{GroupID: group, Topics: []kmsg.DeleteShareGroupOffsetsRequestTopic{{Topic: topic}}}
	}
	coordinator.check("topic without offsets", request(m.group, sharedTopic))
	coordinator.check("unknown topic", request(m.group, absentTopic))
	coordinator.check("topic with offsets", request(m.group, m.topic))
	coordinator.check("what is left", describeShareOffsetsOf(m.group))
	coordinator.check("unknown group", request(s.named("unknown"), m.topic))
	coordinator.check("empty group ID", request("", m.topic))
	coordinator.check("consumer group", request(coordinator.consuming("consumers").group, m.topic))
	s.offCoordinator().check("wrong broker", request(m.group, m.topic))
	m.joinShareGroup()
	coordinator.check("group with a member", request(m.group, m.topic))
}

func shareFetchFromAddedPartition(s *caseRun) {
	m := &shareSession{caseRun: s, group: s.named("group"), member: "member-a", topic: s.ownTopic("topic")}
	s.fill(m.topic)
	beat := &kmsg.ShareGroupHeartbeatRequest{GroupID: m.group, MemberID: m.member, MemberEpoch: m.joinShareGroup().MemberEpoch}
	awaitAssigned := func(partition int32) {
		beat.SubscribedTopicNames = []string{m.topic} // A full request gets the assignment in each answer.
		s.onCoordinator().until(beat, func(r kmsg.Response) bool {
			answer := r.(*kmsg.ShareGroupHeartbeatResponse)
			beat.MemberEpoch = answer.MemberEpoch
			return answer.Assignment != nil && len(answer.Assignment.TopicPartitions) > 0 && slices.Contains(answer.Assignment.TopicPartitions[0].Partitions, partition)
		})
	}
	briefly := func(r *shareFetchRequest) { r.MaxWaitMillis = 3000 }
	awaitAssigned(0)
	m.checkFetch("starts at the end", with(m.fetch(100), briefly))
	s.must(&kmsg.CreatePartitionsRequest{TimeoutMillis: 60_000, Topics: []kmsg.CreatePartitionsRequestTopic{
		{Topic: m.topic, Count: 2, Assignment: []kmsg.CreatePartitionsRequestTopicAssignment{{Replicas: []int32{1}}}},
	}})
	s.untilAccepted(s.produceRequest(m.topic, 1, threeRecords.encode()))
	awaitAssigned(1)
	m.checkFetch("added partition", with(with(m.as("member-b").fetch(100), briefly), func(r *shareFetchRequest) { r.Topics[0].Partitions[0].Partition = 1 }))
}
