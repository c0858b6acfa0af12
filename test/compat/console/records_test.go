//go:build compat

package console_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/operations/records"
	"github.com/ikada-io/ikada/test/compat/internal/testbed"
)

// recordCells returns the text of one column of the list of records.
func (b *browser) recordCells(column string) []string {
	b.t.Helper()
	return evaluate[[]string](b, `(column) => [...root.querySelectorAll(".records td." + column)].map(e => e.innerText.replace(/\s+/g, " ").trim())`, column)
}

func TestRecordsAreShownSearchedTailedDownloadedAndProduced(t *testing.T) {
	parallel(t)
	bed := testbed.Start(t, nil)
	topic := bed.Topic(t, 2, nil)
	producer, start := bed.Client(t, kgo.RecordPartitioner(kgo.ManualPartitioner())), time.Now().Add(-time.Hour).Truncate(time.Second)
	var written []*kgo.Record
	write := func(all ...*kgo.Record) {
		for _, r := range all {
			r.Topic, r.Partition, r.Timestamp = topic, int32(len(written)%2), start.Add(time.Duration(len(written))*time.Second)
			written = append(written, r)
		}
		require.NoError(t, producer.ProduceSync(t.Context(), all...).FirstErr())
	}
	numbered := func(prefix string, count int) (all []*kgo.Record) {
		for i := range count {
			all = append(all, kgo.KeyStringRecord(fmt.Sprint("k", i), fmt.Sprint(prefix, i)))
		}
		return all
	}
	b := newBrowser(t, bed.Broker(1).HTTPAddr)
	page := "messages?topic=" + topic
	b.open(page)
	b.await(`This topic has no committed records`)

	write(numbered("value-", 60)...)
	write(
		kgo.KeyStringRecord("7", "null"), kgo.KeyStringRecord(" 7", "abc\u202edef"), &kgo.Record{Key: []byte("gone")}, &kgo.Record{Key: []byte{}, Value: []byte{}},
		&kgo.Record{Key: []byte{0, 0, 0, 7}, Value: []byte{0xff, 'A'}}, kgo.StringRecord(strings.Repeat("long ", 2000)+"END"),
		&kgo.Record{Key: []byte(markup), Value: []byte(`{"id":12345678901234567890,"id":[1.10,{}]}`), Headers: []kgo.RecordHeader{{Key: markup, Value: []byte("Traced")}}},
	)
	b.open(page)
	b.await(`50 committed records`)
	assert.Equal(t, []string{markup, "no key", "hex 00 00 00 07", "empty", "gone", "␣7", "7", "k59"}, b.recordCells("key")[:8])
	values := b.recordCells("payload")
	assert.Regexp(t, `^long long .* cut from 9.8 KiB$`, values[1])
	assert.Equal(t, []string{"hex ff 41", "empty", "tombstone", "abc⟨U+202E⟩def", "null"}, values[2:7])
	b.look("records")
	b.clickInRow("12345678901234567890", "33")
	b.await(`Offset 33 of partition 0 .* \{ "id": 12345678901234567890, "id": \[ 1.10, \{\} \] \} .*Headers .*Traced`)
	b.look("record")
	b.click("Close")
	b.clickInRow("long long", "32")
	b.await(`long END`)
	b.click("Close")
	b.click("Show older records")
	b.await(`67 committed records`)

	evaluate[bool](b, `() => { URL.createObjectURL = (blob) => { blob.text().then((text) => { window.saved = text; }); return "#"; }; HTMLAnchorElement.prototype.click = () => {}; return true; }`)
	b.click("Download")
	b.settled("get the file", `() => Boolean(window.saved)`)
	lines := slices.Collect(bytes.Lines([]byte(evaluate[string](b, `() => window.saved`))))
	require.Len(t, lines, len(written))
	for i, line := range lines {
		r, err := records.FromJSON(line)
		require.NoError(t, err)
		r.Topic, r.Offset = topic, written[i].Offset
		require.Equal(t, records.ToJSON(written[i]), records.ToJSON(r))
	}

	for query, want := range map[string]string{
		"&partition=1&offset=+29+": `4 committed records.* k59 value-59 .* ␣7`, "&key=+7": `1 match in 67 of 67 offsets.* abc`,
		"&key=00000007&encoding=hex": `1 match .* ff 41`, "&offset=1,000": `no committed records from there`,
		"&time=" + start.Add(65*time.Second).UTC().Format("2006-01-02+15:04:05"): `2 committed records.* long long .* 1 header`,
		"&offset=x": `offset must be a whole number`, "&offset=1,5": `offset must be a whole number`, "&offset=%2B5": `offset must be a whole number`,
		"&time=noon": `"noon" is no position`, "&partition=2": `no partition 2`,
	} {
		b.open(page + query)
		b.await(want)
	}

	b.open(page)
	b.fill("search", "tRACED")
	b.click("Show")
	b.await(`1 match in 67 of 67 offsets`)
	b.look("records-search")

	b.open(page)
	b.click("Live")
	write(numbered("live-", 1)...)
	b.await(`Live Showing 51 committed records.* live-0`)
	b.click("Pause")
	write(numbered("paused-", 990)...)
	require.NotContains(t, b.await(`Live Download`), "paused-")
	b.click("Live")
	b.await(`paused-989`)
	assert.LessOrEqual(t, len(b.recordCells("key")), 1000)

	b.click("Produce a record")
	b.fill("key", "00 ff")
	b.fill("key_format", "hex")
	b.fill("format", "json")
	b.fill("value", `{"n": 12345678901234567890`)
	b.fill("headers", "from=a=b")
	b.fill("partition", "1")
	b.click("Produce")
	b.await(`The value is not valid JSON`)
	b.fill("value", `{"n": 12345678901234567890}`)
	b.look("records-produce")
	b.click("Produce")
	b.await(`Pause .* hex 00 ff \{"n": 12345678901234567890\} 1 header`)
	stored := bed.Stored(t, topic)
	produced := stored[slices.IndexFunc(stored, func(r *kgo.Record) bool { return bytes.Equal(r.Key, []byte{0, 0xff}) })]
	assert.Equal(t, []any{int32(1), `{"n": 12345678901234567890}`, []kgo.RecordHeader{{Key: "from", Value: []byte("a=b")}}},
		[]any{produced.Partition, string(produced.Value), produced.Headers})

	// The second request of this search is never answered, so it runs until it is stopped.
	b.open(page)
	b.await(`50 committed records`)
	evaluate[bool](b, `() => {
		const real = fetch;
		window.fetch = (address, options) => (options.body?.includes("cursor") ? new Promise(() => {}) : real(address, options));
		return true;
	}`)
	b.fill("search", "paused")
	b.click("Show")
	b.await(`matches in [\d,]+ of 1,059 offsets\. Stop`)
	require.True(t, evaluate[bool](b, `() => root.querySelector("progress").value > 0`))
	b.look("records-searching")
	b.click("Stop")
	require.NotContains(t, b.await(`Search older records`), "Stop")

	// Each broker has one of these partitions.
	_, err := bed.Admin.CreateTopic(t.Context(), 3, 1, nil, "fragile")
	require.NoError(t, err)
	require.NoError(t, bed.Broker(3).Kill())
	b.open("messages?topic=fragile")
	require.NotContains(t, b.await(`Partition \d cannot be read.* not every partition can be read`), "has no committed records")
	b.look("records-offline")
}
