// Package diskguard refuses writes while a file system still has room, so that none fails.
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
	// Internal writes, which keep consumers going or free space, leave half of it. That half is
	// for new logs, indexes and checkpoints, which are never refused.
	Internal
)

const (
	// overhead stands for the partial block and the index entries that go with a write.
	overhead = 4096
	// One measurement allows only a share of the room it finds, since other directories and
	// brokers may be filling the same file system. Measurements thus get closer as it fills.
	share     = 8
	maxBudget = 256 << 20
)

// Guard watches one directory's file system.
type Guard struct {
	files   vfs.FS
	dir     string
	reserve int64 // 0: by the size of the file system
	logger  *zap.Logger

	budget    atomic.Int64 // bytes that may be written before the next measurement
	writing   atomic.Int64 // bytes granted that a measurement may not see yet
	full      atomic.Bool
	ample     atomic.Bool
	measuring sync.Mutex
}

// New guards dir. A reserve of 0 is chosen by the size of the file system.
func New(files vfs.FS, dir string, reserve int64, logger *zap.Logger) *Guard {
	return &Guard{files: files, dir: dir, reserve: reserve, logger: logger}
}

// automaticReserve is 1% within 64 MiB and 4 GiB, but at most a quarter of a tiny file system.
func automaticReserve(total int64) int64 {
	return min(max(total/100, 64<<20), 4<<30, total/4)
}

// Acquire asks for room. Unless it refuses, Done must follow the write.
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

// Release ends a write that Take allowed.
func (g *Guard) Release(size int64) { g.writing.Add(-size - overhead) }

// Expire makes the next write measure again, to notice what other programs have written.
func (g *Guard) Expire() { g.budget.Store(0) }

// Full reports whether the last measurement refused ordinary writes.
func (g *Guard) Full() bool { return g.full.Load() }

// HasAmpleSpace reports whether there is so much room that files may reserve space ahead of their writes.
func (g *Guard) HasAmpleSpace() bool { return g.ample.Load() }

func (g *Guard) measure(priority Priority) error {
	g.measuring.Lock()
	defer g.measuring.Unlock()
	writing := g.writing.Load()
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
		room -= reserve / 8 // so that the state does not flip with every write
	}
	g.budget.Store(min(room/share, maxBudget))
	g.ample.Store(room/share >= maxBudget)
	g.setFull(room < 0, space.Usable, reserve)
	if room >= 0 || priority == Internal && left >= reserve/2 {
		return nil
	}
	return kafkaerr.New(kerr.KafkaStorageError,
		"the disk that holds %s is nearly full (%d MiB free, %d MiB kept in reserve): writes resume once space is freed",
		g.dir, space.Usable>>20, reserve>>20)
}

func (g *Guard) setFull(full bool, usable, reserve int64) {
	if g.full.Swap(full) == full {
		return
	}
	logger := g.logger.With(zap.String("dir", g.dir), zap.Int64("free_bytes", usable), zap.Int64("reserve_bytes", reserve))
	if full {
		logger.Warn("the disk is nearly full: refusing new records until space is freed")
	} else {
		logger.Info("the disk has room again: accepting new records")
	}
}
