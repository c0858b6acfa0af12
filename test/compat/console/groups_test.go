//go:build compat

package console_test

import (
	"net/url"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/test/compat/internal/testbed"
)

func TestAGroupsOffsetsAreMovedExportedAndDeleted(t *testing.T) {
	parallel(t)
	bed := testbed.Start(t, testbed.QuickGroups)
	topic, producer := bed.Topic(t, 2, nil), bed.Client(t, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	write := func(count int32) {
		var records []*kgo.Record
		for i := range 2 * count {
			records = append(records, &kgo.Record{Topic: topic, Partition: i % 2})
		}
		require.NoError(t, producer.ProduceSync(t.Context(), records...).FirstErr())
	}
	commit := func(group string, first, second int64) {
		var offsets kadm.Offsets
		offsets.AddOffset(topic, 0, first, -1)
		offsets.AddOffset(topic, 1, second, -1)
		require.NoError(t, bed.Admin.CommitAllOffsets(t.Context(), group, offsets))
	}
	requireOffsets := func(group string, want ...int64) {
		t.Helper()
		testbed.Eventually(t, func(c *assert.CollectT) {
			fetched, _ := bed.Admin.FetchOffsets(t.Context(), group)
			var got []int64
			for _, offset := range fetched.Sorted() {
				got = append(got, offset.At)
			}
			assert.Equal(c, want, got)
		})
	}
	write(1000)
	commit(markup, 100, 200)
	commit("spare", 990, 1000)
	bed.Client(t, kgo.ConsumerGroup("active"), kgo.ConsumeTopics(topic), kgo.DisableAutoCommit(), kgo.ClientID(markup))

	b := newBrowser(t, bed.Broker(1).HTTPAddr)
	b.open("groups")
	b.await(`active Stable classic \d 1 \S+ 2,000 .* spare Empty classic \d 0 \S+ 10 `)
	b.click("Lag")
	b.await(`active Stable .* 1,700 .* spare Empty`)
	b.look("groups")
	b.open("groups?topic=" + topic)
	b.await(`Partitions Records Groups .* Lag here`)
	b.click("active")
	b.await(`The group has committed nothing .* 0 none 1,000 1,000 .*onerror.* 0–1`)
	b.look("group")
	b.click("Move offsets")
	b.click("Preview")
	b.await(`Group "active" is active`)

	b.open("group?group=" + url.QueryEscape(markup))
	b.click("Move offsets")
	b.fill("to", "offset")
	b.fill("offset", "150")
	b.click("Preview")
	b.await(`will skip 50 records and read 50 records again\. Its lag here will be 1,700`)
	b.look("group-move")
	commit(markup, 101, 200)
	b.click("Move offsets")
	b.await(`was 100 and is now 101, so nothing was changed`)
	b.fill("to", "end")
	b.fill("partitions", "1")
	b.click("Preview")
	b.await(`will skip 800 records\.`)
	write(1)
	b.click("Move offsets")
	b.await(`Committed new offsets in 1 partition`)
	requireOffsets(markup, 101, 1000)

	evaluate[bool](b, `() => {
		URL.createObjectURL = (blob) => { blob.text().then((text) => { window.exported = text; }); return "#"; };
		HTMLAnchorElement.prototype.click = () => {};
		return true;
	}`)
	b.click("Export")
	b.await(`Exported 2 offsets`)
	b.settled("read the export", `() => Boolean(window.exported)`)
	exported := evaluate[string](b, `() => window.exported`)
	b.open("group?group=spare")
	b.click("Import")
	b.fill("offsets", exported)
	b.click("Preview")
	b.await(`read 889 records again`)
	b.click("Import offsets")
	requireOffsets("spare", 101, 1000)

	b.await(`Committed new offsets`)
	b.click("Delete offsets")
	b.click("Delete offsets")
	b.await(`Deleted 2 offsets`)
	requireOffsets("spare")

	b.open("group?group=" + url.QueryEscape(markup))
	b.click("Delete group")
	b.click("Delete group")
	b.await(`Groups .*Deleted group`)
	listed, err := bed.Admin.ListGroups(t.Context())
	require.NoError(t, err)
	require.NotContains(t, listed, markup)
}
