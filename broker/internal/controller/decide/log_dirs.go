package decide

import (
	"slices"

	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// ReportLogDirsRequest is the request of ReportLogDirs.
type ReportLogDirsRequest struct {
	From   BrokerIDAndEpoch      `cbor:"1,keyasint"`
	Report metadata.LogDirReport `cbor:"2,keyasint"`
}

// ReportLogDirs records the state of a broker's log directories, and which of its replicas are offline
// (KIP-858). Those stop leading and leave the ISR. One that is no longer offline is elected if it is
// eligible, and otherwise rejoins the ISR by catching up. Followers on full or slow disks leave the ISR at
// once where they can, and leaders are left to WithdrawImpaired.
//
// A delayed report may overwrite a later one. The broker then reports again, and meanwhile its offline
// replicas neither lead nor acknowledge anything.
func ReportLogDirs(d *Draft, request ReportLogDirsRequest) (None, error) {
	if err := RequireLevel(d.image, version.LevelLogDirs, "offline log directories"); err != nil {
		return None{}, err
	}
	if err := d.requireCurrent(request.From); err != nil {
		return None{}, err
	}
	report, broker := request.Report, *d.image.Broker(request.From.Broker)
	if !slices.Equal(broker.LogDirs, report.LogDirs) || broker.CreateFailure != report.CreateFailure || broker.SlowMetadataDir != report.SlowMetadataDir {
		broker.LogDirs, broker.CreateFailure, broker.SlowMetadataDir = report.LogDirs, report.CreateFailure, report.SlowMetadataDir
		d.write(metadata.Record{Broker: &broker})
	}
	offline, uncreated, impaired := keySet(report.Offline), keySet(report.Uncreated), impairments(report)
	d.updatePartitions(d.image.PartitionsOn(broker.ID), func(partition *metadata.Partition) *metadata.Partition {
		c := changePartition(partition)
		if offline[c.Key] || uncreated[c.Key] {
			c.setOffline(metadata.OfflineReplica{Broker: broker.ID, Uncreated: !offline[c.Key]})
		} else {
			c.setOnline(broker.ID)
		}
		c.setImpairment(impaired[c.Key], broker.ID)
		c.elect(d.isLive)
		c.withdrawImpairedFollowers()
		next := c.buildIfLeadershipChanged()
		// The new leader epoch keeps the leader from counting on what the replica fetched before.
		if c.IsOffline(broker.ID) && !partition.IsOffline(broker.ID) {
			next.LeaderEpoch = partition.LeaderEpoch + 1
		}
		return next
	})
	return None{}, nil
}

// setOffline takes a replica out of the ISR, and keeps it from being elected. It may join the ELR,
// because its log may come back whole. The broker's next registration says whether it has.
func (c *partitionChange) setOffline(replica metadata.OfflineReplica) {
	if !slices.Contains(c.OfflineReplicas, replica) {
		c.setOnline(replica.Broker)
		c.OfflineReplicas = append(slices.Clip(c.OfflineReplicas), replica)
		c.leaveISR(replica.Broker)
	}
}

// setOnline takes the brokers' replicas off the list of offline ones.
func (c *partitionChange) setOnline(ids ...int32) {
	c.OfflineReplicas = filter(c.OfflineReplicas, func(r metadata.OfflineReplica) bool { return !slices.Contains(ids, r.Broker) })
}

// onlineReplicas lists the replicas that are on live brokers and are not offline.
func (d *Draft) onlineReplicas(p *metadata.Partition) []int32 {
	return filter(p.Replicas, func(id int32) bool { return d.isLive(id) && !p.IsOffline(id) })
}

func keySet(keys []metadata.TopicIDPartition) map[metadata.TopicIDPartition]bool {
	set := make(map[metadata.TopicIDPartition]bool, len(keys))
	for _, key := range keys {
		set[key] = true
	}
	return set
}
