//go:build compat

// Package console_test uses the console in headless Chromium, against real clusters.
package console_test

import (
	"cmp"
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/test/compat/internal/testbed"
)

var screenshots = flag.String("screenshots", "", "a directory in which to save a picture of each page, at desktop and phone width")

// markup would plant an element and run a script if a page took it for anything but text.
const markup = `"><img id=planted src=x onerror=alert(1)><script>alert(1)</script>&amp;`

// places bounds the browsers that run at once, each of which has a cluster of its own.
var places = make(chan struct{}, 2)

// parallel runs a test beside the others, once there is a place for it.
func parallel(t *testing.T) {
	t.Parallel()
	places <- struct{}{}
	t.Cleanup(func() { <-places })
}

type browser struct {
	t   testing.TB
	ctx context.Context
	// site is the address of the console, with a slash at its end.
	site string
}

// newBrowser can reach nothing but loopback.
func newBrowser(t testing.TB, httpAddress string) *browser {
	ctx, cancel := context.WithTimeout(context.Background(), 5*testbed.Timeout)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:], chromedp.WindowSize(1280, 800), chromedp.DisableGPU,
		chromedp.WSURLReadTimeout(testbed.Timeout),
		chromedp.ExecPath(cmp.Or(os.Getenv("CHROMIUM"), "chromium")), chromedp.Flag("disable-component-update", true), chromedp.Flag("disable-quic", true),
		chromedp.Flag("no-proxy-server", true), chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"))...)
	t.Cleanup(cancel)
	ctx, cancel = chromedp.NewContext(ctx)
	t.Cleanup(cancel)
	return &browser{t: t, ctx: ctx, site: "http://" + httpAddress + "/"}
}

func ask[T any](b *browser, action chromedp.Action[T]) T {
	b.t.Helper()
	answer, err := chromedp.Run(b.ctx, action)
	require.NoError(b.t, err)
	return answer
}

// evaluate calls a JavaScript function with the arguments. In it, "root" is the open dialog, or else the whole page.
func evaluate[T any](b *browser, function string, arguments ...any) T {
	b.t.Helper()
	encoded, err := json.Marshal(append([]any{}, arguments...))
	require.NoError(b.t, err)
	return ask(b, chromedp.Evaluate[T](fmt.Sprintf(`((root) => (%s)(...%s))(document.querySelector("dialog[open]") ?? document.body)`, function, encoded)))
}

// open goes to an address such as "topic?topic=orders".
func (b *browser) open(page string) {
	b.t.Helper()
	ask(b, chromedp.Navigate(b.site+page))
}

// text returns what the open dialog or else the page says, with single spaces. A page that has only begun to load says nothing.
func (b *browser) text() string {
	b.t.Helper()
	return strings.Join(strings.Fields(evaluate[string](b, `() => root?.innerText ?? ""`)), " ")
}

// await waits until the text matches, and returns it. It also checks that nobody's text has become an element.
func (b *browser) await(pattern string) (text string) {
	b.t.Helper()
	testbed.Eventually(b.t, func(c *assert.CollectT) {
		text = b.text()
		assert.Regexp(c, pattern, text)
	})
	require.Zero(b.t, evaluate[int](b, `() => document.querySelectorAll("#planted, body script").length`))
	return text
}

// settled waits until a script returns true, at a time when the page is not loading.
func (b *browser) settled(what, function string, arguments ...any) {
	b.t.Helper()
	testbed.Eventually(b.t, func(c *assert.CollectT) {
		if !evaluate[bool](b, `(...all) => !root.querySelector("[aria-busy=true]") && (`+function+`)(...all)`, arguments...) {
			c.Errorf("cannot %s in: %s", what, b.text())
		}
	})
}

// click presses the first link or enabled button with exactly this text, or else the first that begins with it.
func (b *browser) click(label string) { b.t.Helper(); b.clickInRow("", label) }

// clickInRow is click within the table rows whose text contains row.
func (b *browser) clickInRow(row, label string) {
	b.t.Helper()
	b.settled("click "+label, `(row, label) => {
		const all = [...root.querySelectorAll("a, summary, button:enabled")].filter(e => !row || e.closest("tr")?.innerText.includes(row));
		const found = all.find(e => e.innerText.trim() === label) ?? all.find(e => e.innerText.trim().startsWith(label));
		found?.focus();
		found?.click();
		return Boolean(found);
	}`, row, label)
}

// fill gives the field with this name a value. A checkbox takes "on" or "".
func (b *browser) fill(name, value string) {
	b.t.Helper()
	b.settled("fill "+name, `(name, value) => {
		const field = root.querySelector("[name=" + CSS.escape(name) + "]");
		if (!field) return false;
		field.focus();
		if (field.type === "checkbox") field.checked = value === "on"; else field.value = value;
		for (const kind of ["input", "change"]) field.dispatchEvent(new Event(kind, {bubbles: true}));
		return true;
	}`, name, value)
}

// look checks that the page fits a desktop and a phone, and saves its pictures if the flag asks for them.
func (b *browser) look(name string) {
	b.t.Helper()
	for _, width := range []int64{390, 1280} {
		ask(b, chromedp.EmulateViewport(width, 800))
		assert.LessOrEqual(b.t, evaluate[int64](b, `() => document.documentElement.scrollWidth`), width, "the page %s is too wide", name)
		if *screenshots != "" {
			require.NoError(b.t, os.WriteFile(filepath.Join(*screenshots, fmt.Sprintf("%s-%d.png", name, width)), ask(b, chromedp.FullScreenshot(100)), 0o644))
		}
	}
}
