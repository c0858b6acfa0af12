//go:build sim

package world

import (
	"regexp"
	"slices"
	"strings"

	"github.com/ikada-io/ikada/test/internal/checker"
	"github.com/ikada-io/ikada/test/sim/internal/result"
)

// Failed reads strike any number of brokers, while damage strikes one at a time. But a follower may discard a log
// that it cannot read. If the damaged broker had the only other copy, two faults have taken a record, which is more
// than the cluster promises to survive. So a run ends there without a failure.

// excusedLoss is the name under which such runs are counted.
const excusedLoss = result.Excused + "failed reads and damage take both copies of a record"

// isExcusedLoss reports whether all that the checker has found is a loss that faults explain for all copies but one,
// while a follower is copying a log that it has discarded after failed reads.
func (r *report) isExcusedLoss(found checker.Report) bool {
	for anomaly, violation := range found.Violations {
		for _, text := range violation.Examples {
			if anomaly != checker.ElectableLacks || !strings.Contains(text, "only 1 replicas, and it was on at least 2") ||
				!slices.ContainsFunc(r.discarded, func(partition string) bool { return strings.Contains(text, " of "+partition+" (") }) {
				return false
			}
		}
	}
	return len(found.Violations) > 0
}

var partitionFields = regexp.MustCompile(`"topic": "([^"]+)", "partition": (\d+)`)

// noteDiscard is given the message with which a follower discards a corrupt log.
func (p *Process) noteDiscard(line string) {
	if !p.w.tampered[p.ID] && slices.ContainsFunc(p.Disks, func(d *Disk) bool { return d.met.failed }) {
		match := partitionFields.FindStringSubmatch(line)
		p.w.discarded = append(p.w.discarded, match[1]+"-"+match[2])
	}
}
