package decide

import (
	"math"
	"slices"

	"github.com/ikada-io/ikada/metadata"
)

// ReportLogs takes a broker's list of the logs that it has of recovering partitions.
//
// After a quorum recovery, the metadata may be out of date about which brokers hold a partition. So
// every broker reports its logs before it is unfenced, and becomes a replica of those partitions.
// A recovering partition gets a leader only once every broker is live and has all of its log directories.
//
// ReportLogs returns false, and changes nothing, if one of the partitions is no longer recovering.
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
		c.raiseLeaderEpochPast(log.LastEpoch)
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

// leaderEpochMargin is added to a log's last leader epoch. It skips the epochs that may have followed
// without a record, which clients may have seen.
const leaderEpochMargin = 1000

// raiseLeaderEpochPast keeps a recovering partition from reusing the leader epochs that one of its logs has
// seen, and that the recovered metadata does not know.
func (c *partitionChange) raiseLeaderEpochPast(lastEpoch int32) {
	if c.Recovering && lastEpoch >= c.LeaderEpoch {
		c.LeaderEpoch = lastEpoch + min(leaderEpochMargin, (math.MaxInt32-lastEpoch)/2)
	}
}

// addReportedReplica adds a replica without removing any, since it is not known yet which copies are
// the good ones. The replica stays whether a reassignment in progress completes or is cancelled.
func (c *partitionChange) addReportedReplica(id int32) {
	c.Replicas = slices.Insert(slices.Clone(c.Replicas), len(c.TargetReplicas()), id)
	if c.Reassignment != nil {
		reassignment := *c.Reassignment
		reassignment.Original = append(slices.Clip(reassignment.Original), id)
		c.Reassignment = &reassignment
	}
}
