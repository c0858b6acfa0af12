package controller

import (
	"slices"

	"github.com/ikada-io/ikada/metadata"
)

// fence does nothing to a later process of the same broker.
func fence(d *draft, p process) {
	if d.current(p) {
		setState(d, p.Broker, metadata.Fenced)
		withdraw(d, p.Broker, func(metadata.PartitionKey) bool { return true }, false)
	}
}

func unfence(d *draft, p process) {
	if !d.current(p) || d.image.Broker(p.Broker).State != metadata.Fenced {
		return
	}
	setState(d, p.Broker, metadata.Live)
	d.revisePartitions(func(partition *metadata.Partition) *metadata.Partition {
		if partition.Leader != metadata.NoBroker {
			return nil
		}
		r := revise(partition)
		r.elect(d.live)
		return r.finishIfLeadershipChanged()
	})
}

func setState(d *draft, id int32, state metadata.BrokerState) {
	if broker := *d.image.Broker(id); broker.State != state {
		broker.State = state
		d.write(metadata.Record{Broker: &broker})
	}
}

// withdraw takes a fenced broker out of every leadership and ISR, and out of the eligible sets
// of the partitions whose data it has not kept. newNode says that another node has taken its ID.
func withdraw(d *draft, id int32, kept func(metadata.PartitionKey) bool, newNode bool) {
	d.revisePartitions(func(partition *metadata.Partition) *metadata.Partition {
		if !slices.Contains(partition.Replicas, id) {
			return nil
		}
		r := revise(partition)
		switch {
		case kept(partition.Key):
			r.leaveISR(id)
		case newNode:
			d.distrust(r, id, lastLedEpoch(partition))
		default:
			d.distrust(r, id, 0)
		}
		r.elect(d.live)
		return r.finishIfLeadershipChanged()
	})
}
