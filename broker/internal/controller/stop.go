package controller

import (
	"context"
	"slices"

	"github.com/ikada-io/ikada/metadata"
)

type ControlledShutdownRequest BrokerIDAndEpoch

var controlledShutdownOp = define("stop", everyBroker, func(d *Draft, r ControlledShutdownRequest) (None, error) {
	return controlledShutdown(d, BrokerIDAndEpoch(r))
})

// ControlledShutdown records a broker as stopping, and moves the partitions that can be moved away from it.
func (c *Client) ControlledShutdown(ctx context.Context, broker int32, brokerEpoch int64) error {
	_, err := controlledShutdownOp.call(ctx, c, ControlledShutdownRequest{broker, brokerEpoch})
	return err
}

func (r *ControlledShutdownRequest) gather(ctx context.Context, t *activeController) {
	t.prepareTransfers(ctx, func(d *Draft) { _, _ = controlledShutdown(d, BrokerIDAndEpoch(*r)) })
}

// controlledShutdown leaves the broker leading what nobody else can take, so that it serves until it exits.
func controlledShutdown(d *Draft, p BrokerIDAndEpoch) (None, error) {
	if err := d.requireCurrent(p); err != nil {
		return None{}, err
	}
	setState(d, p.Broker, metadata.InControlledShutdown)
	d.updatePartitions(func(partition *metadata.Partition) *metadata.Partition {
		if partition.Leader == p.Broker {
			return replaceLeaderInShutdown(d, partition)
		}
		if !slices.Contains(partition.ISR, p.Broker) {
			return nil
		}
		r := changePartition(partition)
		r.leaveISR(p.Broker)
		r.elect(d.IsLive)
		return r.build()
	})
	return None{}, nil
}

// replaceLeaderInShutdown elects a follower that has every acknowledged record. Those that lack one
// cease to be candidates, so with none left the partition waits for its leader to return rather
// than lose records. A leader that has not answered is replaced as it would be once it has exited.
func replaceLeaderInShutdown(d *Draft, partition *metadata.Partition) *metadata.Partition {
	p, prepared := d.preparedTransfer(partition)
	if !prepared && len(partition.Replicas) > 1 {
		d.wantTransfer(partition, filter(partition.ISR, d.IsLive))
	}
	r := changePartition(partition)
	for _, id := range p.behind {
		d.removeFromISRAndELR(r, id, 0)
	}
	successors := filter(r.ISR, d.IsLive)
	if answering := except(successors, p.unresponsive); len(answering) > 0 {
		successors = answering
	}
	if len(successors) > 0 {
		r.leaveISR(partition.Leader)
		r.Leader = r.firstLive(successors, d.IsLive)
	} else if len(p.behind) == 0 {
		return nil
	}
	// Even with nothing else changed, the new partition epoch voids a request to add a replica that lacks records.
	return r.build()
}
