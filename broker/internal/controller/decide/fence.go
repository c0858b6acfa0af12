package decide

import (
	"slices"

	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// Fence fences a broker: it leaves every ISR, and other replicas take over the partitions that it
// led. Fence does nothing if the broker has registered again since p.
func Fence(d *Draft, p BrokerIDAndEpoch) {
	if d.isCurrent(p) {
		setState(d, p.Broker, metadata.Fenced)
		leavePartitions(d, p.Broker, func(c *partitionChange) { c.leaveISR(p.Broker) })
	}
}

// Unfence makes a fenced broker live, and elects it where it is an eligible replica of a partition
// with no leader. It rejoins the other ISRs by catching up. Unfence does nothing if the broker has
// registered again since p.
func Unfence(d *Draft, p BrokerIDAndEpoch) {
	if !d.isCurrent(p) || d.image.Broker(p.Broker).State != metadata.Fenced {
		return
	}
	setState(d, p.Broker, metadata.Live)
	d.updatePartitions(func(partition *metadata.Partition) *metadata.Partition {
		if partition.Leader != metadata.NoBroker {
			return nil
		}
		c := changePartition(partition)
		c.elect(d.isLive)
		return c.buildIfLeadershipChanged()
	})
}

func setState(d *Draft, id int32, state metadata.BrokerState) {
	if broker := *d.image.Broker(id); broker.State != state {
		broker.State = state
		broker.ShutdownRequested = broker.ShutdownRequested || state == metadata.InControlledShutdown && d.image.Cluster().Level >= version.LevelMetadataHistory
		d.write(metadata.Record{Broker: &broker})
	}
}

// leavePartitions calls leave for each partition with a replica on a fenced broker, and then elects a
// leader if the partition has none.
func leavePartitions(d *Draft, id int32, leave func(*partitionChange)) {
	d.updatePartitions(func(partition *metadata.Partition) *metadata.Partition {
		if !slices.Contains(partition.Replicas, id) {
			return nil
		}
		c := changePartition(partition)
		leave(c)
		c.elect(d.isLive)
		return c.buildIfLeadershipChanged()
	})
}
