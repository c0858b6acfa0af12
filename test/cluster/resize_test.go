package cluster_test

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// The cluster grows from one broker to five and shrinks back to one, while a producer and a consumer run.
func TestGrowingAndShrinkingLosesNothing(t *testing.T) {
	t.Parallel()
	c := harness.Run(t, harness.Options{Brokers: 1, Settings: map[string]string{
		"offsets.topic.num.partitions": "5", "transaction.state.log.num.partitions": "5",
	}})
	events := createTopic(t, c, "events", 5)
	traffic, coordinators := events.startTraffic(), newCoordinatorState(events)
	cli, api := commandLine{t, c}, newAdminAPI(t, c)
	requireServing := func() {
		t.Helper()
		traffic.awaitProgress()
		coordinators.advance()
	}
	awaitCleanExit := func(id int32) {
		t.Helper()
		code, err := c.Broker(id).WaitExit(testContext(t))
		require.NoError(t, err)
		assert.Zero(t, code)
		api = newAdminAPI(t, c)
		requireServing()
	}

	t.Log("growing to five brokers")
	for range 4 {
		_, err := c.Add()
		require.NoError(t, err)
	}
	require.NoError(t, c.Start(t.Context()))
	awaitThreeReplicas(t, events.admin)
	api.awaitStatus("every topic has its replicas", func(s admin.Status) bool { return s.BelowTargetFactor == 0 && isSettled(s) })
	cli.run("cluster", "rebalance", "--execute")
	for _, b := range cli.status().Brokers {
		assert.Equal(t, 9, b.Replicas, "broker %d has a fifth of three replicas of 15 partitions", b.ID)
	}
	api.awaitStatus("each broker leads a fifth of the partitions", func(s admin.Status) bool {
		return isSettled(s) && !slices.ContainsFunc(s.Brokers, func(b admin.Broker) bool { return b.Leaders != 3 })
	})
	requireServing()

	t.Log("shrinking to three brokers")
	for _, id := range []int32{1, 3} {
		cli.run("broker", "decommission", fmt.Sprint(id))
		awaitCleanExit(id)
	}
	awaitThreeReplicas(t, events.admin)
	assert.Equal(t, []brokerStatus{{2, "live", true, 15}, {4, "live", true, 15}, {5, "live", true, 15}}, cli.status().Brokers)
	requireFailure(t, c.Broker(1), "was removed from the cluster")

	traffic.pause(func() {
		for partition := range events.partitions {
			eventually.NoError(t, func(context.Context) error {
				return events.compareReplicas(partition, c.Broker(2), c.Broker(4), c.Broker(5))
			})
		}
	})

	t.Log("a topic that was created with three replicas keeps three brokers, until its factor is lowered")
	createTopic(t, c, "full", 1)
	require.ErrorIs(t, api.Decommission(testContext(t), admin.DecommissionRequest{Broker: 2}), kerr.InvalidReplicationFactor)
	plan, err := api.Plan(testContext(t), admin.PlanRequest{Topic: "full", ReplicationFactor: 1})
	require.NoError(t, err)
	require.NotEmpty(t, plan.Reassignments)
	require.NoError(t, api.Reassign(testContext(t), admin.ReassignRequest{Reassignments: plan.Reassignments, Throttle: 10 << 20}))
	api.awaitStatus("the reassignment has ended", isSettled)

	t.Log("shrinking to one broker, by decommissioning the controller each time")
	for left := 2; left > 0; left-- {
		id := api.awaitStatus("there is a controller", func(s admin.Status) bool { return s.Controller > 0 && c.Broker(s.Controller).Running() }).Controller
		require.NoError(t, api.Decommission(testContext(t), admin.DecommissionRequest{Broker: id}))
		awaitCleanExit(id)
		api.awaitStatus("one broker votes", func(s admin.Status) bool {
			return len(s.Brokers) == left && len(slices.DeleteFunc(s.Brokers, func(b admin.Broker) bool { return !b.Voter })) == 1
		})
	}
	traffic.stopAndCheck()
}

// newClientOfRunning is newClient with only the running brokers as seeds. Some requests fail after a
// few refused connections, which is likely once most of the seeds have been decommissioned.
func newClientOfRunning(t *testing.T, c *harness.Cluster, opts ...kgo.Opt) *kgo.Client {
	var seeds []string
	for _, b := range c.Brokers() {
		if b.Running() {
			seeds = append(seeds, b.Addr)
		}
	}
	client := newClient(t, c, opts...)
	require.NoError(t, client.UpdateSeedBrokers(seeds...))
	return client
}

// adminAPI calls Ikada's own admin API.
type adminAPI struct {
	t *testing.T
	*admin.Client
}

func newAdminAPI(t *testing.T, c *harness.Cluster) adminAPI {
	return adminAPI{t, admin.NewClient(newClientOfRunning(t, c, admin.ClientOptions()...))}
}

// awaitStatus returns the first status for which holds is true.
func (a adminAPI) awaitStatus(what string, holds func(admin.Status) bool) (status admin.Status) {
	a.t.Helper()
	eventually.NoError(a.t, func(context.Context) (err error) {
		status, err = a.Status(testContext(a.t))
		require.NoError(a.t, err)
		if !holds(status) {
			return fmt.Errorf("waiting until %s: %+v", what, status)
		}
		return nil
	})
	return status
}

// isSettled reports whether no reassignment is in progress and every replica is in sync.
func isSettled(s admin.Status) bool { return len(s.Reassigning)+s.UnderReplicated == 0 }

// awaitThreeReplicas waits until the events and both internal topics have three replicas, all in sync.
func awaitThreeReplicas(t *testing.T, client *kadm.Client) {
	t.Helper()
	eventually.NoError(t, func(ctx context.Context) error {
		topics, err := client.ListTopicsWithInternal(ctx, "events", "__consumer_offsets", "__transaction_state")
		err = cmp.Or(err, topics.Error())
		topics.EachPartition(func(p kadm.PartitionDetail) {
			if len(p.Replicas) != 3 || len(p.ISR) != 3 {
				err = fmt.Errorf("a partition lacks three replicas in sync: %+v", p)
			}
		})
		return err
	})
}

// coordinatorState keeps a value in both internal topics: a group's committed offset, and a transactional ID's
// producer ID.
type coordinatorState struct {
	topic    *topic
	producer int64
	count    int64
}

func newCoordinatorState(topic *topic) *coordinatorState {
	topic.t.Helper()
	l := &coordinatorState{topic: topic, count: -1}
	l.advance()
	return l
}

// advance checks that both coordinators remember the last call, and gives them something new.
func (l *coordinatorState) advance() {
	t, name := l.topic.t, l.topic.name
	t.Helper()
	// An idle client keeps dialling the coordinator that it knew, even one that has left.
	client := newClientOfRunning(t, l.topic.cluster, kgo.TransactionalID("ledger"))
	admin := kadm.NewClient(client)
	producer, _, err := client.ProducerID(testContext(t))
	require.NoError(t, err)
	if l.count >= 0 {
		require.Equal(t, l.producer, producer, "the transactional ID keeps its producer")
		committed, err := admin.FetchOffsets(testContext(t), "ledger")
		require.NoError(t, err)
		require.Equal(t, l.count, committed[name][0].At)
	}
	l.producer, l.count = producer, l.count+1
	require.NoError(t, admin.CommitAllOffsets(testContext(t), "ledger", kadm.Offsets{name: {0: {Topic: name, At: l.count, LeaderEpoch: -1}}}))
}
