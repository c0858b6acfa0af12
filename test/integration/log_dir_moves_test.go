package integration_test

import (
	"strconv"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/testutil/eventually"
)

// newTwoDirCluster starts n brokers with two log directories each.
func newTwoDirCluster(t *testing.T, n int32, settings ...string) adminClient {
	c := prepareCluster(t, n, settings...)
	for _, own := range c.settings {
		own["log.dirs"] += "," + t.TempDir()
	}
	return c.startAll().adminClient()
}

func (c *cluster) logDir(id int32, index int) string {
	return strings.Split(c.settings[id]["log.dirs"], ",")[index]
}

// moveReplica returns the broker's answer for partition 0.
func (o adminClient) moveReplica(id int32, topic, dir string) error {
	o.t.Helper()
	results, err := o.kafka.AlterBrokerReplicaLogDirs(testContext(o.t), id, kadm.AlterReplicaLogDirsReq{dir: {topic: {0: {}}}})
	require.NoError(o.t, err)
	return results[topic][0].Err
}

func (o adminClient) describeDirs(id int32) kadm.DescribedLogDirs {
	o.t.Helper()
	dirs, err := o.kafka.DescribeBrokerLogDirs(testContext(o.t), id, nil)
	require.NoError(o.t, err)
	return dirs
}

func TestAlterReplicaLogDirsAnswersAsKafkaDoes(t *testing.T) {
	t.Parallel()
	o := newTwoDirCluster(t, 2, "replica.alter.log.dirs.io.max.bytes.per.second=1")
	first, second := o.logDir(1, 0), o.logDir(1, 1)

	// A directory is remembered for a replica that does not exist yet.
	require.ErrorIs(t, o.moveReplica(1, "own", second), kerr.UnknownTopicOrPartition)
	o.createOn("own", []int32{1})
	o.createOn("remote", []int32{2})
	require.ErrorIs(t, o.moveReplica(1, "remote", second), kerr.ReplicaNotAvailable)
	require.NoError(t, o.reassign("remote", 1))
	o.awaitPartition("remote", 1, 1)
	require.Len(t, o.describeDirs(1)[second].Topics, 2)

	o.fill("own", 2)
	require.ErrorIs(t, o.moveReplica(1, "own", o.logDir(2, 0)), kerr.LogDirNotFound)
	require.NoError(t, o.moveReplica(1, "own", first))
	dirs := o.describeDirs(1)
	current, future := dirs[second].Topics["own"][0], dirs[first].Topics["own"][0]
	require.True(t, future.IsFuture && !current.IsFuture)
	require.Equal(t, []int64{0, 2}, []int64{current.OffsetLag, future.OffsetLag})
	require.Less(t, future.Size, current.Size)
	require.NoError(t, o.moveReplica(1, "own", second))
	require.Empty(t, o.describeDirs(1)[first].Topics)

	require.NoError(t, o.alterBrokers("cordoned.log.dirs="+first, 1))
	require.ErrorIs(t, o.moveReplica(1, "own", first), kerr.InvalidReplicaAssignment)
	o.createOn("new", []int32{1})
	dirs = o.describeDirs(1)
	require.True(t, dirs[first].IsCordoned && !dirs[second].IsCordoned)
	require.Empty(t, dirs[first].Topics)
}

func TestMovesAndCordonsNeedTheirLevel(t *testing.T) {
	t.Parallel()
	o := openSample(t, 2).adminClient()
	require.ErrorIs(t, o.moveReplica(1, "any", o.logDir(1, 0)), kerr.UnsupportedVersion)
	o.awaitLog("moves between log directories need cluster level 3.*ikada cluster upgrade finalize")
	require.ErrorIs(t, o.alterBrokers("cordoned.log.dirs=", 1), kerr.UnsupportedVersion)
}

func TestReplicasMoveUnderTrafficWithoutAChangeOfLeader(t *testing.T) {
	t.Parallel()
	o := newTwoDirCluster(t, 2, "transaction.state.log.num.partitions=1", "log.segment.bytes=1048576")
	o.createOn("replicated", []int32{1, 2})
	o.createOn("alone", []int32{1})
	o.createOn("transactional", []int32{2, 1})
	o.fill("replicated", 15)
	checks := []func(){o.keepProducing("replicated", 15), o.keepProducing("alone", 0)}

	producer, ctx, transactions := o.client(kgo.TransactionalID("moving")), testContext(t), 0
	transact := func(during func()) {
		assert.NoError(t, producer.BeginTransaction())
		assert.NoError(t, producer.ProduceSync(ctx, &kgo.Record{Topic: "transactional", Key: []byte(strconv.Itoa(transactions))}).FirstErr())
		during()
		assert.NoError(t, producer.EndTransaction(ctx, transactions%2 == 0))
		transactions++
	}
	moveAll := func(id int32, index int) {
		dir, request := o.logDir(id, index), kadm.AlterReplicaLogDirsReq{}
		o.describeDirs(id).EachPartition(func(p kadm.DescribedLogDirPartition) { request.Add(dir, kadm.TopicsSet{p.Topic: {p.Partition: {}}}) })
		results, err := o.kafka.AlterBrokerReplicaLogDirs(ctx, id, request)
		assert.NoError(t, err)
		results.Each(func(r kadm.AlterReplicaLogDirsResponse) { assert.NoError(t, r.Err) })
	}
	for round := range 5 {
		transact(func() {
			var brokers sync.WaitGroup
			for id := range o.settings {
				brokers.Go(func() { moveAll(id, round%2) })
			}
			brokers.Wait()
			for id := range o.settings {
				eventually.True(t, "the other directory is empty", func() bool { return len(o.describeDirs(id)[o.logDir(id, 1-round%2)].Topics) == 0 })
			}
		})
	}
	for _, check := range checks {
		check()
	}
	for _, topic := range []string{"replicated", "alone", "transactional"} {
		p := o.partitions(topic)[0]
		require.Zero(t, p.LeaderEpoch, topic)
		require.ElementsMatch(t, p.Replicas, p.ISR, topic)
	}
	o.kill(1)
	o.start(1)
	var keys []string
	for _, record := range o.consume("transactional", 3, kgo.FetchIsolationLevel(kgo.ReadCommitted())) {
		keys = append(keys, string(record.Key))
	}
	require.Equal(t, []string{"0", "2", "4"}, keys)
	for _, check := range checks {
		check()
	}
	require.NotRegexp(t, "gave up moving|cannot copy from the leader|corrupt", o.logged())
}
