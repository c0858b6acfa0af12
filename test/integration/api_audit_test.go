package integration_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/operations/trail"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
)

// auditPage returns the events that a query selects, once none is missing.
func (a apiClient) auditPage(query string) (page trail.Page) {
	a.c.t.Helper()
	eventually.NoError(a.c.t, func(context.Context) error {
		response := a.call("GET /audit?"+query, "")
		if page = (trail.Page{}); response.Status != http.StatusOK || json.Unmarshal(response.Body, &page) != nil || len(page.Warnings) > 0 {
			return fmt.Errorf("%d %.3000s", response.Status, response.Body)
		}
		return nil
	})
	return page
}

// auditLines has a line with the user, action, resource and outcome of each event, newest first.
func (a apiClient) auditLines(query string) string {
	a.c.t.Helper()
	var text strings.Builder
	for _, e := range a.auditPage(query).Events {
		fmt.Fprintln(&text, e.User, e.Action, e.Resource, e.Outcome)
	}
	return text.String()
}

func TestTheAPIFiltersTheAuditTrail(t *testing.T) {
	t.Parallel()
	c := newSecureCluster(t, 1, "SASL_PLAINTEXT")
	c.addUsers("eve")
	api := c.api(1, "admin", passwordOf("admin"))
	c.createTopic("early", 1)
	early := api.auditPage("resource=topic:early").Events[0].Time
	eventually.True(t, "the clock has moved on", func() bool { return time.Now().UnixMilli() > early.UnixMilli() })
	c.createTopic("late", 1)
	c.api(1, "eve", passwordOf("eve")).refused(http.StatusForbidden, "GET /links", "")
	const first, second = "User:admin CreateTopics topic:early succeeded\n", "User:admin CreateTopics topic:late succeeded\n"
	for query, want := range map[string]string{
		"resource=topic:&user=admin": second + first,
		"resource=early":             first,
		"resource=topic:&user=admin&until=" + early.Format(time.RFC3339Nano):                       first,
		"resource=topic:&user=admin&since=" + early.Add(time.Millisecond).Format(time.RFC3339Nano): second,
		"resource=topic:&kind=offsets": "",
		"outcome=denied":               "User:eve links cluster denied\n",
		"user=eve&outcome=succeeded":   "",
		"until=1960-01-01":             "",
	} {
		assert.Equal(t, want, api.auditLines(query), query)
	}
	page := api.auditPage("limit=1")
	assert.Len(t, page.Events, 2, "one change, and one refusal")
	assert.Equal(t, []string{"changes"}, page.More)

	assert.Contains(t, api.refused(http.StatusBadRequest, "GET /audit?since=noon", ""), `since "noon" is no time`)
	assert.Contains(t, api.refused(http.StatusBadRequest, "GET /audit?since=1h&until=2h", ""), "before it begins")
	assert.Contains(t, api.refused(http.StatusBadRequest, "GET /audit?resource=colour:red", ""), "no type of resource")
	assert.Contains(t, api.refused(http.StatusUnprocessableEntity, "GET /audit?outcome=started", ""), "outcome")
	api.refused(http.StatusUnprocessableEntity, "GET /audit?limit=501", "")

	c.createTopic("wide", 30)
	c.write(numbered("wide", 30, 30)...)
	offsets := c.adminClient()
	ends, err := offsets.kafka.ListEndOffsets(testContext(t), "wide")
	require.NoError(t, err)
	eventually.NoError(t, func(ctx context.Context) error { return offsets.kafka.CommitAllOffsets(ctx, "billing", ends.Offsets()) })
	event := api.auditPage("kind=offsets").Events[0]
	assert.Equal(t, []int{20, 10}, []int{len(event.Changes), event.MoreChanges})
}

type metadataNode struct {
	Path, Text string
	Children   apiList[struct{ Name, Path, Preview string }]
}

func TestTheAPIReadsTheMetadataTree(t *testing.T) {
	t.Parallel()
	c := newSecureCluster(t, 1, "SASL_PLAINTEXT")
	c.addUsers("watcher")
	c.allow("watcher", onCluster(kmsg.ACLOperationDescribe))
	c.createTopic("orders", 1)
	c.createTopic("wide", 60)
	c.adminClient().commitOffset("a/b c", "orders", 0)
	api := c.api(1, "admin", passwordOf("admin"))
	node := func(query string) metadataNode { return decoded[metadataNode](api, "GET /metadata?"+query, "") }

	assert.True(t, slices.ContainsFunc(node("").Children.Items, func(child struct{ Name, Path, Preview string }) bool { return child.Path == "/consumers" }))
	topics := node("path=brokers//topics/&filter=WID")
	assert.Equal(t, "/brokers/topics", topics.Path)
	require.Len(t, topics.Children.Items, 1)
	assert.Regexp(t, `^.{120}…$`, topics.Children.Items[0].Preview)
	assert.Contains(t, node("path=/brokers/topics/wide").Text, `"59": [`)
	group := node("path=/consumers").Children.Items[0]
	assert.Contains(t, node("path="+url.QueryEscape(group.Path)).Text, `"state": "Empty"`)

	assert.Contains(t, api.refused(http.StatusNotFound, "GET /metadata?path=/missing", ""), "no such path")
	c.api(1, "watcher", passwordOf("watcher")).refused(http.StatusForbidden, "GET /metadata", "")
}

func TestWithoutAQuorumLinksTheBackupAndTheTrailSayWhatIsUnknown(t *testing.T) {
	t.Parallel()
	c := linked{newBackupDir(t).owner(3), newCluster(t, 1).adminClient()}
	c.source.createTopic("orders", 3)
	c.create()
	c.awaitSoundBackup()
	api := c.api(1)
	require.Contains(t, api.auditLines(""), "topic:orders")
	c.kill(2)
	c.kill(3)
	api.awaitJSON("/audit", `"warnings":\[.*the cluster has no controller`)
	api.awaitJSON("/backup", `"state":"(unhealthy|unknown)".*"lag_seconds":null,"behind":null,"failures":null.*the deleted topics are not known`)
	api.awaitJSON("/links", `"lag":\{"records":null,"bytes":null,"seconds":null`)
	api.awaitJSON("/metadata?path=/consumers", `some of this is missing`)
}
