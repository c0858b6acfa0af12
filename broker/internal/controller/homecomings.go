package controller

import (
	"slices"
	"time"

	"github.com/ikada-io/ikada/metadata"
)

// restoreLeaders elects the preferred leaders that are wanted, of settled partitions.
func restoreLeaders(d *draft, wanted map[int32]bool) {
	d.revisePartitions(func(partition *metadata.Partition) *metadata.Partition {
		if !wanted[partition.Replicas[0]] || !displaced(partition) {
			return nil
		}
		r := revise(partition)
		d.planned(r, func() { r.electPreferred(d.live) })
		return r.finishIfLeadershipChanged()
	})
}

func displaced(partition *metadata.Partition) bool {
	return partition.Reassignment == nil && partition.Leader != metadata.NoBroker && partition.Leader != partition.Replicas[0]
}

// settleTime is how long a returning broker is in sync before it leads again, so that one which
// fails soon after each start does not take its partitions down with it.
const settleTime = 5 * time.Second

// homecomings decides when preferred leaders are elected unasked.
type homecomings struct {
	lastRound time.Time
	// restored holds the epoch in which each broker has had its partitions back.
	restored map[int32]int64
	// inSync holds since when a returning process is in sync wherever it is preferred.
	inSync map[process]time.Time
}

func newHomecomings(now time.Time) *homecomings {
	return &homecomings{now, map[int32]int64{}, map[process]time.Time{}}
}

// due names the brokers that are to lead their partitions again.
func (h *homecomings) due(image *metadata.Image, now time.Time, interval time.Duration) map[int32]bool {
	round := now.Sub(h.lastRound) >= interval
	if round {
		h.lastRound = now
	}
	due, waiting := map[int32]bool{}, map[process]time.Time{}
	for broker := range image.Brokers() {
		p := processOf(broker)
		since, seen := h.inSync[p]
		switch {
		case broker.State != metadata.Live:
			delete(h.restored, broker.ID)
		case round || seen && now.Sub(since) >= settleTime:
			due[broker.ID], h.restored[broker.ID] = true, broker.Epoch
		case seen:
			waiting[p] = since
		case h.restored[broker.ID] != broker.Epoch:
			if claims, ready := displacedOf(image, broker.ID); claims == 0 {
				h.restored[broker.ID] = broker.Epoch
			} else if ready == claims {
				waiting[p] = now
			}
		}
	}
	h.inSync = waiting
	return due
}

// postpone has brokers that did not get all their partitions back wait and try again.
func (h *homecomings) postpone(brokers map[int32]bool) {
	for id := range brokers {
		delete(h.restored, id)
	}
}

// displacedOf counts the partitions that others lead in a broker's stead, and those it is in sync for.
func displacedOf(image *metadata.Image, id int32) (claims, ready int) {
	for partition := range image.Partitions() {
		if partition.Replicas[0] == id && displaced(partition) {
			claims++
			if slices.Contains(partition.ISR, id) {
				ready++
			}
		}
	}
	return claims, ready
}
