package cluster_test

import (
	"context"
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/test/internal/harness"
)

func TestAReassignmentSurvivesTheKillingOfEveryBroker(t *testing.T) {
	t.Parallel()
	c := harness.Run(t, harness.Options{Brokers: 4})
	events := createTopic(t, c, "events", 1)
	events.write(0, 3000)
	topics, err := events.admin.ListTopics(testContext(t), "events")
	require.NoError(t, err)
	before := topics["events"].Partitions[0].Replicas
	newcomer := 1 + 2 + 3 + 4 - before[0] - before[1] - before[2]
	target := []int32{newcomer, before[1], before[2]}

	// At a byte a second the reassignment outlasts the kills, whichever brokers are controller and leader.
	throttle := func(rate string) {
		_, err := events.admin.AlterBrokerConfigs(testContext(t), []kadm.AlterConfig{{Name: "follower.replication.throttled.rate", Value: &rate}})
		require.NoError(t, err)
	}
	throttle("1")
	_, err = events.admin.AlterTopicConfigs(testContext(t), []kadm.AlterConfig{{Name: "follower.replication.throttled.replicas", Value: new(fmt.Sprint("0:", newcomer))}}, "events")
	require.NoError(t, err)
	started, err := events.admin.AlterPartitionAssignments(testContext(t), kadm.AlterPartitionAssignmentsReq{"events": {0: target}})
	require.NoError(t, err)
	require.NoError(t, started.Error())

	written := int64(3000)
	for _, b := range c.Brokers() {
		t.Logf("killing %s", b)
		require.NoError(t, b.Kill())
		events.write(written, written+500)
		written += 500
		require.NoError(t, b.Start(t.Context()))
	}
	moving, err := events.admin.ListPartitionReassignments(testContext(t), topics.TopicsSet())
	require.NoError(t, err)
	require.Equal(t, []int32{newcomer}, moving["events"][0].AddingReplicas)

	throttle("1000000000")
	eventually.NoError(t, func(ctx context.Context) error {
		topics, err := events.admin.ListTopics(ctx, "events")
		if p := topics["events"].Partitions[0]; err == nil && (!slices.Equal(p.Replicas, target) || len(p.ISR) != 3) {
			return fmt.Errorf("the reassignment has not ended: %+v", p)
		}
		if _, stat := os.Stat(c.Broker(before[0]).PartitionDir("events", 0)); stat == nil {
			return fmt.Errorf("broker %d still has its files", before[0])
		}
		return err
	})
	events.requireHolds(written)
}
