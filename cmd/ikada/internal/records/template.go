package records

import (
	"encoding/base64"
	"encoding/hex"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kgo"
)

const templateForms = `A TEMPLATE is text with these fields in it:

    %t  topic        %k  key        %K  key's bytes, or -1 for null
    %p  partition    %v  value      %V  value's bytes, or -1 for null
    %o  offset       %h  headers    %T  timestamp in milliseconds

%k and %v may be followed by {hex}, {base64} or {quoted}, which prints a null as null and any
text in quotes. %T{iso} is the time in UTC, and %h{NAME} the last header of that name. As in
kcat, %s and %S are %v and %V. %% is a percent sign, and \n, \r, \t, \0, \\ and \{ are escapes.
A line end is added unless the template ends in \n, \0 or \c, which prints nothing.`

// template prints a record, one piece after another.
type template []piece

type piece func(*recordPrinter, *kgo.Record)

func literal(text string) piece {
	return func(p *recordPrinter, _ *kgo.Record) { _, _ = p.WriteString(text) }
}

var escapes = map[byte]string{'n': "\n", 'r': "\r", 't': "\t", '0': "\x00", '\\': `\`, '{': "{", 'c': ""}

// parseTemplate reads the forms in templateForms.
func parseTemplate(text string) (t template, err error) {
	ended, hasField := false, false
	for text != "" {
		plain := strings.IndexAny(text, `%\`)
		if plain < 0 {
			plain = len(text)
		}
		var next piece
		switch {
		case plain > 0:
			next, ended, text = literal(text[:plain]), text[plain-1] == '\n', text[plain:]
		case len(text) == 1:
			return nil, fmt.Errorf("it ends in a lone %s; write %[1]s%[1]s for that character", text)
		case text[0] == '\\':
			meaning, known := escapes[text[1]]
			if !known {
				return nil, fmt.Errorf(`%.2s is no escape; write \\ for a backslash`, text)
			}
			next, ended, text = literal(meaning), strings.IndexByte("n0c", text[1]) >= 0, text[2:]
		case text[1] == '%':
			next, ended, text = literal("%"), false, text[2:]
		default:
			if next, text, err = parseField(text); err != nil {
				return nil, err
			}
			ended, hasField = false, true
		}
		t = append(t, next)
	}
	if !hasField {
		return nil, errors.New("it has no field, such as %v for the value; for JSON, give -o json")
	}
	if !ended {
		t = append(t, literal("\n"))
	}
	return t, nil
}

// parseField reads the field with which text begins.
func parseField(text string) (field piece, rest string, err error) {
	letter, option, rest := text[1], "", text[2:]
	if inside, hasOption := strings.CutPrefix(rest, "{"); hasOption {
		var closed bool
		if option, rest, closed = strings.Cut(inside, "}"); !closed || option == "" {
			return nil, "", fmt.Errorf(`%.2s{ needs an option and a closing brace; write \{ for a brace itself`, text)
		}
	}
	number, isNumber := numbers[letter]
	switch {
	case letter == 'k':
		field = bytesField(keyOf, option)
	case letter == 'v', letter == 's':
		field = bytesField(valueOf, option)
	case letter == 'h' && option != "":
		field = bytesField(func(r *kgo.Record) []byte { return lastHeader(r, option) }, "")
	case letter == 'h':
		field = printHeaders
	case letter == 't' && option == "":
		field = func(p *recordPrinter, r *kgo.Record) { p.text([]byte(r.Topic)) }
	case letter == 'T' && option == "iso":
		field = func(p *recordPrinter, r *kgo.Record) {
			_, _ = p.Write(r.Timestamp.UTC().AppendFormat(p.AvailableBuffer(), "2006-01-02T15:04:05.000Z"))
		}
	case isNumber && option == "":
		field = func(p *recordPrinter, r *kgo.Record) {
			_, _ = p.Write(strconv.AppendInt(p.AvailableBuffer(), number(r), 10))
		}
	case !isNumber && letter != 't':
		return nil, "", fmt.Errorf("%.2s is no field; --help lists them, and %%%% is a percent sign", text)
	}
	if field == nil {
		return nil, "", fmt.Errorf("%.2s has no option {%s}; --help lists them", text, option)
	}
	return field, rest, nil
}

func keyOf(r *kgo.Record) []byte   { return r.Key }
func valueOf(r *kgo.Record) []byte { return r.Value }

var numbers = map[byte]func(*kgo.Record) int64{
	'p': func(r *kgo.Record) int64 { return int64(r.Partition) },
	'o': func(r *kgo.Record) int64 { return r.Offset },
	'T': func(r *kgo.Record) int64 { return r.Timestamp.UnixMilli() },
	'K': lengthOf(keyOf), 'V': lengthOf(valueOf), 'S': lengthOf(valueOf),
}

func lengthOf(part func(*kgo.Record) []byte) func(*kgo.Record) int64 {
	return func(r *kgo.Record) int64 {
		if part(r) == nil {
			return -1
		}
		return int64(len(part(r)))
	}
}

var encodings = map[string]func(to, data []byte) []byte{
	"hex": hex.AppendEncode, "base64": base64.StdEncoding.AppendEncode,
	"quoted": func(to, data []byte) []byte { return strconv.AppendQuoteToGraphic(to, string(data)) },
}

// bytesField is nil for an unknown encoding.
func bytesField(part func(*kgo.Record) []byte, encoding string) piece {
	encode, known := encodings[encoding]
	if !known && encoding != "" {
		return nil
	}
	return func(p *recordPrinter, r *kgo.Record) {
		switch data := part(r); {
		case data == nil && encoding == "quoted":
			_, _ = p.WriteString("null")
		case data == nil || encode == nil:
			p.text(data)
		default:
			_, _ = p.Write(encode(p.AvailableBuffer(), data))
		}
	}
}

// lastHeader is nil if the record has none of that name.
func lastHeader(r *kgo.Record, name string) (value []byte) {
	for _, header := range r.Headers {
		if header.Key == name {
			value = header.Value
		}
	}
	return value
}

func printHeaders(p *recordPrinter, r *kgo.Record) {
	for i, header := range r.Headers {
		if i > 0 {
			_ = p.WriteByte(',')
		}
		p.text([]byte(header.Key))
		_ = p.WriteByte('=')
		p.text(header.Value)
	}
}
