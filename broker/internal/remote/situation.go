package remote

import (
	"time"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
)

// minRewriteBytes is the least that a compacted log's copy must shrink by for its size alone to have it uploaded again.
const minRewriteBytes = 64 << 10

// situation is what a leader knows of its partition at one moment, without asking the store. Its methods say what
// work there is.
type situation struct {
	service  *Service
	leader   *replication.Leader
	local    replication.LocalLog
	settings *config.Topic
	now      time.Time
	topic    *metadata.Topic
	// log is the partition's record, which is empty if it has none.
	log metadata.RemoteLog
	// store is nil unless the cluster writes to one, and uploads means that the partition goes there.
	store   *metadata.RemoteStore
	uploads bool
	epoch   metadata.ClusterEpoch

	localStart, highWatermark int64
}

// situationOf reports false for a partition that has nothing to do with object stores any more.
func (s *Service) situationOf(leader *replication.Leader) (situation, bool) {
	image := s.Image()
	c := situation{
		service: s, leader: leader, local: leader.Local(), settings: leader.Settings(), now: time.Now(), topic: image.Topic(leader.Key().Topic),
		log: metadata.RemoteLog{Key: leader.Key()}, epoch: image.Cluster().Epoch,
	}
	if state := image.Partition(leader.Key()); state == nil || state.LeaderEpoch != leader.Epoch() || !leader.IsCurrent() {
		return c, false
	}
	if log := image.RemoteLog(leader.Key()); log != nil {
		c.log = *log
	}
	if store := image.OwnStore(); store.Writable() {
		c.store, c.uploads = store, c.settings.Uploads()
	}
	c.localStart, c.highWatermark = c.local.StartOffset(), leader.HighWatermark()
	return c, !internaltopic.Is(c.topic.Name)
}

// ownManifest returns the manifest of a copy that this partition's leaders wrote to the present store, if it has one.
func (c *situation) ownManifest(of *metadata.RemoteCopy) (metadata.RemoteManifest, bool) {
	if n := len(of.Manifests); n > 0 && isOwn(c.store, c.log.Key, of.Manifests[n-1]) {
		return of.Manifests[n-1], true
	}
	return metadata.RemoteManifest{}, false
}

func (c *situation) hasOwnManifest() bool {
	_, has := c.ownManifest(&c.log.Copy)
	return has
}

// inherits reports whether some of the copy is in another store, or under another topic's ID.
func (c *situation) inherits() bool {
	n := len(c.log.Copy.Manifests)
	return n > 1 || n == 1 && !c.hasOwnManifest()
}

// lacks reports whether the store should have, and does not have, some of what was committed below an offset.
func (c *situation) lacks(offset int64) bool {
	stored := &c.log.Copy
	switch {
	case !c.uploads:
		return false
	case offset > max(stored.TailEnd, c.localStart), c.hasDiverged():
		return true
	case c.log.Tiered:
		return stored.End < c.localStart || !c.hasOwnManifest() && len(stored.Manifests) > 0
	}
	return c.inherits() || len(stored.Manifests) == 0 && c.localStart > 0 // A restore must know where an empty log ends.
}

// hasDiverged reports whether the store has records that the log has lost.
func (c *situation) hasDiverged() bool {
	end := c.log.Copy.TailEnd
	if !c.hasOwnManifest() || end <= max(c.localStart, c.log.Copy.Start) {
		return c.hasOwnManifest() && end > c.leader.LogEndOffset()
	}
	epoch := c.local.EpochAt(end - 1)
	return end > c.leader.LogEndOffset() || min(epoch, c.log.LastEpoch) >= 0 && epoch != c.log.LastEpoch
}

// hasDecidedTail reports whether a part of the tail can now be uploaded with its aborted transactions.
func (c *situation) hasDecidedTail() bool {
	stored := &c.log.Copy
	return c.uploads && stored.End < stored.TailEnd && c.leader.MaxReadableOffset(replication.ReadCommitted) > max(stored.End, c.localStart)
}

// followsLocalStart reports whether records have been deleted locally that the copy of an untiered partition still has.
func (c *situation) followsLocalStart() bool {
	return !c.log.Tiered && c.hasOwnManifest() && c.log.Copy.Start < c.localStart
}

// missedTombstone reports whether compaction has removed a tombstone that the copy never got.
func (c *situation) missedTombstone() bool {
	cleaned := c.local.CleanedOffset()
	return c.hasOwnManifest() && cleaned >= max(c.log.Copy.End, c.localStart) && cleaned > c.log.Copy.CleanedOffset
}

// outgrewLog reports whether a compacted log should be copied again: because it has shrunk to half its copy, or
// because the copy has kept deleted keys for as long as the log keeps their tombstones.
func (c *situation) outgrewLog() bool {
	if !c.uploads || !c.settings.Compact || c.log.Tiered || !c.hasOwnManifest() {
		return false
	}
	age := c.now.UnixMilli() - c.log.CopiedAt
	if c.local.CleanedOffset() > c.log.Copy.CleanedOffset && age >= max(c.settings.DeleteRetentionMs, c.service.interval.Milliseconds()) {
		return true
	}
	size, _ := c.local.SizeFrom(0)
	return c.log.Copy.Bytes > 2*size+minRewriteBytes
}

// hasOptedOut reports whether the store still holds a copy that nobody wants.
func (c *situation) hasOptedOut() bool {
	return c.store != nil && !c.uploads && !c.log.Tiered && len(c.log.Copy.Manifests) > 0
}

// offloads reports whether old records are to leave the brokers.
func (c *situation) offloads() bool { return c.store != nil && c.settings.Offloads() }

// localRetentionStart returns where local retention would have the log start, up to a limit.
func (c *situation) localRetentionStart(limit int64) int64 {
	if !c.offloads() {
		return 0
	}
	ms, bytes := c.settings.LocalRetention()
	return c.local.FirstRetainedOffset(ms, bytes, limit)
}

// wantsEarlyUpload reports whether a tiered partition has records that should not wait for the interval.
func (c *situation) wantsEarlyUpload() bool {
	if !c.offloads() {
		return false
	}
	_, closed := c.local.SizeFrom(max(c.log.Copy.TailEnd, c.localStart))
	return closed || c.localRetentionStart(maxOffset) > max(c.log.Copy.End, c.localStart)
}

// changesTiering reports whether the record's Tiered should change. It ends only when no record would vanish or return.
func (c *situation) changesTiering() bool {
	if c.log.Tiered {
		return !c.offloads() && c.log.Copy.Start == c.localStart && c.log.LocalStart <= c.localStart
	}
	return c.offloads() && c.hasOwnManifest()
}

// deletableLocally returns the offset below which a tiered partition's replicas need keep nothing.
func (c *situation) deletableLocally() int64 {
	if !c.log.Tiered {
		return 0
	}
	if c.hasDiverged() { // The store has other records at the log's offsets.
		return c.log.Copy.Start
	}
	return max(c.log.Copy.Start, min(c.log.LocalStart, c.log.Copy.End))
}

// setAsideExpired reports whether the copy that was set aside has been kept for long enough.
func (c *situation) setAsideExpired() bool {
	return c.store != nil && c.log.SetAside != nil && c.now.Sub(time.UnixMilli(c.log.SetAsideAt)) >= c.service.deletedRetention
}

// followsRecovery reports whether a quorum recovery may have left the record behind the store.
func (c *situation) followsRecovery() bool {
	return c.store != nil && c.epoch.Number > c.log.ClusterEpoch.Number
}

// hasOtherWorkDue reports whether any work is due that is not the regular upload.
func (c *situation) hasOtherWorkDue() bool {
	if c.followsRecovery() || c.changesTiering() || c.hasOptedOut() || c.setAsideExpired() || c.outgrewLog() {
		return true
	}
	return c.log.Tiered && (c.uploads && c.inherits() || c.retentionIsDue() || c.needsSummary() || c.lostStart() > c.log.Copy.Start ||
		max(c.deletableLocally(), c.localRetentionStart(c.log.Copy.End)) > c.localStart)
}
