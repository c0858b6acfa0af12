package decide

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/metadata"
)

func (f *fixture) decommission(id int32, cancel bool) error {
	_, err := Decommission(f.Draft, DecommissionRequest{Broker: id, Node: nodeOf(id), Cancel: cancel, Throttle: 7})
	return err
}

func (f *fixture) kill(id int32) {
	f.fence(id)
	f.expired[nodeOf(id)] = true
}

func (f *fixture) remove(id int32, acceptLoss bool) error {
	return f.Run(func(d *Draft) error {
		_, err := RemoveBroker(d, RemoveBrokerRequest{Broker: id, Node: nodeOf(id), AcceptLoss: acceptLoss})
		return err
	})
}

func TestADrainingBrokerGetsNothingNewUntilThatIsCancelled(t *testing.T) {
	f := newFixture(t, 3)
	key := f.partitionOn([]int32{1, 2})
	require.ErrorIs(t, f.decommission(9, false), kerr.BrokerIDNotRegistered)
	require.NoError(t, f.decommission(1, false))
	require.ErrorIs(t, f.decommission(2, false), kerr.InvalidReplicationFactor)
	require.ErrorIs(t, f.create(assigned("u", []int32{1}))[0].Refusal, kerr.InvalidReplicaAssignment)
	require.EqualValues(t, 2, f.create(NewTopic{Name: "u", Partitions: 9, ReplicationFactor: unset})[0].ReplicationFactor)
	require.Equal(t, 1, f.image.Load(1).Replicas)

	require.Nil(t, f.drainOnce(1)[0])
	f.restart(1, true)
	require.True(t, f.image.Broker(1).Draining)
	require.NoError(t, f.decommission(1, false))
	require.EqualValues(t, 7, f.image.Partition(key).Reassignment.Throttle)

	require.NoError(t, f.decommission(1, true))
	require.False(t, f.image.Broker(1).Draining)
	require.Equal(t, []int32{1, 2}, f.image.Partition(key).Replicas)
}

func TestRemovalDropsOrReplacesADeadBrokersReplicas(t *testing.T) {
	for brokers, want := range map[int]string{
		3: "[2 3] min 1 leader 2@2 isr [2 3]",
		4: "[4 2 3] min 1 leader 2@2 isr [2 3] +[4] -[]",
	} {
		f := newFixture(t, brokers)
		key := f.partitionOn([]int32{1, 2, 3})
		f.fence(1)
		require.ErrorContains(t, f.remove(1, true), "is running")
		f.kill(1)
		require.NoError(t, f.remove(1, false))
		require.NoError(t, f.remove(1, false), "a repeat")
		require.Equal(t, want, f.showReassignment(key))

		_, err := Register(f.Draft, f.request(1, nodeOf(1)))
		require.ErrorContains(t, err, "was removed")
		require.EqualValues(t, 1, f.register(f.request(1, "new")).ID)
		rebuilt, _ := metadata.NewImage().Apply(1, slices.Collect(f.image.Records()))
		require.NotNil(t, rebuilt.RemovedBroker(nodeOf(1)))
		require.NotNil(t, rebuilt.Broker(1), "the ID's new holder outlives a snapshot")
	}
}

func TestRemovingTheLastCompleteReplicaNeedsConsentAndEndsTheWait(t *testing.T) {
	f := newFixture(t, 2)
	key := f.partitionOn([]int32{1, 2})
	f.fence(2)
	f.kill(1)
	f.unfence(2)
	require.Empty(t, replicasToQuery(f.Draft, f.Settings(), f.image.Partition(key)))
	require.ErrorIs(t, f.remove(1, false), kerr.PolicyViolation)
	require.NoError(t, f.remove(1, true))
	ElectLongestLogs(f.Draft, f.query(key, map[int32]metadata.LogEnd{2: {}}))
	require.EqualValues(t, 2, f.image.Partition(key).Leader)
}

func TestVotesLeaveOnlyOnceOthersCanDoWithoutThem(t *testing.T) {
	for _, test := range []struct {
		nodes, leaving string
		want           QuorumChange
		target         metadata.NodeID
	}{
		{"a:voter b:voter c:voter d", "c", QuorumChange{Promote, "d"}, ""},
		{"a:voter b:voter c:voter d:voter", "c", QuorumChange{Demote, "c"}, ""},
		{"a:voter b:voter c d:voter", "c", QuorumChange{}, ""},
		{"a:voter b:voter c:voter", "c", QuorumChange{Demote, "c"}, ""},
		{"a:voter b:voter c", "c", QuorumChange{Demote, "b"}, ""},
		{"a:voter b", "a", QuorumChange{Promote, "b"}, ""},
		{"a:voter b:voter", "a", QuorumChange{}, "b"},
		{"a:voter b:voter c:voter,dead,unregistered", "c", QuorumChange{Demote, "c"}, ""},
		{"a:voter b:voter,dead c:voter d:absent", "c", QuorumChange{}, ""},
	} {
		nodes := parseNodes(test.nodes)
		for i := range nodes {
			nodes[i].Leaving = strings.Contains(test.leaving, string(nodes[i].ID))
		}
		require.Equal(t, test.want, NextQuorumChange(nodes, "a", 3), test)
		require.Equal(t, test.target, TransferTargetIfLeaving(nodes, "a"), test)
	}
}

func TestRemovalDoesNotHandAnOfflinePartitionToAnEmptyReplica(t *testing.T) {
	f := newFixture(t, 3)
	key := f.partitionOn([]int32{1, 2}, "unclean.leader.election.enable=true")
	f.kill(1)
	f.fence(2)
	require.NoError(t, f.remove(1, false))
	ElectLongestLogs(f.Draft, f.query(key, map[int32]metadata.LogEnd{3: {LastEpoch: -1}}))
	require.Equal(t, metadata.NoBroker, f.image.Partition(key).Leader, "2 has every record, and 3 none")
	f.unfence(2)
	require.EqualValues(t, 2, f.image.Partition(key).Leader)
}

func TestRemovingAReassignmentsNewBrokerKeepsTheReplicaThatItWasToReplace(t *testing.T) {
	for name, closeSource := range map[string]func(*fixture){
		"restarting": func(f *fixture) { f.fence(3) },
		"draining":   func(f *fixture) { require.NoError(t, f.decommission(3, false)) },
	} {
		f := newFixture(t, 4)
		key := f.partitionOn([]int32{1, 2, 3})
		require.Nil(t, f.reassign(1, 2, 4))
		closeSource(f)
		f.kill(4)
		require.NoError(t, f.remove(4, false))
		require.Equal(t, []int32{1, 2, 3}, f.image.Partition(key).Replicas, name)
		require.EqualValues(t, 2, f.image.Partition(key).MinISR, name)
	}
}

func TestATopicRegainsTheReplicaThatARemovalCostIt(t *testing.T) {
	f := newFixture(t, 4)
	key := f.partitionOn([]int32{1, 2, 3})
	wanted := func() map[metadata.TopicID]int { return wantedReplicationFactors(f.image, f.Settings()) }
	f.fence(4)
	f.kill(3)
	require.NoError(t, f.remove(3, false))
	require.Equal(t, []int32{1, 2}, f.image.Partition(key).Replicas)
	require.Empty(t, wanted())
	f.unfence(4)
	require.Equal(t, map[metadata.TopicID]int{key.Topic: 3}, wanted())
	require.Nil(t, f.reassign(1))
	require.Empty(t, wanted(), "the operator has since chosen a lower factor")
}

func TestADecommissioningSparesTheNodeThatHasTakenOverTheID(t *testing.T) {
	f := newFixture(t, 3)
	f.kill(3)
	f.register(f.request(3, "replacement"))
	require.ErrorContains(t, f.decommission(3, false), "taken over")
	require.False(t, f.image.Broker(3).Draining)
}

func TestNoReassignmentMakesADecommissioningImpossible(t *testing.T) {
	f := newFixture(t, 3)
	f.partitionOn([]int32{1, 2})
	require.NoError(t, f.decommission(1, false))
	require.ErrorContains(t, f.reassign(1, 2, 3), "too many replicas for broker 1 to be decommissioned")
	require.Nil(t, f.reassign(1, 3))
}
