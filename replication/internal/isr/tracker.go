// Package isr decides, for one leader epoch of one partition, where the high watermark stands and
// which ISR to ask the controller for. It does no I/O and reads no clock.
//
// The leader tells a Tracker of each append, each flush and each follower's fetch, and reads back the
// offsets up to which it may acknowledge writes. The high watermark is the lowest log end in the
// maximal ISR (KIP-497), and it moves only while the ISR meets min.insync.replicas (KIP-966).
package isr

import (
	"slices"
	"time"

	"github.com/ikada-io/ikada/metadata"
)

// unknown is the log end offset of a replica whose progress does not count yet.
const unknown = -1

// Tracker follows the progress of a partition's replicas. It is not safe for concurrent use.
type Tracker struct {
	self      metadata.ISRMember
	partition *metadata.Partition
	followers []follower
	// proposal is the ISR change that has been asked for. It stays until the partition epoch changes,
	// because the controller may grant it until then.
	proposal *metadata.ISRChange

	// end is the leader's log end offset, and storedEnd is how much of that log counts: all of it, or
	// only what has been flushed. Once storedEnd is known, highWatermark <= storedEnd <= end.
	highWatermark, storedEnd, end int64
	epochStartOffset              int64

	// leaderAckEnd is the end of the last write with acks=1 or acks=0 in this epoch.
	leaderAckEnd int64
	// During a leadership transfer, such writes are acknowledged only up to transferAckLimit.
	transferring     bool
	transferAckLimit int64
}

// follower is the progress of another broker's replica.
type follower struct {
	id          int32
	brokerEpoch int64
	// end is how much of its log counts: all of it, or only what has been flushed.
	end int64
	// lastCaughtUp is the latest time T for which the follower is known to have all that the leader
	// had at T. Its lag is measured from there.
	lastCaughtUp time.Time
	// target is what the leader's end was at targetTime. It stays until the follower reaches it, so
	// that a follower which is always a few batches behind still counts as keeping up.
	target     int64
	targetTime time.Time
	join       joinPause
	// wasSentReaders is set by OfferReader.
	wasSentReaders bool
}

// New starts the epoch of partition, which self leads with a log that ends at end. That log does
// not count until Stored is called.
func New(self metadata.ISRMember, partition *metadata.Partition, highWatermark, end int64, now time.Time) *Tracker {
	t := &Tracker{self: self, highWatermark: highWatermark, storedEnd: unknown, end: end, epochStartOffset: end}
	t.Update(partition, now)
	return t
}

// Partition is the partition's state as the controller has committed it.
func (t *Tracker) Partition() *metadata.Partition { return t.partition }

// HighWatermark is the offset below which every record is committed. It never falls.
func (t *Tracker) HighWatermark() int64 { return t.highWatermark }

// Proposal is the ISR change awaiting the controller, or nil.
func (t *Tracker) Proposal() *metadata.ISRChange { return t.proposal }

// MeetsMinISR reports whether the committed ISR is large enough to commit writes.
func (t *Tracker) MeetsMinISR() bool { return len(t.partition.ISR) >= int(t.partition.MinISR) }

// EndIsFinal reports whether every replica that may lead next ends exactly where the leader does. The high watermark
// alone does not show that: a replica may still have records of an earlier epoch that it has yet to truncate.
func (t *Tracker) EndIsFinal() bool {
	lags := func(f follower) bool { return t.InMaximalISR(f.id) && f.end < t.end }
	return t.MeetsMinISR() && t.highWatermark >= t.end && !slices.ContainsFunc(t.followers, lags)
}

// InMaximalISR reports whether a broker is in the committed ISR or in the proposed one. The high
// watermark waits for both, since the leader cannot know which of them is in force.
func (t *Tracker) InMaximalISR(broker int32) bool {
	return slices.Contains(t.partition.ISR, broker) || t.proposal != nil &&
		slices.ContainsFunc(t.proposal.Members, func(m metadata.ISRMember) bool { return m.Broker == broker })
}

// Update takes a newly committed state of the same leader epoch.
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

// Stored notes that the leader's own log, and its record of the epoch's start, count up to end.
func (t *Tracker) Stored(end int64) {
	t.storedEnd = max(t.storedEnd, min(end, t.end))
	t.maybeAdvanceHighWatermark()
}

// Acknowledged notes that a follower's log matches the leader's and counts up to end, as does its
// record of the start of this epoch.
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

// Forget drops the progress of a follower whose connection has ended, because the follower may have
// restarted and lost records.
func (t *Tracker) Forget(broker int32, now time.Time) {
	if f := t.follower(broker); f != nil {
		if f.end >= t.end {
			f.lastCaughtUp, f.target, f.targetTime = now, t.end, now
		}
		f.end = unknown
	}
}

// Propose works out the ISR without the members that have lagged for maxLag, and with the live
// followers that have caught up. If consumers were sent to a follower that it leaves out, it asks for a new
// leader epoch too. It reports whether that made a new Proposal. There is only one at a time.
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
	strandsReaders := slices.ContainsFunc(t.followers, func(f follower) bool { return f.wasSentReaders && !belongs(f) })
	if !strandsReaders && !slices.ContainsFunc(t.followers, func(f follower) bool { return belongs(f) != t.InMaximalISR(f.id) }) {
		return false
	}
	members := []metadata.ISRMember{t.self}
	for _, f := range t.followers {
		if belongs(f) {
			members = append(members, f.member())
		}
	}
	p := t.partition
	t.proposal = &metadata.ISRChange{
		Key: p.Key, LeaderEpoch: p.LeaderEpoch, PartitionEpoch: p.PartitionEpoch, Members: members, NewLeaderEpoch: strandsReaders,
	}
	return true
}

// Settled reports whether every follower is in the ISR and has the whole log, so that Propose has nothing to do
// until the tracker is told of a change.
func (t *Tracker) Settled() bool {
	return t.proposal == nil && !slices.ContainsFunc(t.followers, func(f follower) bool { return f.end < t.end || !t.InMaximalISR(f.id) })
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
		} else if f.join.active {
			lowest = min(lowest, f.join.offset)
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
