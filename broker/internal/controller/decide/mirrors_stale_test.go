package decide

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/metadata"
)

func TestOnlyALaterComparisonOrTheOperatorRemovesTheMarkOfAStaleMirror(t *testing.T) {
	f, topic, ref := newLinkFixture(t, "a"), sourceTopic("orders", 3), LinkRef{Name: "a"}
	require.NoError(t, f.mirror("a", topic))
	partition := func(index int32) *metadata.Partition {
		return f.image.Partition(metadata.TopicIDPartition{Topic: topic.ID, Partition: index})
	}
	report := func(index int32, event MirrorEvent, at int64) {
		p := partition(index)
		require.NoError(t, decideOn(f, ReportMirrors, Report[MirrorReport]{f.process(p.Leader), []MirrorReport{{Key: p.Key, LeaderEpoch: p.LeaderEpoch, Event: event, At: at}}}))
	}
	for index := range int32(3) {
		report(index, MirrorMayBeStale, 10)
	}
	report(0, MirrorVerified, 10)
	report(1, MirrorMayBeStale, 20)
	report(1, MirrorVerified, 10)
	require.Equal(t, []int64{0, 20}, []int64{partition(0).Mirror.StaleAt, partition(1).Mirror.StaleAt})
	require.ErrorContains(t, decideOn(f, StopMirrors, StopMirrorsRequest{Link: ref, Topics: []metadata.TopicID{topic.ID}, End: metadata.Promoted}), "may be stale")

	report(2, MirrorDiverged, 30)
	require.NoError(t, decideOn(f, AlterLink, LinkChange{Link: ref, Paused: new(false), CopyAgain: []metadata.TopicID{topic.ID}, Now: 40}))
	require.Equal(t, metadata.PartitionMirror{State: metadata.MirrorCopying, CompleteAt: 40, Truncation: metadata.Truncation{LeaderEpoch: partition(1).LeaderEpoch}}, *partition(1).Mirror)
	require.Zero(t, partition(0).Mirror.Truncation, "it is not stale")
	require.Zero(t, partition(2).Mirror.Truncation, "it may have the only copy of records")
}
