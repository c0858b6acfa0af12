// Package isr decides, for one leader epoch of one partition, where the high watermark stands
// and which ISR to ask the controller for. It does no I/O and reads no clock.
package isr

import (
	"slices"
	"time"

	"github.com/ikada-io/ikada/metadata"
)

// unknown is the log end of a replica whose progress cannot be counted.
const unknown = -1

// Tracker is not safe for concurrent use.
type Tracker struct {
	self      metadata.ISRMember
	partition *metadata.Partition
	followers []follower
	// proposal stands until the partition epoch moves, since it may be granted until then.
	proposal *metadata.ISRChange

	// highWatermark <= counted <= end once the leader's own end counts.
	highWatermark, storedEnd, end int64
	epochStartOffset              int64

	// leaderAckEnd is the end of the last write with acks=1 or acks=0 in this epoch.
	leaderAckEnd int64
	// While handingOver, such writes are acknowledged only up to released.
	transferring     bool
	transferAckLimit int64
}

type follower struct {
	id          int32
	brokerEpoch int64
	end         int64
	// lastCaughtUp is the latest time of which the follower is known to have all the leader had.
	lastCaughtUp time.Time
	// target is the leader's end at targetTime. It stays until the follower reaches it, so
	// that one who is always a few batches behind still counts as keeping up.
	target     int64
	targetTime time.Time
}

// New starts the epoch of partition, which self leads with a log that ends at end. The leader's
// own copy counts once Stored says so.
func New(self metadata.ISRMember, partition *metadata.Partition, highWatermark, end int64, now time.Time) *Tracker {
	t := &Tracker{self: self, highWatermark: highWatermark, storedEnd: unknown, end: end, epochStartOffset: end}
	t.Update(partition, now)
	return t
}

// Partition is the committed record.
func (t *Tracker) Partition() *metadata.Partition { return t.partition }

// HighWatermark never falls.
func (t *Tracker) HighWatermark() int64 { return t.highWatermark }

// Proposal is the ISR change awaiting the controller, or nil.
func (t *Tracker) Proposal() *metadata.ISRChange { return t.proposal }

// MeetsMinISR reports whether the committed ISR is large enough to commit writes.
func (t *Tracker) MeetsMinISR() bool { return len(t.partition.ISR) >= int(t.partition.MinISR) }

// InMaximalISR reports whether the high watermark waits for a broker.
func (t *Tracker) InMaximalISR(broker int32) bool {
	return slices.Contains(t.partition.ISR, broker) || t.proposal != nil &&
		slices.ContainsFunc(t.proposal.Members, func(m metadata.ISRMember) bool { return m.Broker == broker })
}

// Update takes a committed record of the same leader epoch.
func (t *Tracker) Update(partition *metadata.Partition, now time.Time) {
	t.partition = partition
	if t.proposal != nil && partition.PartitionEpoch > t.proposal.PartitionEpoch {
		t.proposal = nil
	}
	t.followers = slices.DeleteFunc(t.followers, func(f follower) bool {
		return !slices.Contains(partition.Replicas, f.id)
	})
	for _, id := range partition.Replicas {
		if id == t.self.Broker || t.follower(id) != nil {
			continue
		}
		f := follower{id: id, end: unknown, target: t.end, targetTime: now}
		if slices.Contains(partition.ISR, id) {
			f.lastCaughtUp = now
		}
		t.followers = append(t.followers, f)
	}
	t.maybeAdvanceHighWatermark()
}

// Appended notes that the leader's log now ends at end.
func (t *Tracker) Appended(end int64, now time.Time) {
	for i := range t.followers {
		if f := &t.followers[i]; f.end >= t.end {
			f.lastCaughtUp, f.target, f.targetTime = now, end, now
		}
	}
	t.end = end
}

// Stored notes that the leader's own copy, with the start of its epoch, counts up to end.
func (t *Tracker) Stored(end int64) {
	t.storedEnd = max(t.storedEnd, min(end, t.end))
	t.maybeAdvanceHighWatermark()
}

// Acknowledged notes a fetch from a follower whose log matches the leader's up to end, and
// which has recorded the start of this epoch.
func (t *Tracker) Acknowledged(from metadata.ISRMember, end int64, now time.Time) {
	f := t.follower(from.Broker)
	if f == nil || from.BrokerEpoch < f.brokerEpoch || end < t.epochStartOffset {
		return
	}
	f.brokerEpoch, f.end = from.BrokerEpoch, end
	if end >= f.target {
		f.lastCaughtUp, f.target, f.targetTime = f.targetTime, t.end, now
	}
	t.maybeAdvanceHighWatermark()
}

// Forget drops a follower's progress: without its connection, nothing says it still has it.
func (t *Tracker) Forget(broker int32, now time.Time) {
	if f := t.follower(broker); f != nil {
		if f.end >= t.end {
			f.lastCaughtUp, f.target, f.targetTime = now, t.end, now
		}
		f.end = unknown
	}
}

// Propose drops members that have lagged for maxLag and adds live followers that have caught
// up. It reports whether that made a new Proposal; only one is out at a time.
func (t *Tracker) Propose(now time.Time, maxLag time.Duration, live func(metadata.ISRMember) bool) bool {
	if t.proposal != nil {
		return false
	}
	belongs := func(f follower) bool {
		if f.end < t.end && now.Sub(f.lastCaughtUp) > maxLag {
			return false
		}
		return t.InMaximalISR(f.id) || f.end >= max(t.highWatermark, t.requiredForTransfer()) && live(f.member())
	}
	if !slices.ContainsFunc(t.followers, func(f follower) bool { return belongs(f) != t.InMaximalISR(f.id) }) {
		return false
	}
	members := []metadata.ISRMember{t.self}
	for _, f := range t.followers {
		if belongs(f) {
			members = append(members, f.member())
		}
	}
	p := t.partition
	t.proposal = &metadata.ISRChange{Key: p.Key, LeaderEpoch: p.LeaderEpoch, PartitionEpoch: p.PartitionEpoch, Members: members}
	return true
}

func (t *Tracker) maybeAdvanceHighWatermark() {
	if t.transferring {
		t.raiseTransferAckLimit()
	}
	if !t.MeetsMinISR() {
		return
	}
	lowest := t.storedEnd
	for i := range t.followers {
		if f := &t.followers[i]; f.end < lowest && t.InMaximalISR(f.id) {
			lowest = f.end
		}
	}
	t.highWatermark = max(t.highWatermark, lowest)
}

func (t *Tracker) follower(id int32) *follower {
	for i := range t.followers {
		if t.followers[i].id == id {
			return &t.followers[i]
		}
	}
	return nil
}

func (f follower) member() metadata.ISRMember {
	return metadata.ISRMember{Broker: f.id, BrokerEpoch: f.brokerEpoch}
}
