package integration_test

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
)

// awaitJSON waits until a GET of the path succeeds, with a body that matches the pattern.
func (a apiClient) awaitJSON(path, pattern string) {
	a.c.t.Helper()
	eventually.NoError(a.c.t, func(context.Context) error {
		if response := a.call("GET "+path, ""); response.Status != http.StatusOK || !regexp.MustCompile(pattern).Match(response.Body) {
			return fmt.Errorf("%s does not match %s: %d %.3000s", path, pattern, response.Status, response.Body)
		}
		return nil
	})
}

func (c *cluster) awaitTotal(series string, want float64) {
	c.t.Helper()
	eventually.NoError(c.t, func(context.Context) error {
		if got := c.total(series); got != want {
			return fmt.Errorf("%s adds up to %v, and not %v", series, got, want)
		}
		return nil
	})
}

func TestMetricsAndTheAPIFollowALinkFromCopyingToFailover(t *testing.T) {
	t.Parallel()
	l := twoClusters(t, 1, 3)
	l.source.createTopic("orders", 3)
	l.source.write(numbered("orders", 3, 30)...)
	require.NotContains(t, l.mustGet(1, "/metrics"), "ikada_link_")
	const noLag, unknownLag = `"lag":\{"records":0,"bytes":0,"seconds":0,`, `"lag":\{"records":null,"bytes":null,`
	api := l.api(1)
	api.awaitJSON("/links", `"items":\[\]`)
	l.create()
	l.awaitCopied("orders")
	l.awaitTotal(`ikada_link_partitions{link="move",state="copying"}`, 3)
	l.awaitTotal(`ikada_link_state{link="move",state="active"}`, 3)
	l.awaitTotal(`ikada_link_copied_bytes_total{link="move"}`, l.source.total(`ikada_topic_stored_bytes{topic="orders"}`))
	api.awaitJSON("/links", `"name":"move","state":"active",.*"mirror_count":1,.*"problem_count":0,`+noLag)
	api.awaitJSON("/links/move", `"topic":"orders","state":"copying","partition_count":3,`+noLag)
	api.awaitJSON("/links/move/topics/orders", `"partition":2,"state":"copying","leader":\d,"end_offset":10,"source_end_offset":10,"stop_offset":null,[^{]*`+noLag)
	api.awaitJSON("/topics", `"mirror_of":"move"`)
	api.awaitJSON("/topics/orders", `"mirror_of":"move"`)
	require.Contains(t, api.refused(http.StatusConflict, "POST /topics/orders/trim/preview", `{"before": "end"}`), "read-only mirror")

	l.source.stop(1)
	l.awaitTotal(`ikada_link_lag_unknown_partitions{link="move"}`, 3)
	require.NotRegexp(t, "ikada_link_lag_(records|bytes)", l.mustGet(1, "/metrics"))
	eventually.True(t, "the lag in seconds grows", func() bool { return l.total(`ikada_link_lag_seconds{link="move",topic="orders"}`) > 0 })
	api.awaitJSON("/links", `"problem_count":[1-9],`+unknownLag)
	api.awaitJSON("/links/move", `does not answer.*"topic":"orders","state":"waiting","partition_count":3,`+unknownLag)
	require.Regexp(t, `\],`+unknownLag+`"seconds":[\d.]+,"unknown_partitions":3`, string(api.must("POST /links/move/failover/preview", "{}").Body))

	l.source.start(1)
	_, err := l.source.kafka.DeleteTopic(testContext(t), "orders")
	require.NoError(t, err)
	l.source.createTopic("orders", 3)
	l.awaitTotal(`ikada_link_partitions{link="move",state="halted"}`, 3)
	require.Positive(t, l.total(`ikada_link_problems{link="move"}`))
	api.awaitJSON("/links/move/topics/orders?state=halted", `"halted_count":1,.*"partition":2,"state":"halted".* created again`)
	api.awaitJSON("/links/move?state=copying", `"items":\[\]`)

	l.end(true)
	l.awaitTotal(`ikada_link_state{link="move",state="ended"}`, 3)
	l.awaitTotal("ikada_link_partitions", 0)
	api.awaitJSON("/links/move/topics/orders", `"partition":2,"state":"failed-over","leader":\d,[^{]*"stop_offset":10,"aborted_transactions":0\}`)
	api.awaitJSON("/topics/orders", `"mirror_of":null`)
}

func TestALinksPagesAreBoundedAndNeedTheRightToDescribeTheCluster(t *testing.T) {
	t.Parallel()
	const markup = "<script>planted</script>"
	source, credentials := securedSource(t)
	source.createTopic("wide", 120)
	source.addUsers(markup)
	l := linked{newSecureCluster(t, 1, "SASL_PLAINTEXT", quickSync).adminClient(), source}
	l.addUsers("reader", "watcher")
	l.allow("reader", onTopic(kmsg.ACLOperationDescribe, "orders"))
	l.allow("watcher", onCluster(kmsg.ACLOperationDescribe))
	as := func(user string) []string { return []string{user, passwordOf(user)} }
	request := l.request()
	request.Credentials = credentials
	_, err := l.ikada.CreateLink(testContext(t), request)
	require.NoError(t, err)

	watcher := l.api(1, as("watcher")...)
	watcher.awaitJSON("/links/move", `"left_out":.*planted.*"orders","state":"copying".*"wide","state":"copying","partition_count":120`)
	require.NotContains(t, string(watcher.must("GET /links/move", "").Body), "<script>")
	require.NotContains(t, string(watcher.must("GET /links/move?filter=WID", "").Body), `"topic":"orders"`)
	watcher.awaitJSON("/links/move?sort=-partition_count&limit=1", `"items":\[\{"topic":"wide".*"total":2`)
	watcher.awaitJSON("/links/move/topics/wide?skip=100", `"items":\[\{"partition":100,.*"partition":119,.*"total":120`)
	watcher.refused(http.StatusNotFound, "GET /links/move/topics/missing", "")
	require.Contains(t, watcher.refused(http.StatusNotFound, "GET /links/missing", ""), "does not exist; this cluster has move")

	l.api(1, as("reader")...).awaitJSON("/topics/orders", `"mirror_of":"move"`)
	for _, path := range []string{"/links", "/links/move", "/links/move/topics/orders"} {
		require.NotContains(t, l.api(1, as("reader")...).refused(http.StatusForbidden, "GET "+path, ""), source.addr(1), path)
	}

	links, err := l.ikada.Links(testContext(t), admin.LinkQuery{Partitions: true, PartitionsOf: "orders"})
	require.NoError(t, err)
	require.Len(t, links[0].Mirrors[0].Partitions, 1)
	require.Empty(t, links[0].Mirrors[1].Partitions)
	node, err := l.ikada.Meta(testContext(t), "/links/move", 0)
	require.NoError(t, err)
	require.Contains(t, string(node.Data), source.addr(1))
	require.NotRegexp(t, "(?i)credentials|password|scram|"+regexp.QuoteMeta(credentials.Password), string(node.Data))
}
