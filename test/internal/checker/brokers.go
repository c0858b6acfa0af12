package checker

import (
	"slices"

	"github.com/ikada-io/ikada/test/internal/history"
)

// brokers is what observations have shown of the brokers' insides.
type brokers struct {
	metadata    map[numbered]history.Metadata
	controllers map[numbered]history.Process
	partitions  map[history.PartitionID]*partition
	// inOrder has the partitions in the order in which they were first seen.
	inOrder []*partition
	// mayLose is nil unless ForbidLossExcept has been called.
	mayLose func(topic string) bool
}

// numbered identifies a version of the metadata, or a term.
type numbered struct {
	cluster string
	number  uint64
}

// partition is what observations have shown of one partition.
type partition struct {
	// PartitionState is the latest, except that Compacted, Expiring and Unsynced stay set, and StoredBelow never falls.
	history.PartitionState
	// fewestCopies is the lowest MinISR that the partition has had.
	fewestCopies int32
	committed    committedLog

	logs     map[history.Process]*storedLog
	replicas map[int32]*replicaState
	// leaders has each leader epoch, and leading those that still have records to show, oldest first.
	leaders map[int32]*leadership
	leading []*leadership
	// voidBelow is the leader epoch of the last allowed loss. Earlier leaders may not have heard of it, and go on
	// committing records that the partition will not keep.
	voidBelow int32

	// mayElectUnclean lasts from an UncleanElection event until all replicas are in sync again. uncleanLeader
	// lasts from an election that may be unclean until it is known what the new leader lacks.
	mayElectUnclean, uncleanLeader bool
	// viewed has the brokers whose View has been checked.
	viewed []int32
}

func newBrokers() brokers {
	return brokers{
		metadata: map[numbered]history.Metadata{}, controllers: map[numbered]history.Process{},
		partitions: map[history.PartitionID]*partition{},
	}
}

func (c *Checker) partition(id history.PartitionID) *partition {
	p := c.partitions[id]
	if p == nil {
		p = &partition{
			PartitionState: history.PartitionState{ID: id},
			logs:           map[history.Process]*storedLog{}, replicas: map[int32]*replicaState{}, leaders: map[int32]*leadership{},
		}
		c.partitions[id], c.inOrder = p, append(c.inOrder, p)
	}
	return p
}

// observe takes in all parts of an observation, and only then judges the partitions that have changed.
func (c *Checker) observe(o *history.Observation) {
	for _, m := range o.Metadata {
		c.checkMetadata(m)
	}
	for _, controller := range o.Controllers {
		c.checkController(controller)
	}
	changed := make([]*partition, 0, 8)
	change := func(id history.PartitionID) *partition {
		p := c.partition(id)
		if !slices.Contains(changed, p) {
			changed = append(changed, p)
		}
		return p
	}
	for _, state := range o.Partitions {
		change(state.ID).setState(state)
	}
	for _, state := range o.Logs {
		c.updateLog(change(state.ID), state)
	}
	for _, leader := range o.Leaders {
		c.updateLeader(change(leader.ID), leader)
	}
	for _, p := range changed {
		c.checkLeaders(p)
		c.checkElectable(p)
	}
	for _, process := range o.Ended {
		for _, p := range c.inOrder {
			if s := p.logs[process]; s != nil {
				s.inUse = false
				c.endLeaderships(p, func(l *leadership) bool { return l.Process == process })
			}
		}
	}
}

func (c *Checker) checkMetadata(m history.Metadata) {
	first, seen := c.metadata[numbered{m.Cluster, m.Version}]
	if !seen {
		c.metadata[numbered{m.Cluster, m.Version}] = m
		return
	}
	if c.report.Counts["versions of the metadata compared"]++; first.Digest != m.Digest {
		c.report.add(MetadataDiffers, "version %d on %v and on %v", m.Version, first.Process, m.Process)
	}
}

func (c *Checker) checkController(controller history.Controller) {
	term := numbered{controller.Cluster, controller.Term}
	if first, seen := c.controllers[term]; !seen {
		c.report.Counts["terms of a controller"]++
		c.controllers[term] = controller.Process
	} else if first != controller.Process {
		c.report.add(TwoControllers, "term %d has %v and %v", controller.Term, first, controller.Process)
	}
}

func (p *partition) setState(state history.PartitionState) {
	before := p.PartitionState
	if len(before.Replicas) > 0 && state.Leader >= 0 && !p.isElectable(state.Leader) {
		p.uncleanLeader = p.uncleanLeader || p.mayElectUnclean || before.Unclean || state.Unclean
	}
	if len(state.ISR) == len(state.Replicas) && !p.uncleanLeader {
		p.mayElectUnclean = false
	}
	if len(before.Replicas) == 0 || len(state.Replicas) > 0 && state.MinISR < p.fewestCopies {
		p.fewestCopies = state.MinISR
	}
	// A broker that has lost its replica may start afresh if it is given one again.
	for _, broker := range before.Replicas {
		if r := p.replicas[broker]; r != nil && !slices.Contains(state.Replicas, broker) {
			r.changedFrom = 0
		}
	}
	if state.TruncatedIn > before.TruncatedIn {
		p.truncate(min(state.TruncatedTo, p.committed.end()), state.TruncatedIn)
	}
	p.PartitionState, p.StoredBelow = state, max(state.StoredBelow, before.StoredBelow)
	p.Compacted, p.Expiring, p.Unsynced = p.Compacted || before.Compacted, p.Expiring || before.Expiring, p.Unsynced || before.Unsynced
}

// truncate removes the committed records that the controller has told a mirror to give up in a leader epoch.
func (p *partition) truncate(from int64, epoch int32) {
	if p.voidBelow = max(p.voidBelow, epoch); from < p.committed.end() {
		p.committed.cut(from)
	}
	p.compareAgainFrom(from)
}

// isElectable reports whether a broker is in the ISR or the ELR.
func (p *partition) isElectable(broker int32) bool {
	return slices.Contains(p.ISR, broker) || slices.Contains(p.ELR, broker)
}

// compareAgainFrom follows a change to the committed records from an offset on.
func (p *partition) compareAgainFrom(offset int64) {
	for _, s := range p.logs {
		s.matched = min(s.matched, offset)
	}
}
