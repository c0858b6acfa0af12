package integration_test

import (
	"errors"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/metadata"
)

func (o adminClient) planAndExecute(goal admin.PlanRequest) {
	o.t.Helper()
	plan, err := o.ikada.Plan(testContext(o.t), goal)
	require.NoError(o.t, err)
	require.NotEmpty(o.t, plan.Reassignments)
	require.NoError(o.t, o.ikada.Reassign(testContext(o.t), admin.ReassignRequest{Reassignments: plan.Reassignments, Throttle: 10 << 20}))
	o.awaitNoReassignments()
}

// awaitDecommissioned sees a broker stop cleanly, by itself.
func (o adminClient) awaitDecommissioned(id int32) {
	o.t.Helper()
	select {
	case <-o.brokers[id].Done():
	case <-testContext(o.t).Done():
		require.FailNow(o.t, "the broker did not stop", "%d: %+v", id, o.status())
	}
	o.stop(id)
}

func (o adminClient) awaitVoters(brokers, voters int) {
	o.t.Helper()
	o.awaitStatus("the voters are settled", func(s admin.Status) bool {
		return len(s.Brokers) == brokers && len(slices.DeleteFunc(s.Brokers, func(b admin.Broker) bool { return !b.Voter })) == voters
	})
}

func (o adminClient) commit(group string) {
	o.t.Helper()
	require.NoError(o.t, o.kafka.CommitAllOffsets(testContext(o.t), group, kadm.Offsets{"t": {0: {Topic: "t", At: 7, LeaderEpoch: -1}}}))
}

func isBalanced(s admin.Status) bool {
	by := func(of func(admin.Broker) int) int {
		compare := func(a, b admin.Broker) int { return of(a) - of(b) }
		return compare(slices.MaxFunc(s.Brokers, compare), slices.MinFunc(s.Brokers, compare))
	}
	return by(func(b admin.Broker) int { return b.Replicas }) <= 1 && by(func(b admin.Broker) int { return b.Leaders }) <= 1
}

func TestAClusterGrowsFromOneBrokerAndShrinksBackUnderLoad(t *testing.T) {
	c := growingCluster(t, 4)
	o, ctx := c.adminClient(), testContext(t)
	c.createTopic("t", 6)
	o.commit("g")
	for id := int32(2); id <= 4; id++ {
		c.start(id)
	}
	check := c.keepProducing("t", 0)
	eventually(t, "the offsets have three replicas", func() bool { return len(o.partitions(metadata.OffsetsTopic)[0].ISR) == 3 })
	o.awaitStatus("the topic has three replicas", func(s admin.Status) bool { return s.BelowTargetFactor == 0 })
	o.awaitNoReassignments()
	o.planAndExecute(admin.PlanRequest{})
	o.awaitStatus("the load is even", isBalanced)

	require.NoError(t, o.ikada.Decommission(ctx, admin.DecommissionRequest{Broker: 1}))
	o.awaitDecommissioned(1)
	o.awaitVoters(3, 3)
	require.ErrorContains(t, c.launch(1).WaitReady(ctx), "was removed from the cluster")
	delete(c.brokers, 1)

	c.createTopic("full", 1)
	require.ErrorIs(t, o.ikada.Decommission(ctx, admin.DecommissionRequest{Broker: 2}), kerr.InvalidReplicationFactor)
	o.planAndExecute(admin.PlanRequest{Topic: "full", ReplicationFactor: 1})
	for left := 2; left > 0; left-- {
		var id int32
		o.awaitStatus("there is a controller", func(s admin.Status) bool { id = s.Controller; return c.brokers[id] != nil })
		require.NoError(t, o.ikada.Decommission(ctx, admin.DecommissionRequest{Broker: id}))
		o.awaitDecommissioned(id)
		o.awaitVoters(left, 1)
	}
	check()
	offsets, err := c.adminClient().kafka.FetchOffsets(ctx, "g")
	require.NoError(t, err)
	require.EqualValues(t, 7, offsets["t"][0].At)
}

func TestRemovingADeadBrokerReplacesItsReplicasAndItsVote(t *testing.T) {
	c := newCluster(t, 4)
	o, ctx := c.adminClient(), testContext(t)
	o.createOn("t", []int32{1, 2, 3})
	o.createOn("alone", []int32{1})
	o.createOn("deleted", []int32{2, 1})
	c.fill("t", 3)
	unregister := func(id int32) int16 {
		return call[*kmsg.UnregisterBrokerResponse](c.dial(2), &kmsg.UnregisterBrokerRequest{BrokerID: id}).ErrorCode
	}
	requireCode(t, kerr.BrokerIDNotRegistered, unregister(9))
	requireCode(t, kerr.InvalidRequest, unregister(1))
	c.stop(1)
	_, err := o.kafka.DeleteTopic(ctx, "deleted")
	require.NoError(t, err)
	eventually(t, "the removal is refused for the partition that only broker 1 has", func() bool { return unregister(1) == kerr.PolicyViolation.Code })

	require.NoError(t, o.ikada.Remove(ctx, admin.RemoveBrokerRequest{Broker: 1, AcceptLoss: true}))
	o.awaitPartition("t", 4, 4, 2, 3)
	o.awaitVoters(3, 3)
	c.fill("alone", 1)
	require.Len(t, c.consume("t", 3), 3)
	eventually(t, "no deletion waits", func() bool {
		_, err := o.ikada.Meta(ctx, "/admin/delete_topics/deleted", 0)
		return errors.Is(err, admin.ErrNoNode)
	})

	quorum := call[*kmsg.DescribeQuorumResponse](c.dial(3), &kmsg.DescribeQuorumRequest{Version: 2, Topics: []kmsg.DescribeQuorumRequestTopic{
		{Topic: "__cluster_metadata", Partitions: []kmsg.DescribeQuorumRequestTopicPartition{{}}},
	}})
	partition := quorum.Topics[0].Partitions[0]
	require.Equal(t, o.status().Controller, partition.LeaderID)
	require.Len(t, partition.CurrentVoters, 3)
	require.Len(t, quorum.Nodes, 3)
	require.Positive(t, partition.HighWatermark)
}

func TestAClusterThatBalancesItselfUsesANewBrokerAndDoesWithoutADeadOne(t *testing.T) {
	c := growingCluster(t, 3, "cluster.balance.interval.ms=100", "cluster.balance.dead.broker.ms=300", "default.replication.factor=2")
	c.start(2)
	o := c.adminClient()
	c.createTopic("t", 6)
	c.fill("t", 2)
	c.start(3)
	require.False(t, isBalanced(o.status()))
	require.NoError(t, o.alterBrokers("cluster.balance.enable=true"))
	o.awaitStatus("the load is even", func(s admin.Status) bool { return isBalanced(s) && len(s.Reassigning) == 0 })
	o.awaitVoters(3, 3)
	c.stop(2)
	o.awaitStatus("broker 2 has no replicas", func(s admin.Status) bool { return s.Brokers[1].Replicas == 0 && s.UnderReplicated == 0 })
	require.Len(t, c.consume("t", 2), 2)
}
