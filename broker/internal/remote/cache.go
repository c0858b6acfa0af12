package remote

import (
	"container/list"
	"context"
	"errors"
	"sync"
	"time"

	"github.com/ikada-io/ikada/internal/notify"
)

const (
	// minEntryBytes is the least that an entry counts for, which also bounds the downloads that wait for their turn.
	minEntryBytes = 16 << 10
	// unreadGrace is how long a download is safe from eviction until it has been read. Without it, more readers than
	// the cache has room for would evict each other's downloads, and none would get anywhere.
	unreadGrace = 5 * time.Second
	// retryAfter is how long fetches wait before a failed download is tried again.
	retryAfter = time.Second
	roomPoll   = 20 * time.Millisecond
)

// errPending means that a reader who does not wait must come back later.
var errPending = errors.New("the download has not finished")

// cacheKey names a manifest, a page, or the chunk at a position of a segment.
type cacheKey struct {
	place
	name     string
	position int64
}

// cache downloads each value once, however many readers want it, and keeps within a limit of memory. Values that are
// being downloaded or sent count too, so a download that finds no room waits.
type cache[V any] struct {
	limit int64
	// start runs a download in the background. It reports false once the broker stops.
	start func(func(context.Context)) bool
	// recycle, unless it is nil, is given each value that has been evicted.
	recycle func(V)

	mu      sync.Mutex
	entries map[cacheKey]*entry[V]
	// used is the size of all entries, and awaited that of those which have not been read yet.
	used, awaited int64
	// The entries that nobody holds are in one of these, oldest first.
	read, unread list.List
}

type entry[V any] struct {
	cache *cache[V]
	key   cacheKey
	// value and err are set before done is closed.
	done  chan struct{}
	value V
	err   error

	// The rest is guarded by cache.mu.
	size     int64
	loadedAt time.Time
	wasRead  bool
	holders  int
	idle     *list.Element
	wake     func()
	// readAhead is how many chunks after this one its first reader has downloaded.
	readAhead int
}

// download gives a value with the memory that it takes.
type download[V any] func(context.Context) (V, int64, error)

// waiter says how a reader waits: if wake is set, by being woken, and otherwise for as long as ctx lasts.
type waiter struct {
	ctx  context.Context
	wake func()
}

// get returns an entry, which the caller must Release. size is what the value is expected to take.
func (c *cache[V]) get(w waiter, key cacheKey, size int64, load download[V]) (*entry[V], error) {
	for waited := false; ; {
		e, done, err := c.tryGet(w, key, size, load, waited)
		if !errors.Is(err, errPending) || w.wake != nil {
			return e, err
		}
		if done == nil {
			notify.Sleep(w.ctx, roomPoll, nil)
		} else {
			watch := notify.BeginWait(w.ctx)
			select {
			case <-done:
				waited = true
			case <-w.ctx.Done():
			}
			watch.EndWait()
		}
		if w.ctx.Err() != nil {
			return nil, w.ctx.Err()
		}
	}
}

// tryGet gives, with errPending, the channel of the download if there is one.
func (c *cache[V]) tryGet(w waiter, key cacheKey, size int64, load download[V], waited bool) (*entry[V], <-chan struct{}, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[key]
	if e != nil && e.err != nil {
		// One fetch hears of a failure, and the others wait, so that consumers do not spin.
		switch recent := time.Since(e.loadedAt) < retryAfter; {
		case w.wake == nil && waited, w.wake != nil && recent && !e.wasRead:
			c.hold(e)
			c.release(e)
			return nil, nil, e.err
		case w.wake != nil && recent:
			return nil, nil, errPending
		}
		c.evict(e)
		e = nil
	}
	if e == nil {
		if e = c.begin(key, size, load); e == nil {
			return nil, nil, errPending
		}
		e.readAhead = 1
	}
	if e.loadedAt.IsZero() {
		if w.wake != nil {
			e.wake = w.wake // All who fetch one partition share it.
		}
		return nil, e.done, errPending
	}
	c.hold(e)
	return e, nil, nil
}

// prefetch starts a download that nobody waits for yet, if at most half the cache is awaited. It reports whether the
// value is, or will be, there.
func (c *cache[V]) prefetch(key cacheKey, size int64, readAhead int, load download[V]) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	e := c.entries[key]
	if e == nil {
		c.evictStale()
		if c.awaited+size <= c.limit/2 {
			e = c.begin(key, size, load)
		}
	}
	if e != nil && !e.wasRead {
		e.readAhead = max(e.readAhead, readAhead)
	}
	return e != nil
}

// put adds a value that has just been uploaded, if there is room.
func (c *cache[V]) put(key cacheKey, value V, size int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if size = max(size, minEntryBytes); c.entries[key] == nil && c.makeRoom(size) {
		e := &entry[V]{cache: c, key: key, value: value, size: size, loadedAt: time.Now(), wasRead: true}
		c.entries[key], c.used, e.idle = e, c.used+size, c.read.PushBack(e)
	}
}

// begin starts a download, or returns nil if there is no room for it. The caller holds mu, as for the methods below.
func (c *cache[V]) begin(key cacheKey, size int64, load download[V]) *entry[V] {
	e := &entry[V]{cache: c, key: key, size: max(size, minEntryBytes), done: make(chan struct{})}
	if !c.makeRoom(e.size) || !c.start(func(ctx context.Context) { e.finish(load(ctx)) }) {
		return nil
	}
	c.entries[key], c.used, c.awaited = e, c.used+e.size, c.awaited+e.size
	return e
}

func (e *entry[V]) finish(value V, size int64, err error) {
	c := e.cache
	c.mu.Lock()
	growth := max(size, minEntryBytes) - e.size
	e.value, e.err, e.loadedAt, e.size = value, err, time.Now(), e.size+growth
	c.used, c.awaited, e.idle = c.used+growth, c.awaited+growth, c.unread.PushBack(e)
	c.makeRoom(0)
	wake := e.wake
	e.wake = nil
	c.mu.Unlock()
	close(e.done)
	if wake != nil {
		wake()
	}
}

// makeRoom evicts until size more bytes fit. A value that is larger than the whole cache fits into an empty one.
func (c *cache[V]) makeRoom(size int64) bool {
	if c.used+size > c.limit {
		c.evictStale()
	}
	for c.used+size > c.limit && c.read.Len() > 0 {
		c.evict(c.read.Front().Value.(*entry[V]))
	}
	return c.used+size <= c.limit || c.used == 0
}

// evictStale evicts the downloads whose readers seem to have gone.
func (c *cache[V]) evictStale() {
	for c.unread.Len() > 0 {
		oldest := c.unread.Front().Value.(*entry[V])
		if time.Since(oldest.loadedAt) < unreadGrace {
			return
		}
		c.evict(oldest)
	}
}

func (c *cache[V]) evict(e *entry[V]) {
	c.hold(e)
	delete(c.entries, e.key)
	if c.used -= e.size; e.err == nil && c.recycle != nil {
		c.recycle(e.value)
	}
}

func (c *cache[V]) hold(e *entry[V]) {
	if !e.wasRead {
		c.unread.Remove(e.idle)
		c.awaited -= e.size
	} else if e.idle != nil {
		c.read.Remove(e.idle)
	}
	e.idle, e.wasRead = nil, true
	e.holders++
}

func (c *cache[V]) release(e *entry[V]) {
	if e.holders--; e.holders == 0 {
		e.idle = c.read.PushBack(e)
	}
}

// Release lets the entry be evicted.
func (e *entry[V]) Release() {
	e.cache.mu.Lock()
	defer e.cache.mu.Unlock()
	e.cache.release(e)
}

// takeReadAhead returns readAhead to one caller, and 0 to the others.
func (e *entry[V]) takeReadAhead() (chunks int) {
	e.cache.mu.Lock()
	defer e.cache.mu.Unlock()
	chunks, e.readAhead = e.readAhead, 0
	return chunks
}

func (c *cache[V]) size() int64 {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.used
}
