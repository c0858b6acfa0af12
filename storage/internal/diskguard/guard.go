// Package diskguard keeps a reserve of free space and of free inodes on a log directory's file system.
// It refuses writes while there is still room, because a write that really fails takes the whole
// directory out of use.
//
// Some writes cannot be refused, such as those of a checkpoint or a truncation. Each log therefore
// has a claim on the room that it may need for them, and the claims are kept free besides the reserve.
//
// Measuring costs a system call, so each measurement grants a budget of bytes, and writes within the
// budget cost a few atomic operations. A write that creates files is always measured.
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
	// space being freed. The other half is for the metadata, and for what no claim foresees.
	Internal
	// NewLog is the creation of a log. It leaves more than the reserve, so that the existing logs
	// still take writes once all logs have made the files that they claim. Its refusal does not
	// make the directory Full.
	NewLog
)

const (
	// overhead is added to each write, for its partial block.
	overhead = BlockBytes
	// A measurement grants only 1/share of the room that it finds, since other directories and brokers
	// may be filling the same file system. Measurements thus become more frequent as it fills.
	share     = 8
	maxBudget = 256 << 20
)

// Guard watches the free space of one directory's file system. It is safe for concurrent use.
type Guard struct {
	files   vfs.FS
	dir     string
	reserve int64 // in bytes; 0 means automaticReserve
	logger  *zap.Logger

	budget  atomic.Int64 // bytes that may be written before the next measurement
	writing atomicRoom   // granted, but perhaps not yet visible to a measurement
	claimed atomicRoom
	full    atomic.Bool
	spent   atomic.Bool
	ample   atomic.Bool

	// renewMu makes the check of renewals and the renewal of the budget one step.
	renewMu  sync.Mutex
	renewals atomic.Int64
}

// New guards dir. A reserve of 0 bytes is chosen by the size of the file system, as that of inodes
// always is.
func New(files vfs.FS, dir string, reserve int64, logger *zap.Logger) *Guard {
	return &Guard{files: files, dir: dir, reserve: reserve, logger: logger}
}

// Acquire asks for room for a write of size bytes to an existing file. Unless it refuses, Release must
// follow the write.
func (g *Guard) Acquire(size int64, priority Priority) error {
	return g.AcquireRoom(Room{Bytes: size}, priority)
}

// Release ends a write that Acquire allowed.
func (g *Guard) Release(size int64) { g.ReleaseRoom(Room{Bytes: size}) }

// AcquireRoom is Acquire for a write that may create files. Unless it refuses, ReleaseRoom must follow.
func (g *Guard) AcquireRoom(need Room, priority Priority) error {
	g.writing.add(Room{need.Bytes + overhead, need.Inodes})
	if g.budget.Add(-need.Bytes-overhead) >= 0 && need.Inodes == 0 {
		return nil
	}
	err := g.decide(priority)
	if err != nil {
		g.ReleaseRoom(need)
	}
	return err
}

// ReleaseRoom ends a write that AcquireRoom allowed.
func (g *Guard) ReleaseRoom(need Room) { g.writing.add(Room{-need.Bytes - overhead, -need.Inodes}) }

// Claim changes the room that is kept free for the writes that cannot be refused.
func (g *Guard) Claim(change Room) {
	g.claimed.add(change)
	if change.Bytes > 0 {
		g.budget.Add(-change.Bytes)
	}
}

// Expire makes the next write measure again, to notice what other programs have written.
func (g *Guard) Expire() { g.budget.Store(0) }

// Refresh brings Full up to date without a write, and returns the error that an ordinary write would get.
func (g *Guard) Refresh() error { return g.decide(Ordinary) }

// Full reports whether the last measurement refused ordinary writes, for lack of space or of inodes.
func (g *Guard) Full() bool { return g.full.Load() }

// Spent reports whether the last measurement left no room even for the priority Internal.
func (g *Guard) Spent() bool { return g.spent.Load() }

// HasAmpleSpace reports whether there is so much room that files may reserve space ahead of their writes.
func (g *Guard) HasAmpleSpace() bool { return g.ample.Load() }

// Measure asks the file system, and changes nothing.
func (g *Guard) Measure() (Measurement, error) {
	writing := g.writing.load()
	space, err := g.files.Space(g.dir)
	if err != nil {
		return Measurement{}, kafkaerr.New(kerr.KafkaStorageError, "the free disk space is unknown: %v", err)
	}
	return newMeasurement(space, g.reserve, writing, g.claimed.load()), nil
}

// decide allows or refuses one write by a new measurement, and renews the budget. It holds no lock
// while it asks the file system, so a slow answer delays only this write.
func (g *Guard) decide(priority Priority) error {
	renewals := g.renewals.Load()
	m, err := g.Measure()
	if err != nil {
		return err
	}
	kept := m.Reserve
	if priority == NewLog {
		return m.requireForNewLog(g.dir)
	}
	g.spent.Store(!m.Left.Covers(m.Reserve.Over(2)))
	if g.Full() {
		kept = kept.Plus(kept.Over(8)) // Without this margin, the state could flip with every write.
	}
	budget := m.Left.Bytes - kept.Bytes
	if m.Left.Inodes < kept.Inodes {
		budget = -1
	}
	if g.renew(renewals, budget) {
		g.logChange(budget < 0, m)
	}
	if priority == Internal {
		kept = m.Reserve.Over(2)
	}
	return m.require(g.dir, kept)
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

func (g *Guard) logChange(full bool, m Measurement) {
	logger := g.logger.With(zap.String("dir", g.dir), zap.Int64("free_bytes", m.Free.Bytes), zap.Int64("reserve_bytes", m.Reserve.Bytes+m.claimed.Bytes))
	if m.Free.Inodes != unlimited {
		logger = logger.With(zap.Int64("free_inodes", m.Free.Inodes), zap.Int64("reserve_inodes", m.Reserve.Inodes+m.claimed.Inodes))
	}
	if full {
		logger.Warn("the disk is nearly full: refusing new records until space is freed")
	} else {
		logger.Info("the disk has room again: accepting new records")
	}
}
