package auditlog

import (
	"slices"

	"github.com/ikada-io/ikada/internal/audit"
)

const (
	// maxQueueBytes is where a queue of changes refuses more, and maxRefusalQueueBytes where the oldest refusals give way.
	maxQueueBytes        = 16 << 20
	maxRefusalQueueBytes = 1 << 20
	// batchBytes is the size beyond which a report to the controller, or a batch of the topic, takes no further event.
	batchBytes = 256 << 10
)

// queue holds one kind's events until the controller has them. A position counts the events that were ever pushed.
type queue struct {
	events []audit.Event
	bytes  int
	// sent is the position up to which events have left the queue, and saved that up to which the file has had them.
	sent, saved int64
}

func (q *queue) end() int64 { return q.sent + int64(len(q.events)) }

func (q *queue) push(events []audit.Event) (end int64) {
	for i := range events {
		q.bytes += events[i].Size()
	}
	q.events = append(q.events, events...)
	return q.end()
}

// batch returns a copy of the oldest events, and the position of the last of them.
func (q *queue) batch() ([]audit.Event, int64) {
	count := 0
	for size := 0; count < len(q.events) && size < batchBytes; count++ {
		size += q.events[count].Size()
	}
	return slices.Clone(q.events[:count]), q.sent + int64(count)
}

func (q *queue) removeThrough(position int64) {
	for q.sent < position {
		q.bytes -= q.events[0].Size()
		q.events, q.sent = q.events[1:], q.sent+1
	}
	if len(q.events) == 0 {
		q.events = nil
	}
}

func (q *queue) shrinkTo(bytes int) {
	for q.bytes > bytes {
		q.removeThrough(q.sent + 1)
	}
}
