package records

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/cmd/ikada/internal/output"
)

// receipt says where the record of a line was stored. Its field names are promises to scripts.
type receipt struct {
	Line      int    `json:"line"`
	Topic     string `json:"topic"`
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`

	answered, stored bool
}

// receipts prints the offsets of acknowledged records in the order of the input, although partitions answer in any
// order. It is safe for concurrent use. A nil one prints nothing.
type receipts struct {
	mu  sync.Mutex
	out *bufio.Writer
	// json is nil for text.
	json *json.Encoder
	// waiting begins with the oldest record that has not been answered.
	waiting []*receipt
	// flushing has a timer while something may be in out's buffer. A write for each record would slow a large input down.
	flushing *time.Timer
}

const flushDelay = 20 * time.Millisecond

func newReceipts(w io.Writer, asJSON bool) *receipts {
	r := &receipts{out: bufio.NewWriterSize(w, 64<<10)}
	if asJSON {
		r.json = output.NewJSONEncoder(r.out)
	}
	return r
}

// expect must be called in the order of the lines.
func (r *receipts) expect(line int) *receipt {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	r.waiting = append(r.waiting, &receipt{Line: line})
	return r.waiting[len(r.waiting)-1]
}

// answer prints whatever no longer waits for an earlier record.
func (r *receipts) answer(expected *receipt, record *kgo.Record, err error) {
	if r == nil {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	*expected = receipt{expected.Line, record.Topic, record.Partition, record.Offset, true, err == nil}
	for ; len(r.waiting) > 0 && r.waiting[0].answered; r.waiting = r.waiting[1:] {
		r.print(r.waiting[0])
	}
	if r.flushing == nil {
		r.flushing = time.AfterFunc(flushDelay, func() {
			r.mu.Lock()
			defer r.mu.Unlock()
			r.flushing, _ = nil, r.out.Flush() // The writer keeps its error for finish.
		})
	}
}

func (r *receipts) print(one *receipt) {
	if one.stored && r.json != nil {
		_ = r.json.Encode(one)
	} else if one.stored {
		fmt.Fprintf(r.out, "line %d: partition %d, offset %d\n", one.Line, one.Partition, one.Offset)
	}
}

// finish prints the records that were acknowledged after one that never was.
func (r *receipts) finish() error {
	if r == nil {
		return nil
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, one := range r.waiting {
		r.print(one)
	}
	r.waiting = nil
	if err := r.out.Flush(); err != nil {
		return fmt.Errorf("cannot print the offsets: %w", err)
	}
	return nil
}
