package records

import (
	"bufio"
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/operations/records"
)

var errNotText = errors.New("it is not UTF-8 text; convert UTF-16 or another encoding to UTF-8, and give binary data in base64 with --input json")

// lineParser turns a line of input into a record.
type lineParser struct {
	json         bool
	key          []byte // for records that have none
	keySeparator string
	tombstones   bool
	headers      []kgo.RecordHeader
	partition    *int32 // overrides that of a JSON record
}

func parseHeaders(flags []string) ([]kgo.RecordHeader, error) {
	var headers []kgo.RecordHeader
	for _, flag := range flags {
		key, value, found := strings.Cut(flag, "=")
		if !found {
			return nil, fmt.Errorf("--header %q must be KEY=VALUE", flag)
		}
		headers = append(headers, kgo.RecordHeader{Key: key, Value: []byte(value)})
	}
	return headers, nil
}

// parse returns nil for a blank line in a format where that cannot be a record. It keeps no part of line.
func (p *lineParser) parse(line []byte) (record *kgo.Record, err error) {
	// Files that were joined have a byte order mark on the first line of each.
	line = bytes.TrimPrefix(line, []byte("\uFEFF"))
	switch {
	case !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0: // UTF-16 without a mark is valid UTF-8 with NULs.
		return nil, errNotText
	case (p.json || p.keySeparator != "") && len(bytes.Trim(line, " ")) == 0:
		return nil, nil
	case p.json:
		record, err = records.FromJSON(line)
	default:
		record, err = p.fromText(line)
	}
	if err != nil {
		return nil, err
	}
	if record.Key == nil {
		record.Key = p.key
	}
	if p.partition != nil {
		record.Partition = *p.partition
	}
	record.Headers = slices.Concat(record.Headers, p.headers)
	return record, nil
}

func (p *lineParser) fromText(line []byte) (*kgo.Record, error) {
	record := &kgo.Record{Partition: records.AnyPartition, Value: append([]byte{}, line...)}
	if p.keySeparator != "" {
		var found bool
		if record.Key, record.Value, found = bytes.Cut(record.Value, []byte(p.keySeparator)); !found {
			return nil, fmt.Errorf("it has no key separator %q", p.keySeparator)
		}
	}
	if p.tombstones && len(record.Value) == 0 {
		record.Value = nil
	}
	return record, nil
}

// splitLines splits at LF or CRLF. It refuses input whose only line ends are CRs, which would
// otherwise become one record.
func splitLines() bufio.SplitFunc {
	sawLF := false
	return func(data []byte, atEOF bool) (int, []byte, error) {
		advance, line, err := bufio.ScanLines(data, atEOF)
		if sawLF = sawLF || bytes.HasSuffix(data[:advance], []byte("\n")); !sawLF && bytes.ContainsRune(line, '\r') {
			return 0, nil, errors.New("the input's lines end in CR alone; convert them to LF, or give exact bytes with --input json")
		}
		return advance, line, err
	}
}

// separator reads the two characters \t as a tab, which is hard to type in a shell.
func separator(flag string) string { return strings.ReplaceAll(flag, `\t`, "\t") }
