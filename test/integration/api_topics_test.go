package integration_test

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/audit"
	"github.com/ikada-io/ikada/internal/operations/partitions"
	"github.com/ikada-io/ikada/internal/operations/settings"
	"github.com/ikada-io/ikada/internal/operations/topics"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
)

// topicPage is the result of listing a topic's partitions.
type topicPage struct {
	Topic topics.Topic
	apiList[topics.Partition]
}

// awaitTopic waits until a topic and its partitions meet a condition, and returns them.
func (a apiClient) awaitTopic(name string, holds func(topicPage) bool) (page topicPage) {
	a.c.t.Helper()
	eventually.NoError(a.c.t, func(context.Context) error {
		response := a.call("GET /topics/"+name+"/partitions", "")
		if page = (topicPage{}); response.Status != http.StatusOK || json.Unmarshal(response.Body, &page) != nil || !holds(page) {
			return fmt.Errorf("the topic is %.2000s", response.Body)
		}
		return nil
	})
	return page
}

func isHealthyAndCounted(page topicPage) bool {
	return page.Topic.State == partitions.Healthy && page.Topic.Records != nil && page.Topic.StoredBytes != nil
}

func (a apiClient) topicNames(query string) (names []string) {
	a.c.t.Helper()
	for _, topic := range decoded[apiList[topics.Topic]](a, "GET /topics"+query, "").Items {
		names = append(names, topic.Name)
	}
	return names
}

func TestTheAPICreatesChangesAndDeletesTopics(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, "num.partitions=2")
	api := c.api(2)
	assert.JSONEq(t, `{"items": [], "total": 0, "warnings": []}`, string(api.must("GET /topics", "").Body))
	created := api.must("POST /topics", `{"name": "orders"}`)
	assert.Equal(t, http.StatusCreated, created.Status)
	assert.Contains(t, string(created.Body), `"partition_count":2,"replication_factor":3`)
	first := decoded[topics.Topic](api, "GET /topics/orders", "") // The broker that has created a topic knows it at once.
	api.must("POST /topics", `{"name": "accounts", "partition_count": 1, "replication_factor": 1, "settings": {"cleanup.policy": "compact", "segment.bytes": "1 MiB"}}`)
	assert.Equal(t, map[string]string{"cleanup.policy": "compact", "segment.bytes": "1048576"}, c.adminClient().overrides("accounts"))

	assert.Contains(t, api.refused(http.StatusConflict, "POST /topics", `{"name": "orders"}`), "exists")
	assert.Contains(t, api.refused(http.StatusBadRequest, "POST /topics", `{"name": "a b"}`), `"a b"`)
	assert.Contains(t, api.refused(http.StatusBadRequest, "POST /topics", `{"name": "t", "settings": {"retention.ms": "6m"}}`), "minutes or months")
	assert.Contains(t, api.refused(http.StatusUnprocessableEntity, "POST /topics", `{"name": "t", "replication_factor": 65537}`), "replication_factor")
	assert.Contains(t, api.refused(http.StatusNotFound, "GET /topics/odrers", ""), `did you mean "orders"`)

	c.write(numbered("orders", 2, 7)...)
	page := api.awaitTopic("orders", func(page topicPage) bool {
		return isHealthyAndCounted(page) && *page.Topic.Records == 7 && *page.Topic.StoredBytes == 3**page.Topic.Bytes
	})
	assert.Positive(t, *page.Topic.Bytes)
	assert.Equal(t, "delete", *page.Topic.CleanupPolicy)
	assert.Equal(t, []int64{0, 4, 3}, []int64{*page.Items[0].StartOffset, *page.Items[0].EndOffset, *page.Items[1].Records})
	for query, want := range map[string][]string{
		"": {"accounts", "orders"}, "?sort=-records&limit=1": {"orders"}, "?sort=-bytes": {"orders", "accounts"}, "?filter=+ORD": {"orders"}, "?skip=1": {"orders"},
	} {
		assert.Equal(t, want, api.topicNames(query), query)
	}
	c.commitAt("billing", "orders", 0)
	eventually.True(t, "internal topics are listed on request", func() bool { return len(api.topicNames("?internal=true&filter=__consumer")) == 1 })
	assert.Empty(t, api.topicNames("?filter=__"))
	assert.Contains(t, api.refused(http.StatusConflict, "DELETE /topics/__consumer_offsets", ""), "add internal=true")

	assert.Equal(t, 5, decoded[topics.Summary](api, "PUT /topics/orders/partition-count", `{"partition_count": 5}`).PartitionCount)
	assert.Equal(t, 5, decoded[topicPage](api, "GET /topics/orders/partitions?limit=2", "").Total)
	api.refused(http.StatusBadRequest, "PUT /topics/orders/partition-count", `{"partition_count": 4}`)

	assert.Contains(t, string(api.must("POST /topics/accounts/replication-factor/preview", `{"replication_factor": 2}`).Body), `"topic":"accounts"`)
	assert.Equal(t, 1, decoded[topics.Topic](api, "GET /topics/accounts", "").ReplicationFactor)
	assert.Contains(t, api.refused(http.StatusBadRequest, "PUT /topics/accounts/replication-factor", `{"replication_factor": 2, "throttle": "1 Mb"}`), "bits")
	api.must("PUT /topics/accounts/replication-factor", `{"replication_factor": 2, "throttle": "10 MB/s"}`)
	api.awaitTopic("accounts", func(page topicPage) bool { return isHealthyAndCounted(page) && len(page.Items[0].Replicas) == 2 })

	api.must("DELETE /topics/orders?id="+first.ID, "")
	api.must("POST /topics", `{"name": "orders"}`)
	assert.Contains(t, api.refused(http.StatusConflict, "DELETE /topics/orders?id="+first.ID, ""), "deleted and created again")
	assert.Contains(t, api.refused(http.StatusConflict, "POST /topics/orders/trim", `{"before": "end", "id": "`+first.ID+`"}`), "deleted and created again")
	api.must("DELETE /topics/orders", "")
	assert.Equal(t, []string{"accounts"}, api.topicNames(""))
}

func TestTheAPIShowsAndChangesSettingsInHumanUnits(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, "log.retention.hours=48")
	api := c.api(1)
	c.createTopic("orders", 1, "retention.ms=2592000000", "min.insync.replicas=1")
	read := func(name string) settings.TopicSetting {
		return decoded[apiList[settings.TopicSetting]](api, "GET /topics/orders/settings?sort=source&filter="+name, "").Items[0]
	}
	retention := read("retention.ms")
	assert.Equal(t, []string{"2592000000", "30 d", "topic", "duration"}, []string{*retention.Value, retention.Human, retention.Source, retention.Kind})
	assert.Equal(t, &settings.Value{Exact: "172800000", Human: "2 d"}, retention.Default, "the broker has it in hours")
	assert.Contains(t, retention.Description, "How long records are kept")
	assert.Equal(t, "1", read("min.insync.replicas").Default.Exact, "the topic has one replica")

	for body, loss := range map[string][]string{
		`{"set": {"retention.ms": "forever"}}`: {}, `{"set": {"retention.ms": "7"}}`: {"Records older than 7 ms will be deleted."},
		`{"reset": ["retention.ms"]}`: {"Records older than 2 d will be deleted."},
	} {
		assert.Equal(t, loss, decoded[settings.Preview](api, "POST /topics/orders/settings/preview", body).Losses, body)
	}
	for body, cause := range map[string]string{
		`{}`: "name a setting", `{"set": {"retention.ms": "1.000 d"}}`: "thousands or decimals", `{"reset": ["retention.sm"]}`: `did you mean "retention.ms"`,
		`{"set": {"retention.ms": "1 h", "segment.bytes": "8 GiB"}}`: "segment.bytes", `{"set": {"colour": "red"}}`: "unknown topic setting",
	} {
		assert.Contains(t, api.refused(http.StatusBadRequest, "POST /topics/orders/settings/preview", body), cause)
		assert.Contains(t, api.refused(http.StatusBadRequest, "PATCH /topics/orders/settings", body), cause)
	}
	assert.Equal(t, "30 d", read("retention.ms").Human)

	changed := decoded[apiList[settings.TopicSetting]](api, "PATCH /topics/orders/settings", `{"set": {"retention.bytes": "1.5 GiB"}, "reset": ["retention.ms"]}`)
	require.Len(t, changed.Items, 2)
	assert.Equal(t, []string{"1.5 GiB", "2 d", "static"}, []string{changed.Items[0].Human, changed.Items[1].Human, changed.Items[1].Source})
	assert.Equal(t, map[string]string{"retention.bytes": "1610612736", "min.insync.replicas": "1"}, c.adminClient().overrides("orders"))
}

func TestATrimDeletesWhatItsPreviewHasShown(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	api := c.api(1)
	c.createTopic("orders", 2)
	records, start := numbered("orders", 2, 10), time.Now().Add(-time.Hour).Truncate(time.Second)
	for i, r := range records {
		r.Timestamp = start.Add(time.Duration(i) * time.Minute)
	}
	c.write(records...)
	for before, want := range map[string]int64{
		"end": 10, "start": 0, "2": 4, "2h": 0, "1m": 10, start.Add(3 * time.Minute).UTC().Format(time.DateTime): 3,
	} {
		preview := decoded[topics.Trimmed](api, "POST /topics/orders/trim/preview", `{"before": "`+before+`"}`)
		assert.Equal(t, want, preview.Records, before)
		assert.False(t, preview.Applied)
	}
	for body, cause := range map[string]string{
		`{}`: "say which records", `{"before": "6"}`: "past the end", `{"before": "end", "partitions": [2]}`: "no partition 2", `{"before": "2999-01-01"}`: "future",
		`{"before": "end", "offsets": [{"partition": 0, "offset": 1}]}`:               "say which records",
		`{"offsets": [{"partition": 0, "offset": 1}, {"partition": 0, "offset": 2}]}`: "more than one offset",
	} {
		assert.Contains(t, api.refused(http.StatusBadRequest, "POST /topics/orders/trim", body), cause)
	}
	c.write(numbered("orders", 2, 2)...)
	trimmed := decoded[topics.Trimmed](api, "POST /topics/orders/trim", `{"offsets": [{"partition": 1, "offset": 5}]}`)
	assert.Equal(t, []topics.TrimmedPartition{{Partition: 1, NewStartOffset: 5, EndOffset: 6, Records: 5}}, trimmed.Partitions)
	assert.Equal(t, int64(7), *decoded[topics.Topic](api, "GET /topics/orders", "").Records)

	c.createTopic("accounts", 1, "cleanup.policy=compact")
	assert.Contains(t, api.refused(http.StatusConflict, "POST /topics/accounts/trim/preview", `{"before": "end"}`), "it is compacted")
}

func TestWhatADeadBrokerHidesOfATopicIsUnknown(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	api, o := c.api(1), c.adminClient()
	o.createOn("spread", []int32{1}, []int32{3})
	o.createOn("copied", []int32{1, 2, 3})
	c.write(numbered("spread", 2, 4)...)
	api.awaitTopic("spread", isHealthyAndCounted)

	c.kill(3)
	assert.NotEqual(t, partitions.Healthy, decoded[topics.Topic](api, "GET /topics/spread", "").State, "even before the controller has noticed")
	page := api.awaitTopic("spread", func(page topicPage) bool { return page.Topic.Counts.Offline == 1 && page.Items[0].Records != nil })
	assert.Equal(t, int64(2), *page.Items[0].Records)
	for _, unknown := range []*int64{page.Topic.Records, page.Topic.Bytes, page.Items[1].StartOffset, page.Items[1].EndOffset, page.Items[1].Bytes} {
		assert.Nil(t, unknown)
	}
	assert.Contains(t, api.refused(http.StatusServiceUnavailable, "POST /topics/spread/trim", `{"before": "end"}`), "partition 1 has no leader")
	assert.Equal(t, int64(2), decoded[topics.Trimmed](api, "POST /topics/spread/trim", `{"before": "end", "partitions": [0]}`).Records)
	copied := api.awaitTopic("copied", func(page topicPage) bool { return page.Topic.State == partitions.UnderReplicated }).Topic
	assert.NotNil(t, copied.Bytes)
	assert.Nil(t, copied.StoredBytes)
	for _, path := range []string{"/topics", "/topics/spread", "/topics/copied/partitions", "/partitions"} {
		assert.Contains(t, string(api.must("GET "+path, "").Body), "some sizes are unknown, because replicas on broker 3 are down", path)
	}

	c.kill(2)
	listed := decoded[apiList[topics.Topic]](api, "GET /topics", "")
	assert.Equal(t, []partitions.State{partitions.Unknown, partitions.Offline}, []partitions.State{listed.Items[0].State, listed.Items[1].State})
	assert.Contains(t, strings.Join(listed.Warnings, "\n"), "broker 2 does not answer")
}

// awaitAudited waits until the summary of the audit trail has each of the texts.
func (o adminClient) awaitAudited(texts ...string) {
	o.t.Helper()
	eventually.NoError(o.t, func(context.Context) error {
		trail := summarize(o.trail(audit.Filter{}))
		for _, text := range texts {
			if !strings.Contains(trail, text) {
				return fmt.Errorf("%q is not in the trail:\n%s", text, trail)
			}
		}
		return nil
	})
}

func TestTopicsOverHTTPObeyACLsAndAreAudited(t *testing.T) {
	t.Parallel()
	c := newSecureCluster(t, 2, "SASL_PLAINTEXT")
	c.addUsers("alice", "viewer")
	c.createTopic("orders", 1)
	c.createTopic("hidden", 1)
	c.write(numbered("orders", 1, 3)...)
	c.allow("alice", onTopic(everything, "orders"), onTopic(kmsg.ACLOperationCreate, "fresh"), onCluster(kmsg.ACLOperationAlter))
	c.allow("viewer", onTopic(kmsg.ACLOperationDescribe, "orders"))
	o, alice, viewer := c.adminClient(), c.api(1, "alice", passwordOf("alice")), c.api(1, "viewer", passwordOf("viewer"))

	eventually.True(t, "the broker has the ACLs", func() bool { return len(viewer.topicNames("")) > 0 })
	assert.Equal(t, []string{"orders"}, viewer.topicNames("?internal=true"))
	c.api(1, "admin", passwordOf("admin")).awaitTopic("orders", isHealthyAndCounted)
	seen := viewer.awaitTopic("orders", func(page topicPage) bool { return page.Topic.Records != nil }).Topic
	for _, path := range []string{"/topics", "/topics/orders", "/topics/orders/partitions", "/partitions"} {
		shown := string(viewer.must("GET "+path, "").Body)
		assert.NotRegexp(t, `bytes":\d`, shown)
		assert.Contains(t, shown, "need Describe on the cluster")
	}
	assert.Nil(t, seen.CleanupPolicy)
	assert.Equal(t, []string{"describe"}, seen.Rights)
	assert.NotContains(t, summarize(o.trail(audit.Filter{User: "viewer"})), "denied", "a page that refreshes must not fill the trail")
	viewer.refused(http.StatusForbidden, "GET /topics/hidden", "")
	viewer.refused(http.StatusForbidden, "GET /topics/orders/settings", "")
	viewer.refused(http.StatusForbidden, "POST /topics/orders/trim/preview", `{"before": "1"}`)

	c.allow("viewer", onCluster(kmsg.ACLOperationDescribe), onTopic(kmsg.ACLOperationDescribeConfigs, "orders"))
	viewer.awaitTopic("orders", func(page topicPage) bool { return page.Topic.CleanupPolicy != nil })
	viewer.refused(http.StatusForbidden, "PUT /topics/orders/replication-factor", `{"replication_factor": 1}`)
	alice.must("PUT /topics/orders/replication-factor", `{"replication_factor": 1}`)
	o.awaitAudited("User:viewer execute cluster denied", "User:alice execute topic:orders succeeded")
	o.awaitNoReassignments()
	for _, change := range []struct{ request, body, event string }{
		{"POST /topics", `{"name": "fresh"}`, "CreateTopics topic:fresh"},
		{"PUT /topics/orders/partition-count", `{"partition_count": 2}`, "CreatePartitions topic:orders"},
		{"PATCH /topics/orders/settings", `{"set": {"retention.ms": "9 d"}}`, "IncrementalAlterConfigs topic:orders"},
		{"POST /topics/orders/trim", `{"before": "1", "partitions": [0]}`, "DeleteRecords topic:orders"},
		{"DELETE /topics/orders", "", "DeleteTopics topic:orders"},
	} {
		viewer.refused(http.StatusForbidden, change.request, change.body)
		assert.NotContains(t, string(alice.must(change.request, change.body).Body), ":-1", "a count that is hidden is null")
		o.awaitAudited("User:viewer "+change.event+" denied", "User:alice "+change.event+" succeeded")
	}
}
