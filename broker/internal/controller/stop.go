package controller

import (
	"context"
	"slices"

	"github.com/ikada-io/ikada/metadata"
)

type stopRequest process

var stopOp = define("stop", everyBroker, func(d *draft, r stopRequest) (none, error) { return stop(d, process(r)) })

// ControlledShutdown records a broker as stopping, and moves the partitions that can be moved away from it.
func (c *Client) ControlledShutdown(ctx context.Context, broker int32, brokerEpoch int64) error {
	_, err := stopOp.call(ctx, c, stopRequest{broker, brokerEpoch})
	return err
}

func (r *stopRequest) gather(ctx context.Context, t *term) {
	t.prepareHandovers(ctx, func(d *draft) { _, _ = stop(d, process(*r)) })
}

// stop leaves the broker leading what nobody else can take, so that it serves until it exits.
func stop(d *draft, p process) (none, error) {
	if err := d.requireCurrent(p); err != nil {
		return none{}, err
	}
	setState(d, p.Broker, metadata.InControlledShutdown)
	d.revisePartitions(func(partition *metadata.Partition) *metadata.Partition {
		if partition.Leader == p.Broker {
			return replaceStoppingLeader(d, partition)
		}
		if !slices.Contains(partition.ISR, p.Broker) {
			return nil
		}
		r := revise(partition)
		r.leaveISR(p.Broker)
		r.elect(d.live)
		return r.finish()
	})
	return none{}, nil
}

// replaceStoppingLeader elects a follower that has every acknowledged record. Those that lack one
// cease to be candidates, so with none left the partition waits for its leader to return rather
// than lose records. A leader that has not answered is replaced as it would be once it has exited.
func replaceStoppingLeader(d *draft, partition *metadata.Partition) *metadata.Partition {
	p, prepared := d.preparation(partition)
	if !prepared && len(partition.Replicas) > 1 {
		d.wantHandover(partition, filter(partition.ISR, d.live))
	}
	r := revise(partition)
	for _, id := range p.lacking {
		d.distrust(r, id, 0)
	}
	successors := filter(r.ISR, d.live)
	if answering := except(successors, p.silent); len(answering) > 0 {
		successors = answering
	}
	if len(successors) > 0 {
		r.leaveISR(partition.Leader)
		r.Leader = r.firstLive(successors, d.live)
	} else if len(p.lacking) == 0 {
		return nil
	}
	// Even with nothing else changed, the new partition epoch voids a request to add a replica that lacks records.
	return r.finish()
}
