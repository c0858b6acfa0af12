package decide

import "github.com/ikada-io/ikada/metadata"

// ControlledShutdownRequest names the broker process that is shutting down.
type ControlledShutdownRequest BrokerIDAndEpoch

// ControlledShutdown marks a broker as shutting down (KIP-841), takes it out of every ISR and elects other
// leaders for its partitions. Where no other replica can take over, the broker leads until it exits.
func ControlledShutdown(d *Draft, request ControlledShutdownRequest) (None, error) {
	p := BrokerIDAndEpoch(request)
	if err := d.requireCurrent(p); err != nil {
		return None{}, err
	}
	setState(d, p.Broker, metadata.InControlledShutdown)
	d.updatePartitions(d.image.PartitionsInSyncOn(p.Broker), func(partition *metadata.Partition) *metadata.Partition {
		if partition.Leader == p.Broker {
			return replaceLeaderInShutdown(d, partition)
		}
		c := changePartition(partition)
		c.leaveISR(p.Broker)
		c.elect(d.isLive)
		return c.build()
	})
	return None{}, nil
}

// UnrecordedShutdown is ControlledShutdown for a broker that could not write the request to its own disk.
// It leaves Broker.ShutdownRequested as it is, or the next start would take that disk for an older copy.
func UnrecordedShutdown(d *Draft, request ControlledShutdownRequest) (None, error) {
	before := d.image.Broker(request.Broker)
	if _, err := ControlledShutdown(d, request); err != nil {
		return None{}, err
	}
	if broker := *d.image.Broker(request.Broker); broker.ShutdownRequested != before.ShutdownRequested {
		broker.ShutdownRequested = before.ShutdownRequested
		d.write(metadata.Record{Broker: &broker})
	}
	return None{}, nil
}

// replaceLeaderInShutdown elects a follower that has every acknowledged record. Followers that lack one
// leave the ISR and the ELR, so if none is left the partition waits for its leader to return rather than
// lose records. If the leader has not prepared the transfer, any live member of the ISR is elected, just
// as it would be once the leader has exited.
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
	// A record is written even if nothing else has changed, because the new partition epoch invalidates any
	// request in flight to add one of the lagging replicas to the ISR.
	return c.build()
}
