package controller

import (
	"context"
	"math"
	"slices"

	"github.com/ikada-io/ikada/metadata"
)

// Recovered metadata may be out of date about where a partition is. So each broker claims the logs
// that it has before it goes live, and a recovering partition waits until all of them are.

var claimLogsOp = define("claim-logs", caller, claimLogs)

// ReportLogs makes the broker a replica of recovering partitions, and ends its being awaited. It
// does neither, and returns false, if one of them is no longer recovering.
func (c *Client) ReportLogs(ctx context.Context, broker int32, brokerEpoch int64, logs []metadata.LogEnd) (bool, error) {
	return claimLogsOp.call(ctx, c, report[metadata.LogEnd]{process{broker, brokerEpoch}, logs})
}

func claimLogs(d *draft, request report[metadata.LogEnd]) (bool, error) {
	if err := d.requireCurrent(request.From); err != nil {
		return false, err
	}
	m, broker := newMover(d), *d.image.Broker(request.From.Broker)
	var revised revisions
	for _, log := range request.Items {
		partition := d.image.Partition(log.Key)
		if partition == nil || !partition.Recovering {
			return false, nil
		}
		r := revise(partition)
		// The log has been through a recovery that the metadata predates.
		if log.LastEpoch >= r.LeaderEpoch {
			r.LeaderEpoch = log.LastEpoch + min(claimMargin, (math.MaxInt32-log.LastEpoch)/2)
		}
		if !slices.Contains(r.Replicas, broker.ID) {
			r.adopt(broker.ID)
			m.resetMinISR(r)
			d.rememberEligible(r, broker.ID, 0)
		}
		revised.add(r)
	}
	if broker.PendingLogReport {
		broker.PendingLogReport = false
		revised = append(revised, metadata.Record{Broker: &broker})
	}
	d.write(revised...)
	return true, nil
}

// claimMargin covers the leaderless epochs that followed a log's last, which clients may have seen.
const claimMargin = 1000

// adopt adds a replica and drops none: which copies are the good ones is not known yet.
func (r *revision) adopt(id int32) {
	r.Replicas = slices.Insert(slices.Clone(r.Replicas), len(r.TargetReplicas()), id)
	if r.Reassignment != nil {
		move := *r.Reassignment
		move.Original = append(slices.Clip(move.Original), id)
		r.Reassignment = &move
	}
}

func (d *draft) everyBrokerLive() bool {
	for broker := range d.image.Brokers() {
		if broker.State != metadata.Live {
			return false
		}
	}
	return true
}
