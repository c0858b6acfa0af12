package replication

import (
	"slices"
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
			if !p.settled.Load() || p.isCorrupt() {
				p.checkISR()
			}
		}
	}
}

// unsettle follows each change of the leader's tracker. The load spares a busy partition the costlier store.
func (p *Partition) unsettle() {
	if p.settled.Load() {
		p.settled.Store(false)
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
	p.settled.Store(l == nil || l.tracker.Settled())
	// A corrupt leader steps down again once it has a follower to be repaired from.
	if p.isCorrupt() && (!p.corruptionReported.Load() || l != nil && len(p.state.ISR) > 1) {
		p.manager.lostReplicaReports.add(p)
	}
}

// runContactChecks expires leadership transfers, checks the followers that have readers, and sums up the
// routine events. While the controller is out of reach, it also has waiting writes check whether their
// leader is isolated, or they would hold their producers until the requests time out.
func (m *ReplicaManager) runContactChecks() {
	// A write checks for itself before it waits, so another round is needed only when other brokers are silent.
	var wokenFor []int32
	var readFollowers readFollowerChecks
	for notify.Sleep(m.ctx, max(m.sessionTimeout/12, minCheckInterval), nil) {
		m.expireTransfers()
		m.routineEvents.summarize(m.log, routineEventInterval)
		readFollowers.check(m, time.Now())
		if time.Since(m.options.Cluster.ControllerContact()) <= m.isolationTime() {
			wokenFor = nil
			continue
		}
		silent := m.silentBrokers()
		if slices.Equal(silent, wokenFor) {
			continue
		}
		wokenFor = silent
		for p := range m.allPartitions {
			if p.leader.Load() == nil {
				continue
			}
			if !p.lockUnlessHung() {
				wokenFor = nil
				continue
			}
			if l := p.leader.Load(); l != nil {
				l.wakeWaiters()
			}
			p.mu.Unlock()
		}
	}
}

// silentBrokers lists the brokers that have not fetched for isolationTime, which always includes this one.
func (m *ReplicaManager) silentBrokers() (silent []int32) {
	for broker := range m.options.Cluster.Image().Brokers() {
		if !m.fetchServer.HeardWithin(broker.ID, m.isolationTime()) {
			silent = append(silent, broker.ID)
		}
	}
	return silent
}
