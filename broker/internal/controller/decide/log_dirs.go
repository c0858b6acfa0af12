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

// logsOutOfReach returns a function that reports whether a registering broker's log of a partition may be
// in one of its offline directories. That is so unless the broker has the log, or has never made one.
func logsOutOfReach(id int32, registration Registration) func(*metadata.Partition) bool {
	someDirIsOffline, held := registration.Broker.HasOfflineLogDir(), keySet(registration.Logs)
	return func(p *metadata.Partition) bool {
		before, wasOffline := p.OfflineReplica(id)
		switch {
		case !someDirIsOffline || held[p.Key]:
			return false
		case wasOffline:
			return !before.Uncreated
		case slices.Contains(p.ISR, id) || slices.Contains(p.ELR, id):
			return true
		}
		// A replica that the broker was given while it was down, or that it was still copying, starts afresh.
		return p.CreatedVersion <= registration.LogsVersion && !slices.Contains(p.AddingReplicas(), id)
	}
}

// logsMaybeLost returns a function that reports whether a registering broker's log of a partition, which is out
// of reach, may be gone instead. An offline directory may still have an older log of that partition, which must
// not pass for the one that is gone. own is the broker's previous registration, or nil.
func logsMaybeLost(own *metadata.Broker, registration Registration) func(*metadata.Partition) bool {
	if own == nil {
		return func(*metadata.Partition) bool { return false }
	}
	var droppedOnlineDir, droppedOfflineDir, newlyOfflineDir bool
	for _, before := range own.LogDirs {
		i := slices.IndexFunc(registration.Broker.LogDirs, func(dir metadata.LogDir) bool { return dir.ID == before.ID })
		switch {
		case before.State.Offline():
			droppedOfflineDir = droppedOfflineDir || i < 0
		case i < 0:
			droppedOnlineDir = true
		case registration.Broker.LogDirs[i].State.Offline():
			newlyOfflineDir = true
		}
	}
	return func(p *metadata.Partition) bool {
		// The log of a replica that was online was in a directory that was online.
		return droppedOfflineDir || !p.IsOffline(own.ID) && (droppedOnlineDir || own.HasOfflineLogDir() && !newlyOfflineDir)
	}
}

// logsMaybeSuperseded returns a function that reports whether a registering broker's log of a partition may
// have been replaced by one that is not there. own is the broker's previous registration, or nil.
func logsMaybeSuperseded(own *metadata.Broker, registration Registration) func(*metadata.Partition) bool {
	suspects := keySet(registration.MaybeSuperseded)
	return func(p *metadata.Partition) bool {
		if !suspects[p.Key] {
			return false
		}
		// A log that was reported as lost already has to show the epoch in which that happened.
		if slices.ContainsFunc(p.LastKnownELR, func(known metadata.LastKnownReplica) bool { return known.Broker == own.ID && known.LeaderEpoch > 0 }) {
			return false
		}
		// A replica that was offline for lack of only one directory, which is now back, has had no other log.
		offlineDirs := filter(own.LogDirs, func(dir metadata.LogDir) bool { return dir.State.Offline() })
		isBack := len(offlineDirs) == 1 && slices.ContainsFunc(registration.Broker.LogDirs, func(dir metadata.LogDir) bool {
			return dir.ID == offlineDirs[0].ID && !dir.State.Offline()
		})
		return !p.IsOffline(own.ID) || !isBack || own.CreateFailure != ""
	}
}

// mayHaveUnrecordedLogs reports whether a broker's metadata store was on a slow disk when it last reported,
// while it could create and write logs on another. Its LogsVersion, which is in that store, may then be behind.
func mayHaveUnrecordedLogs(broker *metadata.Broker) bool {
	return broker.SlowMetadataDir != "" || len(broker.LogDirs) > 1 && slices.ContainsFunc(broker.LogDirs, func(dir metadata.LogDir) bool {
		return dir.HoldsMetadata && dir.State == metadata.LogDirSlow
	})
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
