package diskwatch

import "time"

// A disk that is given more than it can write answers late, again and again. Moving its work helps nobody,
// because every replica writes the same records. The first stall cannot be told from a hang in the time
// there is. But once a busy disk has come back from a short one, further short ones are put down to its load.

const (
	// A disk is busy while the bytes written to it lately are at least busyBytes. Each tick forgets one part in
	// recentTicks of them, so that is a steady 6.4 MiB/s.
	busyBytes   = 64 << 20
	recentTicks = int64(10 * time.Second / tick)
	// overloadStallTicks is the age of an operation that no load explains.
	overloadStallTicks = int64(10 * time.Second / tick)
	// overloadMemoryTicks is how long after its last stall a disk is known to be overloaded.
	overloadMemoryTicks = int64(relapseWindow / tick)
)

// overload tells the stalls of an overloaded disk from faults. It belongs to the Watcher's goroutine.
type overload struct {
	recentBytes int64
	// knownUntil is the tick until which stalls are excused.
	knownUntil int64
	// suspected means that the disk became slow while it was busy, and has had only short stalls since.
	suspected bool
}

// observation is what one tick has shown of a disk.
type observation struct {
	now, written int64
	// stall is the age of the probe or of the oldest other operation, less any allowance for large syncs.
	stall int64
	// fault means that the disk exceeds a limit, and slow that it counted as slow before this tick.
	fault, slow bool
}

// excuses is called for each tick, and reports whether the disk's load explains its fault.
func (o *overload) excuses(seen observation) bool {
	o.recentBytes += seen.written - o.recentBytes/recentTicks
	busy := o.recentBytes >= busyBytes
	if o.suspected && !seen.slow {
		o.suspected, o.knownUntil = false, seen.now+overloadMemoryTicks
	}
	switch {
	case seen.stall >= overloadStallTicks:
		o.suspected, o.knownUntil = false, 0
	case !seen.fault || seen.slow:
	case busy && seen.now < o.knownUntil:
		o.knownUntil = seen.now + overloadMemoryTicks
		return true
	default:
		o.suspected = busy
	}
	return false
}
