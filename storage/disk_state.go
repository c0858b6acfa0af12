package storage

import (
	"context"
	"sync"
	"time"

	"github.com/ikada-io/ikada/internal/diskwatch"
	"github.com/ikada-io/ikada/internal/notify"
)

// spaceCheckInterval is the time between two measurements of a directory's free space, apart from those
// that writes make. Another program may fill the disk, or free it, while nothing is written.
const spaceCheckInterval = 250 * time.Millisecond

// The reasons that DirStatus gives for a full and a slow directory.
const (
	reasonFull = "its disk is down to its reserve of space or inodes"
	reasonSlow = "its disk hangs, or takes far too long to write"
)

// Disks returns Options.Disks.
func (m *LogManager) Disks() *diskwatch.Watcher { return m.options.Disks }

// ImpairmentChanged returns a channel that is closed when a directory next becomes or ceases to be full, or
// a log moves to another. Options.Disks tells of slow ones.
func (m *LogManager) ImpairmentChanged() <-chan struct{} { return m.impairmentChanged.Next() }

// Disk returns the directory's disk. Without Options.Disks that is nil, which is never slow or hung.
func (d *LogDir) Disk() *diskwatch.Disk { return d.disk }

// impairment returns DirFull or DirSlow with its reason, or DirOnline.
func (d *LogDir) impairment() (DirState, string) {
	switch {
	case d.full.Load():
		return DirFull, reasonFull
	case d.disk.Slow():
		return DirSlow, reasonSlow
	}
	return DirOnline, ""
}

// lockUnlessHung locks l.mu, unless that is taken while the disk hangs.
func (l *Log) lockUnlessHung() bool {
	if l.LogDir().disk.Hung() {
		return l.mu.TryLock()
	}
	l.mu.Lock()
	return true
}

// watchDisk has the disk probed and measured until ctx ends. A probe that fails is a failed write.
func (d *LogDir) watchDisk(ctx context.Context, impairmentChanged *notify.Signal) {
	if d.disk == nil {
		return
	}
	// Another program may fill the disk between two measurements. The lock makes every operation that this
	// has caught wait until the space is free.
	var freeing sync.Mutex
	d.disk.OnNoSpace(func() {
		d.guard.Expire()
		freeing.Lock()
		defer freeing.Unlock()
		d.ballast().free(ballastForRunning)
	})
	d.background.Go(func() { _ = d.fail(d.disk.RunProbes(ctx)) })
	d.background.Go(func() {
		var fromFull, fromSpent diskwatch.Recovery
		for running := true; running; running = notify.Sleep(ctx, spaceCheckInterval, nil) {
			_ = d.guard.Refresh() // If the space cannot be measured, the last result stands.
			full, spent := fromFull.Update(d.guard.Full(), spaceCheckInterval), fromSpent.Update(d.guard.Spent(), spaceCheckInterval)
			if wasSpent, wasFull := d.reserveSpent.Swap(spent), d.full.Swap(full); wasFull != full || wasSpent != spent {
				impairmentChanged.Raise()
			}
		}
	})
}
