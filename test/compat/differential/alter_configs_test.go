//go:build compat

package differential_test

import (
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"
)

type (
	alteration = kmsg.IncrementalAlterConfigsRequestResource
	configEdit = kmsg.IncrementalAlterConfigsRequestResourceConfig
)

// setting takes name=value, or a bare name for a null value.
func setting(kind kmsg.ConfigResourceType, name string, configs ...string) alteration {
	result := alteration{ResourceType: kind, ResourceName: name}
	for _, config := range withConfigs(newTopic{}, configs...).Configs {
		result.Configs = append(result.Configs, configEdit{Name: config.Name, Value: config.Value})
	}
	return result
}

// alterRequest is of the API under test, if that is the one which replaces all settings.
func (s *caseRun) alterRequest(validateOnly bool, resources ...alteration) kmsg.Request {
	if s.api != kmsg.AlterConfigs {
		return &kmsg.IncrementalAlterConfigsRequest{Resources: resources, ValidateOnly: validateOnly}
	}
	request := &kmsg.AlterConfigsRequest{ValidateOnly: validateOnly}
	for _, resource := range resources {
		whole := kmsg.AlterConfigsRequestResource{ResourceType: resource.ResourceType, ResourceName: resource.ResourceName}
		for _, config := range resource.Configs {
			whole.Configs = append(whole.Configs, kmsg.AlterConfigsRequestResourceConfig{Name: config.Name, Value: config.Value})
		}
		request.Resources = append(request.Resources, whole)
	}
	return request
}

// overriding has the sources that mark a resource's own settings.
var overriding = []kmsg.ConfigSource{kmsg.ConfigSourceDynamicTopicConfig, kmsg.ConfigSourceDynamicBrokerConfig, kmsg.ConfigSourceGroupConfig}

// awaitSetting waits until the broker has applied a change, given as name=value, and returns the resource's overrides.
func (s *caseRun) awaitSetting(kind kmsg.ConfigResourceType, name, config string) (overrides []string) {
	s.until(describeConfigsRequest(kind, name), func(r kmsg.Response) bool {
		overrides = nil
		for _, c := range r.(*kmsg.DescribeConfigsResponse).Resources[0].Configs {
			if c.Value != nil && slices.Contains(overriding, c.Source) {
				overrides = append(overrides, c.Name+"="+*c.Value)
			}
		}
		return slices.Contains(overrides, config)
	})
	return slices.Sorted(slices.Values(overrides))
}

func (s *caseRun) noteOverrides(label, topic, awaited string) {
	s.record(kmsg.DescribeConfigs, label, strings.Join(s.awaitSetting(kmsg.ConfigResourceTypeTopic, topic, awaited), " "))
}

func alterTopicConfigs(s *caseRun) {
	const kind = kmsg.ConfigResourceTypeTopic
	topic := s.ownTopic("topic", "delete.retention.ms=5000000")
	check := func(label string, resources ...alteration) { s.check(label, s.alterRequest(false, resources...)) }
	s.check("validate only", s.alterRequest(true, setting(kind, topic, "retention.bytes=1")))
	for _, config := range refusedTopicSettings {
		check("setting "+config, setting(kind, topic, "flush.ms=7", config))
	}
	check("setting named twice", setting(kind, topic, "flush.ms=7", "flush.ms=8"))
	if s.api != kmsg.AlterConfigs { // which Kafka never answers
		check("resource named twice", setting(kind, topic, "flush.ms=7"), setting(kind, topic, "flush.ms=8"))
	}
	check("unknown resource type", setting(99, topic, "flush.ms=7"))
	check("illegal topic name", setting(kind, "not legal!", "flush.ms=7"))
	check("empty topic name", setting(kind, "", "flush.ms=7"))
	check("no resources")
	check("one known and one unknown topic", setting(kind, topic, "max.message.bytes=5000"), setting(kind, absentTopic, "flush.ms=7"))
	s.noteOverrides("what was set", topic, "max.message.bytes=5000")
}

// alterBrokerConfigs only validates, since all cases share the brokers.
func alterBrokerConfigs(s *caseRun) {
	check := func(label, broker string, configs ...string) {
		s.check(label, s.alterRequest(true, setting(kmsg.ConfigResourceTypeBroker, broker, configs...)))
	}
	check("broker", "1", "message.max.bytes=5000")
	check("cluster default", "", "log.retention.ms=5000", "min.insync.replicas=1")
	check("another broker", "2", "message.max.bytes=5000")
	check("broker that is no number", "one", "message.max.bytes=5000")
	check("bad broker value", "1", "message.max.bytes=many")
	check("static broker setting", "1", "broker.rack=west")
	check("minimum of one broker", "1", "min.insync.replicas=1")
	check("unknown broker setting", "1", "no.such.setting=1")
}

func editConfigs(s *caseRun) {
	topic := s.ownTopic("topic", "delete.retention.ms=5000000")
	check := func(label string, op kmsg.IncrementalAlterConfigOp, config string) {
		resource := setting(kmsg.ConfigResourceTypeTopic, topic, config)
		resource.Configs[0].Op = op
		s.check(label, s.alterRequest(false, resource))
	}
	check("delete", kmsg.IncrementalAlterConfigOpDelete, "delete.retention.ms")
	check("delete what is not set", kmsg.IncrementalAlterConfigOpDelete, "flush.ms")
	check("delete an unknown setting", kmsg.IncrementalAlterConfigOpDelete, "no.such.setting")
	check("append to a number", kmsg.IncrementalAlterConfigOpAppend, "retention.ms=5")
	check("append a bad item", kmsg.IncrementalAlterConfigOpAppend, "cleanup.policy=shred")
	check("append to a default", kmsg.IncrementalAlterConfigOpAppend, "cleanup.policy=compact")
	s.noteOverrides("what was appended", topic, "cleanup.policy=delete,compact")
	check("append what is there", kmsg.IncrementalAlterConfigOpAppend, "cleanup.policy=compact")
	check("subtract", kmsg.IncrementalAlterConfigOpSubtract, "cleanup.policy=delete")
	check("subtract what is not there", kmsg.IncrementalAlterConfigOpSubtract, "cleanup.policy=delete")
	s.noteOverrides("what was subtracted", topic, "cleanup.policy=compact")
}

func listConfigResources(s *caseRun) {
	check := func(label string, kinds ...int8) {
		listed := s.do(&kmsg.ListConfigResourcesRequest{ResourceTypes: kinds}).(*kmsg.ListConfigResourcesResponse)
		resources := elements{}
		for _, resource := range listed.ConfigResources {
			// Groups and other topics come and go with other cases.
			if kind := kmsg.ConfigResourceType(resource.Type); kind != kmsg.ConfigResourceTypeTopic && kind != groupConfigs || resource.Name == sharedTopic {
				resources[kind.String()+":"+resource.Name] = "present"
			}
		}
		s.record(s.api, label, fields{"ErrorCode": errorName(listed.ErrorCode), "ConfigResources": resources})
	}
	check("all types")
	check("topics", int8(kmsg.ConfigResourceTypeTopic))
	check("brokers and groups", int8(kmsg.ConfigResourceTypeBroker), int8(kmsg.ConfigResourceTypeGroupConfig))
	check("client metrics", int8(kmsg.ConfigResourceTypeClientMetrics))
	check("unknown type", 99)
}
