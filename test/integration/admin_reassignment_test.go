package integration_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
)

// throttleToAStop throttles the "leader" or "follower" side of a topic's replication to one byte a second. A
// replica that is catching up then gets one fetch response, and nothing more until release is called.
func (o adminClient) throttleToAStop(topic, side string) (release func()) {
	o.alterTopic(topic, side+".replication.throttled.replicas=*")
	require.NoError(o.t, o.alterBrokers(side+".replication.throttled.rate=1"))
	return func() { require.NoError(o.t, o.alterBrokers(side+".replication.throttled.rate")) }
}

func (o adminClient) awaitCopying() {
	o.t.Helper()
	o.awaitStatus("copying has begun", func(s admin.Status) bool { return len(s.Reassigning) == 1 && s.Reassigning[0].Copied > 0 })
}

func TestAReassignmentUnderLoadSurvivesRestartsOfTheControllerAndItsBrokers(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 4, "replica.fetch.max.bytes=150000")
	o := c.adminClient()
	o.createOn("t", []int32{1, 2, 3})
	c.fill("t", 20)
	check := c.keepProducing("t", 20)
	plan := admin.ReassignRequest{Reassignments: []admin.Reassignment{{Topic: "t", From: []int32{1, 2, 3}, To: []int32{4, 2, 3}}}, Throttle: 1}
	require.NoError(t, o.ikada.Reassign(testContext(t), plan))
	o.awaitCopying()

	for _, id := range []int32{o.status().Controller, 4, 1} {
		c.stop(id)
		c.start(id)
		eventually.True(t, "the original replicas are in sync", func() bool { return len(o.partitions("t")[0].ISR) == 3 })
	}
	listed, err := o.kafka.ListPartitionReassignments(testContext(t), kadm.TopicsSet{"t": {0: {}}})
	require.NoError(t, err)
	require.Equal(t, kadm.ListPartitionReassignmentsResponse{
		Topic: "t", Replicas: []int32{4, 2, 3, 1}, AddingReplicas: []int32{4}, RemovingReplicas: []int32{1},
	}, listed["t"][0])

	plan.Throttle = 10 << 20
	require.NoError(t, o.ikada.Reassign(testContext(t), plan))
	o.awaitPartition("t", 4, 4, 2, 3)
	c.awaitNoFiles(1, "t")
	check()
}

func TestKafkasThrottlesHoldOnlyReplicasThatAreCatchingUp(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, "replica.fetch.max.bytes=150000")
	o := c.adminClient()
	for _, side := range []string{"leader", "follower"} {
		o.createOn(side, []int32{1, 2})
		c.fill(side, 10)
		release := o.throttleToAStop(side, side)
		require.NoError(t, o.reassign(side, 1, 2, 3))
		o.awaitCopying()

		c.fill(side, 10) // waits for broker 2, which is listed too
		status := o.status()
		require.Less(t, status.Reassigning[0].Copied, int64(200_000), side)
		require.Zero(t, status.UnderReplicated)

		if side == "leader" {
			release()
		} else { // a rate that has to be waited for, many times
			require.NoError(t, o.alterBrokers(side+".replication.throttled.rate=5000000"))
		}
		o.awaitNoReassignments()
		require.Len(t, o.partitions(side)[0].ISR, 3)
	}
}

func TestReassignmentsLeaveNoFilesBehind(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	o, ctx := c.adminClient(), testContext(t)
	o.createOn("t", []int32{2, 1})
	c.fill("t", 5)
	release := o.throttleToAStop("t", "leader")
	require.ErrorIs(t, o.reassign("t"), kerr.NoReassignmentInProgress)
	require.NoError(t, o.reassign("t", 1, 3))
	o.awaitCopying()
	require.NoError(t, o.reassign("t"))
	o.awaitPartition("t", 2, 2, 1)
	c.awaitNoFiles(3, "t")

	// A reassignment that starts again copies everything again.
	release()
	require.NoError(t, o.reassign("t", 3))
	o.awaitPartition("t", 3, 3)
	require.Len(t, c.consume("t", 5), 5)

	// Broker 2 is away while it loses the partition, and while the topic is deleted.
	require.NoError(t, o.reassign("t", 3, 2))
	o.awaitNoReassignments()
	c.stop(2)
	require.NoError(t, o.reassign("t", 3, 1))
	o.awaitPartition("t", 3, 3, 1)
	_, err := o.kafka.DeleteTopic(ctx, "t")
	require.NoError(t, err)
	c.start(2)
	for _, id := range c.running() {
		c.awaitNoFiles(id, "t")
	}
}

func TestPreferredLeadersAreElectedOnRequestAndAutomatically(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2, "auto.leader.rebalance.enable=false")
	o := c.adminClient()
	o.createOn("t", []int32{1, 2})
	elect := func() error {
		results, err := o.kafka.ElectLeaders(testContext(t), kadm.ElectPreferredReplica, kadm.TopicsSet{"t": {0: {}}})
		require.NoError(t, err)
		return results["t"][0].Err
	}
	require.ErrorIs(t, elect(), kerr.ElectionNotNeeded)
	require.NoError(t, o.reassign("t", 2, 1))
	o.awaitPartition("t", 1, 2, 1)
	require.NoError(t, elect())
	o.awaitPartition("t", 2, 2, 1)

	require.NoError(t, o.reassign("t", 1, 2))
	require.NoError(t, o.alterBrokers("leader.imbalance.check.interval.seconds=1"))
	require.NoError(t, o.alterBrokers("auto.leader.rebalance.enable=true"))
	o.awaitPartition("t", 1, 1, 2)
}

func TestAnUncleanElectionPicksTheLongestLiveLog(t *testing.T) {
	t.Parallel()
	c := growingCluster(t, 4, "cluster.voters=1")
	for id := int32(2); id <= 4; id++ {
		c.start(id)
	}
	o := c.adminClient()
	o.createOn("t", []int32{4, 2, 3})
	o.alterTopic("t", "min.insync.replicas=1")
	for _, id := range []int32{2, 3} {
		c.fill("t", 1)
		c.stop(id)
	}
	c.fill("t", 1)
	c.stop(4)
	c.launch(2)
	c.launch(3)
	o.awaitStatus("brokers 2 and 3 are back", func(s admin.Status) bool {
		return s.Brokers[3].State == "fenced" && s.Brokers[1].State == "live" && s.Brokers[2].State == "live" && s.Offline == 1
	})
	results, err := o.kafka.ElectLeaders(testContext(t), kadm.ElectLiveReplica, nil)
	require.NoError(t, err)
	require.NoError(t, results["t"][0].Err)
	o.awaitPartition("t", 3, 4, 2, 3)
	require.Len(t, c.consume("t", 2), 2)
}
