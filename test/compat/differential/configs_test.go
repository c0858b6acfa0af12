//go:build compat

package differential_test

import "github.com/twmb/franz-go/pkg/kmsg"

func describeConfigsRequest(kind kmsg.ConfigResourceType, name string, keys ...string) *kmsg.DescribeConfigsRequest {
	return &kmsg.DescribeConfigsRequest{
		Resources: []kmsg.DescribeConfigsRequestResource{{ResourceType: kind, ResourceName: name, ConfigNames: keys}},
	}
}

func withSynonyms(request *kmsg.DescribeConfigsRequest) kmsg.Request {
	request.IncludeSynonyms = true
	return request
}

func describeTopicConfigs(s *caseRun) {
	const topic = kmsg.ConfigResourceTypeTopic
	s.check("all of a topic", describeConfigsRequest(topic, sharedTopic))
	s.check("all of a topic", describeConfigsRequest(topic, sharedTopic, []string{}...))
	s.check("some of a topic", describeConfigsRequest(topic, sharedTopic, "retention.ms", "cleanup.policy", "no.such.setting"))
	s.check("synonyms", withSynonyms(describeConfigsRequest(topic, sharedTopic, "retention.ms", "cleanup.policy", "segment.bytes")))
	s.check("unknown topic", describeConfigsRequest(topic, absentTopic))
	s.check("illegal topic name", describeConfigsRequest(topic, "not legal!"))
	s.check("unknown resource type", describeConfigsRequest(99, "name"))
	s.check("no resources", &kmsg.DescribeConfigsRequest{})
}

func describeBrokerConfigs(s *caseRun) {
	const broker = kmsg.ConfigResourceTypeBroker
	keys := []string{"offsets.topic.num.partitions", "auto.create.topics.enable", "log.retention.hours", "message.max.bytes", "broker.rack"}
	s.check("some of a broker", describeConfigsRequest(broker, "1", keys...))
	s.check("synonyms", withSynonyms(describeConfigsRequest(broker, "1", keys...)))
	s.check("cluster defaults", describeConfigsRequest(broker, "", keys...))
	s.check("another broker", describeConfigsRequest(broker, "2", keys...))
	s.check("broker that is no number", describeConfigsRequest(broker, "one", keys...))
}
