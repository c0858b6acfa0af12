//go:build compat

package differential_test

import (
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

func growRequest(topic string, count int32, assignment ...[]int32) *kmsg.CreatePartitionsRequest {
	asked := kmsg.CreatePartitionsRequestTopic{Topic: topic, Count: count}
	for _, replicas := range assignment {
		asked.Assignment = append(asked.Assignment, kmsg.CreatePartitionsRequestTopicAssignment{Replicas: replicas})
	}
	return &kmsg.CreatePartitionsRequest{Topics: []kmsg.CreatePartitionsRequestTopic{asked}, TimeoutMillis: 60_000}
}

func createPartitions(s *session) {
	topic := s.ownTopic("t")
	s.check("validate only", with(growRequest(topic, 9), func(r *kmsg.CreatePartitionsRequest) { r.ValidateOnly = true }))
	s.check("assigned", growRequest(topic, 2, []int32{2}))
	s.check("placed", growRequest(topic, 4))
	s.check("same count", growRequest(topic, 4))
	s.check("lower count", growRequest(topic, 1))
	s.check("too few assigned", growRequest(topic, 6, []int32{1}))
	s.check("another factor", growRequest(topic, 5, []int32{1, 2}))
	s.check("unknown broker", growRequest(topic, 5, []int32{9}))
	s.check("unknown topic", growRequest(absentTopic, 2))
	s.check("repeated topic", with(growRequest(topic, 5), func(r *kmsg.CreatePartitionsRequest) { r.Topics = append(r.Topics, r.Topics...) }))
}

// editRequest takes name=value, or a bare name for a null value.
func (s *session) editRequest(kind kmsg.ConfigResourceType, name string, op kmsg.IncrementalAlterConfigOp, configs ...string) kmsg.Request {
	edits := kmsg.IncrementalAlterConfigsRequestResource{ResourceType: kind, ResourceName: name}
	whole := kmsg.AlterConfigsRequestResource{ResourceType: kind, ResourceName: name}
	for _, config := range withConfigs(newTopic{}, configs...).Configs {
		edits.Configs = append(edits.Configs, kmsg.IncrementalAlterConfigsRequestResourceConfig{Name: config.Name, Op: op, Value: config.Value})
		whole.Configs = append(whole.Configs, kmsg.AlterConfigsRequestResourceConfig{Name: config.Name, Value: config.Value})
	}
	if s.api == kmsg.AlterConfigs {
		return &kmsg.AlterConfigsRequest{Resources: []kmsg.AlterConfigsRequestResource{whole}}
	}
	return &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{edits}}
}

// awaitSettings records some of a topic's settings, once the first has a value.
func (s *session) awaitSettings(label, topic, value string, keys ...string) {
	s.note(label, s.until(describeConfigsRequest(kmsg.ConfigResourceTypeTopic, topic, keys...), func(r kmsg.Response) bool {
		return slices.ContainsFunc(r.(*kmsg.DescribeConfigsResponse).Resources[0].Configs, func(c kmsg.DescribeConfigsResponseResourceConfig) bool {
			return c.Name == keys[0] && *c.Value == value
		})
	}))
}

// alterConfigs leaves the brokers' settings as they are, since other cases describe them.
func alterConfigs(s *session) {
	const topic, broker, set = kmsg.ConfigResourceTypeTopic, kmsg.ConfigResourceTypeBroker, kmsg.IncrementalAlterConfigOpSet
	name := s.ownTopic("t")
	s.check("set", s.editRequest(topic, name, set, "retention.bytes=5000000"))
	s.awaitSettings("set", name, "5000000", "retention.bytes", "retention.ms")
	s.check("bad value", s.editRequest(topic, name, set, "retention.bytes=lots"))
	s.check("unknown setting", s.editRequest(topic, name, set, "no.such.setting=1"))
	s.check("null value", s.editRequest(topic, name, set, "retention.bytes"))
	s.check("repeated setting", s.editRequest(topic, name, set, "retention.bytes=1", "retention.bytes=2"))
	s.check("bad throttle list", s.editRequest(topic, name, set, "leader.replication.throttled.replicas=0"))
	s.check("unknown topic", s.editRequest(topic, absentTopic, set, "retention.bytes=1"))
	s.check("unknown resource type", s.editRequest(99, "name", set, "retention.bytes=1"))
	s.check("static setting", s.editRequest(broker, "1", set, "auto.create.topics.enable=false"))
	s.check("bad value of a broker", s.editRequest(broker, "1", set, "log.retention.bytes=lots"))
	s.check("minimum of one broker", s.editRequest(broker, "1", set, "min.insync.replicas=1"))
	s.check("broker that is no number", s.editRequest(broker, "one", set, "log.retention.bytes=1"))
}

func alterLists(s *session) {
	const topic = kmsg.ConfigResourceTypeTopic
	name := s.ownTopic("t")
	s.check("append", s.editRequest(topic, name, kmsg.IncrementalAlterConfigOpAppend, "cleanup.policy=compact"))
	s.awaitSettings("append", name, "delete,compact", "cleanup.policy")
	s.check("subtract", s.editRequest(topic, name, kmsg.IncrementalAlterConfigOpSubtract, "cleanup.policy=delete"))
	s.awaitSettings("subtract", name, "compact", "cleanup.policy")
	s.check("delete", s.editRequest(topic, name, kmsg.IncrementalAlterConfigOpDelete, "cleanup.policy", "segment.ms"))
	s.awaitSettings("delete", name, "delete", "cleanup.policy")
	s.check("append to no list", s.editRequest(topic, name, kmsg.IncrementalAlterConfigOpAppend, "retention.ms=1"))
}

func moveRequest(topic string, partition int32, replicas []int32) *kmsg.AlterPartitionAssignmentsRequest {
	return &kmsg.AlterPartitionAssignmentsRequest{
		TimeoutMillis: 60_000, AllowReplicationFactorChange: true,
		Topics: []kmsg.AlterPartitionAssignmentsRequestTopic{
			{Topic: topic, Partitions: []kmsg.AlterPartitionAssignmentsRequestTopicPartition{{Partition: partition, Replicas: replicas}}},
		},
	}
}

func (s *session) awaitReplicas(topic string, replicas ...int32) {
	s.until(metadataRequest(topic), func(r kmsg.Response) bool {
		return slices.Equal(r.(*kmsg.MetadataResponse).Topics[0].Partitions[0].Replicas, replicas)
	})
}

func alterReassignments(s *session) {
	topic := s.ownTopic("t")
	s.check("nothing to cancel", moveRequest(topic, 0, nil))
	s.check("no replicas", moveRequest(topic, 0, []int32{}))
	s.check("unknown broker", moveRequest(topic, 0, []int32{9}))
	s.check("repeated broker", moveRequest(topic, 0, []int32{1, 1}))
	s.check("unknown partition", moveRequest(topic, 1, []int32{1}))
	s.check("unknown topic", moveRequest(absentTopic, 0, []int32{1}))
	s.check("factor to keep", with(moveRequest(topic, 0, []int32{1, 2}), func(r *kmsg.AlterPartitionAssignmentsRequest) { r.AllowReplicationFactorChange = false }))
	s.check("move", moveRequest(topic, 0, []int32{2}))
	s.awaitReplicas(topic, 2)
}

func listReassignments(s *session) {
	s.check("settled and unknown", &kmsg.ListPartitionReassignmentsRequest{TimeoutMillis: 60_000, Topics: []kmsg.ListPartitionReassignmentsRequestTopic{
		{Topic: sharedTopic, Partitions: []int32{0, 9}}, {Topic: absentTopic, Partitions: []int32{0}},
	}})
}

func electLeaders(s *session) {
	topic := s.createTopic(s.named("t"), [][]int32{{1, 2}})
	request := func(kind int8, topic string, partitions ...int32) kmsg.Request {
		return &kmsg.ElectLeadersRequest{ElectionType: kind, TimeoutMillis: 60_000, Topics: []kmsg.ElectLeadersRequestTopic{{Topic: topic, Partitions: partitions}}}
	}
	s.check("preferred leads", request(0, topic, 0, 9))
	s.check("unclean with a leader", request(1, topic, 0))
	s.check("unknown topic", request(0, absentTopic, 0))
	s.must(moveRequest(topic, 0, []int32{2, 1}))
	s.awaitReplicas(topic, 2, 1)
	s.check("preferred", request(0, topic, 0))
}

// describeLogDirs leaves out where the directory is and how full its disk.
func describeLogDirs(s *session) {
	response := s.do(&kmsg.DescribeLogDirsRequest{Topics: []kmsg.DescribeLogDirsRequestTopic{
		{Topic: sharedTopic, Partitions: []int32{0, 1, 9}}, {Topic: remoteTopic, Partitions: []int32{0}},
	}}).(*kmsg.DescribeLogDirsResponse)
	for i := range response.Dirs {
		dir := &response.Dirs[i]
		dir.Dir, dir.TotalBytes, dir.UsableBytes = "", min(dir.TotalBytes, 1), min(dir.UsableBytes, 1)
	}
	s.note("some partitions", response)
}

// describeQuorum compares whether there is a leader among the voters, since the quorums differ.
func describeQuorum(s *session) {
	request := func(topic string) kmsg.Request {
		return &kmsg.DescribeQuorumRequest{Topics: []kmsg.DescribeQuorumRequestTopic{{Topic: topic, Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}}}}
	}
	quorum := s.must(request("__cluster_metadata")).(*kmsg.DescribeQuorumResponse).Topics[0].Partitions[0]
	s.record(kmsg.DescribeQuorum, "leader votes", fmt.Sprint(slices.ContainsFunc(quorum.CurrentVoters, func(r kmsg.DescribeQuorumResponseTopicPartitionReplicaState) bool {
		return r.ReplicaID == quorum.LeaderID && r.LogEndOffset >= quorum.HighWatermark
	})))
	s.check("another topic", request(sharedTopic))
}

func unregisterBroker(s *session) {
	s.check("unknown broker", &kmsg.UnregisterBrokerRequest{BrokerID: 9})
}

// listConfigResources leaves out the topics that other cases create.
func listConfigResources(s *session) {
	check := func(label string, types ...int8) {
		response := s.do(&kmsg.ListConfigResourcesRequest{ResourceTypes: types}).(*kmsg.ListConfigResourcesResponse)
		response.ConfigResources = slices.DeleteFunc(response.ConfigResources, func(r kmsg.ListConfigResourcesResponseConfigResource) bool {
			return strings.Contains(r.Name, "-") || strings.HasPrefix(r.Name, "__")
		})
		s.note(label, response)
	}
	check("topics and brokers", int8(kmsg.ConfigResourceTypeTopic), int8(kmsg.ConfigResourceTypeBroker))
	check("client metrics", int8(kmsg.ConfigResourceTypeClientMetrics))
	check("unknown type", 99)
}
