package decide

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

func newLinkFixture(t require.TestingT, links ...string) *fixture {
	f := newFixtureAt(t, version.LevelLinks, 3)
	for i, name := range links {
		require.NoError(t, decideOn(f, CreateLink, metadata.Link{Name: name, ID: uint64(i + 1), SourceClusterID: "source"}))
	}
	return f
}

// decideOn runs a decision as the controller does, which discards the records of one that fails.
func decideOn[Request, Reply any](f *fixture, decision func(*Draft, Request) (Reply, error), request Request) error {
	return f.Run(func(d *Draft) error {
		_, err := decision(d, request)
		return err
	})
}

func sourceTopic(name string, partitions int32, settings ...string) SourceTopic {
	return SourceTopic{Name: name, ID: metadata.TopicID{9, name[0]}, SourceID: metadata.TopicID{8, name[0]}, Partitions: partitions, Configs: pairs(settings)}
}

func (f *fixture) mirror(link string, topic SourceTopic) error {
	refusals, err := SyncLink(f.Draft, LinkSync{Link: LinkRef{Name: link}, Now: 1, Topics: []SourceTopic{topic}})
	if err == nil && refusals[0] != nil {
		return refusals[0]
	}
	return err
}

func (f *fixture) reportMirror(report MirrorReport) {
	partition := f.image.Partition(report.Key)
	report.LeaderEpoch = partition.LeaderEpoch
	require.NoError(f.t, decideOn(f, ReportMirrors, Report[MirrorReport]{f.process(partition.Leader), []MirrorReport{report}}))
}

func (f *fixture) failOver(link string, topic SourceTopic) {
	require.NoError(f.t, decideOn(f, StopMirrors, StopMirrorsRequest{Link: LinkRef{Name: link}, Topics: []metadata.TopicID{topic.ID}, End: metadata.FailedOver}))
	for _, p := range slices.Collect(f.image.PartitionsOf(topic.ID)) {
		f.reportMirror(MirrorReport{Key: p.Key, Event: MirrorStoppedAt, Offset: 10})
		f.reportMirror(MirrorReport{Key: p.Key, Event: MirrorAborted, Offset: 11})
	}
}

func TestWhichLinksAreRefused(t *testing.T) {
	require.ErrorContains(t, CheckNewLink(newFixtureAt(t, version.LevelLinks-1, 1).image, "a"), "ikada cluster upgrade finalize")
	f := newLinkFixture(t, "taken")
	for name, want := range map[string]string{"": "1 to 64", "a b": "1 to 64", strings.Repeat("a", 65): "1 to 64", "taken": "exists already"} {
		require.ErrorContains(t, CheckNewLink(f.image, name), want)
	}
	require.ErrorContains(t, decideOn(f, AlterLink, LinkChange{Link: LinkRef{"taken", 99}}), "does not exist", "it is for an earlier link of the name")
	for i := 1; i < maxLinks; i++ {
		require.NoError(t, decideOn(f, CreateLink, metadata.Link{Name: fmt.Sprint(i), ID: 1}))
	}
	require.ErrorContains(t, CheckNewLink(f.image, "more"), "limit of 32")
}

func TestTheFirstLinkMovesTheProducerIDs(t *testing.T) {
	for _, id := range []uint64{1 << 63, 1<<64 - 1} {
		f := newLinkFixture(t)
		require.Zero(t, f.image.Cluster().LowestProducerID())
		require.NoError(t, decideOn(f, CreateLink, metadata.Link{Name: "a", ID: id}))
		moved := f.image.Cluster()
		require.Equal(t, metadata.LinkedProducerIDs, moved.LowestProducerID())
		require.Less(t, moved.NextProducerID, int64(1<<53))
		require.NoError(t, decideOn(f, CreateLink, metadata.Link{Name: "b", ID: 5}))
		require.Equal(t, moved, f.image.Cluster())
	}
}

func TestASyncTouchesOnlyItsOwnMirrors(t *testing.T) {
	f := newLinkFixture(t, "a", "b")
	local := f.partitionOn([]int32{1})
	require.ErrorContains(t, f.mirror("a", sourceTopic("t", 1)), "exists")
	require.Nil(t, f.image.Partition(local).Mirror)
	require.ErrorContains(t, f.mirror("a", sourceTopic("huge", maxLinkPartitions+1)), "at most 200000 partitions")

	orders := sourceTopic("orders", 1, "retention.ms=5000")
	require.NoError(t, f.mirror("a", orders))
	grown, recreated := sourceTopic("orders", 3), sourceTopic("orders", 3)
	recreated.SourceID[0]++
	before := len(f.records)
	require.NoError(t, f.mirror("b", grown))
	require.NoError(t, f.mirror("a", recreated))
	require.NoError(t, f.mirror("a", orders))
	require.Len(t, f.records, before)
	f.failOver("a", orders)
	before = len(f.records)
	require.NoError(t, f.mirror("a", grown))
	require.Len(t, f.records, before)
}

func readACL(topic string) auth.ACL {
	return auth.ACL{
		Pattern: metadata.ResourcePattern{Type: kmsg.ACLResourceTypeTopic, Name: topic},
		Rule:    metadata.ACLEntry{Principal: "User:eve", Host: "*", Operation: kmsg.ACLOperationRead, Deny: true},
	}
}

// copyACLs sends a sync only if the link would, and checks that a second would not be sent.
func (f *fixture) copyACLs(link string, acls ...auth.ACL) {
	differ := func() bool { return CompareACLs(f.image, f.image.Link(link), acls).Differ(f.image.Link(link)) }
	if differ() {
		require.NoError(f.t, decideOn(f, SyncLink, LinkSync{Link: LinkRef{Name: link}, ACLs: &acls}))
	}
	require.False(f.t, differ())
}

func TestAnACLOfTwoLinksGoesWithTheLast(t *testing.T) {
	f, acl := newLinkFixture(t, "a", "b"), readACL("*")
	f.copyACLs("a", acl, acl)
	f.copyACLs("b", acl)
	f.copyACLs("a")
	require.True(t, hasACL(f.image, acl))
	f.copyACLs("b")
	require.False(t, hasACL(f.image, acl))

	f.copyACLs("a", acl)
	f.copyACLs("b", acl)
	require.NoError(t, decideOn(f, DeleteLink, "a"))
	f.copyACLs("b")
	require.True(t, hasACL(f.image, acl), "the ACLs of a deleted link stay")
}

func TestTheACLsOfAFormerMirrorAreThisClusters(t *testing.T) {
	f, orders := newLinkFixture(t, "a"), sourceTopic("orders", 1)
	require.NoError(t, f.mirror("a", orders))
	f.copyACLs("a", readACL("orders"), readACL("other"))
	f.failOver("a", orders)
	f.copyACLs("a")
	require.Equal(t, []bool{true, false}, []bool{hasACL(f.image, readACL("orders")), hasACL(f.image, readACL("other"))})
	require.NoError(t, decideOn(f, DeleteACLs, []auth.ACL{readACL("orders")}))
	f.copyACLs("a", readACL("orders"))
	require.False(t, hasACL(f.image, readACL("orders")), "it is not restored")
}

func TestWhereAReversalCutsALog(t *testing.T) {
	const stop = 10
	for _, c := range []struct {
		policy           string
		start, end, want int64
	}{
		{"delete", 0, 15, stop}, {"delete", 0, 5, stop}, {"delete", stop, 15, stop}, {"delete", 11, 15, 0},
		{"compact", 0, stop, stop}, {"compact", 0, 11, 0},
	} {
		f := newLinkFixture(t)
		key := f.partitionOn([]int32{1}, "cleanup.policy="+c.policy)
		reversal := Reversal{metadata.Link{Name: "a", ID: 1}, []ReversedTopic{{ID: key.Topic}}}
		require.ErrorContains(t, decideOn(f, ReverseLink, reversal), "only 0 in the other cluster")
		reversal.Topics[0].Stops = []MirrorStop{{Offset: stop}}
		require.NoError(t, decideOn(f, ReverseLink, reversal))
		require.ErrorContains(t, decideOn(f, FinishReversal, SavedTails{Link: LinkRef{Name: "a"}}), "has not been saved")
		require.NoError(t, decideOn(f, FinishReversal, SavedTails{Link: LinkRef{Name: "a"}, Logs: []SavedLog{{key, c.start, c.end}}}))
		p := f.image.Partition(key)
		require.Equal(t, metadata.Truncation{LeaderEpoch: p.LeaderEpoch, Offset: c.want}, p.Mirror.Truncation, "%+v", c)
	}
}

func TestAReversalThatIsGivenUpAbortsAndForgetsNothingNew(t *testing.T) {
	f, orders := newLinkFixture(t, "a"), sourceTopic("orders", 1)
	require.NoError(t, f.mirror("a", orders))
	f.failOver("a", orders)
	require.NoError(t, decideOn(f, ReverseLink, Reversal{*f.image.Link("a"), []ReversedTopic{{ID: orders.ID, Stops: []MirrorStop{{Offset: 50}}}}}))
	require.NoError(t, decideOn(f, StopMirrors, StopMirrorsRequest{Link: LinkRef{Name: "a"}, EndLink: true, End: metadata.FailedOver}))
	m := f.image.Partition(metadata.TopicIDPartition{Topic: orders.ID}).Mirror
	require.Equal(t, []any{metadata.MirrorEnded, int64(11), metadata.Truncation{}}, []any{m.State, m.ProducersFrom, m.Truncation})
}
