package decide

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// recovering does what a quorum recovery does: every broker is fenced and has yet to report its logs,
// and the partition has neither a leader nor an ISR.
func (f *fixture) recovering(key metadata.TopicIDPartition) {
	for old := range f.image.Brokers() {
		broker := *old
		broker.State, broker.PendingLogReport = metadata.Fenced, true
		f.write(metadata.Record{Broker: &broker})
	}
	p := *f.image.Partition(key)
	p.Leader, p.LeaderEpoch, p.ISR, p.Recovering = metadata.NoBroker, 100, nil, true
	f.write(metadata.Record{Partition: &p})
}

func (f *fixture) reportLogs(id int32, logs ...metadata.LogEnd) bool {
	accepted, err := ReportLogs(f.Draft, Report[metadata.LogEnd]{From: f.process(id), Items: logs})
	require.NoError(f.t, err)
	return accepted
}

func TestARecoveringPartitionWaitsForEveryBroker(t *testing.T) {
	f := newFixture(t, 3)
	key := f.partitionOn([]int32{1}, "unclean.leader.election.enable=true")
	f.recovering(key)
	ends := map[int32]metadata.LogEnd{1: {LastEpoch: -1}, 3: {LastEpoch: 7, Offset: 50}}
	for _, id := range []int32{1, 2} {
		require.True(t, f.reportLogs(id))
		f.unfence(id)
	}
	ElectLongestLogs(f.Draft, f.query(key, ends))
	require.Equal(t, "leader -1@100 isr [] elr []", f.show(key))

	f.restart(3, true)
	require.True(t, f.image.Broker(3).PendingLogReport, "registering does not report the logs")
	require.True(t, f.reportLogs(3, metadata.LogEnd{Key: key, LastEpoch: 7}))
	require.False(t, f.image.Broker(3).PendingLogReport)
	f.unfence(3)
	ElectLongestLogs(f.Draft, f.query(key, ends))
	require.Equal(t, "leader 3@101 isr [3] elr []", f.show(key))
	require.Equal(t, []int32{1, 3}, f.image.Partition(key).Replicas)

	require.False(t, f.reportLogs(2, metadata.LogEnd{Key: key}), "the partition has gone on")
	require.Equal(t, []int32{1, 3}, f.image.Partition(key).Replicas)
}

func TestALogReportRaisesTheEpochAndOutlastsAReassignment(t *testing.T) {
	f := newFixture(t, 3)
	key := f.partitionOn([]int32{1})
	r := changePartition(f.image.Partition(key))
	newReassigner(f.Draft).setTarget(r, []int32{2}, reassignOptions{})
	f.write(metadata.Record{Partition: r.buildIfChanged()})
	f.recovering(key)

	require.True(t, f.reportLogs(3, metadata.LogEnd{Key: key, LastEpoch: 100}))
	p := f.image.Partition(key)
	require.Greater(t, p.LeaderEpoch, int32(100))
	require.Equal(t, []int32{2, 3}, p.TargetReplicas())
	require.Equal(t, []int32{1, 3}, p.OriginalReplicas())
}

func TestRemovingABrokerThatHasNotReportedItsLogsNeedsConsent(t *testing.T) {
	f := newFixture(t, 3)
	f.kill(2)
	f.kill(3)
	f.recovering(f.partitionOn([]int32{1}))
	require.ErrorContains(t, f.remove(3, false), "broker 3 may hold records that no other has", "the partition may have moved to it")
	require.NoError(t, f.remove(3, true))

	require.True(t, f.reportLogs(2))
	require.NoError(t, f.remove(2, false), "it has said that it has no log")
}

func TestARecoveringPartitionWaitsForEveryLogDirectory(t *testing.T) {
	f := newFixtureAt(t, version.LevelLogDirs, 2)
	key := f.partitionOn([]int32{1})
	f.recovering(key)
	for _, id := range []int32{1, 2} {
		require.True(t, f.reportLogs(id))
		f.unfence(id)
	}
	f.reportOffline(2)
	ends := map[int32]metadata.LogEnd{1: {LastEpoch: 3}}
	ElectLongestLogs(f.Draft, f.query(key, ends))
	require.Equal(t, "leader -1@100 isr [] elr []", f.show(key))
	f.kill(2)
	require.ErrorContains(t, f.remove(2, false), "broker 2 may hold records that no other has")

	f.restart(2, true)
	f.unfence(2)
	ElectLongestLogs(f.Draft, f.query(key, ends))
	require.Equal(t, "leader 1@101 isr [1] elr []", f.show(key))
}

func TestAnElectionRaisesTheEpochPastALogThatWasLoadedAfterItsReport(t *testing.T) {
	f := newFixture(t, 1)
	key := f.partitionOn([]int32{1})
	f.recovering(key)
	require.True(t, f.reportLogs(1, metadata.LogEnd{Key: key, LastEpoch: -1}))
	f.unfence(1)
	ElectLongestLogs(f.Draft, f.query(key, map[int32]metadata.LogEnd{1: {LastEpoch: 500}}))
	require.Equal(t, "leader 1@1501 isr [1] elr []", f.show(key))
}
