package recovery

import (
	"fmt"
	"hash/crc32"
	"math"
	"time"

	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

// What happened after the metadata was saved is unknown, but partition logs and clients remember it.
// So the new epoch advances each counter by more than it can have grown since.
const (
	epochGap   = 1_000_000 // for leader epochs, partition epochs and the Raft term
	counterGap = 1 << 32   // for the metadata version, broker epochs and producer IDs
)

// newEpoch is the parameters of the cluster epoch that a quorum recovery starts.
type newEpoch struct {
	clusterEpoch metadata.ClusterEpoch
	level        int32
	// added lists the brokers that joined after the metadata was saved.
	added []int32
	// committed is the version up to which the old metadata is known to have been committed.
	committed uint64
	// startsEmpty is set for a backup that is restored on an empty machine, where the operator
	// expects partitions without records.
	startsEmpty bool
	now         time.Time
}

// newEpochMetadata derives the first metadata of a cluster epoch. It keeps what the operator decided,
// such as topics, assignments and ACLs. It drops whatever says which replica is up to date or may be
// deleted, so that each partition elects its longest log.
func newEpochMetadata(old raftfsm.Backup, next newEpoch) (raftfsm.Backup, error) {
	clusterEpoch, level, now := next.clusterEpoch, next.level, next.now
	newVersion := old.Image.Version() + counterGap
	// Replicas compare their logs by leader epoch, so recoveries that do not know of each other
	// must not arrive at the same ones.
	random := crc32.ChecksumIEEE([]byte(clusterEpoch.ID))
	leaderEpochGap := epochGap + int32(random%epochGap)
	// The cluster cannot have reached the audit trail's level until such a topic was deleted, and the trail must not
	// take it over. Any files that are left of it are kept as strays.
	if topic := old.Image.CollidingTopic(internaltopic.Audit); topic != nil && old.Image.Cluster().Level < version.LevelAudit && level >= version.LevelAudit {
		old.Image, _ = old.Image.Apply(old.Image.Version(), []metadata.Record{{DeletedTopic: &metadata.DeletedTopic{ID: topic.ID, Name: topic.Name}}})
	}
	var records []metadata.Record
	for record := range old.Image.Records() {
		switch {
		case record.Cluster != nil:
			cluster := *record.Cluster
			cluster.Epoch, cluster.Level, cluster.InitialBrokers = clusterEpoch, level, 0
			// Using the clock also skips the IDs that an earlier recovery from the same backup gave out.
			cluster.NextProducerID = max(cluster.NextProducerID+counterGap, now.UnixMicro())
			record.Cluster = &cluster
		case record.Broker != nil:
			broker := *record.Broker
			broker.State, broker.Epoch, broker.PendingLogReport = metadata.Fenced, int64(newVersion), true
			broker.Draining, broker.DrainThrottle = false, 0 // The drain may have been cancelled since.
			record.Broker = &broker
		case record.Partition != nil:
			p := *record.Partition
			if epoch := max(p.LeaderEpoch, p.PartitionEpoch); epoch > math.MaxInt32-3*epochGap {
				return old, fmt.Errorf("partition %d of topic %s is at epoch %d, which leaves no room for a recovery",
					p.Key.Partition, old.Image.Topic(p.Key.Topic).Name, epoch)
			}
			p.Leader, p.ISR, p.ELR, p.CrashedELR, p.RemovedReplicas, p.Recovering = metadata.NoBroker, nil, nil, nil, nil, true
			p.CreatedVersion = 0 // The new stores have no NodeState.LogsVersion to compare it with.
			p.LeaderEpoch, p.PartitionEpoch = p.LeaderEpoch+leaderEpochGap, p.PartitionEpoch+epochGap
			if p.LastKnownELR = nil; level >= version.LevelLastKnownELR && !next.startsEmpty {
				for _, id := range p.Replicas {
					p.LastKnownELR = append(p.LastKnownELR, metadata.LastKnownReplica{Broker: id})
				}
			}
			record.Partition = &p
		case record.RemoteStore != nil && next.startsEmpty:
			store := *record.RemoteStore
			store.Conflict = metadata.RecoveredWithoutRecords
			record.RemoteStore = &store
		case record.Link != nil:
			// Its mirrors may have been promoted since, and must not follow the source's deletions again.
			link := *record.Link
			link.Paused = !link.Ended
			record.Link = &link
		case record.ControllerTerm != nil && record.ControllerTerm.Start > next.committed:
			continue
		case record.DeletedTopic != nil, record.AdminResult != nil:
			continue // It may come from an entry that was never committed.
		}
		records = append(records, record)
	}
	if level >= version.LevelMetadataHistory {
		records = append(records, metadata.Record{ControllerTerm: &metadata.ControllerTerm{ID: uint64(random), Start: next.committed + 1, Recovery: true}})
	}
	for _, id := range next.added {
		if id < 0 {
			return old, fmt.Errorf("%d is not a broker ID", id)
		}
		if old.Image.Broker(id) != nil {
			return old, fmt.Errorf("broker %d was not added since: the metadata has it", id)
		}
		records = append(records, metadata.Record{Broker: &metadata.Broker{
			ID: id, Node: metadata.NodeID(fmt.Sprintf("awaited-%d-%s", id, clusterEpoch.ID)), Epoch: int64(newVersion), PendingLogReport: true, MinLevel: level, MaxLevel: level,
		}})
	}
	image, _ := metadata.NewImage().Apply(newVersion, records)
	return raftfsm.Backup{Image: image, Term: old.Term + epochGap, Time: now}, nil
}
