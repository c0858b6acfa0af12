package integration_test

import (
	"fmt"
	"net/http"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil/promlint"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/internal/testutil/testissuer"
)

func (c *cluster) write(records ...*kgo.Record) {
	c.t.Helper()
	client := c.client(kgo.RecordPartitioner(kgo.ManualPartitioner()))
	defer client.Close()
	require.NoError(c.t, client.ProduceSync(testContext(c.t), records...).FirstErr())
}

func (c *cluster) commitAt(group, topic string, offsets ...int64) {
	c.t.Helper()
	var commits kadm.Offsets
	for partition, offset := range offsets {
		commits.AddOffset(topic, int32(partition), offset, -1)
	}
	require.NoError(c.t, kadm.NewClient(c.client()).CommitAllOffsets(testContext(c.t), group, commits))
}

func numbered(topic string, partitions, count int) (records []*kgo.Record) {
	for i := range count {
		records = append(records, &kgo.Record{Topic: topic, Partition: int32(i % partitions), Key: fmt.Append(nil, "k", i%7), Value: fmt.Append(nil, "value-", i)})
	}
	return records
}

func TestMetricsFollowTrafficLagAndFailures(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	c.createTopic("orders", 3)
	c.write(numbered("orders", 3, 30)...)
	c.consume("orders", 30)
	c.commitAt("a \"quoted\"\ngroup", "orders", 10, 4, 0)
	_, err := kadm.NewClient(c.client()).CreateTopic(testContext(t), 1, 1, nil, "orders")
	require.Error(t, err)

	require.EqualValues(t, 1, c.total("ikada_active_controller"))
	require.EqualValues(t, 30, c.total(`ikada_topic_written_records_total{topic="orders"}`))
	written := c.total(`ikada_topic_written_bytes_total{topic="orders"}`)
	require.Equal(t, written, c.total(`ikada_topic_read_bytes_total{topic="orders"}`))
	require.Equal(t, 3*written, c.total(`ikada_topic_stored_bytes{topic="orders"}`))
	require.EqualValues(t, 16, c.total(`ikada_group_lag_records{group="a \"quoted\"\ngroup",topic="orders"}`))
	require.EqualValues(t, 2, c.total(`ikada_request_duration_seconds_count{api="CreateTopics"}`))
	require.EqualValues(t, 1, c.total(`ikada_request_errors_total{api="CreateTopics",error="TOPIC_ALREADY_EXISTS"}`))
	require.Zero(t, c.total("ikada_under_replicated_partitions"))

	victim := int32(1)
	if strings.Contains(c.mustGet(victim, "/metrics"), "ikada_active_controller 1") {
		victim = 2
	}
	c.kill(victim)
	const partitions = 3 + 5
	eventually.True(t, "both see the failure", func() bool { return c.total("ikada_under_replicated_partitions") == 2*partitions })
	require.EqualValues(t, partitions, c.total("ikada_isr_shrinks_total"))
	require.EqualValues(t, 1, c.total("ikada_fencings_total"))
	require.EqualValues(t, 2*2, c.total("ikada_raft_live_voters"))
	require.Positive(t, c.total("ikada_leader_changes_total"))
	c.start(victim)
	eventually.True(t, "it is counted back in", func() bool { return c.total("ikada_isr_expansions_total") == partitions })
	require.Zero(t, c.total("ikada_unclean_elections_total"))
}

func TestAlertsDashboardAndManualNameTheMetricsThatAreServed(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	c.createCorruptTopic("corrupt")
	c.createTopic("orders", 1)
	c.write(numbered("orders", 1, 1)...)
	c.commitAt("group", "orders", 0)
	_, _ = kadm.NewClient(c.client()).DeleteTopic(testContext(t), "missing")
	l := linked{c.adminClient(), newCluster(t, 1).adminClient()}
	l.source.createTopic("mirrored", 1)
	l.create()
	var scraped string
	eventually.True(t, "the link's lag is known", func() bool {
		scraped = c.mustGet(1, "/metrics")
		return strings.Contains(scraped, "ikada_link_lag_bytes")
	})
	for line := range strings.Lines(newBackupDir(t).owner(1).mustGet(1, "/metrics")) {
		if strings.Contains(line, "ikada_backup_") || strings.Contains(line, "ikada_remote_") {
			scraped += line
		}
	}
	complaints, err := promlint.New(strings.NewReader(scraped)).Lint()
	require.NoError(t, err)
	require.Empty(t, complaints)

	names := func(text string) []string {
		text = strings.NewReplacer("seconds_bucket", "seconds", "seconds_count", "seconds", "seconds_sum", "seconds").Replace(text)
		return slices.Compact(slices.Sorted(slices.Values(regexp.MustCompile(`\bikada_\w+`).FindAllString(text, -1))))
	}
	namesIn := func(path string) []string {
		text, err := os.ReadFile(path)
		require.NoError(t, err)
		require.NotEmpty(t, names(string(text)))
		return names(string(text))
	}
	require.Subset(t, names(scraped), namesIn("../../deploy/monitoring/alerts.yaml"))
	require.Subset(t, names(scraped), namesIn("../../deploy/monitoring/grafana.json"))
	scraped += newTokenCluster(t, 1, testissuer.New().Serve(t)).mustGet(1, "/metrics", "admin", passwordOf("admin"))
	require.Equal(t, names(scraped), namesIn("../../docs/reference/metrics.md"))
}

func TestProfilesAreOptInAndTheConsoleOptOut(t *testing.T) {
	t.Parallel()
	status, _ := newCluster(t, 1).get(1, "/debug/pprof/heap")
	require.Equal(t, http.StatusNotFound, status)
	c := newCluster(t, 1, "http.profiling=true", "http.console=false")
	require.Contains(t, c.mustGet(1, "/debug/pprof/goroutine?debug=1"), "goroutine profile")
	status, _ = c.get(1, "/topics")
	require.Equal(t, http.StatusNotFound, status)
}

func BenchmarkScrapeAt10000Partitions(b *testing.B) {
	c := newCluster(b, 3)
	c.createTopic("wide", 10000)
	c.write(numbered("wide", 10000, 10000)...)
	c.commitAt("group", "wide", make([]int64, 10000)...)
	for b.Loop() {
		for _, id := range c.running() { // One of them coordinates the group.
			c.mustGet(id, "/metrics")
		}
	}
}
