package replication

import "sync"

// Watch tells one reader which of its partitions have news, so that a fetch neither polls nor
// visits the quiet ones.
type Watch struct {
	ready chan struct{}

	mu    sync.Mutex
	news  []*Cursor
	spare []*Cursor
}

// Cursor is a Watch's interest in one Leader.
type Cursor struct {
	// Owner is the reader's own state for the partition.
	Owner any

	watch  *Watch
	leader *Leader
	queued bool // guarded by watch.mu
}

// NewWatch returns a Watch of no partitions.
func NewWatch() *Watch { return &Watch{ready: make(chan struct{}, 1)} }

// Add reports each rise of the leader's high watermark or log start, and the end of its epoch,
// until the Cursor is closed. The reader looks at the partition after adding it.
func (w *Watch) Add(leader *Leader, owner any) *Cursor {
	cursor := &Cursor{Owner: owner, watch: w, leader: leader}
	leader.partition.mu.Lock()
	defer leader.partition.mu.Unlock()
	if leader.consumers == nil {
		leader.consumers = map[*Cursor]struct{}{}
	}
	leader.consumers[cursor] = struct{}{}
	return cursor
}

// Ready has a token when news may have come since the last Take.
func (w *Watch) Ready() <-chan struct{} { return w.ready }

// Take returns the cursors with news, oldest first, in a slice that is valid until the next
// Take. It may include cursors that were closed meanwhile.
func (w *Watch) Take() []*Cursor {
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

func (w *Watch) hasNews() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.news) > 0
}

// Leader is the epoch that the cursor watches.
func (c *Cursor) Leader() *Leader { return c.leader }

// Close ends the reports.
func (c *Cursor) Close() {
	c.leader.partition.mu.Lock()
	defer c.leader.partition.mu.Unlock()
	delete(c.leader.consumers, c)
}

// queue reports whether the cursor had no news before.
func (c *Cursor) queue() bool {
	c.watch.mu.Lock()
	defer c.watch.mu.Unlock()
	if c.queued {
		return false
	}
	c.queued = true
	c.watch.news = append(c.watch.news, c)
	return true
}
