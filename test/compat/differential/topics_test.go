//go:build compat

package differential_test

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type newTopic = kmsg.CreateTopicsRequestTopic

func createRequest(topics ...newTopic) *kmsg.CreateTopicsRequest {
	return &kmsg.CreateTopicsRequest{Topics: topics, TimeoutMillis: 60_000}
}

func sized(topic string, partitions int32, replicas int16) newTopic {
	return newTopic{Topic: topic, NumPartitions: partitions, ReplicationFactor: replicas}
}

func assigned(topic string, replicas ...[]int32) newTopic {
	result := sized(topic, -1, -1)
	for partition, brokers := range replicas {
		result.ReplicaAssignment = append(result.ReplicaAssignment,
			kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(partition), Replicas: brokers})
	}
	return result
}

// withConfigs takes name=value, or a bare name for a null value.
func withConfigs(topic newTopic, configs ...string) newTopic {
	for _, config := range configs {
		name, value, found := strings.Cut(config, "=")
		topic.Configs = append(topic.Configs, kmsg.CreateTopicsRequestTopicConfig{Name: name})
		if found {
			topic.Configs[len(topic.Configs)-1].Value = &value
		}
	}
	return topic
}

func createTopics(s *caseRun) {
	// Of the settings in the answer only two are compared here: DescribeConfigs covers them all.
	check := func(label string, request kmsg.Request) {
		response := s.do(request).(*kmsg.CreateTopicsResponse)
		for i, topic := range response.Topics {
			response.Topics[i].Configs = slices.DeleteFunc(topic.Configs, func(c kmsg.CreateTopicsResponseTopicConfig) bool {
				return c.Name != "retention.ms" && c.Name != "cleanup.policy"
			})
		}
		s.note(label, response)
	}
	check("sized", createRequest(withConfigs(sized(s.named("sized"), 2, 2), "retention.ms=5000")))
	check("existing topic", createRequest(sized(s.named("sized"), 1, 1)))
	check("default partitions", createRequest(sized(s.named("partitions"), -1, 1)))
	check("default replicas", createRequest(sized(s.named("replicas"), 1, -1)))
	check("assigned", createRequest(assigned(s.named("assigned"), []int32{2, 1}, []int32{1, 2})))
	s.note("assigned", s.untilAccepted(metadataRequest(s.named("assigned"))))
	check("one good and one bad", createRequest(sized(s.named("good"), 1, 1), sized(s.named("bad"), 0, 1)))
	check("dot in the name", createRequest(sized(s.named("a.b"), 1, 1)))
	check("name that collides", createRequest(sized(s.named("a_b"), 1, 1)))
	check("no topics", createRequest())
	if s.version >= 1 {
		check("validate only", with(createRequest(sized(s.named("validated"), 3, 1)), func(r *kmsg.CreateTopicsRequest) { r.ValidateOnly = true }))
		s.check("validated topic", metadataRequest(s.named("validated")))
	}
}

var refusedTopicSettings = []string{
	"no.such.setting=1", "retention.ms=soon", "retention.ms", "retention.ms=-2", "cleanup.policy=shred",
	"min.insync.replicas=0", "compression.type=zip", "min.cleanable.dirty.ratio=2", "segment.bytes=1",
	"leader.replication.throttled.replicas=0",
}

func createTopicsRefused(s *caseRun) {
	name := s.named("topic")
	check := func(label string, topics ...newTopic) { s.check(label, createRequest(topics...)) }
	check("empty name", sized("", 1, 1))
	check("illegal name", sized("not legal!", 1, 1))
	check("name of dots", sized("..", 1, 1))
	check("name too long", sized(strings.Repeat("n", 250), 1, 1))
	check("name of the metadata log", sized("__cluster_metadata", 1, 1))
	check("topic named twice", sized(name, 1, 1), sized(name, 1, 1))
	check("no partitions", sized(name, 0, 1))
	check("negative partitions", sized(name, -2, 1))
	check("no replicas", sized(name, 1, 0))
	check("more replicas than brokers", sized(name, 1, 3))
	check("unknown broker", assigned(name, []int32{9}))
	check("broker assigned twice", assigned(name, []int32{1, 1}))
	check("empty assignment", assigned(name, []int32{}))
	check("uneven assignment", assigned(name, []int32{1}, []int32{1, 2}))
	check("assignment with a gap", *with(new(assigned(name, []int32{1})), func(t *newTopic) { t.ReplicaAssignment[0].Partition = 1 }))
	check("assignment and size", *with(new(assigned(name, []int32{1})), func(t *newTopic) { t.NumPartitions = 1 }))
	for _, config := range refusedTopicSettings {
		check("setting "+config, withConfigs(sized(name, 1, 1), config))
	}
	s.check("refused topic", metadataRequest(name))
}

func deleteTopics(s *caseRun) {
	byName := func(names ...string) *kmsg.DeleteTopicsRequest {
		request := &kmsg.DeleteTopicsRequest{TopicNames: names, TimeoutMillis: 60_000}
		for _, name := range names {
			request.Topics = append(request.Topics, kmsg.DeleteTopicsRequestTopic{Topic: &name})
		}
		return request
	}
	topic := s.ownTopic("topic")
	s.check("topic named twice", byName(topic, topic))
	s.check("one known and one unknown", byName(topic, absentTopic))
	s.check("deleted topic", byName(topic))
	s.check("illegal name", byName("not legal!"))
	s.check("no topics", byName())
	if s.version < 6 {
		return
	}
	check := func(label string, topic kmsg.DeleteTopicsRequestTopic) {
		s.check(label, &kmsg.DeleteTopicsRequest{Topics: []kmsg.DeleteTopicsRequestTopic{topic}, TimeoutMillis: 60_000})
	}
	other := s.ownTopic("other")
	check("name and ID", kmsg.DeleteTopicsRequestTopic{Topic: &other, TopicID: s.topicIDs[other]})
	check("neither name nor ID", kmsg.DeleteTopicsRequestTopic{})
	check("by ID", kmsg.DeleteTopicsRequestTopic{TopicID: s.topicIDs[other]})
	check("unknown ID", kmsg.DeleteTopicsRequestTopic{TopicID: absentTopicID})
}
