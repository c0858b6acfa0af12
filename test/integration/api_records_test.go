package integration_test

import (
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
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/audit"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/operations/records"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
)

type recordPage struct {
	records.Page
	Warnings []string
}

func (p recordPage) values() (values []string) {
	for _, record := range p.Records {
		values = append(values, *record.Value)
	}
	return values
}

// readRecords gathers pages in one direction until they have count records, or none are left. The result has the warnings
// of all, and otherwise what the last one says. It waits for partitions that are unread, unless they are expected to be.
func (a apiClient) readRecords(topic, query string, older bool, count int, unread ...int32) (all recordPage) {
	a.c.t.Helper()
	params, err := url.ParseQuery(query)
	require.NoError(a.c.t, err)
	for giveUp := testContext(a.c.t); giveUp.Err() == nil; {
		params.Set("limit", fmt.Sprint(min(count-len(all.Records), 50)))
		page := decoded[recordPage](a, "GET /topics/"+topic+"/records?"+params.Encode(), "")
		if slices.ContainsFunc(page.Unread, func(p int32) bool { return !slices.Contains(unread, p) }) {
			time.Sleep(20 * time.Millisecond)
			continue
		}
		page.Records, page.Warnings = append(all.Records, page.Records...), append(all.Warnings, page.Warnings...)
		all = page
		cursor, more := page.Newer, page.HasNewer
		if older {
			cursor, more = page.Older, page.HasOlder
		}
		if params.Set("cursor", cursor); !more || len(all.Records) == count {
			return all
		}
	}
	require.FailNow(a.c.t, "the records cannot be read")
	return all
}

// browse returns every value that a query finds, oldest first.
func (c *cluster) browse(topic, query string) []string {
	c.t.Helper()
	return c.api(1).readRecords(topic, "order=oldest&"+query, false, 1e6).values()
}

func TestReadingRecordsFindsWhatAConsumerWould(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3, "transaction.state.log.num.partitions=1")
	api := c.api(2)
	c.createTopic("orders", 3)
	written, start := numbered("orders", 3, 400), time.Now().UTC().Truncate(time.Second).Add(-time.Hour)
	for i, r := range written {
		r.Timestamp = start.Add(time.Duration(i) * time.Second)
	}
	written[7].Headers, written[8].Key = []kgo.RecordHeader{{Key: "trace", Value: []byte("École")}}, []byte{0, 0xff}
	c.write(written...)
	c.beginWriting("aborting", "orders", slices.Repeat([]string{"value-aborted"}, 3000)...)(kgo.TryAbort)
	valuesWhere := func(wanted func(*kgo.Record) bool) (values []string) {
		for _, r := range written {
			if wanted(r) {
				values = append(values, string(r.Value))
			}
		}
		return values
	}

	at := start.Add(200 * time.Second)
	for query, wanted := range map[string]func(*kgo.Record) bool{
		"from=0":                    func(*kgo.Record) bool { return true },
		"from=+100+&partitions=1":   func(r *kgo.Record) bool { return r.Partition == 1 && r.Offset >= 100 },
		"partitions=2,0":            func(r *kgo.Record) bool { return r.Partition != 1 },
		"from=100":                  func(r *kgo.Record) bool { return r.Offset >= 100 },
		"from=1000":                 func(*kgo.Record) bool { return false },
		"key=k3":                    func(r *kgo.Record) bool { return string(r.Key) == "k3" },
		"key=00ff&key_encoding=hex": func(r *kgo.Record) bool { return r == written[8] },
		"search=%C3%A9COLE":         func(r *kgo.Record) bool { return r == written[7] },
		"search=VALUE-39":           func(r *kgo.Record) bool { return strings.HasPrefix(string(r.Value), "value-39") },
		"from=2999-01-01":           func(*kgo.Record) bool { return false },
		"from=" + at.Format("2006-01-02+15:04:05"): func(r *kgo.Record) bool { return !r.Timestamp.Before(at) },
	} {
		require.Equal(t, valuesWhere(wanted), c.browse("orders", query), query)
	}
	newest := valuesWhere(func(*kgo.Record) bool { return true })
	slices.Reverse(newest)
	first := api.readRecords("orders", "", true, 50)
	require.Equal(t, newest[:50], first.values())
	rest := c.api(3).readRecords("orders", "cursor="+first.Older, true, 1000)
	require.Equal(t, newest[50:], rest.values(), "any broker continues")
	require.Equal(t, rest.Total, rest.Scanned)

	end := c.beginWriting("open", "orders", "value-late")
	eventually.True(t, "the open transaction is named", func() bool {
		page := api.readRecords("orders", "", true, 1)
		return slices.Equal(page.values(), newest[:1]) && strings.Contains(fmt.Sprint(page.Warnings), "partition 0 has an open transaction at offset 3135")
	})
	assert.Contains(t, api.refused(http.StatusNotFound, "GET /topics/orders/records/0/3135", ""), "open transaction")
	end(kgo.TryCommit)
	eventually.True(t, "a tail gets it", func() bool {
		return slices.Equal([]string{"value-late"}, api.readRecords("orders", "cursor="+first.Newer, false, 50).values())
	})

	assert.Equal(t, records.Record{JSON: records.ToJSON(written[7])}, decoded[records.Record](api, "GET /topics/orders/records/1/2", ""))
	assert.Contains(t, api.refused(http.StatusNotFound, "GET /topics/orders/records/0/200", ""), "no committed record")
	assert.Contains(t, api.refused(http.StatusNotFound, "GET /topics/orders/records/1/200", ""), "ends at 133")
	for query, want := range map[string]string{
		"partitions=3": "no partition 3", "from=x": `"x" is no position`, "from=noon": `"noon" is no position`, "from=1,5": `"1,5" is no position`,
		"from=%2B5": "has no sign", "cursor=" + first.Older[:30]: "cut short", "key=0&key_encoding=hex": "is not hex",
	} {
		assert.Contains(t, api.refused(http.StatusBadRequest, "GET /topics/orders/records?"+query, ""), want)
	}
	assert.Contains(t, api.refused(http.StatusNotFound, "GET /topics/order/records", ""), `did you mean "orders"`)
	assert.Contains(t, api.refused(http.StatusNotFound, "POST /topics/order/records", `{"value":"v"}`), "does not exist", "neither creates a topic")

	c.adminClient().dropTopic("orders")
	c.createTopic("orders", 3)
	eventually.True(t, "the cursor is refused", func() bool {
		response := api.call("GET /topics/orders/records?cursor="+first.Older, "")
		return response.Status == http.StatusConflict && strings.Contains(string(response.Body), "has since been deleted")
	})
}

func TestTheNewestRecordsAreFoundInAnyOfManyPartitions(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	c.createTopic("wide", 24)
	old, recent := numbered("wide", 24, 24), numbered("wide", 1, 40)
	for _, r := range old {
		r.Timestamp = time.Now().Add(-time.Hour)
	}
	c.write(old...)
	c.write(recent...)
	page := c.api(1).readRecords("wide", "", true, 50)
	for i, record := range page.Records[:40] {
		require.Equal(t, []int64{0, int64(40 - i)}, []int64{int64(record.Partition), record.Offset})
	}
	rest := decoded[recordPage](c.api(1), "POST /topics/wide/records/read", fmt.Sprintf(`{"cursor":%q}`, page.Older))
	require.Equal(t, int64(64), rest.Total)
}

func TestAnOfflinePartitionIsNamedAndReadOnceItReturns(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	o, api := c.adminClient(), c.api(1)
	o.createOn("orders", []int32{1}, []int32{3})
	c.write(numbered("orders", 2, 6)...)
	c.kill(3)

	var newest recordPage
	for _, query := range []string{"from=1h", ""} {
		newest = api.readRecords("orders", query, query == "", 50, 1)
		assert.ElementsMatch(t, []string{"value-0", "value-2", "value-4"}, newest.values())
		assert.Equal(t, []int32{1}, newest.Unread)
		assert.Contains(t, newest.Warnings[0], "partition 1 cannot be read")
	}
	assert.Contains(t, api.refused(http.StatusServiceUnavailable, "GET /topics/orders/records/1/0", ""), "partition 1 cannot be read")

	response := api.must("POST /topics/orders/records", `{"records":[{"partition":1,"value":"lost"},{"partition":0,"value":"kept"}]}`)
	assert.Equal(t, http.StatusMultiStatus, response.Status)
	assert.Regexp(t, `"outcome":"not-written","partition":1,"offset":null,"error":"cannot write to partition 1: .*"outcome":"written","partition":0,"offset":3}`, string(response.Body))

	c.start(3)
	assert.Equal(t, []string{"value-5", "value-3", "value-1"}, api.readRecords("orders", "cursor="+newest.Older, true, 50).values())
	assert.Equal(t, []string{"kept"}, api.readRecords("orders", "cursor="+newest.Newer, false, 50).values())
}

func TestLargeRecordsMakeAPageOfBoundedSize(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	api := c.api(1)
	c.createTopic("large", 1)
	written := numbered("large", 1, 50)
	for _, r := range written {
		r.Value = []byte(strings.Repeat("[", 31) + strings.Repeat("1,", 16000) + "1" + strings.Repeat("]", 31))
		r.Headers = slices.Repeat([]kgo.RecordHeader{{Key: "h", Value: make([]byte, 1024)}}, 50)
	}
	c.write(written...)
	require.Less(t, len(api.must("GET /topics/large/records?record_bytes=2048", "").Body), 200<<10)
	listed := api.readRecords("large", "record_bytes=2048", true, 50).Records
	require.Len(t, listed, 50)
	require.Equal(t, &records.Cut{KeyBytes: 2, ValueBytes: 32063, Headers: 50, HeaderBytes: 50 * 1025}, listed[0].Cut)

	c.createTopic("bombs", 1)
	bomb, err := batchOf(strings.Repeat("a", 5<<20), strings.Repeat("b", 17<<20)).Recompress(batch.Zstd)
	require.NoError(t, err)
	c.dial(1).mustProduce("bombs", 0, bomb)
	page := decoded[recordPage](api, "GET /topics/bombs/records", "")
	require.Len(t, page.Records, 1)
	require.Equal(t, []any{4 << 20, 17 << 20, true}, []any{len(*page.Records[0].Value), page.Records[0].Cut.ValueBytes, page.HasOlder})
	value := api.must("GET /topics/bombs/records/0/0/value", "")
	require.Len(t, value.Body, 5<<20)
	require.Equal(t, "attachment; filename=bombs-0-0.bin", value.Header.Get("Content-Disposition"))
	require.Contains(t, api.refused(http.StatusRequestEntityTooLarge, "GET /topics/bombs/records/0/1/value", ""), "limit of 16 MiB")
}

func TestProducingOverHTTPWritesWhatWasGiven(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	api := c.api(1)
	c.createTopic("orders", 6)
	var inputs []string
	for i := range 12 {
		inputs = append(inputs, fmt.Sprintf(`{"key":"k%d","value":{"id": 12345678901234567890, "id": %d}}`, i, i))
	}
	inputs = append(inputs, `{"key":"AP8=","key_encoding":"base64","value":null,"partition":4,"timestamp_ms":1234,"headers":[{"key":"a","value":null},{"key":"a","value":""}]}`)
	response := api.must("POST /topics/orders/records", `{"records":[`+strings.Join(inputs, ",")+`]}`)
	require.Equal(t, http.StatusCreated, response.Status)
	var result struct{ Records []records.Receipt }
	require.NoError(t, json.Unmarshal(response.Body, &result))
	stored := c.consume("orders", 13)
	for i, receipt := range result.Records {
		r := stored[slices.IndexFunc(stored, func(r *kgo.Record) bool { return r.Partition == receipt.Partition && r.Offset == *receipt.Offset })]
		if i == 12 {
			assert.Equal(t, []any{int32(4), []byte{0, 0xff}, []byte(nil), int64(1234), []kgo.RecordHeader{{Key: "a"}, {Key: "a", Value: []byte{}}}},
				[]any{r.Partition, r.Key, r.Value, r.Timestamp.UnixMilli(), r.Headers})
			assert.Contains(t, api.refused(http.StatusNotFound, fmt.Sprintf("GET /topics/orders/records/4/%d/value", r.Offset), ""), "tombstone")
			continue
		}
		assert.Equal(t, fmt.Sprintf(`{"id":12345678901234567890,"id":%d}`, i), string(r.Value))
		assert.EqualValues(t, kgo.StickyKeyPartitioner(nil).ForTopic("").Partition(r, 6), r.Partition)
	}

	c.createTopic("small", 1, "max.message.bytes=1000", "cleanup.policy=compact")
	sized := func(size int) string { return fmt.Sprintf(`{"key":"k","value":"%s"}`, strings.Repeat("x", size)) }
	response = api.must("POST /topics/small/records", `{"records":[`+strings.Join([]string{sized(600), sized(600), sized(2000), sized(1)}, ",")+`]}`)
	assert.Equal(t, http.StatusMultiStatus, response.Status)
	assert.Regexp(t, `"offset":0}.*"offset":1}.*not-written.*max.message.bytes.*not-written`, string(response.Body))
	assert.Contains(t, api.refused(http.StatusRequestEntityTooLarge, "POST /topics/small/records", sized(2000)), "max.message.bytes")
	for body, want := range map[string]string{
		`{"value":"v"}`: "key", `{}`: `no "value"`, `{"value":"v","records":[{"value":"v"}]}`: "not both", `{"key":"k","value":"v","timestamp_ms":-5}`: "negative",
		`{"records":[{"key":"k","value":"v"},{"value":"v","partition":1}]}`: `record 2 of 2 is not valid, so none was written: topic "small" has no partition 1`,
	} {
		assert.Contains(t, api.refused(http.StatusBadRequest, "POST /topics/small/records", body), want)
	}
	assert.Len(t, c.browse("small", ""), 2)
	assert.Equal(t, 13.0, c.total(`ikada_topic_written_records_total{topic="orders"}`))
}

func TestRecordsOverHTTPObeyACLsAndQuotasAndWritesAreAudited(t *testing.T) {
	t.Parallel()
	c := newSecureCluster(t, 2, "SASL_SSL", "http.tls=true")
	c.addUsers("alice", "bob")
	o := c.adminClient()
	o.createOn("orders", []int32{2})
	c.createTopic("hidden", 1)
	c.allow("alice", onTopic(kmsg.ACLOperationWrite, "orders"))
	c.allow("bob", onTopic(kmsg.ACLOperationRead, "orders"))
	alice, bob := c.api(1, "alice", passwordOf("alice")), c.api(1, "bob", passwordOf("bob"))

	const write, record = "POST /topics/orders/records", `{"key":"private","value":"private"}`
	eventually.True(t, "alice may write", func() bool { return alice.call(write, record).Status == http.StatusCreated })
	bob.refused(http.StatusForbidden, write, record)
	require.Equal(t, []string{"private"}, bob.readRecords("orders", "", true, 50).values())
	for _, path := range []string{"orders/records", "orders/records/0/0", "orders/records/0/0/value", "hidden/records", "missing/records"} {
		assert.Contains(t, alice.refused(http.StatusForbidden, "GET /topics/"+path, ""), "no permission")
	}
	c.api(1, "bob", "wrong").refused(http.StatusUnauthorized, "GET /topics/orders/records", "")
	eventually.True(t, "the write and the denials are audited", func() bool {
		trail := summarize(o.trail(audit.Filter{}))
		require.NotContains(t, trail, "private")
		return strings.Contains(trail, "User:alice Produce topic:orders succeeded: partition 0 records=1") &&
			strings.Contains(trail, "User:bob Produce topic:orders denied") && strings.Contains(trail, "User:alice Fetch topic:orders denied")
	})

	large := fmt.Sprintf(`{"value":"%s"}`, strings.Repeat("x", 500_000))
	require.NoError(t, c.setQuota("user", "alice", "producer_byte_rate", 100).Err)
	require.NoError(t, c.setQuota("user", "bob", "consumer_byte_rate", 100).Err)
	eventually.True(t, "alice's quota is used up", func() bool { return alice.call(write, large).Status == http.StatusTooManyRequests })
	assert.Contains(t, alice.refused(http.StatusTooManyRequests, write, record), "producer_byte_rate")
	eventually.True(t, "bob's quota is too small", func() bool { return bob.call("GET /topics/orders/records", "").Status == http.StatusTooManyRequests })
	assert.Contains(t, bob.refused(http.StatusTooManyRequests, "GET /topics/orders/records/0/1/value", ""), "consumer_byte_rate")
	eventually.True(t, "what was not sent is refunded", func() bool { return string(bob.call("GET /topics/orders/records/0/0/value", "").Body) == "private" })
}
