package metadata

import (
	"cmp"
	"iter"
	"math/bits"
	"slices"
)

// An Image keeps sets of partitions, such as those on one broker, so that the controller's work follows the
// number of partitions that it concerns. A set has a bit for each of its partitions, in blocks of 64.

// set names one set of partitions. The kinds from leaderless on have no broker.
type set struct {
	kind   setKind
	broker int32
}

type setKind int32

const (
	assigned setKind = iota
	inSync
	ledByOthers
	leaderless
	reassigning
	impaired
	hasTargetFactor
)

const blockPartitions = 64

// block is the key of the bits for the partitions from first on.
type block struct {
	set   set
	first TopicIDPartition
}

func (b block) compare(other block) int {
	if b.set != other.set {
		return cmp.Or(cmp.Compare(b.set.kind, other.set.kind), cmp.Compare(b.set.broker, other.set.broker))
	}
	return b.first.Compare(other.first)
}

// PartitionsOn lists the partitions that have a replica on a broker.
func (m *Image) PartitionsOn(broker int32) iter.Seq[*Partition] {
	return m.members(set{assigned, broker})
}

// PartitionsInSyncOn lists the partitions that have a broker in their ISR.
func (m *Image) PartitionsInSyncOn(broker int32) iter.Seq[*Partition] {
	return m.members(set{inSync, broker})
}

// PartitionsLedByOthers lists the partitions that prefer a broker, and for which IsLedByOther holds.
func (m *Image) PartitionsLedByOthers(broker int32) iter.Seq[*Partition] {
	return m.members(set{ledByOthers, broker})
}

// LeaderlessPartitions lists the partitions that have no leader.
func (m *Image) LeaderlessPartitions() iter.Seq[*Partition] { return m.members(set{kind: leaderless}) }

// ReassigningPartitions lists the partitions that have a Reassignment.
func (m *Image) ReassigningPartitions() iter.Seq[*Partition] {
	return m.members(set{kind: reassigning})
}

// ImpairedPartitions lists the partitions that have ImpairedReplicas.
func (m *Image) ImpairedPartitions() iter.Seq[*Partition] { return m.members(set{kind: impaired}) }

// PartitionsWithTargetFactor lists the partitions that have a TargetReplicationFactor.
func (m *Image) PartitionsWithTargetFactor() iter.Seq[*Partition] {
	return m.members(set{kind: hasTargetFactor})
}

// IsLedByOther reports whether the partition has a leader that is not its preferred one, and no reassignment.
func (p *Partition) IsLedByOther() bool {
	return p.Reassignment == nil && p.Leader != NoBroker && len(p.Replicas) > 0 && p.Leader != p.Replicas[0]
}

func (m *Image) members(s set) iter.Seq[*Partition] {
	return func(yield func(*Partition) bool) {
		more := true
		m.sets.rowsFrom(block{set: s}, func(b block, members *uint64) bool {
			if b.set != s {
				return false
			}
			first, left := b.first, *members
			first.Partition += int32(bits.TrailingZeros64(left))
			m.partitions.valuesFrom(first, func(p *Partition) bool {
				if bit := bitOf(p.Key); left&bit != 0 {
					left, more = left&^bit, yield(p)
				}
				return more && left != 0
			})
			return more
		})
	}
}

func bitOf(key TopicIDPartition) uint64 { return 1 << (uint32(key.Partition) % blockPartitions) }

// appendSets appends the sets that a partition belongs to. A nil partition belongs to none.
func appendSets(sets []set, p *Partition) []set {
	if p == nil {
		return sets
	}
	for _, broker := range p.Replicas {
		sets = append(sets, set{assigned, broker})
	}
	for _, broker := range p.ISR {
		sets = append(sets, set{inSync, broker})
	}
	if p.IsLedByOther() {
		sets = append(sets, set{ledByOthers, p.Replicas[0]})
	}
	for kind, holds := range [...]bool{
		leaderless: p.Leader == NoBroker, reassigning: p.Reassignment != nil,
		impaired: len(p.ImpairedReplicas) > 0, hasTargetFactor: p.TargetReplicationFactor > 0,
	} {
		if holds {
			sets = append(sets, set{kind: setKind(kind)})
		}
	}
	return sets
}

// reindex follows the change of a partition from old to next, either of which may be nil.
func (m *Image) reindex(key TopicIDPartition, old, next *Partition) {
	var memory [2][12]set
	before, after := appendSets(memory[0][:0], old), appendSets(memory[1][:0], next)
	for _, s := range before {
		if !slices.Contains(after, s) {
			m.setMember(s, key, false)
		}
	}
	for _, s := range after {
		if !slices.Contains(before, s) {
			m.setMember(s, key, true)
		}
	}
	m.addLoad(old, -1)
	m.addLoad(next, 1)
}

func (m *Image) setMember(s set, key TopicIDPartition, member bool) {
	b, members := block{s, TopicIDPartition{key.Topic, key.Partition &^ (blockPartitions - 1)}}, uint64(0)
	if stored := m.sets.get(b); stored != nil {
		members = *stored &^ bitOf(key)
	}
	if member {
		members |= bitOf(key)
	}
	if members == 0 {
		m.sets.remove(b)
	} else {
		m.sets.set(b, new(members))
	}
}

func (m *Image) addLoad(p *Partition, sign int) {
	if p == nil {
		return
	}
	for position, broker := range p.Replicas {
		load := m.loads[broker]
		load.Replicas += sign
		if position == 0 {
			load.Preferred += sign
		}
		if slices.Contains(p.ISR, broker) {
			load.InSync += sign
		} else if p.Leader != NoBroker && slices.Contains(p.OriginalReplicas(), broker) && !p.IsOffline(broker) {
			load.CatchingUp += sign
		}
		m.loads[broker] = load
	}
}
