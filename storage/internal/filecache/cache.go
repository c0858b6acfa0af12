// Package filecache opens files on demand and limits how many stay open, so that a broker can have
// more segments than the process may have file descriptors.
//
// A [Handle] stands for one file, open or not, and has its own lock. The [Cache] has no lock at all,
// so waiting for one file never delays the use of another.
package filecache

import (
	"errors"
	"sync/atomic"
	"syscall"

	"github.com/ikada-io/ikada/internal/vfs"
)

// Cache is a file system that keeps a limited number of Handles' files open. It chooses the one to
// close by the clock algorithm, which needs no lock that all files share.
type Cache struct {
	vfs.FS
	slots []atomic.Pointer[Handle]
	hand  atomic.Uint64
}

// New keeps at most limit files open, apart from those in use at this moment.
func New(files vfs.FS, limit int) *Cache {
	return &Cache{FS: files, slots: make([]atomic.Pointer[Handle], limit)}
}

// Open opens a file that the cache does not keep. If the process is out of descriptors, it closes the
// cached files and tries again.
func (c *Cache) Open(path string, mode vfs.Mode) (vfs.File, error) {
	f, err := c.FS.Open(path, mode)
	if c.madeRoom(err) {
		return c.FS.Open(path, mode)
	}
	return f, err
}

// SyncDir tries again as Open does, because it needs a descriptor too.
func (c *Cache) SyncDir(dir string) error {
	err := c.FS.SyncDir(dir)
	if c.madeRoom(err) {
		return c.FS.SyncDir(dir)
	}
	return err
}

// madeRoom closes every file that it can if err says that the process is out of descriptors, and
// reports whether it did.
func (c *Cache) madeRoom(err error) bool {
	if !errors.Is(err, syscall.EMFILE) {
		return false
	}
	c.CloseAll()
	return true
}

// CloseAll closes the files that are not in use at this moment.
func (c *Cache) CloseAll() {
	c.CloseIdle()
	c.CloseIdle()
}

// CloseIdle closes the files not used since the previous call.
func (c *Cache) CloseIdle() {
	for i := range c.slots {
		if h := c.slots[i].Load(); h != nil {
			h.evict()
		}
	}
}

// claim finds a slot for h, closing another file if need be. It returns nil if every open file is in
// use.
func (c *Cache) claim(h *Handle) *atomic.Pointer[Handle] {
	for range 2 * len(c.slots) {
		slot := &c.slots[c.hand.Add(1)%uint64(len(c.slots))]
		if occupant := slot.Load(); occupant != nil {
			occupant.evict()
		}
		if slot.CompareAndSwap(nil, h) {
			return slot
		}
	}
	return nil
}
