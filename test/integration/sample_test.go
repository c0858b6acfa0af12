package integration_test

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/internal/version"
)

// testdata has a broker's data directory for each cluster level, written by the commit that fixed the level.

var writeSample = flag.Bool("write-sample", false, "write the data directory of the newest level")

func sampleDir(level int32) string { return filepath.Join("testdata", fmt.Sprint("level", level)) }

// prepareSampleBroker prepares a broker on which nothing expires, however old the sample is.
func prepareSampleBroker(t *testing.T) *cluster {
	const never = "2000000000"
	c := prepareCluster(t, 1, "listener.security.protocol.map=PLAINTEXT:SASL_PLAINTEXT", "sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
		"authorizer.class.name=standard", "cluster.admin.user=admin", "cluster.admin.password="+passwordOf("admin"),
		"offsets.topic.num.partitions=1", "transaction.state.log.num.partitions=1", "log.cleaner.backoff.ms=10",
		"log.retention.ms=-1", "offsets.retention.minutes="+never, "transaction.abort.timed.out.transaction.cleanup.interval.ms="+never)
	c.login = c.as("admin")
	return c
}

func TestWriteSample(t *testing.T) {
	if !*writeSample {
		t.Skip("it runs once for each level, with -write-sample")
	}
	c := prepareSampleBroker(t).startAll()
	admin, ctx, dir := kadm.NewClient(c.client()), testContext(t), c.settings[1]["log.dirs"]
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

	// Raft takes a snapshot once its log is long enough. What follows is in the log alone.
	for i := 0; ; i++ {
		if snapshots, _ := filepath.Glob(filepath.Join(dir, "__cluster_metadata", "snapshots", "*[0-9]", "state.bin")); snapshots != nil {
			break
		} else if i > 520 {
			require.NoError(t, ctx.Err())
			time.Sleep(100 * time.Millisecond)
			continue
		}
		_, err := admin.AlterBrokerConfigs(ctx, []kadm.AlterConfig{{Name: "message.max.bytes", Value: new(strconv.Itoa(2_000_520 - i))}})
		require.NoError(t, err)
	}
	c.createTopic("late", 3)
	require.NoError(t, c.setQuota("client-id", "raw", produceRate, 1).Err)
	c.stop(1)
	require.NoError(t, os.CopyFS(sampleDir(version.MaxLevel), os.DirFS(dir)))
}

func openSample(t *testing.T, level int32) *cluster {
	c := prepareSampleBroker(t)
	require.NoError(t, os.CopyFS(c.settings[1]["log.dirs"], os.DirFS(sampleDir(level))))
	return c.startAll()
}

func TestTheDataOfEachClusterLevelOpensIntact(t *testing.T) {
	t.Parallel()
	for level := int32(1); level <= version.MaxLevel; level++ {
		t.Run(fmt.Sprint(level), func(t *testing.T) {
			c := openSample(t, level)
			for _, entry := range c.logs.All() {
				require.False(t, entry.Level >= zap.WarnLevel && entry.LoggerName != "" || strings.Contains(entry.Message, "unclean"), entry.Message)
			}
			status, err := c.adminClient().ikada.Status(testContext(t))
			require.NoError(t, err)
			require.Equal(t, [3]int{int(level), 6, 9}, [3]int{int(status.Level), status.Topics, status.Partitions})
			c.requireSampleRecords()
			c.requireSampleSettingsAndOffsets()
			c.requireSampleAccess()
			c.requireSampleTransactions()
			if level >= 2 {
				c.requireSampleQuotas()
			}
		})
	}
}

func describeRecords(records []*kgo.Record) (lines []string) {
	for _, r := range records {
		lines = append(lines, fmt.Sprintf("%d@%d %s=%s", r.Partition, r.Offset, r.Key, r.Value))
	}
	return lines
}

func (c *cluster) requireSampleRecords() {
	orders := numbered("orders", 2, 22)
	for i, r := range orders {
		r.Offset = int64(i / 2)
	}
	want := describeRecords(orders)
	c.write(orders[20:]...)
	require.ElementsMatch(c.t, want, describeRecords(c.consume("orders", 22)))
	require.Equal(c.t, []string{"0@2 c=1", "0@3 a=2", "0@4 b=", "0@5 end=1"}, describeRecords(c.consume("prices", 4)))
}

func (c *cluster) requireSampleSettingsAndOffsets() {
	admin, ctx := kadm.NewClient(c.client()), testContext(c.t)
	for topic, want := range map[string]string{"orders": "500000", "late": "2000000"} {
		described, err := admin.DescribeTopicConfigs(ctx, topic)
		require.NoError(c.t, err)
		values := map[string]string{}
		for _, setting := range described[0].Configs {
			values[setting.Key] = setting.MaybeValue()
		}
		require.Equal(c.t, want, values["max.message.bytes"])
	}
	for _, group := range []string{"classic", "modern"} {
		offsets, err := admin.FetchOffsets(ctx, group)
		require.NoError(c.t, err)
		require.Equal(c.t, [2]int64{10, 10}, [2]int64{offsets["orders"][0].At, offsets["orders"][1].At})
	}
}

func (c *cluster) requireSampleAccess() {
	login := scram.Auth{User: "alice", Pass: passwordOf("alice")}
	for _, mechanism := range []kgo.Opt{kgo.SASL(login.AsSha256Mechanism()), kgo.SASL(login.AsSha512Mechanism())} {
		visible, err := kadm.NewClient(c.clientWith(mechanism)).ListTopics(testContext(c.t))
		require.NoError(c.t, err)
		require.Equal(c.t, []string{"orders"}, visible.Names())
	}
}

func (c *cluster) requireSampleTransactions() {
	admin, ctx := kadm.NewClient(c.client()), testContext(c.t)
	described, err := admin.DescribeTransactions(ctx, "clerk")
	require.NoError(c.t, err)
	open := described["clerk"]
	require.Equal(c.t, "Ongoing", open.State)
	stable, err := admin.ListCommittedOffsets(ctx, "ledger")
	require.NoError(c.t, err)
	require.EqualValues(c.t, 4, stable["ledger"][0].Offset)
	c.mustRequest(&kmsg.EndTxnRequest{TransactionalID: "clerk", ProducerID: open.ProducerID, ProducerEpoch: open.ProducerEpoch, Commit: true})
	require.Equal(c.t, []string{"0@0 =committed", "0@4 =open"}, describeRecords(c.consume("ledger", 2, kgo.FetchIsolationLevel(kgo.ReadCommitted()))))
}

func (c *cluster) requireSampleQuotas() {
	quotas, err := kadm.NewClient(c.client()).DescribeClientQuotas(testContext(c.t), false, nil)
	require.NoError(c.t, err)
	require.Equal(c.t, "[{{client-id=raw} [producer_byte_rate=1.000000]} {{user=alice} [consumer_byte_rate=1000.000000]}]", fmt.Sprint(quotas))
	require.Positive(c.t, c.dial(1).as("admin").produceBytes("orders", 100))
}
