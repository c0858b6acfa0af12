package diskwatch

import (
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/notify"
)

// The limits by which a disk is judged, in ticks. They leave time for another broker to take over within
// five seconds of the first write that was held up.
const (
	// delayTicks is the age of an operation that prompts a probe. It is also the least time between the
	// probes of a disk that works.
	delayTicks = int64(200 * time.Millisecond / tick)
	// idleProbeTicks is the time between the probes of a disk that gives no reason for one.
	idleProbeTicks = int64(5 * time.Second / tick)
	// A disk is hung while a probe has been in flight for hungProbeTicks, or any other operation for
	// hungOperationTicks.
	hungProbeTicks     = int64(2 * time.Second / tick)
	hungOperationTicks = int64(3 * time.Second / tick)
	// A disk is slow once every probe has taken at least slowProbeTicks for slowRunTicks.
	slowProbeTicks = int64(700 * time.Millisecond / tick)
	slowRunTicks   = int64(2500 * time.Millisecond / tick)
	// A disk that is busy with large syncs gets one more tick for each syncBytesPerTick of them, up to
	// maxAllowanceTicks. That does not apply to hungProbeTicks.
	syncBytesPerTick  = 1 << 20
	maxAllowanceTicks = int64(30 * time.Second / tick)
)

// never stands for no tick.
const never = -1

// Disk is the disk that holds one directory. A nil Disk is never hung or slow.
type Disk struct {
	watcher    *Watcher
	dir        string
	logger     *zap.Logger
	operations operations

	// hungSignal is closed while the disk is hung, and replaced afterwards.
	hungSignal atomic.Pointer[chan struct{}]
	hung, slow atomic.Bool
	// hungSince is the tick in which the disk last became hung.
	hungSince atomic.Int64
	// makeRoom is set by OnNoSpace.
	makeRoom atomic.Pointer[func()]

	probeWanted chan struct{}
	// probeBegan is the tick in which the probe in flight began, and probeEnded that in which the last one
	// ended. slowSince is the tick in which the current run of slow probes began.
	probeBegan, probeEnded, slowSince atomic.Int64
	// quickProbe is raised when a probe has not been slow.
	quickProbe notify.Signal

	// These belong to the Watcher's goroutine.
	recovery Recovery
	overload overload
}

func newDisk(w *Watcher, dir string, logger *zap.Logger) *Disk {
	d := &Disk{watcher: w, dir: dir, logger: logger.With(zap.String("dir", dir)), probeWanted: make(chan struct{}, 1)}
	d.operations.current.Store(new(tickCount))
	d.hungSignal.Store(new(make(chan struct{})))
	d.probeBegan.Store(never)
	d.slowSince.Store(never)
	return d
}

// Dir returns the absolute path of the directory.
func (d *Disk) Dir() string { return d.dir }

// Hung reports whether an operation is held up at this moment, so that whoever starts another, or waits
// for a lock that is held across one, may wait for ever.
func (d *Disk) Hung() bool { return d != nil && d.hung.Load() }

// HungFor returns how long Hung has been true, or 0.
func (d *Disk) HungFor() time.Duration {
	if !d.Hung() {
		return 0
	}
	return time.Duration(d.operations.now()-d.hungSince.Load()) * tick
}

// WhenHung returns a channel that is closed if the disk is hung, or else when it next is.
func (d *Disk) WhenHung() <-chan struct{} {
	if d == nil {
		return nil
	}
	return *d.hungSignal.Load()
}

// Slow reports whether the disk is hung or very slow, or has not yet worked for long enough since it was.
func (d *Disk) Slow() bool { return d != nil && d.slow.Load() }

// judge updates the disk's state after a tick, and reports whether that has changed.
func (d *Disk) judge(someDiskIsDelayed bool) (changed bool) {
	now := d.operations.now()
	age := func(since *atomic.Int64) int64 {
		if at := since.Load(); at != never {
			return now - at
		}
		return 0
	}
	probeAge, slowRun, oldest := age(&d.probeBegan), age(&d.slowSince), d.operations.oldestAge
	allowance := min(d.operations.syncing.Load()/syncBytesPerTick, maxAllowanceTicks)
	hung := probeAge >= hungProbeTicks || oldest >= hungOperationTicks+allowance
	fault := hung || slowRun >= slowRunTicks+allowance
	stall := max(probeAge, oldest-allowance)
	if d.overload.excuses(observation{now: now, written: d.operations.written.Swap(0), stall: stall, fault: fault, slow: d.Slow()}) {
		hung, fault = false, false
	}
	doubtful := slowRun > 0 || stall >= slowProbeTicks
	slow := d.recovery.Update(fault || d.Slow() && doubtful, tick)

	pause := idleProbeTicks
	if slowRun > 0 {
		pause = 0
	} else if someDiskIsDelayed || slow {
		pause = delayTicks
	}
	if d.probeBegan.Load() == never && age(&d.probeEnded) >= pause {
		notify.Poke(d.probeWanted)
	}
	changed = d.setSlow(slow)
	return d.setHung(hung) || changed
}

func (d *Disk) setSlow(slow bool) (changed bool) {
	if d.slow.Swap(slow) == slow {
		return false
	}
	if slow {
		d.logger.Warn("the disk hangs or is very slow: other brokers take over from it where they can")
	} else {
		d.logger.Info("the disk is no longer slow")
	}
	return true
}

func (d *Disk) setHung(hung bool) (changed bool) {
	if d.Hung() == hung {
		return false
	}
	d.hungSince.Store(d.operations.now())
	if d.hung.Store(hung); hung {
		close(*d.hungSignal.Load())
	} else {
		d.hungSignal.Store(new(make(chan struct{})))
	}
	return true
}
