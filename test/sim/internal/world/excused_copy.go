//go:build sim

package world

import (
	"slices"
	"time"

	"github.com/ikada-io/ikada/replication"
	"github.com/ikada-io/ikada/test/sim/internal/result"
)

// A copy that was made during a broker's last run may pass for the directory that its crash left, and so may stay
// eligible to lead without the records that were committed since. It leads only if no live replica has a longer
// log, but the faults may well keep those down. docs/guides/identity.md states that limit, and tells the operator
// to move the metadata store out of such a copy. The world does so only where it matters, so that copies are
// still started as they are.

// isUnnoticedCopy reports whether a broker that has just registered is such a copy.
func (p *Process) isUnnoticedCopy(replicas *replication.ReplicaManager) bool {
	if last := p.w.lastJoined[p.ID]; last == nil || p.Disks[0].copiedAfter < last.id {
		return false
	}
	p.w.observe()
	return slices.ContainsFunc(p.w.partitions, func(observed *observedPartition) bool {
		log, _ := replicas.PeekLog(observed.key)
		return slices.Contains(observed.state.ELR, p.ID) && log != nil && log.LogEndOffset() < observed.highWatermark
	})
}

// withdrawCopy ends the broker before it can be elected.
func (p *Process) withdrawCopy() {
	p.w.Note("%s has started from a copy that passes for current, and is killed", p.Machine)
	p.w.Count(result.Excused + "a copy stays eligible, and is withdrawn")
	restart := p.Kill()
	if p.Retired = p.Retired || p.IsClone; !p.Retired {
		p.removeStore(nil)
	}
	p.w.Machine(p.ID).excuseUntilWhole(Restored)
	time.AfterFunc(time.Second, restart)
}
