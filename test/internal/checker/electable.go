package checker

import (
	"fmt"
	"math"
	"slices"

	"github.com/ikada-io/ikada/test/internal/history"
)

// Each replica in the ISR or the ELR must have every committed record. One that lacks a record is excused in two
// cases, and the partition then loses its records from there on. Either an unclean election has made it the leader,
// or faults have taken the record from as many replicas as min.insync.replicas, and no assigned replica has it.

// replicaState is what is known of a broker's copy of a partition, across its restarts.
type replicaState struct {
	// log is that of the broker's latest process that had the log online.
	log *storedLog

	// changedFrom is the offset from which faults may have changed the files since the process began to use them.
	changedFrom int64
	// harmed has the offsets that faults may have taken since the replica was last found complete.
	harmed history.Range
}

// keptBelow returns the offset below which the replica's next process must find what the last one had: all that it
// was counted on for, and all that it had flushed.
func (r *replicaState) keptBelow() int64 {
	if r.log.GapUnflushed {
		return min(r.changedFrom, r.log.matched)
	}
	return min(r.changedFrom, max(r.log.matched, r.log.Flushed))
}

// updateLog takes a log's new state. The first that a process reports must have the committed records that the
// process before it had, except for those that a fault may have taken.
func (c *Checker) updateLog(p *partition, state history.LogState) {
	s, broker := p.logs[state.Process], state.Process.Broker
	if s == nil {
		s = &storedLog{}
		p.logs[state.Process] = s
	}
	s.update(state)
	for _, l := range p.leading {
		if l.Process == state.Process && !state.Offline {
			l.compared = min(l.compared, state.From)
		}
	}
	r := p.replicas[broker]
	switch {
	case state.Offline:
	case r == nil:
		p.replicas[broker] = &replicaState{log: s, changedFrom: math.MaxInt64}
	case r.log != s && r.log.BrokerEpoch <= state.BrokerEpoch:
		if owed := min(c.firstLacking(p, r.log, 0, true), r.log.End, r.keptBelow()); owed > r.log.Start && slices.Contains(p.Replicas, broker) {
			c.report.Counts["logs compared across a restart"]++
			if lacking := c.firstLacking(p, s, 0, false); lacking < owed {
				c.report.add(RestartLost, "%s; %v had the committed records below %d, and no fault can have taken them", p.describe(s, lacking), r.log.Process, owed)
			}
		}
		r.log, r.changedFrom = s, math.MaxInt64
	}
}

// harm handles a fault that may take a broker's records: all of them, or those that are not synced. A replica has
// synced what it says it has and, if the topic has always synced its writes, all that it was counted on for.
func (c *Checker) harm(broker int32, onlyUnsynced bool) {
	for _, p := range c.inOrder {
		r := p.replicas[broker]
		if r == nil {
			continue
		}
		var from int64
		if onlyUnsynced {
			if from = r.log.Flushed; !p.Unsynced {
				from = max(from, r.log.matched)
			}
		}
		r.changedFrom = min(r.changedFrom, from)
		switch {
		case onlyUnsynced && !p.Unsynced || from >= r.log.End:
		case r.harmed == history.Range{}:
			r.harmed = history.Range{From: from, To: r.log.End}
		default:
			r.harmed = history.Range{From: min(r.harmed.From, from), To: max(r.harmed.To, r.log.End)}
		}
	}
}

// allowUncleanElection handles an operator's request for one.
func (c *Checker) allowUncleanElection(name history.Partition) {
	for _, p := range c.inOrder {
		p.mayElectUnclean = p.mayElectUnclean || p.ID.Partition == name
	}
}

func (c *Checker) checkElectable(p *partition) {
	for _, broker := range p.Replicas {
		r := p.replicas[broker]
		if r == nil || !r.log.inUse || !p.isElectable(broker) {
			continue
		}
		lacking := c.firstLacking(p, r.log, r.log.matched, false)
		// A corrupt log may be repaired, but one that leads gives the offsets after its end to other records.
		if r.log.Corrupt && r.log.End < lacking && !p.uncleanLeader {
			if p.Leader != broker || r.log.LatestEpoch != p.Epoch {
				continue
			}
			lacking = r.log.End
		}
		switch {
		case p.uncleanLeader:
			c.report.Counts["unclean elections"]++
			c.allowLoss(p, lacking, "committed records lost in an unclean election")
		case lacking == p.committed.end():
		default:
			if objection := c.objectionToLoss(p, lacking); objection != "" {
				c.report.add(ElectableLacks, "%s; the ISR is %v and the ELR %v in epoch %d; %s", p.describe(r.log, lacking), p.ISR, p.ELR, p.Epoch, objection)
				return
			}
			c.allowLoss(p, lacking, "committed records that faults took from every replica")
		}
		r.log.matched, r.harmed, p.uncleanLeader = p.committed.end(), history.Range{}, false
	}
}

// objectionToLoss says why the partition must not lose an offset, or returns "".
func (c *Checker) objectionToLoss(p *partition, offset int64) string {
	for _, broker := range p.Replicas {
		if r := p.replicas[broker]; r != nil && c.canRestore(p, r, offset) {
			return fmt.Sprintf("broker %d has it", broker)
		}
	}
	var harmed int32
	for _, r := range p.replicas {
		if r.harmed.From <= offset && offset < r.harmed.To {
			harmed++
		}
	}
	if harmed < p.fewestCopies {
		return fmt.Sprintf("faults can have taken it from only %d replicas, and it was on at least %d", harmed, p.fewestCopies)
	}
	return ""
}

// canRestore reports whether a replica is certain to have the committed records up to and including an offset. Its
// log must have reached the epochs that committed them, since an election may otherwise prefer another log with a
// later epoch.
func (c *Checker) canRestore(p *partition, r *replicaState, offset int64) bool {
	if !r.log.inUse && offset >= r.keptBelow() || c.firstLacking(p, r.log, 0, true) <= offset {
		return false
	}
	return !slices.ContainsFunc(p.committed.records[:offset+1], func(record *committedRecord) bool {
		return record != nil && record.epoch > r.log.LatestEpoch
	})
}

func (p *partition) describe(s *storedLog, lacking int64) string {
	var record any = "unknown"
	if r := p.committed.records[lacking]; r != nil {
		record = *r
	}
	return fmt.Sprintf("%v lacks offset %d of %s (%+v), which is committed up to %d; its log runs from %d to %d",
		s.Process, lacking, p.ID, record, p.committed.end(), s.Start, s.End)
}
