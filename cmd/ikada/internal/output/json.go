package output

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"unicode"
	"unicode/utf16"
	"unicode/utf8"
)

// NewJSONEncoder leaves <, > and & as they are, and escapes every character that Escape does.
func NewJSONEncoder(w io.Writer) *json.Encoder {
	encoder := json.NewEncoder(jsonEscaper{w})
	encoder.SetEscapeHTML(false)
	return encoder
}

// jsonEscaper takes whole JSON values, in which the encoder has escaped only ASCII's controls.
type jsonEscaper struct{ to io.Writer }

func (e jsonEscaper) Write(value []byte) (int, error) {
	unescaped := func(r rune) bool { return r > '~' && !unicode.IsGraphic(r) }
	var escaped []byte
	rest := value
	for at := bytes.IndexFunc(rest, unescaped); at >= 0; at = bytes.IndexFunc(rest, unescaped) {
		r, size := utf8.DecodeRune(rest[at:])
		escaped, rest = append(escaped, rest[:at]...), rest[at+size:]
		for _, unit := range utf16.AppendRune(nil, r) {
			escaped = fmt.Appendf(escaped, `\u%04x`, unit)
		}
	}
	if escaped != nil {
		rest = append(escaped, rest...)
	}
	_, err := e.to.Write(rest)
	return len(value), err
}
