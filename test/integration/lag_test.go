package integration_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/operations/groups"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/internal/testutil/testgroup"
)

// requireLag checks that the metrics and both of the API's views agree on a group's lag. total is "null" if the
// records are only a part of it.
func (c *cluster) requireLag(group string, records int, total string) {
	c.t.Helper()
	require.EqualValues(c.t, records, c.total(fmt.Sprintf("ikada_group_lag_records{group=%q", group)))
	described := lagLine(c.api(1).group(group).Summary)
	require.Contains(c.t, described, fmt.Sprintf("%s %s %d ", group, total, records))
	listed, _ := c.api(1).groupLags("?filter=" + group)
	require.Equal(c.t, []string{described}, listed)
}

// This test is not parallel, because the broker gives up on finding the lag after a few seconds.
func TestLagCountsWhatIsStoredAndUncommitted(t *testing.T) {
	c := newCluster(t, 1)
	admin := kadm.NewClient(c.client())
	c.createTopic("orders", 3)
	c.write(numbered("orders", 3, 15_000)...)
	c.commitAt("partly", "orders", 5000)
	c.requireLag("partly", 10_000, "10000")
	require.Equal(t, []string{"orders 0 5000 5000 0", "orders 1 null 5000 5000", "orders 2 null 5000 5000"}, c.api(1).group("partly").rows())

	c.createTopic("trimmed", 1)
	c.write(numbered("trimmed", 1, 1000)...)
	c.commitAt("overtaken", "trimmed", 0)
	var before kadm.Offsets
	before.AddOffset("trimmed", 0, 990, -1)
	_, err := admin.DeleteRecords(testContext(t), before)
	require.NoError(t, err)
	c.requireLag("overtaken", 10, "10")

	c.commitAt("ahead", "orders", 9000, 4999, 5000)
	c.requireLag("ahead", 1, "1")

	for group, protocol := range map[string]kgo.Opt{"classic": kgo.DisableAutoCommit(), "modern": kgo.ServerSideBalancer()} {
		c.client(kgo.ConsumerGroup(group), kgo.ConsumeTopics("trimmed", "absent"), kgo.DisableAutoCommit(), kgo.Balancers(kgo.RangeBalancer()), protocol)
		eventually.True(t, "a member that has committed nothing has a lag", func() bool {
			return c.total(fmt.Sprintf("ikada_group_lag_records{group=%q", group)) > 0
		})
		c.requireLag(group, 10, "10")
	}

	c.commitAt("partly", "trimmed", 995)
	c.requireLag("partly", 10_005, "10005")
	_, err = admin.DeleteTopic(testContext(t), "orders")
	require.NoError(t, err)
	c.requireLag("partly", 5, "5")
	require.EqualValues(t, 1, c.total("ikada_group_lag_complete"))
	require.NotContains(t, c.mustGet(1, "/metrics"), "absent")
}

// This test is not parallel, for the same reason.
func TestShareAndStreamsGroupsHaveALag(t *testing.T) {
	c := newCluster(t, 1, "group.streams.initial.rebalance.delay.ms=0")
	c.createTopic("jobs", 1)
	c.write(numbered("jobs", 1, 10)...)
	var start kadm.Offsets
	start.AddOffset("jobs", 0, 0, -1)
	admin := kadm.NewClient(c.client())
	// The client does not repeat this request while the first coordinator is loading.
	eventually.NoError(t, func(ctx context.Context) error {
		_, err := admin.AlterShareGroupOffsets(ctx, "workers", start)
		return err
	})
	require.NoError(t, testgroup.Accept(testContext(t), c.client(kgo.ShareGroup("workers"), kgo.ConsumeTopics("jobs")), 0, 1, 5, 6))
	c.requireLag("workers", 6, "6")
	workers := c.api(1).group("workers")
	require.Equal(t, []any{"share", "Stable", 1}, []any{workers.Type, workers.State, *workers.MemberCount})
	require.Equal(t, []string{"jobs 0 2 10 6"}, workers.rows())
	require.Equal(t, map[string][]int32{"jobs": {0}}, workers.Members[0].Assignment)

	require.NoError(t, testgroup.JoinStreams(testContext(t), c.client(), "count", "jobs"))
	c.write(numbered("count-repartition", 1, 3)...)
	c.requireLag("count", 13, "13")
	listed := decoded[apiList[groups.Summary]](c.api(1), "GET /groups", "").Items[0]
	require.Equal(t, "streams Stable 1 [count-repartition jobs]", fmt.Sprintf("%s %s %d %s", listed.Type, listed.State, listed.Coordinator, listed.Topics))
	count := c.api(1).group("count")
	require.Equal(t, "count-repartition 0 null 3 3", count.rows()[0])
	require.Equal(t, []string{*count.Partitions[0].MemberID, "kgo"}, []string{count.Members[0].MemberID, count.Members[0].ClientID})
	require.EqualValues(t, 1, c.total("ikada_group_lag_complete"))
}

func TestTheLagOfAnOfflinePartitionIsUnknown(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	_, err := kadm.NewClient(c.client()).CreateTopic(testContext(t), 3, 1, nil, "split")
	require.NoError(t, err)
	c.createTopic("whole", 1)
	c.write(append(numbered("split", 3, 30), numbered("whole", 1, 7)...)...)
	c.commitAt("readers", "split", 10, 10, 10)
	c.commitAt("readers", "whole", 3)
	c.requireLag("readers", 4, "4")

	c.stop(3)
	var scraped string
	eventually.True(t, "the topic that has its leaders has its lag", func() bool {
		scraped = c.mustGet(1, "/metrics") + c.mustGet(2, "/metrics")
		return strings.Contains(scraped, `ikada_group_lag_records{group="readers",topic="whole"} 4`)
	})
	require.NotContains(t, scraped, `group="readers",topic="split"`)
	require.Contains(t, scraped, "ikada_group_lag_complete 0")
	c.requireLag("readers", 4, "null")
	readers := c.api(1).group("readers")
	require.Equal(t, groups.LagUnavailable, readers.LagStatus)
	require.Contains(t, strings.Join(readers.rows(), "\n"), " 10 null null")
	require.Contains(t, strings.Join(readers.Warnings, " "), `of "split" has no leader`)
}
