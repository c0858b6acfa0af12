package records

import (
	"bytes"
	"encoding/base64"
	"encoding/hex"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/operations"
)

// foldBytes is how much of a value is put into one letter case at a time, which bounds a Matcher's memory.
const foldBytes = 32 << 10

// Matcher chooses records by their key, by a text in them, or by both. It is not safe for concurrent use.
type Matcher struct {
	key, text []byte
	folded    []byte
}

// NewMatcher returns a Matcher for the records that have exactly the given key, and have text in their key, their
// value or a header's key or value, in any letter case. A nil key and an empty text each match every record.
func NewMatcher(key []byte, text string) *Matcher {
	folded, _ := appendFolded(nil, []byte(text), len(text))
	return &Matcher{key: key, text: folded}
}

// ParseKey reads a key that is typed as "text", "hex" or "base64". No encoding means text. The key is never nil.
func ParseKey(typed, encoding string) (key []byte, err error) {
	switch encoding {
	case "", "text":
		key = []byte(typed)
	case "hex":
		key, err = hex.DecodeString(strings.TrimPrefix(strings.ToLower(strings.Join(strings.Fields(typed), "")), "0x"))
	case base64Encoding:
		key, err = base64.RawStdEncoding.DecodeString(strings.TrimRight(strings.TrimSpace(typed), "="))
	default:
		return nil, operations.Invalid("the key's encoding %.100q must be text, hex or base64", encoding)
	}
	if err != nil {
		return nil, operations.Invalid("the key %.100q is not %s", typed, encoding)
	}
	return append([]byte{}, key...), nil
}

// matchesAll reports whether the Matcher has no condition.
func (m *Matcher) matchesAll() bool { return m.key == nil && len(m.text) == 0 }

// Matches reports whether a record meets every condition.
func (m *Matcher) Matches(record *kgo.Record) bool {
	if !m.hasKey(record.Key) {
		return false
	}
	found := m.hasText(record.Key) || m.hasText(record.Value)
	for i := 0; !found && i < len(record.Headers); i++ {
		found = m.hasText([]byte(record.Headers[i].Key)) || m.hasText(record.Headers[i].Value)
	}
	return found
}

// matchesStored is Matches for a record that is still in its batch.
func (m *Matcher) matchesStored(record batch.Record) bool {
	if !m.hasKey(record.Key) {
		return false
	}
	if m.hasText(record.Key) || m.hasText(record.Value) {
		return true
	}
	for key, value := range record.Headers {
		if m.hasText(key) || m.hasText(value) {
			return true
		}
	}
	return false
}

func (m *Matcher) hasKey(key []byte) bool {
	return m.key == nil || key != nil && bytes.Equal(key, m.key)
}

func (m *Matcher) hasText(data []byte) bool {
	if len(m.text) == 0 {
		return true
	}
	for m.folded = m.folded[:0]; len(data) > 0; {
		// The end of the last part stays, because a match may begin there.
		kept := m.folded[max(0, len(m.folded)-len(m.text)):]
		m.folded, data = appendFolded(append(m.folded[:0], kept...), data, max(foldBytes, len(m.text)))
		if bytes.Contains(m.folded, m.text) {
			return true
		}
	}
	return false
}

// appendFolded appends about count bytes of data in lower case, and returns the rest of data. Bytes that are
// not UTF-8 stay as they are, so that text is also found in binary formats.
func appendFolded(folded, data []byte, count int) (extended, rest []byte) {
	at := 0
	for count = min(count, len(data)); at < count; {
		r, size := rune(data[at]), 1
		if r >= utf8.RuneSelf {
			r, size = utf8.DecodeRune(data[at:])
		}
		switch {
		case size > 1:
			folded = utf8.AppendRune(folded, unicode.ToLower(unicode.ToUpper(r)))
		case 'A' <= r && r <= 'Z':
			folded = append(folded, data[at]+'a'-'A')
		default:
			folded = append(folded, data[at])
		}
		at += size
	}
	return folded, data[at:]
}
