package decide

import (
	"slices"

	"github.com/ikada-io/ikada/metadata"
)

// AlterPartition decides a leader's requests to change ISRs (KIP-497). The leader learns the
// outcomes from the metadata, not from the reply.
func AlterPartition(d *Draft, report Report[metadata.ISRChange]) (None, error) {
	return None{}, decideEach(d, report, func(c metadata.ISRChange) metadata.TopicIDPartition { return c.Key }, alterOnePartition)
}

// alterOnePartition ignores a request whose epochs are out of date. Otherwise it raises the partition
// epoch, even if it rejects the new ISR. That is how the leader learns that no delayed copy of its
// request can take effect any more.
func alterOnePartition(d *Draft, leader int32, change metadata.ISRChange) metadata.Record {
	partition := d.image.Partition(change.Key)
	if partition == nil || partition.Leader != leader || partition.LeaderEpoch != change.LeaderEpoch || partition.PartitionEpoch != change.PartitionEpoch {
		return metadata.Record{}
	}
	c := changePartition(partition)
	isr := filter(partition.Replicas, func(id int32) bool {
		return slices.ContainsFunc(change.Members, func(m metadata.ISRMember) bool { return m.Broker == id && mayBeInSync(d, partition, m) })
	})
	if len(isr) == len(change.Members) && slices.Contains(isr, leader) {
		if c.setISR(isr); change.NewLeaderEpoch {
			c.LeaderEpoch++
		}
	}
	return metadata.Record{Partition: c.build()}
}

// mayBeInSync reports whether a replica may be in the new ISR. The broker epoch from the follower's
// own fetch must still be current (KIP-903), because a restarted follower may have lost the records
// that the leader saw it fetch.
func mayBeInSync(d *Draft, partition *metadata.Partition, member metadata.ISRMember) bool {
	current := d.isCurrent(BrokerIDAndEpoch{member.Broker, member.BrokerEpoch})
	if slices.Contains(partition.ISR, member.Broker) {
		return current || member.BrokerEpoch == 0
	}
	return current && d.isLive(member.Broker) && !partition.IsOffline(member.Broker) && partition.DiskAllowsJoining(member.Broker)
}

// ReportLost takes replicas whose logs are missing or corrupt out of the ISR and the ELR, and elects
// other leaders where they led.
func ReportLost(d *Draft, report Report[metadata.TopicIDPartition]) (None, error) {
	return None{}, decideEach(d, report, itself, markReplicaLost)
}

// markReplicaLost always raises both the leader epoch and the partition epoch. That invalidates the
// replica's fetches from before the loss, and any request to add it to the ISR that is based on them.
func markReplicaLost(d *Draft, broker int32, key metadata.TopicIDPartition) metadata.Record {
	partition := d.image.Partition(key)
	if partition == nil || !slices.Contains(partition.Replicas, broker) {
		return metadata.Record{}
	}
	c := changePartition(partition)
	d.removeFromISRAndELR(c, broker, 0)
	c.elect(d.isLive)
	next := c.build()
	next.LeaderEpoch = partition.LeaderEpoch + 1
	return metadata.Record{Partition: next}
}
