//go:build compat

// Package console_test uses the console in headless Chromium.
package console_test

import (
	"cmp"
	"context"
	"flag"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/test/compat/internal/testbed"
	"github.com/ikada-io/ikada/test/internal/harness"
)

var screenshots = flag.String("screenshots", "", "a directory in which to save a picture of each page")

const markup = `"><img id=planted src=x onerror=alert(1)><script>alert(1)</script>&amp;`

type browser struct {
	t     *testing.T
	ctx   context.Context
	pages int
}

// newBrowser can reach nothing but loopback.
func newBrowser(t *testing.T) *browser {
	ctx, cancel := context.WithTimeout(context.Background(), 3*testbed.Timeout)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:], chromedp.WindowSize(1200, 800), chromedp.DisableGPU,
		chromedp.ExecPath(cmp.Or(os.Getenv("CHROMIUM"), "chromium")), chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return &browser{t: t, ctx: ctx}
}

// Neither an element that a record or a name has planted, nor a file that the broker has not served.
const strays = `[...document.querySelectorAll("#planted, script")].map(e => e.outerHTML).concat(performance.getEntriesByType("resource")
	.filter(r => !r.name.startsWith(location.origin) || r.responseStatus != 200).map(r => r.name))`

func ask[T any](b *browser, action chromedp.Action[T]) T {
	b.t.Helper()
	answer, err := chromedp.Run(b.ctx, action)
	require.NoError(b.t, err)
	return answer
}

// load returns the text of the page to which the action leads, with single spaces.
func (b *browser) load(action chromedp.Action[chromedp.Void]) string {
	b.t.Helper()
	response, err := chromedp.RunResponse(b.ctx, action)
	require.NoError(b.t, err)
	require.EqualValues(b.t, http.StatusOK, response.Status)
	require.Empty(b.t, ask(b, chromedp.Evaluate[[]string](strays)))
	text := ask(b, chromedp.Text(chromedp.CSS("main")))
	if b.pages++; *screenshots != "" {
		require.NoError(b.t, os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%02d.png", b.pages)), ask(b, chromedp.FullScreenshot(100)), 0o644))
	}
	return strings.Join(strings.Fields(text), " ")
}

func (b *browser) click(link string) string {
	b.t.Helper()
	return b.load(chromedp.Click(chromedp.Search(fmt.Sprintf(`//a[contains(., %q)]`, link))))
}

func TestEveryPageIsReachedByItsLinksAndKeepsTextAsText(t *testing.T) {
	bed, ctx := testbed.Start(t, map[string]string{"offsets.topic.num.partitions": "3"}), t.Context()
	_, err := bed.Admin.CreateTopic(ctx, 3, 3, map[string]*string{"retention.ms": new("86400000")}, "orders")
	require.NoError(t, err)
	require.NoError(t, bed.Client(t, kgo.DefaultProduceTopic("orders"), kgo.RecordPartitioner(kgo.ManualPartitioner())).ProduceSync(ctx,
		kgo.KeyStringRecord("json", `{"item":"plank","sizes":[1,2]}`), kgo.KeyStringRecord("binary", "\x00\xfe\xffPNG"),
		&kgo.Record{Partition: 1, Key: []byte(markup), Value: []byte(markup), Headers: []kgo.RecordHeader{{Key: markup, Value: []byte(markup)}}},
	).FirstErr())
	var offsets kadm.Offsets
	offsets.AddOffset("orders", 0, 1, -1)
	require.NoError(t, bed.Admin.CommitAllOffsets(ctx, "shop"+markup, offsets))
	member := bed.Client(t, kgo.ClientID(markup), kgo.ConsumerGroup("shop"+markup), kgo.ConsumeTopics("orders"), kgo.DisableAutoCommit())
	require.NoError(t, member.PollFetches(ctx).Err())
	startSlowMove(t, bed)

	site := "http://" + bed.Broker(2).HTTPAddr + "/"
	b := newBrowser(t)
	testbed.Eventually(t, func(c *assert.CollectT) {
		b.pages = 0
		require.Regexp(c, `Healthy\..* Written, last 1 min \S+ \w+/s peak [1-9].* live controller `, b.load(chromedp.Navigate(site)))
	})
	require.Regexp(t, `orders 3 3 in sync Messages __consumer_offsets internal`, b.click("Topics"))
	require.Regexp(t, `0 (leader |follower ){3}0 2 .* retention.ms set on this topic 86400000`, b.click("orders"))
	messages := b.click("Browse its messages")
	require.Contains(t, messages, `{ "item": "plank", "sizes": [ 1, 2 ] }`)
	require.Contains(t, messages, "00 fe ff 50 4e 47 |...PNG|")
	require.Equal(t, 4, strings.Count(messages, markup))
	found := b.load(chromedp.SendKeys(chromedp.CSS("[name=key]"), markup+"\r"))
	require.Equal(t, 4, strings.Count(found, markup))
	require.NotContains(t, found, "plank")
	require.Regexp(t, `shop.* Stable broker \d orders 2$`, b.click("Groups"), "partition 1 has a record and no commit")
	require.Contains(t, b.click("shop"), "orders 0 1 2 1 "+markup)
	require.Regexp(t, `moving 0 \d \d, \d .* of 3.\d MiB 1.0 KiB/s`, b.click("Reassignments"))
	require.Contains(t, b.click("Links"), "No links.")
	b.click("Metadata")
	require.Contains(t, b.click("consumers"), "shop")
	require.Contains(t, b.click("shop"), "offsets")
}

func startSlowMove(t *testing.T, bed *testbed.Bed) {
	_, err := bed.Admin.CreateTopic(t.Context(), 1, 1, nil, "moving")
	require.NoError(t, err)
	producer := bed.Client(t, kgo.DefaultProduceTopic("moving"), kgo.ProducerBatchCompression(kgo.NoCompression()))
	for range 35 {
		require.NoError(t, producer.ProduceSync(t.Context(), kgo.SliceRecord(make([]byte, 100_000))).FirstErr())
	}
	ikada, err := harness.IkadaBinary()
	require.NoError(t, err)
	require.NoError(t, testbed.Run(t.Context(), "", ikada, "topic", "alter", "moving", "-r", "2", "--throttle", "1KiB", "--detach", "-b", bed.Bootstrap()))
}
