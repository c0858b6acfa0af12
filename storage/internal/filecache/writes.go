package filecache

import (
	"fmt"
	"math"

	"github.com/ikada-io/ikada/internal/vfs"
)

// The kernel writes a file's pages to the disk in the background, and keeps a failure with the inode
// until a sync collects it. While no descriptor is open it may drop the inode, and with it the
// failure, so a sync after a reopening can succeed although the bytes were lost. Syncing before each
// close would put a sync on the path of whichever append needs the slot.
//
// But the kernel drops a file's cached pages together with its inode. So either the sync reports the
// failure, or a read after the sync comes from the disk and shows the loss. A Handle therefore
// remembers which appended bytes were unsynced when it closed its file, and Sync has them read back.

// writes is what a Handle knows about the appends that no Sync has covered. Handle.mu guards it.
type writes struct {
	// The bytes in [from, to) are unsynced, and the file has been closed since those below closedAt
	// were written.
	from, closedAt, to int64
	closeFailed        bool
	// writtenBack is how far WriteBack has come.
	writtenBack int64
}

func (w *writes) onAppend(from, to int64) {
	// An append beyond to follows bytes that are known to be corrupt, and those must not be read back.
	if w.from >= w.to || from < w.from || from > w.to {
		w.from = from
	}
	w.closedAt, w.to = min(w.closedAt, from), to
	w.writtenBack = min(w.writtenBack, from)
}

func (w *writes) onClose(err error) {
	w.closedAt, w.closeFailed = w.to, w.closeFailed || err != nil
}

// Append writes data at position, where the file's contents end.
func (h *Handle) Append(data []byte, position int64) error {
	f, err := h.Acquire()
	if err != nil {
		return err
	}
	n, err := f.WriteAt(data, position)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.writes.onAppend(position, position+int64(n))
	h.users--
	h.settle()
	return err
}

// NoteUnsynced treats bytes that the caller has just checked as if they had been appended, because
// whoever wrote them may not have synced them. The caller has held the file since that check.
func (h *Handle) NoteUnsynced(from, to int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.writes.onAppend(from, to)
}

// WriteBack sends up to limit of the unsynced bytes to the disk, oldest first, and returns how many it sent.
// It must not run beside Sync or a truncation.
func (h *Handle) WriteBack(limit int64) (int64, error) {
	h.mu.Lock()
	from := max(h.writes.from, h.writes.writtenBack)
	length := max(0, min(h.writes.to-from, limit))
	h.writes.writtenBack = from + length
	h.mu.Unlock()
	if length == 0 {
		return 0, nil
	}
	return length, h.Use(func(f vfs.File) error { return f.WriteBack(from, length) })
}

// Sync makes the file durable. If the file has been closed since an Append that no Sync has covered,
// it then calls readBack, which must fail unless the file holds what was appended in that range. Sync
// may run beside Append, but not beside a truncation.
func (h *Handle) Sync(readBack func(from, to int64) error) error {
	return h.syncWith(vfs.File.Sync, math.MaxInt64, readBack)
}

// ConfirmSynced takes the place of Sync once the whole file system has been synced. It only looks for a failure
// to write the file, which that sync need not have reported, and counts only the first size bytes as synced.
func (h *Handle) ConfirmSynced(size int64, readBack func(from, to int64) error) error {
	return h.syncWith(func(f vfs.File) error { return f.WriteBack(0, 0) }, size, readBack)
}

func (h *Handle) syncWith(sync func(vfs.File) error, size int64, readBack func(from, to int64) error) error {
	f, err := h.Acquire()
	if err != nil {
		return err
	}
	defer h.Release()
	h.mu.Lock()
	covered := h.writes
	h.mu.Unlock()
	if covered.closeFailed {
		return fmt.Errorf("%s may have lost writes, because closing it failed", h.path)
	}
	if err := sync(f); err != nil {
		return err
	}
	if covered.from < covered.closedAt {
		if err := readBack(covered.from, covered.closedAt); err != nil {
			return err
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.writes.from = max(h.writes.from, min(covered.to, size))
	return nil
}
