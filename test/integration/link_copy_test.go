package integration_test

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
)

func TestALinkCopiesEveryBatchAtItsOffset(t *testing.T) {
	t.Parallel()
	l := twoClusters(t, 1, 3)
	l.source.createTopic("orders", 3)
	writeTo(t, l.source.writer(kgo.ProducerBatchCompression(kgo.ZstdCompression())), "orders", 1, strings.Repeat("compressed", 100), "b")
	l.source.writeValues("orders", "deleted", "deleted too", "first")
	l.source.beginWriting("aborting", "orders", "aborted")(kgo.TryAbort)
	l.source.beginWriting("committing", "orders", "committed")(kgo.TryCommit)
	require.NoError(t, l.source.deleteBefore("orders", 2))
	l.source.createTopic("emptied", 1)
	l.source.writeValues("emptied", "a", "b", "c")
	require.NoError(t, l.source.deleteBefore("emptied", 3))

	plan := l.create()
	require.Len(t, plan.Topics, 2, "the internal topics are left out")
	l.requireSame("orders")
	l.requireSame("emptied")
	require.ElementsMatch(t, []string{"first", "committed", strings.Repeat("compressed", 100), "b"}, l.committedValues("orders", 4))
	require.Len(t, l.partitions("orders")[0].ISR, 3)

	l.source.createTopic("later", 1)
	_, err := l.source.kafka.UpdatePartitions(testContext(t), 4, "orders")
	require.NoError(t, err)
	writeTo(t, l.source.writer(), "orders", 3, "in a new partition")
	l.source.writeValues("later", "in a new topic")
	l.source.writeValues("emptied", "d")
	require.NoError(t, l.source.deleteBefore("orders", 3))
	for _, topic := range []string{"orders", "later", "emptied"} {
		l.requireSame(topic)
	}
	require.Empty(t, l.verify().Differences)
	l.await("nothing is left", func(link admin.Link) bool { return link.Lag == admin.Lag{} && len(link.Problems) == 0 })
}

func TestAMirrorRefusesWhatItsSourceDecides(t *testing.T) {
	t.Parallel()
	l := twoClusters(t, 1, 1)
	l.source.createTopic("orders", 1)
	l.source.writeValues("orders", "a")
	l.create()
	l.awaitCopied("orders")

	refused := l.dial(1).produce(produceRequest("orders", 0, batchOf("b")))
	requireCode(t, kerr.PolicyViolation, refused.ErrorCode)
	require.Contains(t, *refused.ErrorMessage, "read-only mirror")
	require.ErrorIs(t, l.deleteBefore("orders", 1), kerr.PolicyViolation)
	grown, err := l.kafka.UpdatePartitions(testContext(t), 2, "orders")
	require.NoError(t, err)
	require.ErrorIs(t, grown.Error(), kerr.PolicyViolation)
	require.ErrorIs(t, l.altered(l.kafka.AlterTopicConfigs(testContext(t), configChanges("retention.ms=1"), "orders")), kerr.PolicyViolation)
	require.ErrorContains(t, l.ikada.DeleteLink(testContext(t), linkName), "still mirrors topic orders")

	l.alterTopic("orders", "min.insync.replicas=1")
	l.source.alterTopic("orders", "max.message.bytes=5000")
	eventually.True(t, "the setting is copied", func() bool { return l.overrides("orders")["max.message.bytes"] == "5000" })
	require.Equal(t, "1", l.overrides("orders")["min.insync.replicas"], "the local setting stays")
	l.requireSame("orders")
}

func TestAMirrorKeepsWhatItsSourceKeeps(t *testing.T) {
	t.Parallel()
	l := linked{
		newCluster(t, 1, quickSync, "log.retention.ms=1", "log.roll.ms=1", "log.retention.check.interval.ms=20", "log.cleanup.policy=compact,delete").adminClient(),
		newCluster(t, 1, "log.retention.hours=9999").adminClient(),
	}
	l.source.createTopic("inherits", 1, "min.insync.replicas=1")
	l.source.createTopic("overdue", 1, "retention.ms=1") // The source looks at its retention only every five minutes.
	l.createTopic("own", 1)
	l.source.writeValues("inherits", "k=1", "k=2", "k=3")
	l.source.writeValues("overdue", "k=1", "k=2", "k=3")
	l.writeValues("own", "k=1", "k=2", "k=3")
	require.Contains(t, fmt.Sprint(l.create().LeftOut), "min.insync.replicas=1 of topic inherits")
	l.awaitCopied("inherits", "overdue")
	l.writeValues("own", "k=4")
	eventually.True(t, "retention has run since", func() bool { bounds, _ := l.bounds(testContext(t), "own"); return bounds[0][0] == 4 })
	l.requireSame("overdue")
	require.Subset(t, l.overrides("inherits"), map[string]string{"retention.ms": "35996400000", "retention.bytes": "-1", "cleanup.policy": "delete"})
	require.NotContains(t, l.overrides("inherits"), "min.insync.replicas")
}

// compactAll waits until compaction has left count batches with records at the source.
func (l linked) compactAll(topic string, count int) {
	l.t.Helper()
	eventually.True(l.t, "the source has compacted", func() bool { return len(l.source.batches(topic, 0)) == count })
}

var quickCompaction = []string{"cleanup.policy=compact", "max.compaction.lag.ms=10", "min.cleanable.dirty.ratio=0"}

func TestALinkKeepsTheGapsOfCompactionThroughKills(t *testing.T) {
	t.Parallel()
	l := twoClusters(t, 1, 3, "log.cleaner.backoff.ms=20")
	l.source.createTopic("state", 1, quickCompaction...)
	l.source.writeValues("state", "a=1", "b=1", "a=2", "c=1", "a=3", "b=2")
	l.compactAll("state", 3)
	l.create()
	l.requireSame("state")
	for round := range 2 {
		leader := l.partitions("state")[0].Leader
		l.kill(leader)
		l.source.writeValues("state", fmt.Sprint("a=round ", round), fmt.Sprint("d=", round))
		l.start(leader)
		l.awaitCopied("state")
		l.awaitNoReassignments()
	}
	l.compactAll("state", 4)
	eventually.True(t, "the mirror has compacted too", func() bool { return len(l.batches("state", 0)) == 4 })
	l.requireSame("state")
	eventually.True(t, "nothing differs", func() bool { return len(l.verify().Differences) == 0 })
}

func TestAMirrorFollowsASourceThatHasDeletedWhatItLacks(t *testing.T) {
	t.Parallel()
	l := twoClusters(t, 1, 1)
	l.source.createTopic("orders", 1)
	end := l.source.beginWriting("open", "orders", "copied")
	l.create()
	l.awaitCopied("orders")
	l.setPaused(true)
	end(kgo.TryCommit)
	eventually.True(t, "the marker is written", func() bool { return len(l.source.batches("orders", 0)) == 2 })
	l.source.writeValues("orders", "missed", "kept")
	require.NoError(t, l.source.deleteBefore("orders", 3))
	require.Contains(t, fmt.Sprint(l.verify().Differences), "which the mirror lacks")
	l.setPaused(false)
	l.requireSame("orders")
	require.Equal(t, []string{"kept"}, l.committedValues("orders", 1), "the missed marker holds no reader back")
}

func TestALinkOutlastsItsSource(t *testing.T) {
	t.Parallel()
	l := twoClusters(t, 3, 1)
	l.source.createTopic("orders", 3)
	l.create()
	for id := range int32(3) {
		l.source.kill(id + 1)
		for partition := range int32(3) {
			writeTo(t, l.source.writer(), "orders", partition, fmt.Sprint("without ", id+1))
		}
		l.source.start(id + 1)
	}
	l.requireSame("orders")
	require.NoError(t, l.source.brokers.StopBrokers(1, 2, 3))
	l.awaitLinkProblem("does not answer")
	l.await("the lag grows", func(link admin.Link) bool { return link.Lag.Seconds > 0 && link.Lag.Unknown == 3 })
	require.NoError(t, l.source.brokers.StartBrokers(1, 2, 3))
	l.source.writeValues("orders", "back")
	l.requireSame("orders")
	l.await("the problem is gone", func(link admin.Link) bool { return len(link.Problems) == 0 })
}

func TestATopicThatIsDeletedOrCreatedAgainLeavesItsMirrorWhole(t *testing.T) {
	t.Parallel()
	l := twoClusters(t, 1, 1)
	l.source.createTopic("orders", 1, "retention.ms=-1")
	l.source.writeValues("orders", "old")
	l.create()
	l.awaitCopied("orders")
	_, err := l.source.kafka.DeleteTopic(testContext(t), "orders")
	require.NoError(t, err)
	l.awaitLinkProblem("does not exist at the source")

	l.source.createTopic("orders", 2, "retention.ms=1000000")
	l.source.writeValues("orders", "new", "newer")
	l.awaitLinkProblem("halted, because the topic was deleted and created again")
	l.awaitStatus("the cluster is not healthy", func(s admin.Status) bool { return strings.Contains(fmt.Sprint(s.Problems()), "halted") })
	require.Contains(t, fmt.Sprint(l.verify().Differences), "created again")
	require.Equal(t, []string{"old"}, l.committedValues("orders", 1))
	require.Equal(t, "-1", l.overrides("orders")["retention.ms"])
	require.Len(t, l.partitions("orders"), 1)

	_, err = l.kafka.DeleteTopic(testContext(t), "orders")
	require.NoError(t, err)
	l.requireSame("orders")
}

func TestASourceThatHasLostRecordsHaltsItsMirror(t *testing.T) {
	t.Parallel()
	l := twoClusters(t, 1, 1)
	topics := []string{"shorter", "rewritten", "whole"}
	for _, topic := range topics {
		l.source.createTopic(topic, 1)
		l.source.writeValues(topic, "in the backup")
	}
	dir, backup := l.source.settings[1]["log.dirs"], t.TempDir()
	l.source.stop(1)
	require.NoError(t, os.CopyFS(backup, os.DirFS(dir)))
	l.source.start(1)
	l.source.writeValues("shorter", "lost")
	l.source.writeValues("rewritten", "lost")
	l.create()
	l.awaitCopied(topics...)
	l.setPaused(true)
	l.source.stop(1)
	require.NoError(t, os.RemoveAll(dir))
	require.NoError(t, os.CopyFS(dir, os.DirFS(backup)))
	l.source.start(1)
	l.source.writeValues("rewritten", "in its place", "after it")
	l.source.writeValues("whole", "next")
	l.source.commitOffset("readers", "rewritten", 1)
	l.source.commitOffset("readers", "whole", 1)

	for range 2 { // Resuming finds the same again.
		l.setPaused(false)
		l.awaitLinkProblem("shorter-0: halted, because the source's log ends at offset 1, and the mirror's at 2")
		l.awaitLinkProblem("rewritten-0: halted, because the source's record at offset 1 is not the one that was copied")
	}
	l.requireSame("whole")
	require.Equal(t, []string{"in the backup", "lost"}, l.committedValues("rewritten", 2))
	differences := fmt.Sprint(l.verify().Differences)
	require.Contains(t, differences, "rewritten-0: the batch at offset 1 differs")
	require.Contains(t, differences, "shorter-0: the mirror has the offsets from 1 up to 2")
	l.awaitOffset("readers", "whole", 1)
	offsets, err := l.kafka.FetchOffsets(testContext(t), "readers")
	require.NoError(t, err)
	require.NotContains(t, offsets, "rewritten", "its offsets stand for other records")
	stop, err := l.ikada.StopLink(testContext(t), admin.StopRequest{Name: linkName})
	require.NoError(t, err)
	require.Contains(t, fmt.Sprint(stop.Obstacles), "halted")
}

func TestGroupsOffsetsFollowTheSourceUntilTheyAreCommittedHere(t *testing.T) {
	t.Parallel()
	l := twoClusters(t, 1, 3)
	l.source.createTopic("orders", 1)
	l.source.writeValues("orders", "a", "b", "c", "d")
	l.source.commitOffset("readers", "orders", 3)
	l.source.commitOffset("beyond", "orders", 50)
	l.create()
	copied := l.awaitOffset("readers", "orders", 3)
	require.Equal(t, []any{"of readers", int32(-1)}, []any{copied.Metadata, copied.LeaderEpoch})
	l.awaitOffset("beyond", "orders", 4)
	l.source.commitOffset("readers", "orders", 1)
	l.awaitOffset("readers", "orders", 1)

	l.commitOffset("readers", "orders", 2)
	require.Contains(t, fmt.Sprint(l.verify().Differences), `group "readers" has other offsets`)
	l.awaitOffset("readers", "orders", 2)
	l.source.commitOffset("readers", "orders", 4)
	l.awaitOffset("readers", "orders", 4)
}

func TestTheLagInSecondsOutlastsAResumptionAndARestart(t *testing.T) {
	t.Parallel()
	l := twoClusters(t, 1, 1)
	l.source.createTopic("orders", 1)
	l.create()
	l.await("it has caught up", func(link admin.Link) bool { return link.Lag == admin.Lag{} })
	l.setPaused(true)
	l.source.stop(1)
	before := l.await("it is far behind", func(link admin.Link) bool { return link.Lag.Seconds > 6 }).Lag.Seconds
	for _, change := range []func(){func() { l.setPaused(false) }, func() { l.stop(1); l.start(1) }} {
		change()
		after := l.await("it has tried its source", func(link admin.Link) bool { return link.Mirrors[0].Partitions[0].Problem != "" })
		require.GreaterOrEqual(t, after.Lag.Seconds, before)
	}
}
