//go:build compat

package tools_test

import (
	"fmt"

	"github.com/stretchr/testify/assert"
)

func topics(s *shell) {
	const tool, topic = "kafka-topics", "orders"
	s.run(tool, "--create", "--topic", topic, "--replica-assignment", "1:2,2:3", "--config", "retention.ms=7200000").
		is("Created topic orders.")
	s.refused(tool, "--create", "--topic", "wide", "--replication-factor", "4").
		has(".*InvalidReplicationFactorException.*")
	s.run(tool, "--alter", "--topic", topic, "--partitions", "3").is()
	s.run(tool, "--describe", "--topic", topic).
		has(`Topic: orders TopicId: \S{22} PartitionCount: 3 ReplicationFactor: 2 Configs: \S*retention.ms=7200000\S*`).
		has("Topic: orders Partition: 0 Leader: 1 Replicas: 1,2 Isr: 1,2 .*").
		has("Topic: orders Partition: 1 Leader: 2 Replicas: 2,3 Isr: 2,3 .*").
		has(`Topic: orders Partition: 2 Leader: \d Replicas: \d,\d Isr: \d,\d .*`)
	s.run(tool, "--describe", "--topic", topic, "--under-min-isr-partitions").is()
	s.run(tool, "--list").has(topic)
	s.run(tool, "--delete", "--topic", topic).is()
	s.refused(tool, "--describe", "--topic", topic).has(".*Topic 'orders' does not exist.*")
}

func topicConfigs(s *shell) {
	const tool = "kafka-configs"
	topic := s.Topic(s.t, 1, map[string]*string{"segment.ms": new("3600000")})
	s.run(tool, "--alter", "--topic", topic, "--add-config", "retention.bytes=5000000,cleanup.policy=[compact,delete]", "--delete-config", "segment.ms").
		is("Completed updating config for topic " + topic + ".")
	described := s.run(tool, "--describe", "--topic", topic).
		has("Dynamic configs for topic %s are:", topic).
		has("cleanup.policy=compact,delete sensitive=false synonyms={DYNAMIC_TOPIC_CONFIG:cleanup.policy=compact,delete, DEFAULT_CONFIG:log.cleanup.policy=delete}").
		has("retention.bytes=5000000 sensitive=false .*")
	assert.Len(s.t, described.lines, 3)
	s.refused(tool, "--alter", "--topic", topic, "--add-config", "retention.ms=soon").has(".*InvalidConfigurationException.*retention.ms.*")
}

func brokerConfigs(s *shell) {
	const tool, setting = "kafka-configs", "message.max.bytes"
	s.run(tool, "--alter", "--broker-defaults", "--add-config", setting+"=2000000").
		is("Completed updating default config for brokers in the cluster.")
	s.run(tool, "--alter", "--broker", "2", "--add-config", setting+"=3000000").is("Completed updating config for broker 2.")
	s.awaitBrokerSetting(1, setting, "2000000")
	s.run(tool, "--describe", "--broker-defaults").
		has("Default configs for brokers in the cluster are:").has("%s=2000000 sensitive=false .*", setting)
	s.run(tool, "--describe", "--broker", "2").has("Dynamic configs for broker 2 are:").
		has("%[1]s=3000000 sensitive=false synonyms={DYNAMIC_BROKER_CONFIG:%[1]s=3000000, DYNAMIC_DEFAULT_BROKER_CONFIG:%[1]s=2000000, DEFAULT_CONFIG:%[1]s=1048588}", setting)
	s.run(tool, "--alter", "--broker", "2", "--delete-config", setting).is("Completed updating config for broker 2.")
	s.run(tool, "--describe", "--broker", "2", "--all").has("%s=2000000 .*", setting).has("broker.id=2 .*")
}

func groupConfigs(s *shell) {
	const tool = "kafka-configs"
	s.run(tool, "--alter", "--entity-type", "groups", "--entity-name", "jobs", "--add-config", "consumer.session.timeout.ms=50000,share.auto.offset.reset=earliest").
		is("Completed updating config for group jobs.")
	s.run(tool, "--describe", "--entity-type", "groups").has("Dynamic configs for group jobs are:").
		has("consumer.session.timeout.ms=50000 sensitive=false .*").has("share.auto.offset.reset=earliest sensitive=false .*")
	s.refused(tool, "--alter", "--group", "jobs", "--add-config", "consumer.session.timeout.ms=1").has(".*InvalidConfigurationException.*consumer.session.timeout.ms.*")
}

func loggers(s *shell) {
	const tool = "kafka-configs"
	s.run(tool, "--alter", "--broker-logger", "2", "--add-config", "root=WARN").is("Completed updating config for broker-logger 2.")
	s.run(tool, "--describe", "--entity-type", "broker-loggers", "--entity-name", "2").has("root=WARN sensitive=false synonyms={}")
}

func quotas(s *shell) {
	const tool = "kafka-configs"
	s.run(tool, "--alter", "--user", "ann", "--add-config", "producer_byte_rate=1024,consumer_byte_rate=2048").is("Completed updating config for user ann.")
	s.run(tool, "--alter", "--user", "ann", "--client-defaults", "--add-config", "consumer_byte_rate=5").has("Completed updating .*")
	s.run(tool, "--alter", "--client", "app", "--add-config", "producer_byte_rate=7").is("Completed updating config for client app.")
	s.run(tool, "--alter", "--user", "ann", "--delete-config", "consumer_byte_rate").is("Completed updating config for user ann.")
	s.run(tool, "--describe", "--client", "app").is("Quota configs for client-id 'app' are producer_byte_rate=7.0")
	s.run(tool, "--describe", "--entity-type", "users").is("Quota configs for user-principal 'ann' are producer_byte_rate=1024.0")
	s.run(tool, "--describe", "--user", "ann", "--client-defaults").
		is("Quota configs for user-principal 'ann', the default client-id are consumer_byte_rate=5.0")
	s.run(tool, "--alter", "--ip", "192.0.2.1", "--add-config", "connection_creation_rate=20").has("Completed updating .*")
	s.run(tool, "--describe", "--entity-type", "ips").is("Quota configs for ip '192.0.2.1' are connection_creation_rate=20.0")
	s.refused(tool, "--alter", "--user", "ann", "--add-config", "producer_byte_rate=0").has(".*InvalidRequestException.*producer_byte_rate.*")
}

func getOffsets(s *shell) {
	topic := s.Topic(s.t, 2, nil)
	s.fill(topic, 10)
	at := func(time string) output { return s.run("kafka-get-offsets", "--topic", topic, "--time", time) }
	at("latest").is(topic+":0:10", topic+":1:0")
	at("max-timestamp").is(topic + ":0:9")
	at(fmt.Sprint(filledAt.UnixMilli() + 3500)).is(topic + ":0:4")
}

func deleteRecords(s *shell) {
	topic := s.Topic(s.t, 1, nil)
	s.fill(topic, 10)
	offsets := s.file(fmt.Sprintf(`{"version": 1, "partitions": [{"topic": %q, "partition": 0, "offset": 7}]}`, topic))
	s.run("kafka-delete-records", "--offset-json-file", offsets).has("partition: %s-0 low_watermark: 7", topic)
	s.run("kafka-get-offsets", "--topic", topic, "--time", "earliest").is(topic + ":0:7")
}
