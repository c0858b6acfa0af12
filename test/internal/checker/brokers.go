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

// expires reports whether a partition's oldest records may be deleted.
func (c *Checker) expires(p *partition) bool {
	return p.Expiring || c.cleanup[p.ID.Topic] == history.Expire
}

// owedFrom returns the offset from which a log must have the committed records.
func (c *Checker) owedFrom(p *partition, s *storedLog) (from int64) {
	if c.expires(p) {
		from = s.Start
	}
	if s.End <= p.StoredBelow { // After a restore or a loss, such a log starts afresh where the store ends.
		return max(from, p.StoredBelow)
	}
	return max(from, min(s.Start, p.StoredBelow))
}

// matches reports whether a log may have an entry where a record was committed.
func (p *partition) matches(entry history.Entry, want *committedRecord) bool {
	return entry == want.Entry || p.Compacted && isMovedMarker(entry, want.Entry) && p.committed.compactable(want)
}

// isMovedMarker reports whether an entry may be a marker that a repair has written at the offset of another. It
// does so where the other replicas have compacted both away.
func isMovedMarker(entry, other history.Entry) bool {
	return entry.Marker != "" && (other.Marker == "" || other.Producer != entry.Producer)
}

// firstLacking returns the first committed offset from a given one on at which a log has another record, or has
// none though no cleanup explains that. If there is no such offset, it returns the end of the committed records.
// An offset that is in doubt counts as lacking only if certain is set.
func (c *Checker) firstLacking(p *partition, s *storedLog, from int64, certain bool) int64 {
	from = max(from, c.owedFrom(p, s))
	entries := s.Entries[s.position(max(from, s.Start)):]
	for offset := from; offset < p.committed.end(); offset++ {
		want, has := p.committed.records[offset], false
		if len(entries) > 0 && entries[0].Offset == offset {
			if want != nil && !p.matches(entries[0], want) && (certain || !s.inDoubt(offset)) {
				return offset
			}
			has, entries = true, entries[1:]
		}
		switch {
		case has:
		case s.inDoubt(offset):
			if certain {
				return offset
			}
		case offset >= s.End, want != nil && (!p.Compacted || !p.committed.compactable(want)):
			return offset
		}
	}
	return p.committed.end()
}
