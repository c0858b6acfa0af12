package records

import (
	"bufio"
	"encoding/json"
	"io"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/operations/records"
)

// recordPrinter writes a line per record. A failed write is reported by Flush at the latest.
type recordPrinter struct {
	*bufio.Writer
	json         *json.Encoder // nil for text
	keySeparator string
	escape       bool
}

func newRecordPrinter(w io.Writer, asJSON bool, keySeparator string) *recordPrinter {
	p := &recordPrinter{Writer: bufio.NewWriterSize(w, 64<<10), keySeparator: keySeparator, escape: output.IsTerminal(w)}
	if asJSON {
		p.json = output.NewJSONEncoder(p.Writer)
	}
	return p
}

func (p *recordPrinter) print(record *kgo.Record) error {
	if p.json != nil {
		return p.json.Encode(records.ToJSON(record))
	}
	if p.keySeparator != "" {
		p.text(record.Key)
		_, _ = p.WriteString(p.keySeparator)
	}
	p.text(record.Value)
	return p.WriteByte('\n')
}

func (p *recordPrinter) text(data []byte) {
	if p.escape {
		data = []byte(output.Escape(string(data)))
	}
	_, _ = p.Write(data)
}
