//go:build sim

package world

import (
	"slices"

	"github.com/ikada-io/ikada/test/internal/checker"
)

// Raft needs each voter to remember its votes and its entries. An older copy does not, nor does the original of
// a clone that has run. The brokers that know better stop it, but if none of them is in reach, it can elect a
// controller together with a voter that is behind. docs/guides/identity.md states that limit, and nothing is
// promised of the split cluster that follows. So a run ends there without a failure.

// splitCluster is the violation of a broker that reports diverged metadata.
const splitCluster = "the cluster is split"

// noteElection is called for each new controller.
func (w *World) noteElection() {
	w.electionInDoubt = w.electionInDoubt || slices.ContainsFunc(w.Machines, func(m *Machine) bool { return m.forgetful })
}

// noteCaughtUp follows the broker's registration, which shows that it has caught up with a controller.
func (m *Machine) noteCaughtUp() { m.forgetful = m.forgetful && m.HasClone() }

// isExcusedSplit reports whether an election with a forgetful voter explains all that the checker has found.
func (r *report) isExcusedSplit(found checker.Report) bool {
	for anomaly := range found.Violations {
		if anomaly != checker.MetadataDiffers && anomaly != checker.TwoControllers && anomaly != splitCluster {
			return false
		}
	}
	return r.electionInDoubt && len(found.Violations) > 0
}
