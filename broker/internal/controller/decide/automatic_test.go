package decide

import (
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/metadata"
)

func (f *fixture) repairReasons(dead ...int32) (reasons []string) {
	for repair := range Repairs(f.Draft, dead) {
		reasons = append(reasons, repair.Reason)
	}
	return reasons
}

func TestRepairsComeInOrderOfUrgencyAndEachOnlyUntilItHasStarted(t *testing.T) {
	f := newFixtureAt(t, 3, 1)
	f.create(counted("grows", 1, unset))
	require.Empty(t, f.repairReasons())
	f.crash(2, 3, 4, 5)
	f.create(assigned("drained", []int32{2, 4}), assigned("repaired", []int32{3, 4}))
	require.NoError(t, f.decommission(2, false))
	f.kill(3)

	want := []string{"draining a broker", "replacing the replicas of dead brokers", "adding the replicas that topics lack"}
	for ; len(want) > 0; want = want[1:] {
		require.Equal(t, want, f.repairReasons(3))
		repair := slices.Collect(Repairs(f.Draft, []int32{3}))[0]
		reassignments := PlanAutomatic(f.image, nil, repair.Request)
		require.Len(t, reassignments, 1)
		StartAutomatic(f.Draft, f.image, reassignments, repair.Throttle)
		partition, err := reassignments[0].Partition.find(f.image)
		require.NoError(t, err)
		require.Equal(t, repair.Throttle, partition.Reassignment.Throttle)
		require.Equal(t, repair.Request.Decommission, repair.Throttle == f.image.Broker(2).DrainThrottle)
	}
	require.Empty(t, f.repairReasons(3))
	require.NotZero(t, f.image.TopicNamed("grows").InitialReplicationFactor, "the new factor is not the operator's choice")
}

func TestAPartitionWithoutALeaderIsNotReassignedAutomatically(t *testing.T) {
	f := newFixture(t, 3)
	f.create(assigned("offline", []int32{1}))
	f.kill(1)
	require.Empty(t, f.repairReasons(1))

	f.unfence(1)
	f.create(assigned("online", []int32{1, 2}))
	f.kill(1)
	reassignments := PlanAutomatic(f.image, nil, PlanRequest{Evict: []int32{1}})
	require.Len(t, reassignments, 1)
	require.Equal(t, "online", reassignments[0].Partition.Topic)
}

func TestAnAutomaticPlanIsDroppedIfItsDrainIsCancelled(t *testing.T) {
	f := newFixture(t, 3)
	key := f.partitionOn([]int32{1, 2})
	require.NoError(t, f.decommission(1, false))
	plannedOn := f.image
	reassignments := PlanAutomatic(plannedOn, nil, PlanRequest{Evict: []int32{1}, Decommission: true})
	require.Len(t, reassignments, 1)
	require.NoError(t, f.decommission(1, true))
	StartAutomatic(f.Draft, plannedOn, reassignments, 0)
	require.Nil(t, f.image.Partition(key).Reassignment)
}

func TestOnlyABrokerThatIsFencedForLongCountsAsDead(t *testing.T) {
	for setting, want := range map[string][]int32{"cluster.balance.enable=true": {2}, "cluster.balance.enable=false": nil} {
		f := newFixture(t, 3, setting)
		f.fence(2)
		f.fence(3)
		limit := config.BalanceDeadBroker.Get(f.Settings())
		since := map[metadata.NodeID]time.Duration{nodeOf(1): limit, nodeOf(2): limit, nodeOf(3): limit - 1}
		require.Equal(t, want, DeadBrokers(f.Draft, func(node metadata.NodeID) time.Duration { return since[node] }), setting)
	}
}

func TestOnlyAStableClusterIsRebalanced(t *testing.T) {
	for name, test := range map[string]struct {
		event func(*fixture)
		dead  []int32
		ready bool
	}{
		"nothing has happened":          {func(*fixture) {}, nil, true},
		"a broker may come back":        {func(f *fixture) { f.fence(3) }, nil, false},
		"a broker is dead":              {func(f *fixture) { f.fence(3) }, []int32{3}, true},
		"a broker is draining":          {func(f *fixture) { require.NoError(t, f.decommission(3, false)) }, nil, false},
		"a reassignment is in progress": {func(f *fixture) { require.Nil(t, f.reassign(1, 3)) }, nil, false},
	} {
		f := newFixture(t, 3)
		f.partitionOn([]int32{1, 2})
		test.event(f)
		require.Equal(t, test.ready, ReadyToRebalance(f.image, test.dead), name)
	}
}

func TestABrokerIsRemovedOnlyWhileItIsDrained(t *testing.T) {
	f := newFixture(t, 3)
	f.partitionOn([]int32{1})
	for id := int32(1); id <= 2; id++ {
		require.NoError(t, f.decommission(id, false))
	}
	holding, empty := f.image.Broker(1), f.image.Broker(2)
	RemoveIfDrained(f.Draft, holding)
	require.NotNil(t, f.image.Broker(1), "it still has a replica")
	require.NoError(t, f.decommission(2, true))
	RemoveIfDrained(f.Draft, empty)
	require.NotNil(t, f.image.Broker(2), "the decommissioning was cancelled")
	require.NoError(t, f.decommission(2, false))
	RemoveIfDrained(f.Draft, empty)
	require.Nil(t, f.image.Broker(2))
}

func TestAChangeAffectsTheReassignmentsThatItMayLetAdvance(t *testing.T) {
	f := newFixture(t, 3)
	key := f.partitionOn([]int32{1, 2})
	other := metadata.TopicIDPartition{Topic: f.create(assigned("other", []int32{1}))[0].ID}
	require.Nil(t, f.reassign(1, 3))
	type keys = map[metadata.TopicIDPartition]struct{}
	for _, delta := range []metadata.Delta{
		{All: true}, {Brokers: map[int32]struct{}{3: {}}}, {Configs: map[metadata.Resource]struct{}{clusterDefaults: {}}},
		{Partitions: keys{key: {}, other: {}, {Partition: 9}: {}}},
	} {
		require.Equal(t, []metadata.TopicIDPartition{key}, AffectedReassignments(f.image, delta))
	}
	require.Empty(t, AffectedReassignments(f.image, metadata.Delta{Partitions: keys{other: {}}}))
}
