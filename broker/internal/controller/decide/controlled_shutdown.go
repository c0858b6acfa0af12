package decide

import (
	"slices"

	"github.com/ikada-io/ikada/metadata"
)

type ControlledShutdownRequest BrokerIDAndEpoch

// controlledShutdown leaves the broker leading what nobody else can take, so that it serves until it exits.
func ControlledShutdown(d *Draft, request ControlledShutdownRequest) (None, error) {
	p := BrokerIDAndEpoch(request)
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
		c := changePartition(partition)
		c.leaveISR(p.Broker)
		c.elect(d.isLive)
		return c.build()
	})
	return None{}, nil
}

// replaceLeaderInShutdown elects a follower that has every acknowledged record. Those that lack one
// cease to be candidates, so with none left the partition waits for its leader to return rather
// than lose records. A leader that has not answered is replaced as it would be once it has exited.
func replaceLeaderInShutdown(d *Draft, partition *metadata.Partition) *metadata.Partition {
	p, prepared := d.preparedTransfer(partition)
	if !prepared && len(partition.Replicas) > 1 {
		d.wantTransfer(partition, filter(partition.ISR, d.isLive))
	}
	c := changePartition(partition)
	for _, id := range p.behind {
		d.removeFromISRAndELR(c, id, 0)
	}
	successors := filter(c.ISR, d.isLive)
	if answering := except(successors, p.unresponsive); len(answering) > 0 {
		successors = answering
	}
	if len(successors) > 0 {
		c.leaveISR(partition.Leader)
		c.Leader = c.firstLive(successors, d.isLive)
	} else if len(p.behind) == 0 {
		return nil
	}
	// Even with nothing else changed, the new partition epoch voids a request to add a replica that lacks records.
	return c.build()
}
