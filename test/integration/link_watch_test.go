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

// awaitPage waits until the text of a console page matches the pattern.
func (c *cluster) awaitPage(path, pattern string, login ...string) {
	c.t.Helper()
	eventually.NoError(c.t, func(context.Context) error {
		if status, page := c.get(1, path, login...); status != http.StatusOK || !regexp.MustCompile(pattern).MatchString(textOf(page)) {
			return fmt.Errorf("%s does not match %s: %d %s", path, pattern, status, textOf(page))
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

func TestMetricsAndConsoleFollowALinkFromCopyingToFailover(t *testing.T) {
	t.Parallel()
	l := twoClusters(t, 1, 3)
	l.source.createTopic("orders", 3)
	l.source.write(numbered("orders", 3, 30)...)
	require.NotContains(t, l.mustGet(1, "/metrics"), "ikada_link_")
	l.awaitPage("/links", "No links")
	l.create()
	l.awaitCopied("orders")
	l.awaitTotal(`ikada_link_partitions{link="move",state="copying"}`, 3)
	l.awaitTotal(`ikada_link_state{link="move",state="active"}`, 3)
	l.awaitTotal(`ikada_link_copied_bytes_total{link="move"}`, l.source.total(`ikada_topic_stored_bytes{topic="orders"}`))
	l.awaitPage("/links", `move active \S+ 1 0 0 B 0s`)
	l.awaitPage("/link?link=move", `orders copying 3 0 0 B 0s`)
	l.awaitPage("/link?link=move&topic=orders", `2 copying broker \d 10 10 0 0 B 0s`)
	l.awaitPage("/topics", "orders mirror 3")
	l.awaitPage("/topic?topic=orders", "read-only mirror, which the link move copies")

	l.source.stop(1)
	l.awaitTotal(`ikada_link_lag_unknown_partitions{link="move"}`, 3)
	require.NotRegexp(t, "ikada_link_lag_(records|bytes)", l.mustGet(1, "/metrics"))
	eventually.True(t, "the lag in seconds grows", func() bool { return l.total(`ikada_link_lag_seconds{link="move",topic="orders"}`) > 0 })
	l.awaitPage("/links", `problem\(s\) \S+ 1 unknown unknown`)
	l.awaitPage("/link?link=move", `does not answer.* orders waiting 3 unknown unknown`)

	l.source.start(1)
	_, err := l.source.kafka.DeleteTopic(testContext(t), "orders")
	require.NoError(t, err)
	l.source.createTopic("orders", 3)
	l.awaitTotal(`ikada_link_partitions{link="move",state="halted"}`, 3)
	require.Positive(t, l.total(`ikada_link_problems{link="move"}`))
	l.awaitPage("/link?link=move&topic=orders", `2 halted .* created again`)

	l.end(true)
	l.awaitTotal(`ikada_link_state{link="move",state="ended"}`, 3)
	l.awaitTotal("ikada_link_partitions", 0)
	l.awaitPage("/link?link=move&topic=orders", `2 failed-over broker \d stopped at 10 none`)
	require.NotContains(t, l.mustGet(1, "/topic?topic=orders"), "mirror")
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

	l.awaitPage("/link?link=move", `orders copying .* wide copying 120 .*Left out .*`+markup, as("watcher")...)
	require.NotContains(t, l.mustGet(1, "/link?link=move", as("watcher")...), "<script>")
	require.NotContains(t, textOf(l.mustGet(1, "/link?link=move&filter=WID", as("watcher")...)), "orders copying")
	l.awaitPage("/link?link=move&topic=wide&skip=100", "101 to 120 of 120", as("watcher")...)
	status, _ := l.get(1, "/link?link=move&topic=missing", as("watcher")...)
	require.Equal(t, http.StatusNotFound, status)

	l.awaitPage("/topic?topic=orders", "read-only mirror", as("reader")...)
	for _, path := range []string{"/links", "/link?link=move", "/link?link=move&topic=orders"} {
		status, page := l.get(1, path, as("reader")...)
		require.Equal(t, http.StatusForbidden, status, path)
		require.NotContains(t, page, source.addr(1), path)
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
