package replication

import (
	"time"

	"github.com/ikada-io/ikada/internal/notify"
)

// watchLag is one timer for all of a broker's partitions.
func (m *ReplicaManager) watchLag() {
	for m.ctx.Err() == nil {
		notify.Sleep(m.ctx, max(m.maxLag/4, 10*time.Millisecond), nil)
		m.reviewLeaders()
	}
}

// watchContact has the writes that wait for replicas look whether their leader is cut off. They
// would otherwise hold their producers until the requests' timeouts. It also expires handovers.
func (m *ReplicaManager) watchContact() {
	for m.ctx.Err() == nil {
		notify.Sleep(m.ctx, max(m.sessionTimeout/12, 10*time.Millisecond), nil)
		m.expireTransfers()
		if time.Since(m.options.Cluster.ControllerContact()) <= m.sessionTimeout {
			continue
		}
		for r := range m.allPartitions {
			r.mu.Lock()
			if l := r.leader.Load(); l != nil {
				l.wakeWaiters()
			}
			r.mu.Unlock()
		}
	}
}

func (m *ReplicaManager) reviewLeaders() {
	for r := range m.allPartitions {
		r.mu.Lock()
		if l := r.leader.Load(); l != nil {
			l.maybeAlterISR(time.Now())
			if l.tracker.Proposal() != nil {
				m.proposals.add(l)
			}
		}
		// A damaged leader steps down again once it has a follower to be repaired from.
		if r.isCorrupt() && (!r.corruptionReported.Load() || r.leader.Load() != nil && len(r.state.ISR) > 1) {
			m.lostReplicaReports.add(r)
		}
		r.mu.Unlock()
	}
}
