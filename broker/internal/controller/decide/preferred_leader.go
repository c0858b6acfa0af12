package decide

import (
	"slices"
	"time"

	"github.com/ikada-io/ikada/metadata"
)

// ElectPreferredLeaders elects the preferred leaders that are wanted, of settled partitions.
func ElectPreferredLeaders(d *Draft, wanted map[int32]bool) {
	d.updatePartitions(func(partition *metadata.Partition) *metadata.Partition {
		if !wanted[partition.Replicas[0]] || !ledByNonPreferred(partition) {
			return nil
		}
		c := changePartition(partition)
		d.changeLeaderSafely(c, func() { c.electPreferred(d.isLive) })
		return c.buildIfLeadershipChanged()
	})
}

func ledByNonPreferred(partition *metadata.Partition) bool {
	return partition.Reassignment == nil && partition.Leader != metadata.NoBroker && partition.Leader != partition.Replicas[0]
}

// preferredLeaderDelay is how long a returning broker is in sync before it leads again, so that one which
// fails soon after each start does not take its partitions down with it.
const preferredLeaderDelay = 5 * time.Second

// PreferredLeaderSchedule decides when preferred leaders are elected unasked.
type PreferredLeaderSchedule struct {
	lastRound time.Time
	// restored holds the epoch in which each broker has had its partitions back.
	restored map[int32]int64
	// inSync holds since when a returning process is in sync wherever it is preferred.
	inSync map[BrokerIDAndEpoch]time.Time
}

func NewPreferredLeaderSchedule(now time.Time) *PreferredLeaderSchedule {
	return &PreferredLeaderSchedule{now, map[int32]int64{}, map[BrokerIDAndEpoch]time.Time{}}
}

// Due names the brokers that are to lead their partitions again.
func (s *PreferredLeaderSchedule) Due(image *metadata.Image, now time.Time, interval time.Duration) map[int32]bool {
	round := now.Sub(s.lastRound) >= interval
	if round {
		s.lastRound = now
	}
	due, waiting := map[int32]bool{}, map[BrokerIDAndEpoch]time.Time{}
	for broker := range image.Brokers() {
		p := IDAndEpochOf(broker)
		since, seen := s.inSync[p]
		switch {
		case broker.State != metadata.Live:
			delete(s.restored, broker.ID)
		case round || seen && now.Sub(since) >= preferredLeaderDelay:
			due[broker.ID], s.restored[broker.ID] = true, broker.Epoch
		case seen:
			waiting[p] = since
		case s.restored[broker.ID] != broker.Epoch:
			if total, ready := countLedByOthers(image, broker.ID); total == 0 {
				s.restored[broker.ID] = broker.Epoch
			} else if ready == total {
				waiting[p] = now
			}
		}
	}
	s.inSync = waiting
	return due
}

// Postpone has brokers that did not get all their partitions back wait and try again.
func (s *PreferredLeaderSchedule) Postpone(brokers map[int32]bool) {
	for id := range brokers {
		delete(s.restored, id)
	}
}

// countLedByOthers counts the partitions that others lead in a broker's stead, and those it is in sync for.
func countLedByOthers(image *metadata.Image, id int32) (total, ready int) {
	for partition := range image.Partitions() {
		if partition.Replicas[0] == id && ledByNonPreferred(partition) {
			total++
			if slices.Contains(partition.ISR, id) {
				ready++
			}
		}
	}
	return total, ready
}
