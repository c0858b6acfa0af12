package records

import (
	"bytes"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"pgregory.net/rapid"
)

func TestJSONLosesNothing(t *testing.T) {
	data := rapid.OneOf(rapid.Just([]byte(nil)), rapid.SliceOf(rapid.Byte()), rapid.Map(rapid.String(), func(s string) []byte { return []byte(s) }))
	rapid.Check(t, func(t *rapid.T) {
		record := &kgo.Record{
			Key: data.Draw(t, "key"), Value: data.Draw(t, "value"),
			Partition: rapid.Int32Min(0).Draw(t, "partition"), Timestamp: time.UnixMilli(rapid.Int64Min(-1).Draw(t, "timestamp")),
		}
		for range rapid.IntRange(0, 3).Draw(t, "headers") {
			record.Headers = append(record.Headers, kgo.RecordHeader{Key: string(data.Draw(t, "name")), Value: data.Draw(t, "header")})
		}
		var out bytes.Buffer
		printer := newRecordPrinter(&out, nil, nil)
		require.NoError(t, printer.print(record))
		require.NoError(t, printer.Flush())
		line, rest, _ := bytes.Cut(out.Bytes(), []byte("\n"))
		require.Empty(t, rest)
		parsed, err := (&lineParser{json: true}).parse(line)
		require.NoError(t, err)
		require.Equal(t, record, parsed)
	})
}

func TestTextIsEscapedOnlyForATerminal(t *testing.T) {
	for escape, want := range map[bool]string{true: "\\a\t\\x1b[2J\n", false: "\a\t\x1b[2J\n"} {
		var out bytes.Buffer
		printer := newRecordPrinter(&out, plainTemplate("\t"), nil)
		printer.escape = escape
		require.NoError(t, printer.print(&kgo.Record{Key: []byte("\a"), Value: []byte("\x1b[2J")}))
		require.NoError(t, printer.Flush())
		assert.Equal(t, want, out.String())
	}
}
