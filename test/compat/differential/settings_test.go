//go:build compat

package differential_test

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/test/internal/harness"
)

// The cases in this file take the list of settings from the running Kafka, so that a new release's are covered.

const (
	groupConfigs  = kmsg.ConfigResourceTypeGroupConfig
	loggerConfigs = kmsg.ConfigResourceTypeBrokerLogger
)

type describedConfig = kmsg.DescribeConfigsResponseResourceConfig

// atHighestVersion reports whether this is the one run of a case that is too long to repeat for each version.
func (s *caseRun) atHighestVersion() bool { return s.version == s.system.versions[s.api].max }

// settingsIn returns all settings of a resource in one of the two systems, by name.
func (s *caseRun) settingsIn(y *system, kind kmsg.ConfigResourceType, name string) map[string]describedConfig {
	settings := map[string]describedConfig{}
	y.play(s.t, y, noAPI, 0, func(s *caseRun) {
		for _, config := range s.must(describeConfigsRequest(kind, name)).(*kmsg.DescribeConfigsResponse).Resources[0].Configs {
			settings[config.Name] = config
		}
	})
	return settings
}

// eachValue calls try with each of Kafka's settings for a resource, and with values around all the bounds that
// settings of its type have.
func (s *caseRun) eachValue(kind kmsg.ConfigResourceType, name string, try func(key string, values []string)) {
	kafka := s.other
	if s.system.System == harness.Kafka {
		kafka = s.system
	}
	numbers := strings.Fields(`-9223372036854775808 -131073 -131072 -3 -2 -1 0 1 2 3 4 9 10 11 17 18 20 21 22 23 99 100 999 1000 4000 4001
		4999 5000 14999 15000 15001 44999 45000 60000 60001 1048576 +02000000 2147483639 2147483640 2147483647 2147483648
		9223372036854775807 9223372036854775808 1.0 0x10 1_0`)
	byType := map[kmsg.ConfigType][]string{
		kmsg.ConfigTypeInt: numbers, kmsg.ConfigTypeLong: numbers,
		kmsg.ConfigTypeBoolean: {"true", "FALSE", "1", "yes"},
		kmsg.ConfigTypeDouble:  {"0", "1", "-0.1", "1.1", ".250", "1e-4", "0.5f", "0x1p-2", "Infinity"},
		kmsg.ConfigTypeList:    {"compact", "delete, compact", "compact,compact", "Compact", "*", "0:1,1:2", "0:1,*", "zone"},
		kmsg.ConfigTypeString: strings.Fields(`producer uncompressed none gzip snappy lz4 zstd ZSTD CreateTime LogAppendTime earliest latest
			by_duration by_duration:P1DT2H3M4.5S by_duration:pt1h-30m by_duration:PT-1S by_duration:P1M by_duration:P read_committed read_uncommitted
			sticky dlq.a __a a/b`),
	}
	settings := s.settingsIn(kafka, kind, name)
	for _, key := range slices.Sorted(maps.Keys(settings)) {
		values := append(slices.Clone(byType[settings[key].ConfigType]), "")
		if fallback := settings[key].Value; fallback != nil {
			values = append(values, " "+*fallback+" ")
		}
		try(key, values)
	}
}

// createWithEverySetting compares which values are accepted.
func createWithEverySetting(s *caseRun) {
	if !s.atHighestVersion() {
		return
	}
	try := func(key string, values []string) {
		request := with(createRequest(), func(r *kmsg.CreateTopicsRequest) { r.ValidateOnly = true })
		for i, value := range values {
			request.Topics = append(request.Topics, withConfigs(sized(s.named(fmt.Sprint(i)), 1, 1), key+"="+value))
		}
		outcomes := map[string]string{}
		for _, topic := range s.do(request).(*kmsg.CreateTopicsResponse).Topics {
			outcomes[topic.Topic] = errorName(topic.ErrorCode)
		}
		for i, value := range values {
			s.record(s.api, "setting "+key+"="+value, outcomes[s.named(fmt.Sprint(i))])
		}
	}
	s.eachValue(kmsg.ConfigResourceTypeTopic, sharedTopic, try)
	try("internal.segment.bytes", []string{"14", "2000000", "many"}) // which Kafka describes only where it is set
}

// createWithOddSpellings compares how values are spelled once they are set.
func createWithOddSpellings(s *caseRun) {
	if !s.atHighestVersion() {
		return
	}
	for i, config := range []string{
		"retention.bytes= 5000 ", "retention.bytes=+02000000", "preallocate=FALSE", "compression.type= zstd ",
		"cleanup.policy=delete, compact", "cleanup.policy=compact,compact", "cleanup.policy=", "leader.replication.throttled.replicas=0:1, 1:2",
		"min.cleanable.dirty.ratio=1", "min.cleanable.dirty.ratio=.250", "min.cleanable.dirty.ratio=1e-4", "min.cleanable.dirty.ratio=0x1p-2",
	} {
		key, _, _ := strings.Cut(config, "=")
		s.check("described "+config, describeConfigsRequest(kmsg.ConfigResourceTypeTopic, s.ownTopic(fmt.Sprint(i), config), key))
	}
	created := s.must(createRequest(withConfigs(sized(s.named("echo"), 1, 1), "retention.ms=+0500"))).(*kmsg.CreateTopicsResponse).Topics[0]
	at := slices.IndexFunc(created.Configs, func(c kmsg.CreateTopicsResponseTopicConfig) bool { return c.Name == "retention.ms" })
	s.record(s.api, "spelling in the response", *created.Configs[at].Value)
}

func alterEveryGroupSetting(s *caseRun) {
	if !s.atHighestVersion() {
		return
	}
	s.eachValue(groupConfigs, "any", func(key string, values []string) {
		var resources []alteration
		for i, value := range values {
			resources = append(resources, setting(groupConfigs, s.named(fmt.Sprint(i)), key+"="+value))
		}
		outcomes := map[string]string{}
		for _, result := range s.do(s.alterRequest(true, resources...)).(*kmsg.IncrementalAlterConfigsResponse).Resources {
			outcomes[result.ResourceName] = errorName(result.ErrorCode)
		}
		for i, value := range values {
			s.record(s.api, "group setting "+key+"="+value, outcomes[s.named(fmt.Sprint(i))])
		}
	})
}

func alterGroupConfigs(s *caseRun) {
	group := s.named("group")
	check := func(label, group string, configs ...string) {
		s.check(label, s.alterRequest(false, setting(groupConfigs, group, configs...)))
	}
	check("empty group ID", "", "share.isolation.level=read_committed")
	check("unknown group setting", group, "retention.ms=1")
	check("group setting out of bounds", group, "share.isolation.level=read_committed", "consumer.session.timeout.ms=1000")
	check("group that does not exist", group, "consumer.heartbeat.interval.ms=7000", "share.auto.offset.reset=by_duration:PT1H")
	for _, broker := range s.system.Brokers() {
		s.on(broker.ID).awaitSetting(groupConfigs, group, "consumer.heartbeat.interval.ms=7000")
	}
	s.check("overrides of a group", withSynonyms(describeConfigsRequest(groupConfigs, group,
		"consumer.heartbeat.interval.ms", "consumer.session.timeout.ms", "share.auto.offset.reset", "share.isolation.level")))
	listed := s.must(&kmsg.ListConfigResourcesRequest{ResourceTypes: []int8{int8(groupConfigs)}}).(*kmsg.ListConfigResourcesResponse)
	listed.ConfigResources = slices.DeleteFunc(listed.ConfigResources, func(r kmsg.ListConfigResourcesResponseConfigResource) bool { return r.Name != group })
	s.note("group with overrides", listed)
	// Kafka's coordinator learns of a change a moment after DescribeConfigs shows it.
	s.onCoordinator().until(consumerMember{group: group, id: "member-a"}.join(), func(r kmsg.Response) bool {
		return r.(*beatAnswer).HeartbeatIntervalMillis == 7000
	})
}

func describeGroupConfigs(s *caseRun) {
	s.check("all of a group", describeConfigsRequest(groupConfigs, s.named("group")))
	s.check("empty group ID", describeConfigsRequest(groupConfigs, ""))
}

// describeEveryBrokerSetting compares the type and value of each setting that both systems have.
func describeEveryBrokerSetting(s *caseRun) {
	if !s.atHighestVersion() {
		return
	}
	// The harness gives each system values of its own for these.
	differing := []string{"listeners", "log.dirs", "controller.listener.names", "controller.quorum.voters", "listener.security.protocol.map", "super.users"}
	own, others := s.settingsIn(s.system, kmsg.ConfigResourceTypeBroker, "1"), s.settingsIn(s.other, kmsg.ConfigResourceTypeBroker, "1")
	for _, key := range slices.Sorted(maps.Keys(own)) {
		if _, common := others[key]; common {
			answer := s.normalise(&kmsg.DescribeConfigsResponse{Resources: []kmsg.DescribeConfigsResponseResource{{Configs: []describedConfig{own[key]}}}})
			entry := answer.(fields)["Resources"].(elements)[""].(fields)["Configs"].(elements)[key].(fields)
			if slices.Contains(differing, key) {
				entry["Value"] = "its own"
			}
			s.record(s.api, "broker setting "+key, fields{"Value": entry["Value"], "ConfigType": entry["ConfigType"], "IsSensitive": entry["IsSensitive"]})
		}
	}
}

// alterLiveSettings only validates, since all cases share the brokers.
func alterLiveSettings(s *caseRun) {
	for _, config := range []string{
		"max.connections=5000", "max.connections=-1", "max.connections.per.ip=5000", "max.connections.per.ip=-1", "max.connections.per.ip=0",
		"max.connections.per.ip.overrides=127.0.0.1:5000", "max.connections.per.ip.overrides=127.0.0.1", "max.connections.per.ip.overrides=127.0.0.1:many",
		"num.replica.fetchers=2", "num.replica.fetchers=-1", "num.replica.fetchers=0", "num.replica.fetchers=3",
	} {
		s.check("live setting "+config, s.alterRequest(true, setting(kmsg.ConfigResourceTypeBroker, "1", config)))
	}
}

func describeLoggers(s *caseRun) {
	s.check("root logger", withSynonyms(describeConfigsRequest(loggerConfigs, "1", "root")))
	s.check("loggers of another broker", describeConfigsRequest(loggerConfigs, "2"))
	s.check("loggers of no broker", describeConfigsRequest(loggerConfigs, ""))
}

// alterLoggers only validates, since all cases share the brokers.
func alterLoggers(s *caseRun) {
	check := func(label, broker string, op kmsg.IncrementalAlterConfigOp, config string) {
		resource := setting(loggerConfigs, broker, config)
		resource.Configs[0].Op = op
		s.check(label, s.alterRequest(true, resource))
	}
	const set = kmsg.IncrementalAlterConfigOpSet
	for _, level := range []string{"TRACE", "DEBUG", "INFO", "WARN", "ERROR", "FATAL", "OFF", "LOUD"} {
		check("log level "+level, "1", set, "root="+level)
	}
	check("unknown logger", "1", set, "no.such.logger=INFO")
	check("loggers of another broker", "2", set, "root=INFO")
	check("loggers of no broker", "", set, "root=INFO")
	check("null log level", "1", set, "root")
	check("delete the root logger", "1", kmsg.IncrementalAlterConfigOpDelete, "root")
	check("append to a log level", "1", kmsg.IncrementalAlterConfigOpAppend, "root=INFO")
}

// produceUnderAddedSettings shows that the settings mean the same, where a client can tell.
func produceUnderAddedSettings(s *caseRun) {
	if !s.atHighestVersion() {
		return
	}
	// The body of a record without padding has 16 bytes.
	bounded := s.ownTopic("bounded", "max.decompressed.message.bytes=50")
	s.check("decompressed record at the limit", s.produceRequest(bounded, 0, batch{times: []int64{1, 2}, padding: 34, codec: "gzip"}.encode()))
	s.check("decompressed record past the limit", s.produceRequest(bounded, 0, batch{times: []int64{1, 2}, padding: 35, codec: "gzip"}.encode()))
	s.check("plain record past that limit", s.produceRequest(bounded, 0, batch{times: []int64{1}, padding: 35}.encode()))
	for codec, level := range map[string]string{"gzip": "9", "lz4": "17", "zstd": "19"} {
		topic := s.ownTopic(codec, "compression.type="+codec, "compression."+codec+".level="+level)
		s.must(s.produceRequest(topic, 0, batch{times: []int64{1, 2}, padding: 999}.encode()))
	}
	for _, codec := range []string{"gzip", "lz4", "zstd"} {
		s.check("compressed at a level", s.fetchRequest(s.named(codec), 0, 0))
	}
	kept := s.ownTopic("kept", "cleanup.policy=")
	s.check("no key under an empty policy", s.produceRequest(kept, 0, batch{times: []int64{1, 2}, keyless: true}.encode()))
	s.check("deletion under an empty policy", &kmsg.DeleteRecordsRequest{TimeoutMillis: 60_000, Topics: []kmsg.DeleteRecordsRequestTopic{{
		Topic: kept, Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: 1}},
	}}})
}
