package web

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/dustin/go-humanize"

	"github.com/ikada-io/ikada/internal/batch"
)

// These bound what one record adds to a page.
const (
	shownText    = 32 << 10
	shownBinary  = 1 << 10
	shownHeaders = 50
	// Once a page has shown this much, its other records get shownBriefly.
	shownOnPage  = 1 << 20
	shownBriefly = 256
	// Indenting takes the square of the depth.
	deepestJSON = 32
)

type message struct {
	Partition  int32
	Offset     int64
	Time       time.Time
	Key, Value content
	Headers    []header
}

type header struct{ Name, Value content }

// content is a key, value or header in a form that a page can show. Kind is "null", "text", "json" or
// "hex".
type content struct{ Kind, Text, Note string }

// pageBudget counts the bytes of records that a page has shown, so that later records are cut short
// once the page is large.
type pageBudget struct{ spent int }

func (a *pageBudget) show(data []byte, limit int) content {
	if a.spent >= shownOnPage {
		limit = shownBriefly
	}
	c := show(data, limit)
	a.spent += len(c.Text)
	return c
}

func (a *pageBudget) message(partition int32, r batch.Record) message {
	m := message{Partition: partition, Offset: r.Offset, Time: time.UnixMilli(r.Timestamp).UTC(), Key: a.show(r.Key, shownBinary), Value: a.show(r.Value, shownText)}
	for name, value := range r.Headers {
		if len(m.Headers) == shownHeaders || a.spent >= shownOnPage {
			m.Headers = append(m.Headers, header{Value: content{Kind: "text", Note: "and more headers"}})
			break
		}
		m.Headers = append(m.Headers, header{a.show(name, shownBinary), a.show(value, shownBinary)})
	}
	return m
}

func show(data []byte, limit int) content {
	unprintable := func(r rune) bool { return unicode.IsControl(r) && r != '\n' && r != '\r' && r != '\t' }
	var c content
	var formatted bytes.Buffer
	switch {
	case data == nil:
		return content{Kind: "null", Note: "null"}
	case len(data) == 0:
		return content{Kind: "text", Note: "empty"}
	case !utf8.Valid(data) || bytes.ContainsFunc(data, unprintable):
		limit = min(limit, shownBinary)
		c = content{Kind: "hex", Text: hex.Dump(data[:min(len(data), limit)])}
	case len(data) <= limit && shallow(data) && json.Indent(&formatted, data, "", "  ") == nil && formatted.Len() <= 2*limit:
		c = content{Kind: "json", Text: formatted.String()}
	default:
		c = content{Kind: "text", Text: string(bytes.ToValidUTF8(data[:min(len(data), limit)], nil))}
	}
	if len(data) > limit {
		c.Note = fmt.Sprintf("the first %s of %s", humanize.IBytes(uint64(limit)), humanize.IBytes(uint64(len(data))))
	}
	return c
}

func shallow(data []byte) bool {
	tokens := json.NewDecoder(bytes.NewReader(data))
	tokens.UseNumber() // one beyond a float's range would end the reading
	for depth := 0; depth <= deepestJSON; {
		switch token, err := tokens.Token(); {
		case err != nil:
			return true
		case token == json.Delim('{'), token == json.Delim('['):
			depth++
		case token == json.Delim('}'), token == json.Delim(']'):
			depth--
		}
	}
	return false
}
