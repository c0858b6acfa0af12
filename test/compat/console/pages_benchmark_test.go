//go:build compat

package console_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sync/errgroup"

	"github.com/ikada-io/ikada/test/compat/internal/testbed"
)

const (
	benchmarkPartitions = 10_000
	benchmarkGroups     = 1000
)

// noteWhenShown stores the milliseconds from the start of a navigation until the loaded page has been laid out.
const noteWhenShown = `window.shown = new Promise(resolve => new MutationObserver(() => {
	if (document.querySelector("main[aria-busy=false]")?.offsetHeight) resolve(performance.now());
}).observe(document, {subtree: true, childList: true, attributes: true}))`

// BenchmarkPages types each page's address into a browser, on each broker in turn. The time covers the document,
// the scripts, the API's responses and the layout.
func BenchmarkPages(b *testing.B) {
	for _, topics := range []int{1000, 1} {
		b.Run(fmt.Sprint("topics=", topics), func(b *testing.B) {
			bed := largeCluster(b, topics)
			browser := newBrowser(b, "")
			_, err := chromedp.Call(browser.ctx, page.AddScriptToEvaluateOnNewDocument, page.AddScriptToEvaluateOnNewDocumentParams{Source: noteWhenShown})
			require.NoError(b, err)
			for _, address := range []string{
				"overview", "broker?broker=1", "partitions", "moves", "topics", "topics?sort=-bytes", "topic?topic=t0", "topic-settings?topic=t0", "messages?topic=t0",
				"groups", "groups?sort=-known_lag", "groups?topic=t0", "group?group=g0", "links", "backup", "metadata?path=/brokers/topics/t0/partitions",
				"users", "acls", "quotas", "audit",
			} {
				b.Run(strings.ReplaceAll(address, "/", "_"), func(b *testing.B) {
					browser.t = b
					var times []float64
					for b.Loop() {
						browser.site = "http://" + bed.Broker(int32(1+len(times)%3)).HTTPAddr + "/"
						browser.open(address)
						times = append(times, ask(browser, chromedp.Evaluate[float64]("shown", chromedp.EvalAwaitPromise)))
						// A thousand groups on one wide topic are past the limit of the lag's history. Nothing else may be missing.
						for _, notice := range evaluate[[]string](browser, `() => [...root.querySelectorAll(".notice.bad, .warnings .notice")].map(e => e.innerText)`) {
							require.Contains(b, notice, "no room for the history")
						}
					}
					slices.Sort(times)
					b.ReportMetric(0, "ns/op")
					b.ReportMetric(times[len(times)/2], "median-ms")
					b.ReportMetric(times[len(times)-1], "slowest-ms")
				})
			}
		})
	}
}

// largeCluster spreads the partitions over the topics, and writes a record to each. Every group has committed
// on ten partitions, and the first one on all those of the first topic.
func largeCluster(b *testing.B, topics int) *testbed.Bed {
	bed, ctx, width := testbed.Start(b, nil), b.Context(), benchmarkPartitions/topics
	var names []string
	for i := range topics {
		names = append(names, fmt.Sprint("t", i))
	}
	bed.Admin.SetTimeoutMillis(int32(testbed.Timeout.Milliseconds()))
	created, err := bed.Admin.CreateTopics(ctx, int32(width), 3, nil, names...)
	require.NoError(b, err)
	require.NoError(b, created.Error())

	var records []*kgo.Record
	for i := range benchmarkPartitions {
		records = append(records, &kgo.Record{Topic: names[i/width], Partition: int32(i % width), Key: fmt.Append(nil, i), Value: fmt.Appendf(nil, `{"order":%d}`, i)})
	}
	require.NoError(b, bed.Client(b, kgo.RecordPartitioner(kgo.ManualPartitioner())).ProduceSync(ctx, records...).FirstErr())

	const each = benchmarkPartitions / benchmarkGroups
	var commits errgroup.Group
	commits.SetLimit(20)
	for group := range benchmarkGroups {
		read := records[group*each : (group+1)*each]
		if group == 0 {
			read = records[:width]
		}
		var offsets kadm.Offsets
		for _, record := range read {
			offsets.AddOffset(record.Topic, record.Partition, 0, -1)
		}
		commits.Go(func() error { return bed.Admin.CommitAllOffsets(ctx, fmt.Sprint("g", group), offsets) })
	}
	require.NoError(b, commits.Wait())
	return bed
}
