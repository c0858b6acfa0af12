// Package ready lists the partitions of a fetch that may have something new, so that the fetch
// neither polls nor visits the quiet ones. Consumers' and followers' fetches both use it.
package ready

import "sync"

// Mark is embedded in an item to record whether it is in its Queue. An item belongs to one Queue.
type Mark struct{ queued bool }

func (m *Mark) mark() *Mark { return m }

// Item is a pointer to a struct that embeds a Mark.
type Item interface{ mark() *Mark }

// Queue holds each item at most once, oldest first. Any goroutine may add to it, and one at a time
// takes from it. Its lock is never held while another is taken. The zero value is empty.
type Queue[T Item] struct {
	mu    sync.Mutex
	items []T
	taken []T // the result of the last Take, whose memory the next one reuses
}

// Add appends item unless it is already there, and reports whether it did.
func (q *Queue[T]) Add(item T) bool {
	mark := item.mark()
	q.mu.Lock()
	defer q.mu.Unlock()
	if mark.queued {
		return false
	}
	mark.queued = true
	q.items = append(q.items, item)
	return true
}

// Take empties the queue and returns its items, in a slice that is valid until the next Take.
func (q *Queue[T]) Take() []T {
	q.mu.Lock()
	defer q.mu.Unlock()
	clear(q.taken)
	q.items, q.taken = q.taken[:0], q.items
	for _, item := range q.taken {
		item.mark().queued = false
	}
	return q.taken
}

// IsEmpty reports whether Take would return nothing.
func (q *Queue[T]) IsEmpty() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return len(q.items) == 0
}
