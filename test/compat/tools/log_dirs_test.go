//go:build compat

package tools_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ikada-io/ikada/test/compat/internal/testbed"
	"github.com/ikada-io/ikada/test/internal/harness"
)

func TestTheReassignmentToolMovesReplicasBetweenLogDirs(t *testing.T) {
	const tool, rate = "kafka-reassign-partitions", "replica.alter.log.dirs.io.max.bytes.per.second"
	cluster := harness.Prepare(t, harness.Options{System: testbed.System()})
	for _, b := range cluster.Brokers() {
		b.MoreDataDirs = []string{b.DataDir + "-second"}
	}
	require.NoError(t, cluster.Start(t.Context()))
	s := &shell{t, &testbed.Bed{Cluster: cluster}}
	s.Admin = kadm.NewClient(s.Client(t))
	topic := s.Topic(t, 1, nil)
	s.place(topic, 1)
	s.fill(topic, 1000)

	// The replica on broker 1 moves, and the new one on broker 2 is created where the plan says.
	dirs := map[int32]string{1: s.Broker(1).DataDir + "-second", 2: s.Broker(2).DataDir + "-second"}
	plan := s.file(fmt.Sprintf(`{"version": 1, "partitions": [{"topic": %q, "partition": 0, "replicas": [1, 2], "log_dirs": [%q, %q]}]}`, topic, dirs[1], dirs[2]))
	withPlan := func(args ...string) output { return s.run(tool, append(args, "--reassignment-json-file", plan)...) }
	withPlan("--execute", "--replica-alter-log-dirs-throttle", "1").
		has("Successfully started moving log directory to %s for replica %s-0 with broker 1", dirs[1], topic)
	s.awaitBrokerSetting(1, rate, "1")
	withPlan("--verify").has(`Reassignment of replica %s-0-1 is still in progress\.`, topic)

	withPlan("--execute", "--additional", "--replica-alter-log-dirs-throttle", "50000000")
	s.awaitReplicas(topic, 1, 2)
	testbed.Eventually(t, func(c *assert.CollectT) {
		for id, dir := range dirs {
			described, err := s.Admin.DescribeBrokerLogDirs(t.Context(), id, nil)
			require.NoError(c, err)
			replica, found := described.Lookup(dir, topic, 0)
			assert.True(c, found && !replica.IsFuture)
		}
	})
	withPlan("--verify").has(`Reassignment of replica %s-0-1 completed successfully\.`, topic).has("Clearing broker-level throttles on brokers 1,2,3")
	assert.Len(t, s.Stored(t, topic), 1000)
}
