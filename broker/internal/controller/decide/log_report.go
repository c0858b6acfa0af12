package decide

import (
	"math"
	"slices"

	"github.com/ikada-io/ikada/metadata"
)

// Recovered metadata may be out of date about where a partition is. So each broker claims the logs
// that it has before it goes live, and a recovering partition waits until all of them are.

func ReportLogs(d *Draft, request Report[metadata.LogEnd]) (bool, error) {
	if err := d.requireCurrent(request.From); err != nil {
		return false, err
	}
	r, broker := newReassigner(d), *d.image.Broker(request.From.Broker)
	var changed partitionRecords
	for _, log := range request.Items {
		partition := d.image.Partition(log.Key)
		if partition == nil || !partition.Recovering {
			return false, nil
		}
		c := changePartition(partition)
		// The log has been through a recovery that the metadata predates.
		if log.LastEpoch >= c.LeaderEpoch {
			c.LeaderEpoch = log.LastEpoch + min(leaderEpochMargin, (math.MaxInt32-log.LastEpoch)/2)
		}
		if !slices.Contains(c.Replicas, broker.ID) {
			c.addReportedReplica(broker.ID)
			r.resetMinISR(c)
			d.addToLastKnownELR(c, broker.ID, 0)
		}
		changed.add(c)
	}
	if broker.PendingLogReport {
		broker.PendingLogReport = false
		changed = append(changed, metadata.Record{Broker: &broker})
	}
	d.write(changed...)
	return true, nil
}

// leaderEpochMargin covers the leaderless epochs that followed a log's last, which clients may have seen.
const leaderEpochMargin = 1000

// addReportedReplica adds a replica and drops none: which copies are the good ones is not known yet.
func (c *partitionChange) addReportedReplica(id int32) {
	c.Replicas = slices.Insert(slices.Clone(c.Replicas), len(c.TargetReplicas()), id)
	if c.Reassignment != nil {
		reassignment := *c.Reassignment
		reassignment.Original = append(slices.Clip(reassignment.Original), id)
		c.Reassignment = &reassignment
	}
}
