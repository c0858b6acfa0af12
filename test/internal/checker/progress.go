package checker

import (
	"maps"
	"slices"
	"time"
)

// While the faults last, each client must on average complete one commit in every perCommit, or one other
// operation in every perRecord. A correct cluster on a busy machine does six times that or more.
const (
	perRecord = 200 * time.Millisecond
	perCommit = 5 * time.Second
	// grace is the longest that one round may keep a client from working.
	grace = 40 * time.Second
)

// progress records whether and how much one client has worked.
type progress struct {
	beforeHealing, afterHealing bool
	// covered is the part of the time under faults that its successes account for, at the required rate.
	covered time.Duration
	// stretch divides the required rate.
	stretch float64
}

// succeed counts operations that worked. Each one adds to the client's covered time.
func (c *Checker) succeed(client, what string, count int, each time.Duration) {
	c.report.Counts[what] += count
	switch p := c.progress[client]; {
	case p == nil || count == 0:
	case c.healed:
		p.afterHealing = true
	default:
		p.beforeHealing = true
		if !c.firstFault.IsZero() {
			p.covered += time.Duration(float64(count) * p.stretch * float64(each))
		}
	}
}

func (c *Checker) checkProgress() {
	if len(c.progress) == 0 {
		c.report.add(NoProgress, "the history has no workload")
	}
	lasted := c.healedAt.Sub(c.firstFault)
	for _, client := range slices.Sorted(maps.Keys(c.progress)) {
		switch p := c.progress[client]; {
		case !p.beforeHealing:
			c.report.add(NoProgress, "%s achieved nothing before the faults ended", client)
		case !p.afterHealing:
			c.report.add(NoProgress, "%s achieved nothing after the faults ended", client)
		case !c.firstFault.IsZero() && p.covered < lasted-grace:
			c.report.add(LittleProgress, "%s achieved too little in %v of faults to put them to the test", client, lasted.Round(time.Second))
		}
	}
}
