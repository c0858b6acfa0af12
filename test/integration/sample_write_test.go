package integration_test

import (
	"bytes"
	"flag"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/internal/testutil/golden"
)

var writeSample = flag.Bool("write-sample", false, "write the sample of the newest cluster level")

// sampleRoot is where a sample is made. Brokers store the paths of their directories, and this one says nothing about
// the machine. The tests that read a sample put it elsewhere.
const sampleRoot = "/tmp/ikada-sample"

func TestWriteSample(t *testing.T) {
	if !*writeSample {
		t.Skip("it runs once for each level, with -write-sample")
	}
	golden.RequireOpenLevel(t)
	require.NoError(t, os.Mkdir(sampleRoot, 0o700))
	t.Cleanup(func() { require.NoError(t, os.RemoveAll(sampleRoot)) })

	stopped := prepareSampleBroker(t)
	stopped.settings[1]["log.dirs"] = filepath.Join(sampleRoot, stoppedPart)
	stopped.startAll().adminClient().storeBasicState()
	writeCrashedPart(t, stopped.adminClient())
	stopped.adminClient().storeAuditTopic()
	stopped.stop(1)

	require.NoError(t, os.RemoveAll(filepath.Join(sampleRoot, stoppedPart, "__ballast")))
	requireNoPathOfThisMachine(t, os.DirFS(sampleRoot))
	golden.WriteSample(t, os.DirFS(sampleRoot))
}

func requireNoPathOfThisMachine(t *testing.T, sample fs.FS) {
	for _, name := range filesIn(t, sample) {
		data, err := fs.ReadFile(sample, name)
		require.NoError(t, err)
		for _, dir := range []string{golden.Path(t, "test"), filepath.Dir(t.TempDir()), filepath.Join(os.TempDir(), "brokertest")} {
			require.False(t, bytes.Contains(data, []byte(dir)), "%s names %s", name, dir)
		}
	}
}

// storeBasicState stores what the samples of all levels have.
func (o adminClient) storeBasicState() {
	c, t, ctx := o.cluster, o.t, testContext(o.t)
	c.createTopic("orders", 2, "max.message.bytes=500000")
	c.write(numbered("orders", 2, 20)...)
	c.addUsers("alice")
	c.allow("alice", onTopic(kmsg.ACLOperationRead, "orders"))

	c.createTopic("prices", 1, "cleanup.policy=compact", "segment.ms=1", "min.cleanable.dirty.ratio=0.01", "delete.retention.ms=9000000000000")
	for _, pair := range []string{"a=1", "b=1", "c=1", "a=2", "b", "end=1"} {
		key, value, kept := strings.Cut(pair, "=")
		record := &kgo.Record{Topic: "prices", Key: []byte(key)}
		if kept {
			record.Value = []byte(value)
		}
		c.write(record)
		time.Sleep(10 * time.Millisecond) // so that the next one starts a segment
	}
	eventually.True(t, "the topic is compacted", func() bool { return c.consume("prices", 1)[0].Offset == 2 })

	for group, protocol := range map[string]kgo.Opt{"classic": kgo.Balancers(kgo.CooperativeStickyBalancer()), "modern": kgo.ServerSideBalancer()} {
		member := c.client(protocol, kgo.ConsumerGroup(group), kgo.ConsumeTopics("orders"), kgo.DisableAutoCommit())
		for read := 0; read < 20; {
			fetches := member.PollFetches(ctx)
			require.NoError(t, fetches.Err())
			read += fetches.NumRecords()
		}
		require.NoError(t, member.CommitUncommittedOffsets(ctx))
		member.Close()
	}

	c.createTopic("ledger", 1)
	producer := c.client(kgo.TransactionalID("clerk"), kgo.DefaultProduceTopic("ledger"))
	for _, outcome := range []string{"committed", "aborted", "open"} {
		require.NoError(t, producer.BeginTransaction())
		require.NoError(t, producer.ProduceSync(ctx, kgo.StringRecord(outcome)).FirstErr())
		if outcome != "open" {
			require.NoError(t, producer.EndTransaction(ctx, outcome == "committed"))
		}
	}

	require.NoError(t, c.setQuota("user", "alice", fetchRate, 1000).Err)

	o.causeRaftSnapshot()
	c.createTopic("late", 3)
	require.NoError(t, c.setQuota("client-id", "raw", produceRate, 1).Err)
}

// causeRaftSnapshot lengthens the metadata log until Raft takes a snapshot. What follows is in the log alone.
func (o adminClient) causeRaftSnapshot() {
	const enoughChanges = 520
	ctx := testContext(o.t)
	for i := 1; len(o.filesMatching("__cluster_metadata/snapshots/*[0-9]/state.bin")) == 0; i++ {
		require.NoError(o.t, ctx.Err())
		require.NoError(o.t, o.alterBrokers(fmt.Sprint("message.max.bytes=", 2_000_000+i)))
		if i > enoughChanges {
			time.Sleep(250 * time.Millisecond) // Raft looks at the log's length only now and then.
		}
	}
	require.NoError(o.t, o.alterBrokers("message.max.bytes=2000000"))
}
