package decide

import (
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/audit"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

func (f *fixture) reportAudit(kind audit.Kind, count, bytes int) error {
	event := audit.Event{Error: strings.Repeat("x", bytes)}
	_, err := ReportAudit(f.Draft, AuditReport{kind, slices.Repeat([]audit.Event{event}, count)})
	return err
}

func TestRefusalsGiveWayAndChangesNeverDo(t *testing.T) {
	t.Parallel()
	f := newFixtureAt(t, version.LevelAudit, 1)
	require.NoError(t, f.reportAudit(audit.Changes, 3, 10))
	require.False(t, NeedsAuditTopic(f.image))
	for range 20 {
		require.NoError(t, f.reportAudit(audit.Refusals, 200, 800))
	}
	require.True(t, NeedsAuditTopic(f.image))
	refusals := f.image.AuditBacklog(audit.Refusals)
	require.EqualValues(t, 4000, refusals.Last)
	require.InDelta(t, maxRefusalBacklogBytes-500, refusals.Bytes, 500)

	require.NoError(t, f.reportAudit(audit.Changes, 64, 1<<20))
	require.ErrorIs(t, f.reportAudit(audit.Changes, 1, 10), kerr.KafkaStorageError)
	require.NoError(t, f.reportAudit(audit.Offsets, 1, 10))
	require.Len(t, slices.Collect(f.image.AuditBacklog(audit.Changes).Entries()), 67)

	for _, through := range []int64{60, 2, 68} { // The second is late, and the third names an event that does not exist.
		_, err := ConfirmAudit(f.Draft, metadata.AuditRemoval{Kind: audit.Changes, Through: through})
		require.NoError(t, err)
		require.EqualValues(t, 60, f.image.AuditBacklog(audit.Changes).Removed)
	}
	require.NoError(t, f.reportAudit(audit.Changes, 1, 10))

	restored, _ := metadata.NewImage().Apply(1, slices.Collect(f.image.Records()))
	for kind := range audit.Kinds {
		want, got := f.image.AuditBacklog(kind), restored.AuditBacklog(kind)
		require.Equal(t, []any{want.Removed, want.Last, want.Bytes}, []any{got.Removed, got.Last, got.Bytes})
	}
	require.ErrorIs(t, f.reportAudit(audit.Kinds, 1, 10), kerr.InvalidRequest)
	require.ErrorIs(t, newFixtureAt(t, version.LevelAudit-1, 1).reportAudit(audit.Changes, 1, 10), kerr.UnsupportedVersion)
}

func TestTheAuditTopicFollowsTheControllersSettingsAndGrowsWithTheCluster(t *testing.T) {
	t.Parallel()
	f := newFixtureAt(t, version.LevelAudit, 1)
	_, err := CreateAuditTopic(f.Draft, metadata.TopicID{7})
	require.NoError(t, err)
	f.static = newFixture(t, 1, "cluster.audit.retention.ms=-1").static
	ApplyAuditSettings(f.Draft)
	require.Equal(t, "-1", f.image.Overrides(topicResource(internaltopic.Audit))["retention.ms"])

	f.register(f.request(2, nodeOf(2)))
	f.unfence(2)
	require.Equal(t, map[metadata.TopicID]int{{7}: 2}, wantedReplicationFactors(f.image, f.Settings()))
	require.ErrorIs(t, checkReversible(f.image, f.image.TopicNamed(internaltopic.Audit), ReversedTopic{}), kerr.PolicyViolation)
}

// withUsersTopic returns a cluster from before the trail, with a topic as an earlier release created it.
func withUsersTopic(t *testing.T, name string) (*fixture, metadata.TopicID) {
	f, id := newFixtureAt(t, version.LevelAudit-1, 3), metadata.TopicID{7}
	for broker := range f.image.Brokers() {
		require.NoError(t, f.restartSupporting(broker.ID, version.LevelAudit))
		f.unfence(broker.ID)
	}
	f.write(append(newPartitionRecords(f.Draft, id, 0, [][]int32{{1, 2}}, 1), metadata.Record{Topic: &metadata.Topic{ID: id, Name: name, PartitionCount: 1}})...)
	return f, id
}

func TestAUsersTopicWithTheAuditTopicsNameStaysOrdinary(t *testing.T) {
	t.Parallel()
	f, id := withUsersTopic(t, internaltopic.Audit)
	resource := topicResource(internaltopic.Audit)
	ApplyAuditSettings(f.Draft)
	require.Empty(t, f.image.Overrides(resource))
	require.NoError(t, f.alter(resource, "retention.ms=-1"))
	require.Empty(t, wantedReplicationFactors(f.image, f.Settings()))
	require.False(t, internaltopic.IsAt(internaltopic.Audit, f.image.Cluster().Level))

	_, err := DrainRequest(f.image, []int32{2, 3})
	require.ErrorIs(t, err, kerr.InvalidReplicationFactor)
	planned, err := PlanPartitions(f.Draft, []NewPartitions{{Topic: internaltopic.Audit, Count: 2}})
	require.NoError(t, err)
	require.Nil(t, planned[0].Refusal)
	require.NoError(t, checkAuditTopicReplicas(f.image, f.image.Partition(metadata.TopicIDPartition{Topic: id}), []int32{1}))
}

func TestTheTrailStartsOnlyOnceNoTopicIsInItsWay(t *testing.T) {
	t.Parallel()
	for _, name := range []string{internaltopic.Audit, "_.ikada.audit"} {
		f, id := withUsersTopic(t, name)
		_, err := RaiseLevel(f.Draft, version.LevelAudit, version.MaxLevel)
		require.ErrorContains(t, err, "'ikada topic delete "+name+"'")
		require.Less(t, f.image.Cluster().Level, version.LevelAudit)

		found, err := FindDeletableTopics(f.Draft, []TopicRef{{Name: name}})
		require.NoError(t, err)
		require.Nil(t, found[0].Refusal)
		_, err = DeleteTopics(f.Draft, []metadata.TopicID{id})
		require.NoError(t, err)
		require.ErrorIs(t, f.create(assigned(name, []int32{1}))[0].Refusal, kerr.PolicyViolation)
		_, err = RaiseLevel(f.Draft, version.LevelAudit, version.MaxLevel)
		require.NoError(t, err)
	}
}
