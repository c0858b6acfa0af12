package records

import (
	"bufio"
	"encoding/json"
	"io"
	"os"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
	"github.com/ikada-io/ikada/internal/operations/records"
)

// recordPrinter writes records. A failed write is reported by Flush at the latest.
type recordPrinter struct {
	*bufio.Writer
	// json is nil for text, which follows the template.
	json     *json.Encoder
	template template
	escape   bool
	// null is what stands for a null in text.
	null string
}

// newRecordPrinter prints JSON if there is no template. null is nil for the default.
func newRecordPrinter(w io.Writer, t template, null *string) *recordPrinter {
	p := &recordPrinter{Writer: bufio.NewWriterSize(w, 64<<10), template: t, escape: output.IsTerminal(w)}
	switch {
	case t == nil:
		p.json = output.NewJSONEncoder(p.Writer)
	case null != nil:
		p.null = *null
	case p.escape && (os.Getenv("NO_COLOR") != "" || os.Getenv("TERM") == "dumb"):
		p.null = "<null>"
	case p.escape: // It is in reverse video, which no record can imitate, as its own escapes are spelled out.
		p.null = "\x1b[7m<null>\x1b[27m"
	}
	return p
}

// plainTemplate prints the value, after the key and keySeparator unless that is empty.
func plainTemplate(keySeparator string) template {
	t := template{bytesField(valueOf, ""), literal("\n")}
	if keySeparator != "" {
		t = append(template{bytesField(keyOf, ""), literal(keySeparator)}, t...)
	}
	return t
}

func (p *recordPrinter) print(record *kgo.Record) error {
	if p.json != nil {
		return p.json.Encode(records.ToJSON(record))
	}
	for _, piece := range p.template {
		piece(p, record)
	}
	return nil
}

func (p *recordPrinter) text(data []byte) {
	switch {
	case data == nil:
		_, _ = p.WriteString(p.null)
	case p.escape:
		_, _ = p.WriteString(output.Escape(string(data)))
	default:
		_, _ = p.Write(data)
	}
}
