package decide

import (
	"slices"
	"time"

	"github.com/ikada-io/ikada/metadata"
)

// ElectPreferredLeaders makes the wanted brokers the leaders of the partitions that prefer them,
// wherever they are in sync and no reassignment is in progress.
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

// Due returns the brokers to pass to ElectPreferredLeaders at this time, and counts them as done.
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
		case broker.HasImpairedLogDir():
			delete(s.restored, broker.ID)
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

// Postpone takes back what Due counted as done, for brokers that did not get all their partitions.
// They become due again after preferredLeaderDelay.
func (s *PreferredLeaderSchedule) Postpone(brokers map[int32]bool) {
	for id := range brokers {
		delete(s.restored, id)
	}
}

// countLedByOthers counts the partitions that prefer a broker but have another leader, and how many
// of those have the broker in their ISR.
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
