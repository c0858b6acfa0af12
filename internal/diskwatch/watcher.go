// Package diskwatch finds the disks of a broker that hang or have become very slow.
//
// A [Watcher] wraps the broker's file system, and counts the operations in flight in each of its
// directories. That costs a few atomic additions for each operation. An operation that takes long proves
// nothing, since it may be the sync of a gigabyte. So it only prompts a probe, which writes and syncs one
// block, and the disk is judged mainly by its probes (disk.go), with more patience if it is known to be
// overloaded (overload.go).
//
// Time is counted in ticks of the Watcher's goroutine. While the process is paused or gets no processor,
// there are no ticks, so that time is not held against a disk.
package diskwatch

import (
	"context"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/vfs"
)

const tick = 100 * time.Millisecond

// Watcher watches the disks that hold a broker's directories. It is safe for concurrent use.
type Watcher struct {
	files   vfs.FS
	disks   []*Disk
	changed notify.Signal
}

// New returns a Watcher of the given directories, which need not exist yet. It does no I/O. A directory
// that lies inside an earlier one counts as part of that.
func New(files vfs.FS, dirs []string, logger *zap.Logger) *Watcher {
	w := &Watcher{files: files}
	for _, dir := range dirs {
		if w.Disk(dir) == nil {
			w.disks = append(w.disks, newDisk(w, absolute(dir), logger))
		}
	}
	return w
}

func absolute(path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	if abs, err := filepath.Abs(path); err == nil {
		return abs
	}
	return path
}

// FS returns the file system whose operations are watched.
func (w *Watcher) FS() vfs.FS { return watchedFS{w.files, w} }

// Disk returns the disk that holds path. It returns nil if none does, or if w is nil.
func (w *Watcher) Disk(path string) *Disk {
	if w == nil {
		return nil
	}
	path = absolute(path)
	for _, d := range w.disks {
		if rest, inside := strings.CutPrefix(path, d.dir); inside && (rest == "" || rest[0] == filepath.Separator) {
			return d
		}
	}
	return nil
}

// All returns every disk. The caller must not change the slice.
func (w *Watcher) All() []*Disk {
	if w == nil {
		return nil
	}
	return w.disks
}

// Changed returns a channel that is closed when a disk next starts or ceases to be hung or slow. For a nil
// Watcher that never happens.
func (w *Watcher) Changed() <-chan struct{} {
	if w == nil {
		return nil
	}
	return w.changed.Next()
}

// Hung returns one of the disks that are hung, or nil.
func (w *Watcher) Hung() *Disk {
	if i := slices.IndexFunc(w.All(), (*Disk).Hung); i >= 0 {
		return w.disks[i]
	}
	return nil
}

// Run judges the disks until ctx ends. It does no I/O, so it returns at once then.
func (w *Watcher) Run(ctx context.Context) {
	for notify.Sleep(ctx, tick, nil) {
		// Two directories may be on one device, so a delay in either has both probed.
		delayed := false
		for _, d := range w.disks {
			delayed = d.operations.advance() >= delayTicks || delayed
		}
		for _, d := range w.disks {
			if d.judge(delayed) {
				w.changed.Raise()
			}
		}
	}
}
