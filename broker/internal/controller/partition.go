package controller

import (
	"slices"

	"github.com/ikada-io/ikada/metadata"
)

// revision is the next version of a partition, while it is worked out. Its methods replace
// slices and never change them, since they are shared with the Image.
type revision struct {
	metadata.Partition
	old *metadata.Partition
}

func revise(p *metadata.Partition) *revision { return &revision{*p, p} }

// setISR keeps the eligible set true. Below the minimum the high watermark stands still, so
// whoever leaves from then on holds every committed record. At the minimum it moves again.
func (r *revision) setISR(isr []int32) {
	var eligible []int32
	var lastKnown []metadata.LastKnownReplica
	if len(isr) < int(r.MinISR) {
		eligible = filter(r.Replicas, func(id int32) bool { return r.holdsCommitted(id) && !slices.Contains(isr, id) })
		lastKnown = r.lastKnownExcept(isr)
	}
	r.ISR, r.ELR, r.LastKnownELR = isr, eligible, lastKnown
	if !slices.Contains(isr, r.Leader) {
		r.Leader = metadata.NoBroker
	}
}

func (r *revision) holdsCommitted(id int32) bool {
	return slices.Contains(r.ISR, id) || slices.Contains(r.ELR, id)
}

// leaveISR removes a replica that keeps its data.
func (r *revision) leaveISR(id int32) { r.setISR(without(r.ISR, id)) }

// distrust removes a replica that may have lost records it acknowledged. See rememberEligible for leaderEpoch.
func (d *draft) distrust(r *revision, id, leaderEpoch int32) {
	outdated := func(known metadata.LastKnownReplica) bool {
		return known.Broker == id && known.LeaderEpoch < leaderEpoch
	}
	if r.holdsCommitted(id) || slices.ContainsFunc(r.LastKnownELR, outdated) {
		r.leaveISR(id)
		r.ELR = without(r.ELR, id)
		d.rememberEligible(r, id, leaderEpoch)
	}
}

// elect fills a vacancy with the most preferred live replica of the ISR, or else of the eligible.
func (r *revision) elect(live func(int32) bool) {
	if r.Leader != metadata.NoBroker {
		return
	}
	if r.Leader = r.firstLive(r.ISR, live); r.Leader != metadata.NoBroker {
		return
	}
	if r.Leader = r.firstLive(r.ELR, live); r.Leader != metadata.NoBroker {
		r.setISR([]int32{r.Leader})
	}
}

func (r *revision) firstLive(among []int32, live func(int32) bool) int32 {
	for _, id := range r.Replicas {
		if slices.Contains(among, id) && live(id) {
			return id
		}
	}
	return metadata.NoBroker
}

// finish raises the epochs.
func (r *revision) finish() *metadata.Partition {
	next := r.Partition
	next.PartitionEpoch++
	next.Recovering = next.Recovering && next.Leader == metadata.NoBroker
	if next.Leader != r.old.Leader {
		next.LeaderEpoch++
	}
	return &next
}

// finishIfLeadershipChanged is nil for a revision that changed nothing.
func (r *revision) finishIfLeadershipChanged() *metadata.Partition {
	if r.Leader == r.old.Leader && slices.Equal(r.ISR, r.old.ISR) && slices.Equal(r.ELR, r.old.ELR) &&
		slices.Equal(r.LastKnownELR, r.old.LastKnownELR) {
		return nil
	}
	return r.finish()
}

// filter copies the wanted values, and gives nil for none.
func filter[T any](values []T, wanted func(T) bool) []T {
	var kept []T
	for _, value := range values {
		if wanted(value) {
			kept = append(kept, value)
		}
	}
	return kept
}

func without(ids []int32, unwanted int32) []int32 {
	if !slices.Contains(ids, unwanted) {
		return ids
	}
	return filter(ids, func(id int32) bool { return id != unwanted })
}
