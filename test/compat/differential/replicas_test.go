//go:build compat

package differential_test

import (
	"fmt"
	"slices"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func createPartitions(s *caseRun) {
	type growth = kmsg.CreatePartitionsRequestTopic
	to := func(topic string, count int32, replicas ...[]int32) growth {
		result := growth{Topic: topic, Count: count}
		for _, brokers := range replicas {
			result.Assignment = append(result.Assignment, kmsg.CreatePartitionsRequestTopicAssignment{Replicas: brokers})
		}
		return result
	}
	check := func(label string, topics ...growth) {
		s.check(label, &kmsg.CreatePartitionsRequest{Topics: topics, TimeoutMillis: 60_000})
	}
	topic := s.createTopic(s.named("topic"), [][]int32{{1, 2}, {1, 2}})
	s.check("validate only", &kmsg.CreatePartitionsRequest{Topics: []growth{to(topic, 9)}, TimeoutMillis: 60_000, ValidateOnly: true})
	check("same count", to(topic, 2))
	check("lower count", to(topic, 1))
	check("negative count", to(topic, -1))
	check("topic named twice", to(topic, 3), to(topic, 4))
	check("too few assignments", to(topic, 4, []int32{1, 2}))
	check("too few replicas", to(topic, 3, []int32{1}))
	check("unknown broker", to(topic, 3, []int32{1, 9}))
	check("broker assigned twice", to(topic, 3, []int32{1, 1}))
	check("illegal name", to("not legal!", 3))
	check("no topics")
	check("assigned", to(topic, 3, []int32{2, 1}))
	s.note("assigned", s.awaitPartition(topic, 2, func(partitionState) bool { return true }))
	check("one known and one unknown", to(topic, 5), to(absentTopic, 5))
	s.awaitPartition(topic, 4, func(p partitionState) bool { return len(p.Replicas) == 2 })
}

type partitionState = kmsg.MetadataResponseTopicPartition

// awaitPartition returns the topic's metadata once a partition of it is as wanted.
func (s *caseRun) awaitPartition(topic string, partition int32, wanted func(partitionState) bool) kmsg.Response {
	return s.until(metadataRequest(topic), func(r kmsg.Response) bool {
		return slices.ContainsFunc(r.(*kmsg.MetadataResponse).Topics[0].Partitions, func(p partitionState) bool {
			return p.Partition == partition && wanted(p)
		})
	})
}

func (s *caseRun) awaitReplicas(topic string, replicas ...int32) kmsg.Response {
	return s.awaitPartition(topic, 0, func(p partitionState) bool { return slices.Equal(p.Replicas, replicas) && len(p.ISR) == len(replicas) })
}

// reassignRequest asks for a reassignment, or cancels one if it has no replicas.
func reassignRequest(topic string, partition int32, replicas ...int32) *kmsg.AlterPartitionAssignmentsRequest {
	request := kmsg.NewPtrAlterPartitionAssignmentsRequest()
	request.Topics = []kmsg.AlterPartitionAssignmentsRequestTopic{{
		Topic: topic, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Partition: partition, Replicas: replicas}},
	}}
	return request
}

func listReassignmentsRequest(topic string, partitions ...int32) *kmsg.ListPartitionReassignmentsRequest {
	return &kmsg.ListPartitionReassignmentsRequest{
		TimeoutMillis: 60_000, Topics: []kmsg.ListPartitionReassignmentsRequestTopic{{Topic: topic, Partitions: partitions}},
	}
}

// heavyTopic creates a topic on broker 1 that is throttled so hard that its reassignment takes minutes.
func (s *caseRun) heavyTopic() string {
	const rate = "leader.replication.throttled.rate=1"
	s.must(s.alterRequest(false, setting(kmsg.ConfigResourceTypeBroker, "1", rate)))
	topic := s.ownTopic("heavy", "leader.replication.throttled.replicas=*")
	for range 12 {
		s.must(s.produceRequest(topic, 0, batch{times: []int64{1}, padding: 600_000}.encode()))
	}
	return topic
}

func alterReassignments(s *caseRun) {
	topic := s.ownTopic("topic")
	s.check("unknown topic", reassignRequest(absentTopic, 0, 1))
	s.check("unknown partition", reassignRequest(topic, 1, 1))
	s.check("unknown broker", reassignRequest(topic, 0, 9))
	s.check("negative broker", reassignRequest(topic, 0, -1))
	s.check("broker named twice", reassignRequest(topic, 0, 2, 2))
	s.check("no replicas", reassignRequest(topic, 0, []int32{}...))
	s.check("nothing to cancel", reassignRequest(topic, 0))
	s.check("no topics", kmsg.NewPtrAlterPartitionAssignmentsRequest())
	s.check("same replicas", reassignRequest(topic, 0, 1))
	s.check("more replicas, if allowed", with(reassignRequest(topic, 0, 1, 2), func(r *kmsg.AlterPartitionAssignmentsRequest) {
		r.AllowReplicationFactorChange = false
	}))
	s.check("another broker", reassignRequest(topic, 0, 2))
	s.awaitReplicas(topic, 2)

	heavy := s.heavyTopic()
	s.check("slow move", reassignRequest(heavy, 0, 2))
	s.check("same move again", reassignRequest(heavy, 0, 2))
	s.check("cancel", reassignRequest(heavy, 0))
	s.check("after cancelling", listReassignmentsRequest(heavy, 0))
	s.awaitReplicas(heavy, 1)
}

func listReassignments(s *caseRun) {
	topic := s.heavyTopic()
	s.check("no move", listReassignmentsRequest(topic, 0))
	s.must(reassignRequest(topic, 0, 2))
	s.check("move", listReassignmentsRequest(topic, 0))
	s.check("unknown partition", listReassignmentsRequest(topic, 1))
	s.check("unknown topic", listReassignmentsRequest(absentTopic, 0))
	all := s.do(kmsg.NewPtrListPartitionReassignmentsRequest()).(*kmsg.ListPartitionReassignmentsResponse)
	all.Topics = slices.DeleteFunc(all.Topics, func(t kmsg.ListPartitionReassignmentsResponseTopic) bool { return t.Topic != topic })
	s.note("all topics", all)
	s.must(reassignRequest(topic, 0, 1, 2))
	s.check("move with a new target", listReassignmentsRequest(topic, 0))
	s.must(reassignRequest(topic, 0))
}

func electLeaders(s *caseRun) {
	const preferred, unclean = 0, 1
	check := func(label string, kind int8, topic string, partitions ...int32) {
		s.check(label, &kmsg.ElectLeadersRequest{
			ElectionType: kind, TimeoutMillis: 60_000, Topics: []kmsg.ElectLeadersRequestTopic{{Topic: topic, Partitions: partitions}},
		})
	}
	topic := s.createTopic(s.named("topic"), [][]int32{{1, 2}, {1, 2}})
	s.must(reassignRequest(topic, 0, 2, 1))
	s.awaitReplicas(topic, 2, 1)
	check("one needed and one not", preferred, topic, 0, 1)
	s.awaitPartition(topic, 0, func(p partitionState) bool { return p.Leader == 2 })
	check("unknown topic", preferred, absentTopic, 0)
	check("unknown partition", preferred, topic, 2)
	check("no partitions", preferred, topic)
	if s.version < 1 {
		return
	}
	check("unclean with a leader", unclean, topic, 0)
	all := s.do(&kmsg.ElectLeadersRequest{ElectionType: unclean, TimeoutMillis: 60_000}).(*kmsg.ElectLeadersResponse)
	all.Topics = slices.DeleteFunc(all.Topics, func(t kmsg.ElectLeadersResponseTopic) bool { return t.Topic != topic })
	s.note("all topics", all)
}

func describeLogDirs(s *caseRun) {
	check := func(label string, topics []kmsg.DescribeLogDirsRequestTopic) {
		described := s.do(&kmsg.DescribeLogDirsRequest{Topics: topics}).(*kmsg.DescribeLogDirsResponse)
		for i := range described.Dirs {
			dir := &described.Dirs[i]
			require.Equal(s.t, s.system.Broker(s.broker).DataDir, dir.Dir)
			dir.Dir, dir.TotalBytes, dir.UsableBytes = "", min(dir.TotalBytes, 1), min(dir.UsableBytes, 1)
			if topics == nil {
				dir.Topics = slices.DeleteFunc(dir.Topics, func(t kmsg.DescribeLogDirsResponseDirTopic) bool { return t.Topic != sharedTopic })
			}
		}
		s.note(label, described)
	}
	type topics = []kmsg.DescribeLogDirsRequestTopic
	check("all topics", nil)
	check("no topics", topics{})
	check("known and unknown partitions", topics{{Topic: sharedTopic, Partitions: []int32{0, 2, 3}}})
	check("unknown topic", topics{{Topic: absentTopic, Partitions: []int32{0}}})
	check("topic of another broker", topics{{Topic: remoteTopic, Partitions: []int32{0}}})
}

func alterReplicaLogDirs(s *caseRun) {
	request := func(dir, topic string, partitions ...int32) kmsg.Request {
		return &kmsg.AlterReplicaLogDirsRequest{Dirs: []kmsg.AlterReplicaLogDirsRequestDir{{
			Dir: dir, Topics: []kmsg.AlterReplicaLogDirsRequestDirTopic{{Topic: topic, Partitions: partitions}},
		}}}
	}
	own := s.system.Broker(s.broker).DataDir
	s.check("no directories", &kmsg.AlterReplicaLogDirsRequest{})
	s.check("the present directory", request(own, sharedTopic, 0, 1))
	s.check("a partition named twice", request(own, sharedTopic, 0, 0))
	s.check("unknown directory", request("/no/such/directory", sharedTopic, 0))
	s.check("relative directory", request("data", sharedTopic, 0))
	s.check("unknown directory and topic", request("/no/such/directory", absentTopic, 0))
	s.check("unknown topic", request(own, absentTopic, 0))
	s.check("unknown partition", request(own, sharedTopic, -1, 99))
	s.check("topic of another broker", request(own, remoteTopic, 0))
}

func describeQuorum(s *caseRun) {
	request := func(topic string, partition int32) kmsg.Request {
		return &kmsg.DescribeQuorumRequest{Topics: []kmsg.DescribeQuorumRequestTopic{{
			Topic: topic, Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{Partition: partition}},
		}}}
	}
	s.check("another topic", request(sharedTopic, 0))
	s.check("another partition", request("__cluster_metadata", 1))

	// Who leads, and how far the log has got, is each system's own affair.
	described := s.must(request("__cluster_metadata", 0)).(*kmsg.DescribeQuorumResponse)
	quorum, members := described.Topics[0].Partitions[0], elements{}
	for _, m := range slices.Concat(quorum.CurrentVoters, quorum.Observers) {
		members[fmt.Sprint(m.ReplicaID)] = fmt.Sprint("has a log: ", m.LogEndOffset > 0, ", fetched: ", timeName(m.LastFetchTimestamp))
	}
	s.record(s.api, "metadata log", fields{
		"Members": members, "Voters": fmt.Sprint(len(quorum.CurrentVoters)),
		"Committed": fmt.Sprint(quorum.LeaderEpoch > 0 && quorum.HighWatermark > 0),
		"LeaderVotes": fmt.Sprint(slices.ContainsFunc(quorum.CurrentVoters, func(m kmsg.DescribeQuorumResponseTopicPartitionReplicaState) bool {
			return m.ReplicaID == quorum.LeaderID && m.LogEndOffset >= quorum.HighWatermark
		})),
		"VotersHaveAddresses": fmt.Sprint(len(described.Nodes) == len(quorum.CurrentVoters)),
	})
}

func unregisterUnknownBroker(s *caseRun) {
	s.check("unknown broker", &kmsg.UnregisterBrokerRequest{BrokerID: 9})
	s.check("negative broker", &kmsg.UnregisterBrokerRequest{BrokerID: -1})
}

// unregisterStoppedBroker changes the cluster, so it runs after all other cases.
func unregisterStoppedBroker(s *caseRun) {
	third, err := s.system.Add()
	require.NoError(s.t, err)
	require.NoError(s.t, third.Start(s.t.Context()))
	s.stopAndDescribe(third)
	s.check("stopped broker", &kmsg.UnregisterBrokerRequest{BrokerID: third.ID})
	s.until(&kmsg.DescribeClusterRequest{EndpointType: 1, IncludeFencedBrokers: true}, func(r kmsg.Response) bool {
		return len(r.(*kmsg.DescribeClusterResponse).Brokers) == 2
	})
	s.check("unregistered broker", &kmsg.UnregisterBrokerRequest{BrokerID: third.ID})
}
