package recovery

import (
	"fmt"
	"hash/crc32"
	"math"
	"time"

	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

// What happened after the metadata was taken is unknown, but logs and clients remember it. So each
// counter leaps further than it can have run since.
const (
	epochGap   = 1_000_000 // leader epochs, partition epochs and the Raft term
	counterGap = 1 << 32   // the version, and with it broker epochs; producer IDs
)

// safetyLevel is the first level that records a history, and the last known eligible replicas.
const safetyLevel = 3

// newEpoch is what a recovery decides about its generation.
type newEpoch struct {
	clusterEpoch metadata.ClusterEpoch
	level        int32
	// added lists the brokers that joined after the metadata was taken.
	added []int32
	// committed is the version up to which the old metadata is known to have been committed.
	committed uint64
	// startsEmpty is set for a backup that is restored on an empty machine, where the operator
	// expects partitions without records.
	startsEmpty bool
	now         time.Time
}

// newEpochMetadata makes the first metadata of a generation. It keeps what the operator decided, and forgets
// whatever says which copy of a partition is good, or allows one to be deleted.
func newEpochMetadata(old raftfsm.Backup, next newEpoch) (raftfsm.Backup, error) {
	clusterEpoch, level, now := next.clusterEpoch, next.level, next.now
	version := old.Image.Version() + counterGap
	// Replicas compare their logs by leader epoch, so recoveries that do not know of each other
	// must not arrive at the same ones.
	random := crc32.ChecksumIEEE([]byte(clusterEpoch.ID))
	leaderEpochGap := epochGap + int32(random%epochGap)
	var records []metadata.Record
	for record := range old.Image.Records() {
		switch {
		case record.Cluster != nil:
			cluster := *record.Cluster
			cluster.Epoch, cluster.Level, cluster.InitialBrokers = clusterEpoch, level, 0
			// The clock also clears the IDs of an earlier recovery from the same backup.
			cluster.NextProducerID = max(cluster.NextProducerID+counterGap, now.UnixMicro())
			record.Cluster = &cluster
		case record.Broker != nil:
			broker := *record.Broker
			broker.State, broker.Epoch, broker.PendingLogReport = metadata.Fenced, int64(version), true
			broker.Draining, broker.DrainThrottle = false, 0 // the drain may have been cancelled
			record.Broker = &broker
		case record.Partition != nil:
			p := *record.Partition
			if epoch := max(p.LeaderEpoch, p.PartitionEpoch); epoch > math.MaxInt32-3*epochGap {
				return old, fmt.Errorf("partition %d of topic %s is at epoch %d, which leaves no room for a recovery",
					p.Key.Partition, old.Image.Topic(p.Key.Topic).Name, epoch)
			}
			p.Leader, p.ISR, p.ELR, p.RemovedReplicas, p.Recovering = metadata.NoBroker, nil, nil, nil, true
			p.CreatedVersion = 0 // the new stores do not know how far their logs were made
			p.LeaderEpoch, p.PartitionEpoch = p.LeaderEpoch+leaderEpochGap, p.PartitionEpoch+epochGap
			if p.LastKnownELR = nil; level >= safetyLevel && !next.startsEmpty {
				for _, id := range p.Replicas {
					p.LastKnownELR = append(p.LastKnownELR, metadata.LastKnownReplica{Broker: id})
				}
			}
			record.Partition = &p
		case record.ControllerTerm != nil && record.ControllerTerm.Start > next.committed:
			continue
		case record.DeletedTopic != nil:
			continue // it may come from an entry that was never committed
		}
		records = append(records, record)
	}
	if level >= safetyLevel {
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
			ID: id, Node: metadata.NodeID(fmt.Sprintf("awaited-%d-%s", id, clusterEpoch.ID)), Epoch: int64(version), PendingLogReport: true, MinLevel: level, MaxLevel: level,
		}})
	}
	image, _ := metadata.NewImage().Apply(version, records)
	return raftfsm.Backup{Image: image, Term: old.Term + epochGap, Time: now}, nil
}
