// Package filecache opens files on demand and limits how many stay open, so that a broker can have
// more segments than the process may have file descriptors.
//
// A [Handle] stands for one file, open or not, and has its own lock. The [Cache] has no lock at all,
// so waiting for one file never delays the use of another.
package filecache

import (
	"sync/atomic"

	"github.com/ikada-io/ikada/internal/vfs"
)

// Cache is a file system that keeps a limited number of Handles' files open. It chooses the one to
// close by the clock algorithm, which needs no lock that all files share.
type Cache struct {
	vfs.FS
	limit func() int
	slots []atomic.Pointer[Handle]
	hand  atomic.Uint64
	// lent counts the files that are kept open for the holders of pins.
	lent atomic.Int64
}

// New returns a Cache that keeps at most limit files open, apart from those in use at this moment.
// The limit may change, but counts only up to maxLimit.
func New(files vfs.FS, limit func() int, maxLimit int) *Cache {
	return &Cache{FS: files, limit: limit, slots: make([]atomic.Pointer[Handle], maxLimit)}
}

// size returns how many of the slots may be claimed.
func (c *Cache) size() int { return min(c.limit(), len(c.slots)) }

// CloseAll closes the files that are not in use at this moment.
func (c *Cache) CloseAll() {
	c.CloseIdle()
	c.CloseIdle()
}

// CloseIdle closes the files not used since the previous call, and those beyond a limit that has fallen.
func (c *Cache) CloseIdle() {
	size := c.size()
	for i := range c.slots {
		if h := c.slots[i].Load(); h != nil {
			if h.evict(); i >= size {
				h.evict()
			}
		}
	}
}

// claim finds a slot for h, closing another file if need be. It returns nil if every open file is in
// use.
func (c *Cache) claim(h *Handle) *atomic.Pointer[Handle] {
	size := c.size()
	for range 2 * size {
		slot := &c.slots[c.hand.Add(1)%uint64(size)]
		if occupant := slot.Load(); occupant != nil {
			occupant.evict()
		}
		if slot.CompareAndSwap(nil, h) {
			return slot
		}
	}
	return nil
}
