//go:build compat

package differential_test

import "github.com/twmb/franz-go/pkg/kmsg"

func (s *caseRun) fetchRequest(topic string, partition int32, offset int64) *kmsg.FetchRequest {
	request := kmsg.NewPtrFetchRequest()
	request.SessionEpoch = -1
	request.Topics = []kmsg.FetchRequestTopic{{
		Topic: topic, TopicID: s.topicIDs[topic], Partitions: []kmsg.FetchRequestTopicPartition{fetchAt(partition, offset)},
	}}
	return request
}

func fetchAt(partition int32, offset int64) kmsg.FetchRequestTopicPartition {
	at := kmsg.NewFetchRequestTopicPartition()
	at.Partition, at.FetchOffset, at.PartitionMaxBytes = partition, offset, 1<<20
	return at
}

func (s *caseRun) fetchShared(offset int64, change func(*kmsg.FetchRequest, *kmsg.FetchRequestTopicPartition)) kmsg.Request {
	request := s.fetchRequest(sharedTopic, 0, offset)
	change(request, &request.Topics[0].Partitions[0])
	return request
}

type (
	fetchRequest   = kmsg.FetchRequest
	fetchPartition = kmsg.FetchRequestTopicPartition
)

func fetch(s *caseRun) {
	s.check("from the start", s.fetchRequest(sharedTopic, 0, 0))
	s.check("from inside a batch", s.fetchRequest(sharedTopic, 0, 4))
	s.check("at the end", s.fetchRequest(sharedTopic, 0, 9))
	s.check("empty partition", s.fetchRequest(sharedTopic, 1, 0))
	s.check("wait runs out", s.fetchShared(9, func(r *fetchRequest, _ *fetchPartition) { r.MinBytes, r.MaxWaitMillis = 1, 50 }))
	s.check("fewer bytes than the minimum", s.fetchShared(6, func(r *fetchRequest, _ *fetchPartition) { r.MinBytes, r.MaxWaitMillis = 9999, 50 }))
	s.check("partition limit below a batch", s.fetchShared(0, func(_ *fetchRequest, p *fetchPartition) { p.PartitionMaxBytes = 1 }))
	s.check("partition limit of zero", s.fetchShared(0, func(_ *fetchRequest, p *fetchPartition) { p.PartitionMaxBytes = 0 }))
	s.check("partition limit inside a batch", s.fetchShared(0, func(_ *fetchRequest, p *fetchPartition) { p.PartitionMaxBytes = 150 }))
	s.check("request limit below a batch", s.fetchShared(0, func(r *fetchRequest, _ *fetchPartition) { r.MaxBytes = 1 }))
	s.check("read committed", s.fetchShared(0, func(r *fetchRequest, _ *fetchPartition) { r.IsolationLevel = 1 }))
	s.check("current leader epoch", s.fetchShared(0, func(_ *fetchRequest, p *fetchPartition) { p.CurrentLeaderEpoch = 0 }))
	s.check("last fetched epoch", s.fetchShared(3, func(_ *fetchRequest, p *fetchPartition) { p.LastFetchedEpoch = 0 }))
	s.check("no topics", s.fetchShared(0, func(r *fetchRequest, _ *fetchPartition) { r.Topics = nil }))

	second := s.ownTopic("second")
	s.fill(second)
	s.check("only the first partition passes the limit", s.fetchShared(0, func(r *fetchRequest, p *fetchPartition) {
		r.Topics = append(r.Topics, s.fetchRequest(second, 0, 0).Topics...)
		p.PartitionMaxBytes, r.Topics[1].Partitions[0].PartitionMaxBytes = 1, 1
	}))
	s.must(s.produceRequest(second, 0, batch{times: []int64{1}, codec: "zstd"}.encode()))
	s.check("zstd", s.fetchRequest(second, 0, 9))

	waiting := s.begin(with(s.fetchRequest(second, 0, 10), func(r *fetchRequest) { r.MinBytes, r.MaxWaitMillis = 1, 600_000 }))
	s.must(s.produceRequest(second, 0, threeRecords.encode()))
	// The watermark in the answer depends on whether the fetch or the append came first.
	s.record(kmsg.Fetch, "woken by an append", batchesTree(waiting().(*kmsg.FetchResponse).Topics[0].Partitions[0].RecordBatches))
}

func fetchRefused(s *caseRun) {
	// An error must end the wait, which outlasts the test's timeout.
	check := func(label string, request *fetchRequest) {
		request.MinBytes, request.MaxWaitMillis = 1, 600_000
		s.check(label, request)
	}
	check("past the end", s.fetchRequest(sharedTopic, 0, 10))
	check("negative offset", s.fetchRequest(sharedTopic, 0, -1))
	check("unknown topic", s.fetchRequest(absentTopic, 0, 0))
	check("unknown partition", s.fetchRequest(sharedTopic, 3, 0))
	check("from a broker without a replica", s.fetchRequest(remoteTopic, 0, 0))
	s.check("one good and one unknown partition", s.fetchShared(0, func(r *fetchRequest, _ *fetchPartition) {
		r.Topics[0].Partitions = append(r.Topics[0].Partitions, fetchAt(3, 0))
	}))
	s.check("future leader epoch", s.fetchShared(0, func(_ *fetchRequest, p *fetchPartition) { p.CurrentLeaderEpoch = 5 }))
	s.check("diverged past the end", s.fetchShared(20, func(_ *fetchRequest, p *fetchPartition) { p.LastFetchedEpoch = 0 }))
}

// fetchByRack reads a partition that broker 1 leads, as a consumer in the rack of its follower.
func fetchByRack(s *caseRun) {
	in := func(rack string, offset int64) *fetchRequest {
		return with(s.fetchRequest(sharedTopic, 0, offset), func(r *fetchRequest) { r.Rack = rack })
	}
	committed := with(in("rack-2", 0), func(r *fetchRequest) { r.IsolationLevel = 1 })
	follower := s.on(2)
	if s.version < 11 {
		follower.check("from a follower", in("", 0))
		return
	}
	follower.until(in("rack-2", 0), func(r kmsg.Response) bool { return r.(*kmsg.FetchResponse).Topics[0].Partitions[0].HighWatermark == 9 })
	s.check("in the leader's rack", in("rack-1", 0))
	s.check("in a rack without a replica", in("rack-9", 0))
	s.check("in the follower's rack", with(in("rack-2", 0), func(r *fetchRequest) { r.MinBytes, r.MaxWaitMillis = 1, 600_000 }))
	s.check("in the follower's rack, at the end", in("rack-2", 9))
	s.check("in the follower's rack, past the end", in("rack-2", 10))
	s.check("in the follower's rack, read committed", committed)
	follower.check("from a follower", in("rack-2", 4))
	follower.check("from a follower, without a rack", s.fetchRequest(sharedTopic, 1, 0))
	follower.check("from a follower, read committed", committed)
	follower.check("from a follower, at the end", in("rack-2", 9))
	follower.check("from a follower, in a future epoch", with(in("rack-2", 0), func(r *fetchRequest) { r.Topics[0].Partitions[0].CurrentLeaderEpoch = 5 }))
	follower.check("from a follower, past the end", in("rack-2", 10))
}

func fetchSessions(s *caseRun) {
	if s.version < 7 {
		return
	}
	topic := s.createTopic(s.named("topic"), [][]int32{{1}, {1}})
	var id int32
	in := func(epoch int32, partitions ...fetchPartition) *fetchRequest {
		request := s.fetchRequest(topic, 0, 0)
		request.SessionID, request.SessionEpoch, request.Topics[0].Partitions = id, epoch, partitions
		if partitions == nil {
			request.Topics = nil
		}
		return request
	}
	id = s.check("session opens", in(0, fetchAt(0, 0), fetchAt(1, 0))).(*kmsg.FetchResponse).SessionID
	s.check("session without news", in(1))
	s.fill(topic)
	s.check("session with news", in(2))
	s.check("session moves on", in(3, fetchAt(0, 9)))
	s.check("session at the wrong epoch", in(9))
	s.fill(topic)
	s.check("session forgets a partition", with(in(4), func(r *fetchRequest) {
		r.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: topic, TopicID: s.topicIDs[topic], Partitions: []int32{0}}}
	}))
	s.check("session closes", in(-1, fetchAt(1, 0)))
	s.check("closed session", in(5))

	id = s.must(in(0, fetchAt(1, 0))).(*kmsg.FetchResponse).SessionID
	delete(s.idle, s.broker)
	s.check("session on another connection", in(1))
}
