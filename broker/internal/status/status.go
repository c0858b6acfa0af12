// Package status builds the replies to the private admin API from a metadata image: the cluster's
// status, reassignment plans, the risks of a restart, and the metadata arranged under ZooKeeper's
// paths. It does no I/O.
package status

import (
	"cmp"
	"fmt"
	"net"
	"slices"
	"strconv"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/metadata"
)

// View is a snapshot of what one broker knows about its cluster.
type View struct {
	Image    *metadata.Image
	Settings *config.Settings
	Self     int32
	// Controller is a broker ID, or metadata.NoBroker.
	Controller int32
	Term       uint64
	Voters     []metadata.NodeID
	// Splits describes the running brokers that have the cluster's ID but follow another Raft log.
	Splits []string
	// OtherClusters lists the running brokers of other clusters that a seed links to this broker.
	OtherClusters []admin.OtherCluster
	// LogDirs and SlowMetadataDir are this broker's present values for those fields of its metadata.Broker.
	LogDirs         []metadata.LogDir
	SlowMetadataDir string
}

// Status describes the cluster. Each broker's Address is that of the named listener.
func (v View) Status(sizes decide.ReplicaSizes, listener string) admin.Status {
	cluster := v.Image.Cluster()
	status := admin.Status{AnsweredBy: v.Self, ClusterID: cluster.ID, Level: cluster.Level, Controller: v.Controller, Partitions: v.Image.PartitionCount(), Reassigning: []admin.ReassignmentProgress{}}
	status.Listener, status.OtherClusters, status.Links = listener, v.OtherClusters, v.linkSummaries()
	everyLogDirOnline, doubts := decide.EveryLogDirOnline(v.Image), v.doubts(sizes)
	leaders, offline, uncreated := map[int32]int{}, map[int32]int{}, map[int32]int{}
	for topic := range v.Image.Topics() {
		status.Topics++
		for p := range v.Image.PartitionsOf(topic.ID) {
			leaders[p.Leader]++
			for _, replica := range p.OfflineReplicas {
				if offline[replica.Broker]++; replica.Uncreated {
					uncreated[replica.Broker]++
				}
			}
			countConditions(&status, replicationOf(p), doubts)
			if slices.ContainsFunc(p.ISR, func(id int32) bool { return p.ImpairmentOf(id) == metadata.DiskFull }) {
				status.InSyncOnFullDisk++
			}
			if internaltopic.HasCoordinator(topic.Name) && slices.ContainsFunc(p.ISR, func(id int32) bool { return v.hasSpentItsReserve(p, id) }) {
				status.CoordinatorsWithoutRoom++
			}
			if decide.NeedsUncleanElection(v.Image, p) {
				if status.Lost++; status.Lost == 1 {
					status.FirstLost = fmt.Sprintf("%s-%d", topic.Name, p.Key.Partition)
				}
			}
			if p.Recovering && !everyLogDirOnline {
				status.AwaitingBrokers++
			} else if len(p.OfflineReplicas) == len(p.Replicas) {
				status.AllReplicasOffline++
			}
			if p.Reassignment != nil {
				status.Reassigning = append(status.Reassigning, progress(topic.Name, p, sizes))
			}
		}
	}
	status.BelowTargetFactor, status.Splits = decide.CountBelowTargetFactor(v.Image, v.Settings), v.Splits
	for b := range v.Image.Brokers() {
		broker := admin.Broker{
			ID: b.ID, Rack: b.Rack, State: b.State.String(), Draining: b.Draining, Voter: slices.Contains(v.Voters, b.Node),
			Build: b.Build, MinLevel: b.MinLevel, MaxLevel: b.MaxLevel, Epoch: b.Epoch,
			Load: admin.Load{Replicas: v.Image.Load(b.ID).Replicas, Leaders: leaders[b.ID]},
		}
		broker.OfflineReplicas, broker.UncreatedReplicas, broker.CreateFailure = offline[b.ID], uncreated[b.ID], b.CreateFailure
		broker.LogDirs, broker.Silent = v.logDirsOf(b), slices.Contains(doubts.Silent, b.ID)
		if b.Draining {
			if _, err := decide.DrainRequest(v.Image, []int32{b.ID}); err != nil {
				broker.Obstacle = err.Error()
			}
		}
		for _, at := range b.Endpoints {
			if at.Listener == listener {
				broker.Address = address(at)
			} else {
				broker.OtherListeners = append(broker.OtherListeners, admin.Listener{Name: at.Listener, Address: address(at)})
			}
		}
		for _, bytes := range sizes[b.ID] {
			broker.Bytes += bytes
		}
		status.Brokers = append(status.Brokers, broker)
	}
	return status
}

func countConditions(status *admin.Status, p admin.Partition, doubts admin.Doubts) {
	count := func(total *int, holds bool) {
		if holds {
			*total++
		}
	}
	count(&status.Offline, p.IsOffline())
	count(&status.UnderMinISR, p.IsUnderMinISR())
	count(&status.UnderReplicated, p.IsUnderReplicated())
	count(&status.NotPreferred, p.IsNotPreferred())
	count(&status.Unknown, p.IsUnknown(doubts))
}

// hasSpentItsReserve reports whether a broker's replica of a partition may be on a disk without any room.
func (v View) hasSpentItsReserve(p *metadata.Partition, id int32) bool {
	broker := v.Image.Broker(id)
	return p.ImpairmentOf(id) == metadata.DiskFull && broker != nil &&
		slices.ContainsFunc(broker.LogDirs, func(dir metadata.LogDir) bool { return dir.ReserveSpent })
}

// logDirsOf describes a broker's directories. For its own bad disks this broker does not rely on the
// metadata, which cannot record them while the disks of a quorum hang, or below version.LevelLogDirs.
func (v View) logDirsOf(b *metadata.Broker) (described []admin.LogDir) {
	dirs, slowMetadataDir := b.LogDirs, b.SlowMetadataDir
	if b.ID == v.Self {
		if slices.ContainsFunc(v.LogDirs, func(dir metadata.LogDir) bool { return dir.State != metadata.LogDirOnline }) {
			dirs = v.LogDirs
		}
		slowMetadataDir = cmp.Or(v.SlowMetadataDir, slowMetadataDir)
	}
	for _, dir := range dirs {
		described = append(described, admin.LogDir{
			ID: dir.ID, Path: dir.Path, State: dir.State.String(), Reason: dir.Reason, HoldsMetadata: dir.HoldsMetadata, ReserveSpent: dir.ReserveSpent,
		})
	}
	if slowMetadataDir != "" {
		described = append(described, admin.LogDir{
			Path: slowMetadataDir, State: metadata.LogDirSlow.String(), Reason: "its disk cannot keep up with the metadata log", HoldsMetadata: true,
		})
	}
	return described
}

func address(at metadata.Endpoint) string {
	return net.JoinHostPort(at.Host, strconv.Itoa(int(at.Port)))
}

func progress(topic string, p *metadata.Partition, sizes decide.ReplicaSizes) admin.ReassignmentProgress {
	result := admin.ReassignmentProgress{Reassignment: admin.Reassignment{Topic: topic, Partition: p.Key.Partition, From: p.OriginalReplicas(), To: p.TargetReplicas()}, Throttle: p.Reassignment.Throttle}
	size := sizes.Of(p)
	for _, id := range p.AddingReplicas() {
		result.Bytes += size
		if slices.Contains(p.ISR, id) {
			result.Copied += size
		} else {
			result.Copied += sizes[id][p.Key]
		}
	}
	return result
}
