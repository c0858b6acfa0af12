package decide

import (
	"math"
	"slices"

	"github.com/ikada-io/ikada/metadata"
)

// This file decides which of a restarted broker's replicas still have all that they acknowledged.

// afterRestart returns the change that a broker's registration makes to each of its partitions. The
// broker always leaves the ISR. It may be in the ELR only if it still has everything that its previous
// process acknowledged, or if its log is out of reach, which leaves the question to a later registration.
// own is that process's registration, or nil for a new node.
func afterRestart(d *Draft, id int32, own *metadata.Broker, registration Registration) func(*partitionChange) {
	// A new node's store does not say which logs the broker has had.
	if own == nil || mayHaveUnrecordedLogs(own) {
		registration.LogsVersion = math.MaxUint64
	}
	flushed, outOfReach := registration.flushedAll(), logsOutOfReach(id, registration)
	superseded, maybeLost := logsMaybeSuperseded(own, registration), logsMaybeLost(own, registration)
	return func(c *partitionChange) {
		before, _ := c.OfflineReplica(id)
		if c.setOnline(id); outOfReach(c.old) {
			c.setOffline(metadata.OfflineReplica{Broker: id})
		}
		switch {
		case own == nil:
			d.removeFromISRAndELR(c, id, lastLedEpoch(c.old))
		case c.IsOffline(id) && maybeLost(c.old):
			// A log that returns counts only if it shows that it was in use in the last epoch that had a leader.
			d.removeFromISRAndELR(c, id, lastLedEpoch(c.old))
		case c.IsOffline(id):
			if own.Epoch != registration.CleanEpoch {
				d.addToCrashedELR(c, id)
			}
		case c.CreatedVersion > registration.LogsVersion || before.Uncreated:
			d.removeFromISRAndELR(c, id, -1)
		case superseded(c.old):
			// The log counts only if it shows that it was in use in the last epoch that had a leader.
			d.removeFromISRAndELR(c, id, lastLedEpoch(c.old))
		case own.Epoch == registration.CleanEpoch:
			c.leaveISR(id)
		case flushed[c.Key]:
			c.leaveISR(id)
			d.addToCrashedELR(c, id)
		case registration.LogsVersion == 0:
			// The crash came before or during the raise of the level, and may have taken an unsynced log whole.
			d.removeFromISRAndELR(c, id, -1)
		default:
			d.removeFromISRAndELR(c, id, 0)
		}
	}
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
	reported := keySet(registration.MaybeSuperseded)
	return func(p *metadata.Partition) bool {
		if !reported[p.Key] {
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
