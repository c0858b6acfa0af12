package controller

import (
	"slices"

	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// fence does nothing to a later process of the same broker.
func fence(d *draft, p process) {
	if d.current(p) {
		setState(d, p.Broker, metadata.Fenced)
		withdraw(d, p.Broker, func(r *revision) { r.leaveISR(p.Broker) })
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
		broker.ShutdownRequested = broker.ShutdownRequested || state == metadata.InControlledShutdown && d.image.Cluster().Level >= version.LevelMetadataHistory
		d.write(metadata.Record{Broker: &broker})
	}
}

// withdraw has a fenced broker leave each of its partitions, and elects the leaders that they then lack.
func withdraw(d *draft, id int32, leave func(*revision)) {
	d.revisePartitions(func(partition *metadata.Partition) *metadata.Partition {
		if !slices.Contains(partition.Replicas, id) {
			return nil
		}
		r := revise(partition)
		leave(r)
		r.elect(d.live)
		return r.finishIfLeadershipChanged()
	})
}
