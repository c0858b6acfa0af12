package decide

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/metadata"
)

func (w *fixture) decommission(id int32, cancel bool) error {
	_, err := Decommission(w.Draft, DecommissionRequest{Broker: id, Node: nodeOf(id), Cancel: cancel, Throttle: 7})
	return err
}

func (w *fixture) kill(id int32) {
	w.fence(id)
	w.expired[nodeOf(id)] = true
}

func (w *fixture) remove(id int32, acceptLoss bool) error {
	return w.Run(func(d *Draft) error {
		_, err := RemoveBroker(d, RemoveBrokerRequest{Broker: id, Node: nodeOf(id), AcceptLoss: acceptLoss})
		return err
	})
}

func TestADrainingBrokerGetsNothingNewUntilThatIsCancelled(t *testing.T) {
	w := newFixture(t, 3)
	key := w.partitionOn([]int32{1, 2})
	require.ErrorIs(t, w.decommission(9, false), kerr.BrokerIDNotRegistered)
	require.NoError(t, w.decommission(1, false))
	require.ErrorIs(t, w.decommission(2, false), kerr.InvalidReplicationFactor)
	require.ErrorIs(t, w.create(assigned("u", []int32{1}))[0].Refusal, kerr.InvalidReplicaAssignment)
	require.EqualValues(t, 2, w.create(NewTopic{Name: "u", Partitions: 9, ReplicationFactor: unset})[0].ReplicationFactor)
	require.Equal(t, 1, w.image.Load(1).Replicas)

	require.Nil(t, w.drainOnce(1)[0])
	w.restart(1, true)
	require.True(t, w.image.Broker(1).Draining)
	require.NoError(t, w.decommission(1, false))
	require.EqualValues(t, 7, w.image.Partition(key).Reassignment.Throttle)

	require.NoError(t, w.decommission(1, true))
	require.False(t, w.image.Broker(1).Draining)
	require.Equal(t, []int32{1, 2}, w.image.Partition(key).Replicas)
}

func TestRemovalDropsOrReplacesADeadBrokersReplicas(t *testing.T) {
	for brokers, want := range map[int]string{
		3: "[2 3] min 1 leader 2@2 isr [2 3]",
		4: "[4 2 3] min 1 leader 2@2 isr [2 3] +[4] -[]",
	} {
		w := newFixture(t, brokers)
		key := w.partitionOn([]int32{1, 2, 3})
		w.fence(1)
		require.ErrorContains(t, w.remove(1, true), "is running")
		w.kill(1)
		require.NoError(t, w.remove(1, false))
		require.NoError(t, w.remove(1, false), "a repeat")
		require.Equal(t, want, w.showReassignment(key))

		_, err := Register(w.Draft, w.request(1, nodeOf(1)))
		require.ErrorContains(t, err, "was removed")
		require.EqualValues(t, 1, w.register(w.request(1, "new")).ID)
		rebuilt, _ := metadata.NewImage().Apply(1, slices.Collect(w.image.Records()))
		require.NotNil(t, rebuilt.RemovedBroker(nodeOf(1)))
		require.NotNil(t, rebuilt.Broker(1), "the ID's new holder outlives a snapshot")
	}
}

func TestRemovingTheLastCompleteReplicaNeedsConsentAndEndsTheWait(t *testing.T) {
	w := newFixture(t, 2)
	key := w.partitionOn([]int32{1, 2})
	w.fence(2)
	w.kill(1)
	w.unfence(2)
	require.Empty(t, replicasToQuery(w.Draft, w.Settings(), w.image.Partition(key)))
	require.ErrorIs(t, w.remove(1, false), kerr.PolicyViolation)
	require.NoError(t, w.remove(1, true))
	ElectLongestLogs(w.Draft, w.query(key, map[int32]metadata.LogEnd{2: {}}))
	require.EqualValues(t, 2, w.image.Partition(key).Leader)
}

func TestVotesLeaveOnlyOnceOthersCanDoWithoutThem(t *testing.T) {
	for _, test := range []struct {
		seats, leaving string
		want           QuorumChange
		heir           metadata.NodeID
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
		nodes := parseNodes(test.seats)
		for i := range nodes {
			nodes[i].Leaving = strings.Contains(test.leaving, string(nodes[i].ID))
		}
		require.Equal(t, test.want, NextQuorumChange(nodes, "a", 3), test)
		require.Equal(t, test.heir, TransferTargetIfLeaving(nodes, "a"), test)
	}
}

func TestRemovalDoesNotHandAnOfflinePartitionToAnEmptyReplica(t *testing.T) {
	w := newFixture(t, 3)
	key := w.partitionOn([]int32{1, 2}, "unclean.leader.election.enable=true")
	w.kill(1)
	w.fence(2)
	require.NoError(t, w.remove(1, false))
	ElectLongestLogs(w.Draft, w.query(key, map[int32]metadata.LogEnd{3: {LastEpoch: -1}}))
	require.Equal(t, metadata.NoBroker, w.image.Partition(key).Leader, "2 has every record, and 3 none")
	w.unfence(2)
	require.EqualValues(t, 2, w.image.Partition(key).Leader)
}

func TestRemovingAMovesDestinationKeepsTheReplicaThatItWasToReplace(t *testing.T) {
	for name, closeSource := range map[string]func(*fixture){
		"restarting": func(w *fixture) { w.fence(3) },
		"draining":   func(w *fixture) { require.NoError(t, w.decommission(3, false)) },
	} {
		w := newFixture(t, 4)
		key := w.partitionOn([]int32{1, 2, 3})
		require.Nil(t, w.reassign(1, 2, 4))
		closeSource(w)
		w.kill(4)
		require.NoError(t, w.remove(4, false))
		require.Equal(t, []int32{1, 2, 3}, w.image.Partition(key).Replicas, name)
		require.EqualValues(t, 2, w.image.Partition(key).MinISR, name)
	}
}

func TestATopicRegainsTheReplicaThatARemovalCostIt(t *testing.T) {
	w := newFixture(t, 4)
	key := w.partitionOn([]int32{1, 2, 3})
	wanted := func() map[metadata.TopicID]int { return wantedReplicationFactors(w.image, w.Settings()) }
	w.fence(4)
	w.kill(3)
	require.NoError(t, w.remove(3, false))
	require.Equal(t, []int32{1, 2}, w.image.Partition(key).Replicas)
	require.Empty(t, wanted())
	w.unfence(4)
	require.Equal(t, map[metadata.TopicID]int{key.Topic: 3}, wanted())
	require.Nil(t, w.reassign(1))
	require.Empty(t, wanted(), "the operator has since chosen a lower factor")
}

func TestARetirementSparesTheNodeThatHasTakenOverTheID(t *testing.T) {
	w := newFixture(t, 3)
	w.kill(3)
	w.register(w.request(3, "replacement"))
	require.ErrorContains(t, w.decommission(3, false), "taken over")
	require.False(t, w.image.Broker(3).Draining)
}
