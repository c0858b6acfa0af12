package replication

import (
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/replication/internal/ready"
)

// Watch tells one reader which of its partitions have changed, so that a waiting fetch neither polls
// nor visits the quiet ones. T is the reader's own state for a partition.
type Watch[T any] struct {
	signal  chan struct{}
	changed ready.Queue[*Cursor[T]]
}

// Cursor is one partition in a Watch.
type Cursor[T any] struct {
	// Owner is the value that was given to Add.
	Owner T

	ready.Mark
	watch     *Watch[T]
	partition *Partition
}

// watcher is a Cursor of any type, as a Partition sees it.
type watcher interface{ notify() }

// NewWatch returns a Watch of no partitions.
func NewWatch[T any]() *Watch[T] { return &Watch[T]{signal: make(chan struct{}, 1)} }

// Add watches a partition in either role, until the Cursor is closed. A change is a rise of the high
// watermark, a deletion of records other than by retention, a truncation, or the end of a role.
// Earlier changes are not reported, so the reader looks at the partition after adding it.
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

// Ready has a token when a partition may have changed since the last Take.
func (w *Watch[T]) Ready() <-chan struct{} { return w.signal }

// Take returns the cursors whose partitions have changed, oldest first, in a slice that is valid
// until the next Take. It may include cursors that have been closed since.
func (w *Watch[T]) Take() []*Cursor[T] {
	select {
	case <-w.signal:
	default:
	}
	return w.changed.Take()
}

// Partition is the partition that the cursor watches.
func (c *Cursor[T]) Partition() *Partition { return c.partition }

// Close stops watching the partition.
func (c *Cursor[T]) Close() {
	p := c.partition
	remove := func() {
		defer p.mu.Unlock()
		delete(p.watchers, c)
	}
	if p.lockUnlessHung() {
		remove()
		return
	}
	go func() { // It ends when the disk answers, and the reader's other partitions need not wait for that.
		p.mu.Lock()
		remove()
	}()
}

func (c *Cursor[T]) notify() {
	if c.watch.changed.Add(c) {
		notify.Poke(c.watch.signal)
	}
}

// notifyWatchers is called with p.mu held.
func (p *Partition) notifyWatchers() {
	for w := range p.watchers {
		w.notify()
	}
}
