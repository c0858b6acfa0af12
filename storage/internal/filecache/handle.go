package filecache

import (
	"errors"
	"sync"
	"sync/atomic"

	"github.com/ikada-io/ikada/internal/vfs"
)

// ErrRetired means that the handle's path no longer leads to its file.
var ErrRetired = errors.New("the file has been removed or replaced")

// Handle stands for a file, whether or not it is open just now.
type Handle struct {
	cache *Cache
	path  string
	mode  vfs.Mode
	fail  func(error) error

	mu      sync.Mutex
	file    vfs.File
	slot    *atomic.Pointer[Handle]
	users   int32 // the calls of Acquire that are not released yet
	pins    int32
	lent    bool // the file stays open for the holders of its pins, and counts in Cache.lent
	recent  bool // the file has been used since the last call of evict
	retired bool
	writes  writes
}

// Handle returns a handle for the file at path. It does not open the file yet.
//
// Unless fail is nil, it gets any error from closing the file, which is where NFS reports a failed
// write. It runs on whichever goroutine closes the file, and must not wait.
func (c *Cache) Handle(path string, mode vfs.Mode, fail func(error) error) *Handle {
	return &Handle{cache: c, path: path, mode: mode, fail: fail}
}

// Path returns the file's path.
func (h *Handle) Path() string { return h.path }

// Acquire returns the file, which stays open until Release.
func (h *Handle) Acquire() (vfs.File, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if err := h.open(); err != nil {
		return nil, err
	}
	h.users++
	return h.file, nil
}

// Release ends an Acquire.
func (h *Handle) Release() { h.update(&h.users, -1) }

// Use runs one operation on the file.
func (h *Handle) Use(operation func(vfs.File) error) error {
	f, err := h.Acquire()
	if err != nil {
		return err
	}
	defer h.Release()
	return operation(f)
}

// Pin keeps the file's contents readable until Unpin, even if the file is retired and removed
// meanwhile. A pin holds no descriptor before Retire, so one fetch can pin more files than the process
// may open. If too many files are already open for pins, a retired one gives ErrRetired after all.
func (h *Handle) Pin() { h.update(&h.pins, 1) }

// Unpin ends a Pin.
func (h *Handle) Unpin() { h.update(&h.pins, -1) }

// Descriptor returns the file descriptor to the holder of a pin. It stays valid until Unpin. It reports
// false if too many files are already open for pins, and the holder must then copy what it needs.
func (h *Handle) Descriptor() (fd int, ok bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	if !h.lend() {
		return 0, false
	}
	return h.file.Descriptor()
}

// lend keeps the file open until its last Unpin, if it can. A client that stops reading holds a pin
// for minutes, so such files get only half of the cache.
func (h *Handle) lend() bool {
	if !h.lent {
		h.lent = h.cache.lent.Add(1) <= int64(h.cache.size()+1)/2 && h.open() == nil
		if !h.lent {
			h.cache.lent.Add(-1)
		}
	}
	h.recent = true
	return h.lent
}

// Retire ends the use of the handle, except through existing pins. It must be called before the file
// is removed, replaced or moved.
func (h *Handle) Retire() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.pins > 0 {
		h.lend() // If it fails, the pins' holders get ErrRetired.
	}
	h.retired = true
	h.settle()
}

func (h *Handle) update(count *int32, change int32) {
	h.mu.Lock()
	defer h.mu.Unlock()
	*count += change
	h.settle()
}

func (h *Handle) open() (err error) {
	h.recent = true
	if h.file != nil {
		return nil
	}
	if h.retired {
		return ErrRetired
	}
	if h.file, err = h.cache.Open(h.path, h.mode); err != nil {
		return err
	}
	h.slot = h.cache.claim(h)
	return nil
}

// needed reports whether the file must stay open.
func (h *Handle) needed() bool {
	return h.users > 0 || h.lent
}

// settle closes a file that the cache does not keep, as soon as nobody needs it.
func (h *Handle) settle() {
	if h.lent && h.pins == 0 {
		h.lent = false
		h.cache.lent.Add(-1)
	}
	if (h.retired || h.slot == nil) && !h.needed() {
		h.close()
	}
}

// evict closes the file, unless it is needed or has been used since the last call. It never waits,
// because its caller may hold the lock of another handle.
func (h *Handle) evict() {
	if !h.mu.TryLock() {
		return
	}
	defer h.mu.Unlock()
	if !h.recent && !h.needed() {
		h.close()
	}
	h.recent = false
}

func (h *Handle) close() {
	if h.file != nil {
		err := h.file.Close()
		h.writes.onClose(err)
		if err != nil && h.fail != nil {
			_ = h.fail(err) // The result is for a caller that has a client to answer.
		}
	}
	if h.slot != nil {
		h.slot.Store(nil)
	}
	h.file, h.slot = nil, nil
}
