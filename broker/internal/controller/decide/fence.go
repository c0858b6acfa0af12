package decide

import (
	"iter"

	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// Fence fences a broker: it leaves every ISR, and other replicas take over the partitions that it
// led. If it has very many, that takes further calls, for as long as StillInSync lists it. Fence does
// nothing if the broker has registered again since p.
func Fence(d *Draft, p BrokerIDAndEpoch) {
	if !d.isCurrent(p) {
		return
	}
	setState(d, p.Broker, metadata.Fenced)
	partitions := d.image.PartitionsInSyncOn(p.Broker)
	if d.image.Cluster().Level >= version.LevelFencingInSteps {
		partitions = firstStep(partitions)
	}
	leavePartitions(d, partitions, func(c *partitionChange) { c.leaveISR(p.Broker) })
}

// StillInSync lists the fenced brokers that have not left every ISR yet.
func StillInSync(image *metadata.Image) (brokers []BrokerIDAndEpoch) {
	for broker := range image.Brokers() {
		if broker.State == metadata.Fenced && image.Load(broker.ID).InSync > 0 {
			brokers = append(brokers, IDAndEpochOf(broker))
		}
	}
	return brokers
}

// Unfence makes a fenced broker live, and elects it where it is an eligible replica of a partition
// with no leader. It rejoins the other ISRs by catching up. Unfence does nothing if the broker has
// registered again since p.
func Unfence(d *Draft, p BrokerIDAndEpoch) {
	if !d.isCurrent(p) || d.image.Broker(p.Broker).State != metadata.Fenced {
		return
	}
	setState(d, p.Broker, metadata.Live)
	d.updatePartitions(d.image.LeaderlessPartitions(), func(partition *metadata.Partition) *metadata.Partition {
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

// leavePartitions calls leave for each of a fenced broker's partitions, and then elects a
// leader if the partition has none.
func leavePartitions(d *Draft, partitions iter.Seq[*metadata.Partition], leave func(*partitionChange)) {
	d.updatePartitions(partitions, func(partition *metadata.Partition) *metadata.Partition {
		c := changePartition(partition)
		leave(c)
		c.elect(d.isLive)
		return c.buildIfLeadershipChanged()
	})
}
