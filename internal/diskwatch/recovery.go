package diskwatch

import "time"

// A disk must be free of its fault for minRecoveryTime before it counts as recovered. That time doubles
// with each relapse, up to maxRecoveryTime, and starts afresh once the disk has worked for relapseWindow.
const (
	minRecoveryTime = 2 * time.Second
	maxRecoveryTime = time.Minute
	relapseWindow   = 10 * time.Minute
)

// Recovery keeps a fault that comes and goes from moving a disk's work back and forth. The zero value is
// that of a disk which has never had the fault. It is not safe for concurrent use.
type Recovery struct {
	impaired bool
	// faultless is the time since the fault was last seen, and required how long that must be.
	faultless, required time.Duration
}

// Update takes whether the fault is present, and the time since the last call. It reports whether the
// disk counts as having the fault.
func (r *Recovery) Update(fault bool, elapsed time.Duration) bool {
	if !fault {
		r.faultless += elapsed
		r.impaired = r.impaired && r.faultless < r.required
		return r.impaired
	}
	if !r.impaired {
		if r.faultless >= relapseWindow {
			r.required = 0
		}
		r.required = min(max(2*r.required, minRecoveryTime), maxRecoveryTime)
	}
	r.impaired, r.faultless = true, 0
	return true
}
