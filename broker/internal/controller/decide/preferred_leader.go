package decide

import (
	"maps"
	"slices"
	"time"

	"github.com/ikada-io/ikada/metadata"
)

// LedByOthers lists the partitions that prefer one of the brokers, but have another leader.
func LedByOthers(image *metadata.Image, brokers map[int32]bool) (keys []metadata.TopicIDPartition) {
	for _, id := range slices.Sorted(maps.Keys(brokers)) {
		for partition := range image.PartitionsLedByOthers(id) {
			keys = append(keys, partition.Key)
		}
	}
	return keys
}

// ElectPreferredLeaders makes the partitions' preferred replicas their leaders, wherever they are in sync
// and no reassignment is in progress.
func ElectPreferredLeaders(d *Draft, keys []metadata.TopicIDPartition) {
	partitions := func(yield func(*metadata.Partition) bool) {
		for _, key := range keys {
			if partition := d.image.Partition(key); partition != nil && partition.IsLedByOther() && !yield(partition) {
				return
			}
		}
	}
	d.updatePartitions(partitions, func(partition *metadata.Partition) *metadata.Partition {
		c := changePartition(partition)
		d.changeLeaderSafely(c, func() { c.electPreferred(d.isLive) })
		return c.buildIfLeadershipChanged()
	})
}

// preferredLeaderDelay is how long a restarted broker must be in sync before it leads again. Without
// it, a broker that crashes soon after each start would interrupt its partitions every time.
const preferredLeaderDelay = 5 * time.Second

// PreferredLeaderSchedule decides when preferred leaders are elected automatically. As in Kafka, that
// happens for all brokers once in each leader.imbalance.check.interval.seconds. In addition, a
// restarted broker gets its partitions back as soon as it has been in sync for preferredLeaderDelay. So
// does one whose disk is no longer full or slow.
type PreferredLeaderSchedule struct {
	// lastRound is the time of the last election for all brokers.
	lastRound time.Time
	// restored holds, by broker ID, the epoch of the process that has already got its partitions back.
	restored map[int32]int64
	// inSync holds the time since which a restarted broker has been in the ISR of every partition that
	// it is waiting to lead.
	inSync map[BrokerIDAndEpoch]time.Time
}

// NewPreferredLeaderSchedule returns a schedule whose first interval begins at now.
func NewPreferredLeaderSchedule(now time.Time) *PreferredLeaderSchedule {
	return &PreferredLeaderSchedule{now, map[int32]int64{}, map[BrokerIDAndEpoch]time.Time{}}
}

// Due returns the brokers to pass to LedByOthers at this time, and counts them as done.
func (s *PreferredLeaderSchedule) Due(image *metadata.Image, now time.Time, interval time.Duration) map[int32]bool {
	round := now.Sub(s.lastRound) >= interval
	if round {
		s.lastRound = now
	}
	due, waiting := map[int32]bool{}, map[BrokerIDAndEpoch]time.Time{}
	// After an outage, a partition that has no leader yet may still get one that it does not prefer.
	markRestored := func(broker *metadata.Broker) {
		for range image.LeaderlessPartitions() {
			return
		}
		s.restored[broker.ID] = broker.Epoch
	}
	for broker := range image.Brokers() {
		p := IDAndEpochOf(broker)
		since, seen := s.inSync[p]
		switch {
		case broker.State != metadata.Live:
			delete(s.restored, broker.ID)
		case round || seen && now.Sub(since) >= preferredLeaderDelay:
			due[broker.ID] = true
			markRestored(broker)
		case broker.HasImpairedLogDir():
			delete(s.restored, broker.ID)
		case seen:
			waiting[p] = since
		case s.restored[broker.ID] != broker.Epoch:
			if some, inSync := awaitsLeadership(image, broker.ID); !some {
				markRestored(broker)
			} else if inSync {
				waiting[p] = now
			}
		}
	}
	s.inSync = waiting
	return due
}

// Postpone takes back what Due counted as done, for brokers that did not get all their partitions.
// They become due again after preferredLeaderDelay.
func (s *PreferredLeaderSchedule) Postpone(brokers map[int32]bool) {
	for id := range brokers {
		delete(s.restored, id)
	}
}

// awaitsLeadership reports whether some partitions prefer a broker but have another leader, and whether all
// of those have the broker in their ISR.
func awaitsLeadership(image *metadata.Image, id int32) (some, inSync bool) {
	for partition := range image.PartitionsLedByOthers(id) {
		if some = true; !slices.Contains(partition.ISR, id) {
			return true, false
		}
	}
	return some, true
}
