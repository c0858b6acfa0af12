package replication

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/storage"
)

// A replica is impaired while its log directory is full or slow. It keeps its role, and the broker only
// reports it, together with its offline replicas. The controller knows the other replicas' disks, and so
// decides whether they take over.

// impairmentOf returns the impairment of this broker's replica of a partition. It takes no lock of a partition.
func (m *ReplicaManager) impairmentOf(key metadata.TopicIDPartition) metadata.Impairment {
	if dir := m.logDirOf(key); dir != nil {
		switch dir.Status().State {
		case storage.DirFull:
			return metadata.DiskFull
		case storage.DirSlow:
			return metadata.DiskSlow
		}
	}
	return metadata.Unimpaired
}

// logDirOf returns the directory that has a partition's log, or in which that is being created, or nil.
func (m *ReplicaManager) logDirOf(key metadata.TopicIDPartition) *storage.LogDir {
	if dir, found := m.creating.Load(key); found {
		return dir.(*storage.LogDir)
	}
	if p := m.Partition(key); p != nil {
		return p.log.LogDir()
	}
	return nil
}

// beginCreation lets the replica be reported while the creation of its log waits for the disk. It returns
// the function to call afterwards.
func (p *Partition) beginCreation(dir *storage.LogDir) (end func()) {
	m := p.manager
	m.creating.Store(p.key, dir)
	if m.impairmentOf(p.key) != metadata.Unimpaired {
		m.requestLogDirReport()
	}
	return func() { m.creating.Delete(p.key) }
}

// addImpaired adds a replica to a report if it is impaired.
func addImpaired(report *metadata.LogDirReport, key metadata.TopicIDPartition, impairment metadata.Impairment) {
	switch impairment {
	case metadata.DiskSlow:
		report.Slow = append(report.Slow, key)
	case metadata.DiskFull:
		report.Full = append(report.Full, key)
	}
}

// SlowMetadataDir returns the value for metadata.Broker.SlowMetadataDir.
func (m *ReplicaManager) SlowMetadataDir() string {
	logs := m.options.Logs
	disk := logs.Disks().Disk(m.options.Settings.Node().MetadataDir)
	if !disk.Slow() || slices.ContainsFunc(logs.DirStatuses(), func(dir storage.DirStatus) bool { return logs.Disks().Disk(dir.Path) == disk }) {
		return ""
	}
	return disk.Dir()
}

// mayJoinISR reports whether the controller would let a follower that has caught up join the ISR. The
// caller holds partition.mu.
func (l *Leader) mayJoinISR(member metadata.ISRMember) bool {
	return l.partition.manager.isLive(member) && l.tracker.Partition().DiskAllowsJoining(member.Broker)
}

// checkFollowersHaveRoom refuses a write with AckAll that a follower in the ISR has no room for, since it
// could only time out. Markers and the records of internal topics may use the disks' reserves. The caller
// holds partition.mu.
func (l *Leader) checkFollowersHaveRoom(b batch.Batch) error {
	p, state := l.partition, l.tracker.Partition()
	for _, replica := range state.ImpairedReplicas {
		needed := replica.Broker != p.manager.self.Broker && slices.Contains(state.ISR, replica.Broker)
		if needed && replica.Impairment == metadata.DiskFull && !b.Control() && !internaltopic.HasCoordinator(p.topic) {
			return kafkaerr.New(kerr.NotEnoughReplicas, "too few replicas can take the write%s", p.manager.describeDisks(state))
		}
	}
	return nil
}

// ExpectsSuccessor reports whether another replica will take over if this one's disk takes no more writes.
func (l *Leader) ExpectsSuccessor() bool {
	m := l.partition.manager
	image := m.options.Cluster.Image()
	state := image.Partition(l.partition.key)
	return state != nil && image.Cluster().Level >= version.LevelLogDirs && slices.ContainsFunc(state.ISR, func(broker int32) bool {
		return broker != m.self.Broker && state.ImpairmentOf(broker) != metadata.DiskFull
	})
}

// AwaitSuccessor waits for the end of the epoch, for as long as ExpectsSuccessor holds and ctx lasts. It
// reports whether the epoch has ended.
func (l *Leader) AwaitSuccessor(ctx context.Context) bool {
	_ = l.await(ctx, func() (bool, error) { return !l.ExpectsSuccessor(), nil })
	return !l.IsCurrent()
}

// describeDisks names the disks of a partition's impaired replicas, as the end of an error's message. It
// returns "" if there are none.
func (m *ReplicaManager) describeDisks(state *metadata.Partition) string {
	var text strings.Builder
	image := m.options.Cluster.Image()
	for _, replica := range state.ImpairedReplicas {
		if broker := image.Broker(replica.Broker); broker != nil {
			for _, dir := range broker.LogDirs {
				if dir.State == replica.Impairment.LogDirState() {
					fmt.Fprintf(&text, "; the disk of broker %d that holds %s is %s", broker.ID, dir.Path, dir.State)
				}
			}
		}
	}
	return text.String()
}

// TimeoutError returns the error for a write that has not been acknowledged in time, if a full or slow disk
// may be the cause, and otherwise nil.
func (l *Leader) TimeoutError() error {
	m := l.partition.manager
	if state := m.options.Cluster.Image().Partition(l.partition.key); state != nil && len(state.ImpairedReplicas) > 0 {
		return kafkaerr.New(kerr.RequestTimedOut, "the replicas have not stored the write in time%s", m.describeDisks(state))
	}
	return nil
}
