package replication

import (
	"sync"

	"github.com/ikada-io/ikada/internal/notify"
)

// Watch tells one reader which of its partitions have news, so that a fetch neither polls nor
// visits the quiet ones.
type Watch[T any] struct {
	ready chan struct{}

	mu    sync.Mutex
	news  []*Cursor[T]
	spare []*Cursor[T]
}

// Cursor is a Watch's interest in one Leader.
type Cursor[T any] struct {
	// Owner is the reader's own state for the partition.
	Owner T

	watch     *Watch[T]
	leader    *Leader
	partition *Partition
	queued    bool // guarded by watch.mu
}

// NewWatch returns a Watch of no partitions.
func NewWatch[T any]() *Watch[T] { return &Watch[T]{ready: make(chan struct{}, 1)} }

// Add reports each rise of the leader's high watermark or log start, and the end of its epoch,
// until the Cursor is closed. The reader looks at the partition after adding it.
func (w *Watch[T]) Add(p *Partition, owner T) *Cursor[T] {
	cursor := &Cursor[T]{Owner: owner, watch: w, partition: p}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.watchers == nil {
		p.watchers = map[watcher]struct{}{}
	}
	p.watchers[cursor] = struct{}{}
	return cursor
}

type watcher interface{ notify() }

func (c *Cursor[T]) notify() {
	if c.queue() {
		notify.Poke(c.watch.ready)
	}
}

// Partition is the partition that l leads.
func (l *Leader) Partition() *Partition { return l.partition }

// Ready has a token when news may have come since the last Take.
func (w *Watch[T]) Ready() <-chan struct{} { return w.ready }

// Take returns the cursors with news, oldest first, in a slice that is valid until the next
// Take. It may include cursors that were closed meanwhile.
func (w *Watch[T]) Take() []*Cursor[T] {
	select {
	case <-w.ready:
	default:
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	clear(w.spare)
	w.news, w.spare = w.spare[:0], w.news
	for _, cursor := range w.spare {
		cursor.queued = false
	}
	return w.spare
}

func (w *Watch[T]) hasNews() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.news) > 0
}

// Partition is the partition that the cursor watches.
func (c *Cursor[T]) Partition() *Partition { return c.partition }

// Close ends the reports.
func (c *Cursor[T]) Close() {
	c.partition.mu.Lock()
	defer c.partition.mu.Unlock()
	delete(c.partition.watchers, c)
}

// queue reports whether the cursor had no news before.
func (c *Cursor[T]) queue() bool {
	c.watch.mu.Lock()
	defer c.watch.mu.Unlock()
	if c.queued {
		return false
	}
	c.queued = true
	c.watch.news = append(c.watch.news, c)
	return true
}
