// Package diskguard keeps a reserve of free space on a log directory's file system. It refuses writes
// while there is still room, because a write that really fails takes the whole directory out of use.
//
// Measuring costs a system call, so each measurement grants a budget of bytes, and writes within the
// budget cost a few atomic operations.
package diskguard

import (
	"sync"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/vfs"
)

// Priority says how far into the reserve a write may go.
type Priority int

const (
	// Ordinary writes leave the whole reserve.
	Ordinary Priority = iota
	// Internal writes may use half of the reserve. They are those that keep consumers going or lead to
	// space being freed. The other half is for new logs, indexes and checkpoints, which are never
	// refused.
	Internal
)

const (
	// overhead is added to each write, for its partial block and its index entries.
	overhead = 4096
	// A measurement grants only 1/share of the room that it finds, since other directories and brokers
	// may be filling the same file system. Measurements thus become more frequent as it fills.
	share     = 8
	maxBudget = 256 << 20
)

// Guard watches the free space of one directory's file system. It is safe for concurrent use.
type Guard struct {
	files   vfs.FS
	dir     string
	reserve int64 // 0 means automaticReserve
	logger  *zap.Logger

	budget  atomic.Int64 // bytes that may be written before the next measurement
	writing atomic.Int64 // bytes granted that a measurement may not see yet
	full    atomic.Bool
	ample   atomic.Bool

	// renewMu makes the check of renewals and the renewal of the budget one step.
	renewMu  sync.Mutex
	renewals atomic.Int64
}

// New guards dir. A reserve of 0 is chosen by the size of the file system.
func New(files vfs.FS, dir string, reserve int64, logger *zap.Logger) *Guard {
	return &Guard{files: files, dir: dir, reserve: reserve, logger: logger}
}

// automaticReserve is 1% of the file system, between 64 MiB and 4 GiB, but at most a quarter of it.
func automaticReserve(total int64) int64 {
	return min(max(total/100, 64<<20), 4<<30, total/4)
}

// Acquire asks for room for a write of size bytes. Unless it refuses, Release must follow the write.
func (g *Guard) Acquire(size int64, priority Priority) error {
	g.writing.Add(size + overhead)
	if g.budget.Add(-size-overhead) >= 0 {
		return nil
	}
	err := g.measure(priority)
	if err != nil {
		g.Release(size)
	}
	return err
}

// Release ends a write that Acquire allowed.
func (g *Guard) Release(size int64) { g.writing.Add(-size - overhead) }

// Expire makes the next write measure again, to notice what other programs have written.
func (g *Guard) Expire() { g.budget.Store(0) }

// Full reports whether the last measurement refused ordinary writes.
func (g *Guard) Full() bool { return g.full.Load() }

// HasAmpleSpace reports whether there is so much room that files may reserve space ahead of their writes.
func (g *Guard) HasAmpleSpace() bool { return g.ample.Load() }

// measure decides on one write from the file system's free space, and renews the budget. It holds
// no lock while it asks the file system, so a slow answer delays only this write.
func (g *Guard) measure(priority Priority) error {
	renewals, writing := g.renewals.Load(), g.writing.Load()
	space, err := g.files.Space(g.dir)
	if err != nil {
		return kafkaerr.New(kerr.KafkaStorageError, "the free disk space is unknown: %v", err)
	}
	reserve := g.reserve
	if reserve == 0 {
		reserve = automaticReserve(space.Total)
	}
	left := space.Usable - writing
	room := left - reserve
	if g.Full() {
		room -= reserve / 8 // Without this margin, the state could flip with every write.
	}
	if g.renew(renewals, room) {
		g.logChange(room < 0, space.Usable, reserve)
	}
	if room >= 0 || priority == Internal && left >= reserve/2 {
		return nil
	}
	return kafkaerr.New(kerr.KafkaStorageError,
		"the disk that holds %s is nearly full (%d MiB free, %d MiB kept in reserve): writes resume once space is freed",
		g.dir, space.Usable>>20, reserve>>20)
}

// renew sets the budget from a measurement, and reports whether that has changed Full. It ignores a
// measurement that another has overtaken, since the room that it found may be spent by now.
func (g *Guard) renew(renewalsAtStart, room int64) (fullChanged bool) {
	g.renewMu.Lock()
	defer g.renewMu.Unlock()
	if g.renewals.Load() != renewalsAtStart {
		return false
	}
	g.budget.Store(min(room/share, maxBudget))
	g.ample.Store(room/share >= maxBudget)
	g.renewals.Add(1)
	return g.full.Swap(room < 0) != (room < 0)
}

func (g *Guard) logChange(full bool, usable, reserve int64) {
	logger := g.logger.With(zap.String("dir", g.dir), zap.Int64("free_bytes", usable), zap.Int64("reserve_bytes", reserve))
	if full {
		logger.Warn("the disk is nearly full: refusing new records until space is freed")
	} else {
		logger.Info("the disk has room again: accepting new records")
	}
}
