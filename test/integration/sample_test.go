package integration_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/scram"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/audit"
	"github.com/ikada-io/ikada/internal/version"
)

func TestTheDataOfEachClusterLevelOpensIntact(t *testing.T) {
	t.Parallel()
	for level := int32(1); level <= version.MaxLevel; level++ {
		t.Run(fmt.Sprint(level), func(t *testing.T) {
			t.Parallel()
			c := openSample(t, level)
			for _, entry := range c.logs.All() {
				require.False(t, entry.Level >= zap.WarnLevel && entry.LoggerName != "" || strings.Contains(entry.Message, "unclean"), entry.Message)
			}
			status, err := c.adminClient().ikada.Status(testContext(t))
			require.NoError(t, err)
			want := [3]int{int(level), 6, 9}
			if level >= version.LevelAudit {
				want[1], want[2] = want[1]+1, want[2]+int(audit.Kinds)
			}
			require.Equal(t, want, [3]int{int(status.Level), status.Topics, status.Partitions})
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
