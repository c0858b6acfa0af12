package integration_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/internal/testutil/testgroup"
)

// requireLag checks that the metrics and both of the console's pages agree on a group's lag.
func (c *cluster) requireLag(group string, records int, shown string) {
	c.t.Helper()
	require.EqualValues(c.t, records, c.total(fmt.Sprintf("ikada_group_lag_records{group=%q", group)))
	require.Contains(c.t, textOf(c.mustGet(1, "/group?group="+group)), " Lag "+shown+" Coordinator")
	require.Regexp(c.t, group+` \w+ \w+ broker \d [a-z ]*`+shown, textOf(c.mustGet(1, "/groups?filter="+group)))
}

// This test is not parallel, because the broker gives up on finding the lag after a few seconds.
func TestLagCountsWhatIsStoredAndUncommitted(t *testing.T) {
	c := newCluster(t, 1)
	admin := kadm.NewClient(c.client())
	c.createTopic("orders", 3)
	c.write(numbered("orders", 3, 15_000)...)
	c.commitAt("partly", "orders", 5000)
	c.requireLag("partly", 10_000, "10,000")
	require.Contains(t, textOf(c.mustGet(1, "/group?group=partly")), "orders 0 5,000 5,000 0 orders 1 none 5,000 5,000")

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
	c.requireLag("partly", 10_005, "10,005")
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
	require.Regexp(t, "Type share State Stable Members 1 .* Start End Lag .* jobs 0 2 10 6 .* 1 of jobs", textOf(c.mustGet(1, "/group?group=workers")))

	require.NoError(t, testgroup.JoinStreams(testContext(t), c.client(), "count", "jobs"))
	c.write(numbered("count-repartition", 1, 3)...)
	require.EqualValues(t, 13, c.total(`ikada_group_lag_records{group="count"`))
	require.Regexp(t, `count streams Stable broker 1 count-repartition jobs 13 `, textOf(c.mustGet(1, "/groups")))
	require.Contains(t, textOf(c.mustGet(1, "/group?group=count")), "count-repartition 0 none 3 3 kgo")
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
	c.requireLag("readers", 4, "unknown")
}
