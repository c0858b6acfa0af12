package web

import (
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ikada-io/ikada/internal/admin"
)

func TestContentIsShownAsWhatItIs(t *testing.T) {
	for data, want := range map[string]content{
		"":                      {"text", "", "empty"},
		"größe\r\n\t1":          {"text", "größe\r\n\t1", ""},
		`{"b":1e400,"a":2}`:     {"json", "{\n  \"b\": 1e400,\n  \"a\": 2\n}", ""},
		`{"a":`:                 {"text", `{"a":`, ""},
		"\x00A":                 {"hex", "00000000  00 41" + strings.Repeat(" ", 45) + "|.A|\n", ""},
		strings.Repeat("ü", 16): {"text", strings.Repeat("ü", 15), "the first 31 B of 32 B"},
	} {
		require.Equal(t, want, show([]byte(data), 31))
	}
	require.Equal(t, "null", show(nil, 31).Kind)
}

func TestNoContentOutgrowsItsLimit(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		depth := rapid.IntRange(0, 100).Draw(t, "depth")
		filling := rapid.SampledFrom([]string{"1e400,", "[],", "\xff", "é"}).Draw(t, "filling")
		data := strings.Repeat("[1e400,", depth) + strings.Repeat(filling, rapid.IntRange(0, 20000).Draw(t, "count")) + "0" + strings.Repeat("]", depth)
		shown := show([]byte(data), shownText)
		require.True(t, utf8.ValidString(shown.Text))
		require.LessOrEqual(t, len(shown.Text), 2*shownText)
	})
}

func TestChartsAddUpTheBrokers(t *testing.T) {
	written := charts([][]admin.Sample{{{End: 5, BytesIn: 5120}, {End: 10, BytesIn: 500}}, {{End: 5, BytesIn: 5120}}, nil})[0]
	require.Equal(t, chart{"Written, last 1 min", "100 B/s", "2.0 KiB/s", "0.0,4.0 50.0,4.0 100.0,94.4 "}, written)
}
