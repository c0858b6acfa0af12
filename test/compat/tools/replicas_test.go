//go:build compat

package tools_test

import (
	"crypto/rand"
	"fmt"
	"os"
	"path/filepath"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

func reassign(s *shell) {
	const tool, records, rate = "kafka-reassign-partitions", 32, "follower.replication.throttled.rate"
	topic := s.Topic(s.t, 1, nil)
	s.place(topic, 1)
	// These 16 MiB take hours at the first throttle.
	producer := s.Client(s.t)
	for range records {
		value := make([]byte, 512<<10)
		rand.Read(value)
		require.NoError(s.t, producer.ProduceSync(s.t.Context(), &kgo.Record{Topic: topic, Value: value}).FirstErr())
	}
	wanted := s.file(fmt.Sprintf(`{"version": 1, "topics": [{"topic": %q}]}`, topic))
	plan := s.file(s.run(tool, "--generate", "--topics-to-move-json-file", wanted, "--broker-list", "3").
		has(`.*"replicas":\[1\].*`).has(`.*"replicas":\[3\].*`).last())
	withPlan := func(args ...string) output { return s.run(tool, append(args, "--reassignment-json-file", plan)...) }

	withPlan("--execute", "--throttle", "1024").
		has("The inter-broker throttle limit was set to 1024 B/s").has("Successfully started partition reassignment for %s-0", topic)
	s.awaitBrokerSetting(3, rate, "1024")
	s.awaitTopicSetting(topic, "follower.replication.throttled.replicas", "0:3")
	s.run(tool, "--list").has(`%s-0: replicas: 3,1\. adding: 3\. removing: 1\.`, topic)
	withPlan("--verify").has(`Reassignment of partition %s-0 is still in progress\.`, topic)
	withPlan("--cancel").has("Successfully cancelled partition reassignment for: %s-0", topic)
	s.awaitReplicas(topic, 1)

	withPlan("--execute", "--throttle", "50000000").has("Successfully started partition reassignment for %s-0", topic)
	s.awaitReplicas(topic, 3)
	withPlan("--verify").has(`Reassignment of partition %s-0 is completed\.`, topic).
		has("Clearing broker-level throttles on brokers 1,2,3").has("Clearing topic-level throttles on topic %s", topic)
	s.awaitTopicSetting(topic, "follower.replication.throttled.replicas", "")
	assert.Len(s.t, s.Stored(s.t, topic), records)
}

func leaderElection(s *shell) {
	topic := s.Topic(s.t, 1, nil)
	s.place(topic, 1)
	s.place(topic, 2, 1)
	leads := func(broker int32) {
		s.awaitPartition(topic, func(c *assert.CollectT, p kadm.PartitionDetail) { assert.Equal(c, broker, p.Leader) })
	}
	elect := func() output {
		return s.run("kafka-leader-election", "--election-type", "preferred", "--topic", topic, "--partition", "0")
	}
	leads(1)
	elect().is("Successfully completed leader election (PREFERRED) for partitions " + topic + "-0")
	leads(2)
	elect().is("Valid replica already elected for partitions " + topic + "-0")
}

func logDirs(s *shell) {
	topic := s.Topic(s.t, 1, nil)
	s.fill(topic, 100)
	broker := s.Broker(2)
	segment, err := os.Stat(filepath.Join(broker.PartitionDir(topic, 0), "00000000000000000000.log"))
	require.NoError(s.t, err)
	described := s.run("kafka-log-dirs", "--describe", "--topic-list", topic, "--broker-list", "2")
	assert.JSONEq(s.t, fmt.Sprintf(`{"version": 1, "brokers": [{"broker": 2, "logDirs": [{"logDir": %q, "error": null,
		"partitions": [{"partition": "%s-0", "size": %d, "offsetLag": 0, "isFuture": false}]}]}]}`,
		broker.DataDir, topic, segment.Size()), described.last())
}
