package records

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"

	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
)

func printed(t require.TestingT, format string, escape bool, record *kgo.Record) string {
	parsed, err := parseTemplate(format)
	require.NoError(t, err, format)
	var text strings.Builder
	printer := newRecordPrinter(&text, parsed, nil)
	printer.escape = escape
	require.NoError(t, printer.print(record))
	require.NoError(t, printer.Flush())
	return text.String()
}

func TestTemplates(t *testing.T) {
	record := &kgo.Record{
		Topic: "orders", Partition: 3, Offset: 17, Timestamp: time.UnixMilli(1_700_000_000_120), Value: []byte("a\xff"),
		Headers: []kgo.RecordHeader{{Key: "via", Value: []byte("one")}, {Key: "via", Value: []byte("two")}},
	}
	for format, want := range map[string]string{
		`%t/%p@%o %T %T{iso}`:                      "orders/3@17 1700000000120 2023-11-14T22:13:20.120Z\n",
		`%K %V %S [%k] %s\n`:                       "-1 2 2 [] a\xff\n",
		`%k{quoted} %v{quoted} %v{hex} %v{base64}`: "null \"a\\xff\" 61ff Yf8=\n",
		`%h %h{via} [%h{absent}]`:                  "via=one,via=two two []\n",
		`%o\{100%%}\t\\\0`:                         "17{100%}\t\\\x00",
		`%v\c`:                                     "a\xff",
		`\n%o`:                                     "\n17\n",
	} {
		assert.Equal(t, want, printed(t, format, false, record), format)
	}
	for format, want := range map[string]string{
		"json": "has no field", "{{.Value}}": "has no field", "%v%": "lone %", `%v\`: `lone \`, "%x": "%x is no field", "%é": "%é is no field",
		`%v\q`: `\q is no escape`, "%v{hex": "closing brace", "%v{json}": "%v has no option {json}", "%o{hex}": "%o has no option", "%t{iso}": "%t has no option",
	} {
		_, err := parseTemplate(format)
		assert.ErrorContains(t, err, want, format)
	}
}

func TestNoFieldControlsATerminal(t *testing.T) {
	text := rapid.OneOf(rapid.SliceOf(rapid.Byte()), rapid.Map(rapid.String(), func(s string) []byte { return []byte(s + "\u202e\x9b") }))
	rapid.Check(t, func(t *rapid.T) {
		record := &kgo.Record{
			Topic: string(text.Draw(t, "topic")), Key: text.Draw(t, "key"), Value: text.Draw(t, "value"),
			Headers: []kgo.RecordHeader{{Key: string(text.Draw(t, "name"))}, {Key: "h", Value: text.Draw(t, "header")}},
		}
		line := printed(t, `%t %k %v %k{quoted} %v{quoted} %h %h{h}\c`, true, record)
		require.Equal(t, output.Escape(line), line)
	})
}
