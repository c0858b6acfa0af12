package version

import "fmt"

// MinLevel and MaxLevel bound the cluster levels that this binary supports.
const (
	MinLevel int32 = 1
	MaxLevel int32 = 3
)

// These features are used only once the cluster is at the given level, because they write metadata
// that an older binary cannot read. Compare them with metadata.Cluster.Level.
const (
	// LevelQuotas adds client quotas.
	LevelQuotas int32 = 2
	// LevelMetadataHistory records each controller's term, and how each broker process ended. With
	// them a broker notices that metadata or a data directory was restored from an older copy.
	LevelMetadataHistory int32 = 3
	// LevelLastKnownELR records a partition's last known eligible leader replicas (KIP-966), and the
	// metadata version that created the partition.
	LevelLastKnownELR int32 = 3
	// LevelCrashedELR records which eligible leader replicas have crashed, so that their logs are compared
	// with others before one of them leads.
	LevelCrashedELR int32 = 3
	// LevelAutoReplicationFactor lets a topic that took the default replication factor gain replicas
	// as the cluster grows.
	LevelAutoReplicationFactor int32 = 3
	// LevelDrainFlag records that a reassignment was started by the decommissioning of a broker.
	LevelDrainFlag int32 = 3
	// LevelLogDirs records the state of each log directory and the offline replicas, so that a broker
	// can run without one of its directories (KIP-858). It also lets replicas move between directories.
	LevelLogDirs int32 = 3
	// LevelFollowerFetch lets consumers read from followers (KIP-392). Such a follower asks its leader for each new
	// high watermark, and the leader asks the controller for a new epoch when the follower leaves the ISR.
	LevelFollowerFetch int32 = 3
	// LevelJournal gives each log directory a journal, which may hold the only durable copy of a record.
	LevelJournal int32 = 3
	// LevelRepair lets a replica ask the others for batches, and a leader give up those that are sound nowhere.
	LevelRepair int32 = 3
	// LevelAdminResults gives each admin request an ID and records its result, so that a repeated
	// request takes effect only once.
	LevelAdminResults int32 = 3
	// LevelFencingInSteps lets a fenced broker leave its partitions in several Raft entries, which a later
	// controller must be able to complete.
	LevelFencingInSteps int32 = 3
	// LevelZstdStreams stores as it was sent a large zstd frame that does not give its size, which an
	// earlier release may be unable to decompress.
	LevelZstdStreams int32 = 3
	// LevelMoreQuotas adds the quotas on request time, controller mutations and new connections, and the
	// limits that hold a misbehaving client back without any quota.
	LevelMoreQuotas int32 = 3
	// LevelRemoteStorage records an object store and what it holds of each partition, for backups and tiering.
	LevelRemoteStorage int32 = 3
	// LevelHTTPChanges lets the console and the JSON API make changes, and lets a tunnel carry Produce requests.
	LevelHTTPChanges int32 = 3
)

// Every binary that supports the given level has these features, whatever level the cluster is at.
// Compare them with the other broker's MaxLevel.
const (
	// LevelStartHistory keeps a metadata.StartHistory in the data directory.
	LevelStartHistory int32 = 3
	// LevelReplacedEpoch names, in a registration, the broker epoch that it replaces, even when a new
	// node takes over a broker ID.
	LevelReplacedEpoch int32 = 3
	// LevelLeadershipTransfer prepares a planned change of partition leader on the controller's request.
	LevelLeadershipTransfer int32 = 3
	// LevelPeerIntroduction follows the handshake between brokers with an introduction message.
	LevelPeerIntroduction int32 = 3
	// LevelAppendAfterSnapshot accepts the Raft entries that follow a snapshot, whatever stale ones it has.
	LevelAppendAfterSnapshot int32 = 3
	// LevelReplicationV2 serves the replication stream on which followers fetch while they flush.
	LevelReplicationV2 int32 = 3
	// LevelReachability checks, when another broker asks, whether a machine can be reached.
	LevelReachability int32 = 3
)

// CheckLevel returns an error if this binary does not support the level.
func CheckLevel(level int32) error {
	if level < MinLevel || level > MaxLevel {
		return fmt.Errorf("the cluster is at level %d, but this binary supports levels %d to %d", level, MinLevel, MaxLevel)
	}
	return nil
}
