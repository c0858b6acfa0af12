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
	"github.com/ikada-io/ikada/internal/testutil/eventually"
)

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

func TestRemovingADeadBrokerReplacesItsReplicasAndItsVote(t *testing.T) {
	t.Parallel()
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
	eventually.True(t, "the removal is refused for the partition that only broker 1 has", func() bool { return unregister(1) == kerr.PolicyViolation.Code })

	require.NoError(t, o.ikada.Remove(ctx, admin.RemoveBrokerRequest{Broker: 1, AcceptLoss: true}))
	o.awaitPartition("t", 4, 4, 2, 3)
	o.awaitVoters(3, 3)
	c.fill("alone", 1)
	require.Len(t, c.consume("t", 3), 3)
	eventually.True(t, "no deletion waits", func() bool {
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
	t.Parallel()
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
