package decide

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/metadata"
)

// recovering leaves every broker fenced and awaited, and the partition without a candidate.
func (w *fixture) recovering(key metadata.TopicIDPartition) {
	for old := range w.image.Brokers() {
		broker := *old
		broker.State, broker.PendingLogReport = metadata.Fenced, true
		w.write(metadata.Record{Broker: &broker})
	}
	p := *w.image.Partition(key)
	p.Leader, p.LeaderEpoch, p.ISR, p.Recovering = metadata.NoBroker, 100, nil, true
	w.write(metadata.Record{Partition: &p})
}

func (w *fixture) reportLogs(id int32, logs ...metadata.LogEnd) bool {
	claimed, err := ReportLogs(w.Draft, Report[metadata.LogEnd]{From: w.process(id), Items: logs})
	require.NoError(w.t, err)
	return claimed
}

func TestARecoveringPartitionWaitsForEveryBroker(t *testing.T) {
	w := newFixture(t, 3)
	key := w.partitionOn([]int32{1}, "unclean.leader.election.enable=true")
	w.recovering(key)
	ends := map[int32]metadata.LogEnd{1: {LastEpoch: -1}, 3: {LastEpoch: 7, Offset: 50}}
	for _, id := range []int32{1, 2} {
		require.True(t, w.reportLogs(id))
		w.unfence(id)
	}
	ElectLongestLogs(w.Draft, w.query(key, ends))
	require.Equal(t, "leader -1@100 isr [] eligible []", w.show(key))

	w.restart(3, true)
	require.True(t, w.image.Broker(3).PendingLogReport, "registering is not claiming")
	require.True(t, w.reportLogs(3, metadata.LogEnd{Key: key, LastEpoch: 7}))
	require.False(t, w.image.Broker(3).PendingLogReport)
	w.unfence(3)
	ElectLongestLogs(w.Draft, w.query(key, ends))
	require.Equal(t, "leader 3@101 isr [3] eligible []", w.show(key))
	require.Equal(t, []int32{1, 3}, w.image.Partition(key).Replicas)

	require.False(t, w.reportLogs(2, metadata.LogEnd{Key: key}), "the partition has gone on")
	require.Equal(t, []int32{1, 3}, w.image.Partition(key).Replicas)
}

func TestAClaimRaisesTheEpochAndOutlastsAMove(t *testing.T) {
	w := newFixture(t, 3)
	key := w.partitionOn([]int32{1})
	r := changePartition(w.image.Partition(key))
	newReassigner(w.Draft).setTarget(r, []int32{2}, reassignOptions{})
	w.write(metadata.Record{Partition: r.buildIfChanged()})
	w.recovering(key)

	require.True(t, w.reportLogs(3, metadata.LogEnd{Key: key, LastEpoch: 100}))
	p := w.image.Partition(key)
	require.Greater(t, p.LeaderEpoch, int32(100))
	require.Equal(t, []int32{2, 3}, p.TargetReplicas())
	require.Equal(t, []int32{1, 3}, p.OriginalReplicas())
}

func TestRemovingAnAwaitedBrokerNeedsConsent(t *testing.T) {
	w := newFixture(t, 3)
	w.kill(2)
	w.kill(3)
	w.recovering(w.partitionOn([]int32{1}))
	require.ErrorContains(t, w.remove(3, false), "broker 3 may hold records that no other has", "the partition may have moved to it")
	require.NoError(t, w.remove(3, true))

	require.True(t, w.reportLogs(2))
	require.NoError(t, w.remove(2, false), "it has said that it has no log")
}
