package replication

import (
	"time"

	"github.com/ikada-io/ikada/internal/notify"
)

// minCheckInterval keeps very small timeouts from making the periodic checks spin.
const minCheckInterval = 10 * time.Millisecond

// runISRChecks looks for followers that have lagged for replica.lag.time.max.ms. One timer serves
// all partitions, so that an idle partition needs none.
func (m *ReplicaManager) runISRChecks() {
	for notify.Sleep(m.ctx, max(m.maxLag/4, minCheckInterval), m.isrCheckWanted) {
		select {
		case <-m.isrCheckWanted: // The check below answers this request too.
		default:
		}
		for p := range m.allPartitions {
			p.checkISR()
		}
	}
}

// checkISR queues whatever the controller should be told about the partition's ISR.
func (p *Partition) checkISR() {
	if !p.lockUnlessHung() {
		return
	}
	defer p.mu.Unlock()
	l := p.leader.Load()
	if l != nil {
		l.maybeAlterISR(time.Now())
		if l.tracker.Proposal() != nil {
			p.manager.isrChanges.add(l) // The last request may have had no effect.
		}
	}
	// A corrupt leader steps down again once it has a follower to be repaired from.
	if p.isCorrupt() && (!p.corruptionReported.Load() || l != nil && len(p.state.ISR) > 1) {
		p.manager.lostReplicaReports.add(p)
	}
}

// runContactChecks expires leadership transfers. While the controller is out of reach, it also has
// waiting writes check whether their leader is isolated, or they would hold their producers until
// the requests time out.
func (m *ReplicaManager) runContactChecks() {
	for notify.Sleep(m.ctx, max(m.sessionTimeout/12, minCheckInterval), nil) {
		m.expireTransfers()
		if time.Since(m.options.Cluster.ControllerContact()) <= m.isolationTime() {
			continue
		}
		for p := range m.allPartitions {
			if !p.lockUnlessHung() {
				continue
			}
			if l := p.leader.Load(); l != nil {
				l.wakeWaiters()
			}
			p.mu.Unlock()
		}
	}
}
