package integration_test

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/testutil/eventually"
)

func TestSettingsTakeEffectOnEveryBrokerWhileItRuns(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	o, ctx := c.adminClient(), testContext(t)
	o.createOn("t", []int32{1, 2, 3}, []int32{2, 3, 1})
	await := func(partition int32, want int16) {
		t.Helper()
		conn := c.dial(partition + 1)
		eventually.True(t, "the setting applies", func() bool {
			return conn.produce(produceRequest("t", partition, batchOf(strings.Repeat("x", 2000)))).ErrorCode == want
		})
	}
	tooLarge := kerr.MessageTooLarge.Code

	require.NoError(t, o.alterBrokers("message.max.bytes=1000"))
	await(0, tooLarge)
	await(1, tooLarge)
	require.NoError(t, o.alterBrokers("message.max.bytes=5000", 2))
	await(1, 0)
	await(0, tooLarge)
	o.alterTopic("t", "max.message.bytes=5000")
	await(0, 0)

	require.NoError(t, o.altered(o.kafka.ValidateAlterTopicConfigs(ctx, configChanges("max.message.bytes=10"), "t")))
	await(0, 0)
	// AlterConfigs drops the overrides that it does not repeat.
	require.NoError(t, o.altered(o.kafka.AlterTopicConfigsState(ctx, configChanges("retention.ms=1000000"), "t")))
	await(0, tooLarge)
	require.NoError(t, o.alterBrokers("message.max.bytes"))

	c.stop(3)
	await(0, 0)
	require.NoError(t, o.alterBrokers("min.insync.replicas=3"))
	await(0, kerr.NotEnoughReplicas.Code)
	o.alterTopic("t", "min.insync.replicas=2")
	await(0, 0)

	require.ErrorIs(t, o.alterBrokers("log.dirs=/elsewhere", 1), kerr.InvalidRequest)
	require.ErrorIs(t, o.altered(o.kafka.AlterTopicConfigs(ctx, configChanges("retention.ms=1", "retention.ms=2"), "t")), kerr.InvalidRequest)
	require.ErrorIs(t, o.altered(o.kafka.AlterTopicConfigs(ctx, []kadm.AlterConfig{{Name: "retention.ms"}}, "t")), kerr.InvalidRequest)
}

func TestAddedPartitionsAreServedAndDescribed(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	o, ctx, conn := c.adminClient(), testContext(t), c.dial(1)
	c.createTopic("t", 1)
	c.createTopic("other", 1)
	grown, err := o.kafka.ValidateUpdatePartitions(ctx, 9, "t")
	require.NoError(t, errors.Join(err, grown.Error()))
	grown, err = o.kafka.UpdatePartitions(ctx, 3, "t", "missing")
	require.NoError(t, errors.Join(err, grown["t"].Err))
	require.ErrorIs(t, grown["missing"].Err, kerr.UnknownTopicOrPartition)
	require.Len(t, o.partitions("t"), 3)
	batch := batchOf("v")
	conn.mustProduce("t", 2, batch)

	dirs := call[*kmsg.DescribeLogDirsResponse](conn, &kmsg.DescribeLogDirsRequest{
		Version: 4, Topics: []kmsg.DescribeLogDirsRequestTopic{{Topic: "t", Partitions: []int32{2, 7}}},
	}).Dirs
	require.Equal(t, c.settings[1]["log.dirs"], dirs[0].Dir)
	require.Positive(t, dirs[0].UsableBytes)
	require.Equal(t, []kmsg.DescribeLogDirsResponseDirTopic{
		{Topic: "t", Partitions: []kmsg.DescribeLogDirsResponseDirTopicPartition{{Partition: 2, Size: int64(len(batch))}}},
	}, dirs[0].Topics)
	require.Len(t, call[*kmsg.DescribeLogDirsResponse](conn, &kmsg.DescribeLogDirsRequest{Version: 1}).Dirs[0].Topics, 2)

	require.Equal(t, []kmsg.ListConfigResourcesResponseConfigResource{{Name: "1", Type: 4}, {Name: "1", Type: 8}, {Name: "other", Type: 2}, {Name: "t", Type: 2}},
		call[*kmsg.ListConfigResourcesResponse](conn, &kmsg.ListConfigResourcesRequest{Version: 1}).ConfigResources)
}

// A broker's setting is applied to every replica, which takes a while with many.
func TestABrokerSettingIsDescribedAsSoonAsItIsChanged(t *testing.T) {
	t.Parallel()
	c, ctx := newCluster(t, 1), testContext(t)
	c.createTopic("wide", 500)
	admin := kadm.NewClient(c.client())
	for i := range 20 {
		value := strconv.Itoa(100_000 + i)
		_, err := admin.AlterBrokerConfigs(ctx, []kadm.AlterConfig{{Name: "log.retention.ms", Value: &value}})
		require.NoError(t, err)
		described, err := admin.DescribeBrokerConfigs(ctx, 1)
		require.NoError(t, err)
		at := slices.IndexFunc(described[0].Configs, func(c kadm.Config) bool { return c.Key == "log.retention.ms" })
		require.Equal(t, value, described[0].Configs[at].MaybeValue())
	}
}
