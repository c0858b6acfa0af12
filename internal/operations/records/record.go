package records

import (
	"bytes"
	"time"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/batch"
)

// Record is a record of a page.
type Record struct {
	JSON
	// Input has no such field, so a record that was cut cannot be written back by mistake.
	Cut *Cut `json:"cut,omitempty" doc:"Present if only the beginning of the record is given. It has the sizes of the whole."`
}

// Cut has the sizes of a record that was too large to give whole.
type Cut struct {
	KeyBytes    int `json:"key_bytes"`
	ValueBytes  int `json:"value_bytes"`
	Headers     int `json:"headers"`
	HeaderBytes int `json:"header_bytes" doc:"The keys and values of all headers together."`
}

// headerOverhead is what a header counts for besides its bytes, so that a million empty ones are not free.
const headerOverhead = 32

func sizesOf(r batch.Record) Cut {
	sizes := Cut{KeyBytes: len(r.Key), ValueBytes: len(r.Value)}
	for key, value := range r.Headers {
		sizes.Headers++
		sizes.HeaderBytes += len(key) + len(value)
	}
	return sizes
}

func (c Cut) ofHeaders() int { return c.HeaderBytes + c.Headers*headerOverhead }
func (c Cut) total() int     { return c.KeyBytes + c.ValueBytes + c.ofHeaders() }

// copyOf copies at most limit bytes of a record. The Cut is nil if that is all of it.
func copyOf(r batch.Record, limit int) (*kgo.Record, *Cut) {
	// The key and the headers each get a quarter, or as much more as the parts after them leave.
	sizes := sizesOf(r)
	record := &kgo.Record{Offset: r.Offset, Timestamp: time.UnixMilli(r.Timestamp)}
	record.Key = beginningOf(r.Key, max(limit/4, limit-sizes.ValueBytes-sizes.ofHeaders()))
	left := limit - len(record.Key)
	room := max(limit/4, left-sizes.ValueBytes)
	for key, value := range r.Headers {
		size := len(key) + len(value) + headerOverhead
		if size > room {
			break
		}
		room, left = room-size, left-size
		record.Headers = append(record.Headers, kgo.RecordHeader{Key: string(key), Value: bytes.Clone(value)})
	}
	if record.Value = beginningOf(r.Value, left); sizes.total() <= limit {
		return record, nil
	}
	return record, &sizes
}

// beginningOf copies at most limit bytes. It does not split a character, which would make text look binary.
func beginningOf(data []byte, limit int) []byte {
	if len(data) <= limit {
		return bytes.Clone(data)
	}
	for end := limit; end > max(0, limit-utf8.UTFMax); end-- {
		if utf8.RuneStart(data[end]) {
			return bytes.Clone(data[:end])
		}
	}
	return bytes.Clone(data[:limit])
}
