package integration_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/metadata"
)

func (l linked) awaitObstacle(text string) {
	l.t.Helper()
	eventually.True(l.t, "the promotion waits because "+text, func() bool {
		stop, err := l.ikada.StopLink(testContext(l.t), admin.StopRequest{Name: linkName})
		require.NoError(l.t, err)
		require.NotEmpty(l.t, stop.Obstacles)
		return strings.Contains(fmt.Sprint(stop.Obstacles), text)
	})
}

func TestAPromotionWaitsUntilNothingCanBeLost(t *testing.T) {
	t.Parallel()
	l := twoClusters(t, 1, 3)
	l.source.createTopic("orders", 1)
	l.source.writeValues("orders", "first")
	member := l.source.client(kgo.ConsumerGroup("readers"), kgo.ConsumeTopics("orders"), kgo.DisableAutoCommit())
	require.NoError(t, member.CommitRecords(testContext(t), member.PollRecords(testContext(t), 1).Records()...))
	commit := l.source.beginWriting("open", "orders", "second")
	l.create()
	l.awaitObstacle("a transaction is open")
	commit(kgo.TryCommit)
	l.awaitObstacle(`group "readers" still has members`)
	require.NoError(t, member.CommitRecords(testContext(t), member.PollRecords(testContext(t), 1).Records()...))
	member.Close()

	l.end(false)
	l.requireSame("orders")
	l.writeValues("orders", "third")
	resumed := l.consume("orders", 1, kgo.ConsumerGroup("readers"))
	require.Equal(t, []any{"third", int64(3)}, []any{string(resumed[0].Value), resumed[0].Offset})
	require.Empty(t, l.verify().Differences)
	l.alterTopic("orders", "retention.ms=-1")

	l.source.writeValues("orders", "late")
	l.awaitLinkProblem("the source has 1 record(s) of topic orders that were written after its promotion")
	repeated, err := l.ikada.StopLink(testContext(t), admin.StopRequest{Name: linkName})
	require.NoError(t, err)
	require.Contains(t, fmt.Sprint(repeated.Warnings), "written after its promotion")
	_, err = l.source.kafka.UpdatePartitions(testContext(t), 2, "orders")
	require.NoError(t, err)
	writeTo(t, l.source.writer(), "orders", 1, "in a later partition")
	l.awaitLinkProblem("the source has 2 record(s) of topic orders")
	l.source.createTopic("later", 1)
	l.await("the later topic is left out", func(link admin.Link) bool { return strings.Contains(fmt.Sprint(link.LeftOut), "topic later") })
	require.NoError(t, l.ikada.DeleteLink(testContext(t), linkName))
	require.Equal(t, []string{"first", "second", "third"}, l.committedValues("orders", 3))
}

func TestAPromotionSeesThatTheSourceIsStillWrittenTo(t *testing.T) {
	t.Parallel()
	l := twoClusters(t, 1, 1)
	l.source.createTopic("orders", 1)
	l.create()
	check := l.source.keepProducing("orders", 0)
	l.awaitObstacle("the source is still being written to")
	check()
	l.end(false)
	l.requireSame("orders")
}

func TestAFailoverLeavesNoReaderHanging(t *testing.T) {
	t.Parallel()
	l := twoClusters(t, 1, 3)
	l.source.createTopic("orders", 2)
	l.source.writeValues("orders", "before")
	l.source.beginWriting("open", "orders", "never committed")
	l.source.writeValues("orders", "behind it")
	l.create()
	l.awaitCopied("orders")
	l.source.kill(1)

	stopped := l.end(true).Mirrors[0].Partitions
	require.Equal(t, []any{int64(3), int32(1), int64(0)}, []any{stopped[0].StopOffset, stopped[0].Aborted, stopped[1].StopOffset})
	l.writeValues("orders", "after")
	require.Equal(t, []string{"before", "behind it", "after"}, l.committedValues("orders", 3))
	l.awaitStatus("the cluster is healthy without its source", func(s admin.Status) bool { return len(s.Problems()) == 0 })
}

func TestAProducerIsNotTakenForAMirroredOneWithItsID(t *testing.T) {
	t.Parallel()
	l := twoClusters(t, 1, 3)
	l.source.createTopic("orders", 1)
	produce := func(o adminClient, value string, epoch int16, sequence int32) (offset int64) {
		b := batchOf(value)
		b.SetProducer(7, epoch, sequence)
		eventually.NoError(t, func(context.Context) error {
			conn := o.dial(o.partitions("orders")[0].Leader)
			defer conn.Close()
			result := conn.produce(produceRequest("orders", 0, b))
			if offset = result.BaseOffset; result.ErrorCode != 0 {
				return fmt.Errorf("the error code is %d", result.ErrorCode)
			}
			return nil
		})
		return offset
	}
	for sequence := range int32(3) {
		produce(l.source, "mirrored", 0, sequence)
	}
	l.create()
	l.awaitCopied("orders")
	l.end(true)
	require.EqualValues(t, 3, produce(l.adminClient, "new", 0, 0))
	leader := l.partitions("orders")[0].Leader
	l.stop(leader)
	require.EqualValues(t, 4, produce(l.adminClient, "newer", 0, 1), "a follower has forgotten the mirrored batches too")
	require.EqualValues(t, 3, produce(l.adminClient, "new", 0, 0), "a true duplicate is still recognized")

	for _, id := range l.running() {
		given := call[*kmsg.InitProducerIDResponse](l.dial(id), &kmsg.InitProducerIDRequest{Version: 1})
		require.GreaterOrEqual(t, given.ProducerID, metadata.LinkedProducerIDs)
	}
}

// reverse makes l's source its mirror, and returns the clusters in their new roles.
func (l linked) reverse() linked {
	l.t.Helper()
	back := linked{l.source, l.adminClient}
	require.NoError(l.t, back.ikada.ReverseLink(testContext(l.t), back.request()))
	link := back.await("every log is settled", func(link admin.Link) bool {
		// A topic that only the other cluster has may be copying already.
		return allPartitions(link, func(p admin.MirrorPartition) bool { return p.Settled }) &&
			!allPartitions(link, func(p admin.MirrorPartition) bool { return p.State != admin.MirrorReversing })
	})
	require.NoError(l.t, back.ikada.FinishReversal(testContext(l.t), admin.SavedTails{Name: linkName, Topics: link.Mirrors}))
	return back
}

func TestAReversalReplacesWhatTheOldSourceHadBeyondTheFailover(t *testing.T) {
	t.Parallel()
	l := twoClusters(t, 3, 1, "log.cleaner.backoff.ms=20")
	l.source.createTopic("orders", 1)
	l.source.createTopic("state", 1, quickCompaction...)
	l.source.writeValues("orders", "shared")
	l.source.writeValues("state", "key=shared")
	commit := l.source.beginWriting("torn", "orders", "committed only at the old source")
	l.create()
	l.awaitCopied("orders", "state")
	l.end(true)
	commit(kgo.TryCommit)
	l.source.writeValues("orders", "unmirrored", "unmirrored too", "and this")
	l.source.writeValues("state", "key=unmirrored")
	l.compactAll("state", 1)
	l.source.commitOffset("readers", "orders", 6)
	l.writeValues("orders", "after the failover")
	l.commitOffset("readers", "orders", 1)
	l.createTopic("new", 1)
	absent := l.source.partitions("orders")[0].Replicas[2]
	l.source.stop(absent)

	back := l.reverse()
	back.start(absent)
	for _, topic := range []string{"orders", "state", "new"} {
		back.requireSame(topic)
	}
	back.awaitOffset("readers", "orders", 1)
	back.awaitNoReassignments()
	require.NoError(t, back.reassign("orders", absent))
	back.awaitPartition("orders", absent, absent)
	back.requireSame("orders")
	require.Equal(t, []string{"shared", "after the failover"}, back.committedValues("orders", 2))
	l.await("the old source's records are accounted for", func(link admin.Link) bool { return len(link.Problems)+len(link.LeftOut) == 0 })

	back.end(false)
	back.writeValues("orders", "home again")
	require.ErrorContains(t, back.ikada.ReverseLink(testContext(t), back.request()), "promoted here more recently")
	again := back.reverse()
	again.requireSame("orders")
	require.Empty(t, again.verify().Differences)
}

func TestATransactionOutlastsAReversalThatIsGivenUp(t *testing.T) {
	t.Parallel()
	l := twoClusters(t, 1, 1)
	l.source.createTopic("orders", 1)
	l.create()
	l.end(true)
	commit := l.source.beginWriting("open", "orders", "in a transaction")
	back := linked{l.source, l.adminClient}
	require.NoError(t, back.ikada.ReverseLink(testContext(t), back.request()))
	back.end(true)
	commit(kgo.TryCommit)
	back.writeValues("orders", "after it")
	require.Equal(t, []string{"in a transaction"}, back.committedValues("orders", 1)[:1])
}

func TestAReversalTrustsNothingOfAPartitionThatHadHalted(t *testing.T) {
	t.Parallel()
	l := twoClusters(t, 1, 1)
	l.source.createTopic("orders", 1)
	l.source.writeValues("orders", "shared")
	dir, backup := l.source.settings[1]["log.dirs"], t.TempDir()
	l.source.stop(1)
	require.NoError(t, os.CopyFS(backup, os.DirFS(dir)))
	l.source.start(1)
	l.source.writeValues("orders", "only at the mirror")
	l.create()
	l.awaitCopied("orders")
	l.setPaused(true)
	l.source.stop(1)
	require.NoError(t, os.RemoveAll(dir))
	require.NoError(t, os.CopyFS(dir, os.DirFS(backup)))
	l.source.start(1)
	l.source.writeValues("orders", "only at the source")
	l.setPaused(false)
	l.awaitLinkProblem("halted")
	require.True(t, l.end(true).Mirrors[0].Partitions[0].WasHalted)

	back := l.reverse()
	back.await("it copies", func(link admin.Link) bool { return link.Mirrors[0].State == admin.MirrorCopying })
	back.requireSame("orders")
}
