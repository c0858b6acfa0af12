//go:build sim

package world

import (
	"slices"

	"github.com/ikada-io/ikada/test/internal/checker"
	"github.com/ikada-io/ikada/test/sim/internal/result"
)

// Raft needs each voter to remember its votes and its entries. An older copy does not, nor does the original of
// a clone that has run. The brokers that know better stop it, but if none of them is in reach, it can elect a
// controller together with a voter that is behind. docs/reference/guarantees.md states that limit, and nothing is
// promised of the split cluster that follows. So a run ends there without a failure.

// splitCluster is the violation of a broker that reports diverged metadata.
const splitCluster = "the cluster is split"

// excusedSplit is the name under which such runs are counted.
const excusedSplit = result.Excused + "a copy of a voter splits the cluster"

// noteElection is called when the process has become the controller. A broker that is down has cast no vote.
func (v *watched) noteElection() {
	v.w.electionInDoubt = v.w.electionInDoubt || slices.ContainsFunc(v.w.Machines, func(m *Machine) bool {
		return m.forgetful && (m.Process != nil || m.HasClone())
	})
	isBehind := v.forgetful && v.startedBehind || v.parts.LastRaftIndex() < v.w.newest.Version()
	v.w.entriesForgotten = v.w.entriesForgotten || v.w.electionInDoubt && isBehind
}

// noteCaughtUp follows the broker's registration, which shows that it has caught up with a controller.
func (m *Machine) noteCaughtUp() { m.forgetful = m.forgetful && m.HasClone() }

// isExcusedSplit reports whether an election with a forgetful voter explains all that the checker has found.
func (r *report) isExcusedSplit(found checker.Report) bool {
	for anomaly := range found.Violations {
		if anomaly == checker.ElectableLacks && r.entriesForgotten {
			continue // The controller does not know that the replica left the ISR.
		}
		if !slices.Contains([]checker.Anomaly{checker.MetadataDiffers, checker.TwoControllers, checker.TwoLeaders, splitCluster}, anomaly) {
			return false
		}
	}
	return r.electionInDoubt && len(found.Violations) > 0
}
