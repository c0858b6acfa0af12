package replication

import (
	"context"
	"maps"
	"reflect"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/storage"
)

// A replica is offline while the broker cannot use its log (KIP-858). It has no role, requests for it
// fail with KAFKA_STORAGE_ERROR, and the controller is told, so that another replica leads. The broker
// reports its log directories and its offline replicas whenever the metadata disagrees with it.

// offlineReason says why a replica is offline.
type offlineReason struct {
	cause error
	// uncreated means that the log could not be created, and unloaded that it could not be loaded.
	uncreated, unloaded bool
}

// offlineReplicas holds the reasons of the broker's offline replicas. No other lock is taken under mu.
type offlineReplicas struct {
	mu      sync.RWMutex
	reasons map[metadata.TopicIDPartition]offlineReason
}

func (o *offlineReplicas) get(key metadata.TopicIDPartition) (offlineReason, bool) {
	o.mu.RLock()
	defer o.mu.RUnlock()
	reason, offline := o.reasons[key]
	return reason, offline
}

func (o *offlineReplicas) all() map[metadata.TopicIDPartition]offlineReason {
	o.mu.RLock()
	defer o.mu.RUnlock()
	return maps.Clone(o.reasons)
}

// setOffline records that the replica is offline, and has the controller told. It ends no role.
func (p *Partition) setOffline(reason offlineReason) {
	m := p.manager
	m.offline.mu.Lock()
	m.offline.reasons[p.key] = reason
	m.offline.mu.Unlock()
	m.requestLogDirReport()
}

// clearOffline undoes setOffline, for a replica that has got its log or is removed. It is called by a job.
func (p *Partition) clearOffline() {
	m := p.manager
	if _, offline := m.offline.get(p.key); offline {
		m.offline.mu.Lock()
		delete(m.offline.reasons, p.key)
		m.offline.mu.Unlock()
		m.requestLogDirReport()
	}
}

// OfflineError returns the error for clients if this broker's replica of a partition is offline, or nil.
func (m *ReplicaManager) OfflineError(key metadata.TopicIDPartition) error {
	if reason, offline := m.offline.get(key); offline {
		return kafkaerr.New(kerr.KafkaStorageError, "the replica on broker %d is offline: %s", m.self.Broker, reason.text())
	}
	return nil
}

func (r offlineReason) text() string { return kafkaerr.Of(r.cause).Message }

// requestLogDirReport has the controller told of any change in the state of the log directories. It does
// not block, and may be called under any lock.
func (m *ReplicaManager) requestLogDirReport() { m.logDirReports.add(struct{}{}) }

// LogDirsOf returns the state of the log directories as the metadata holds it.
func LogDirsOf(logs *storage.LogManager) (dirs []metadata.LogDir) {
	states := [...]metadata.LogDirState{
		storage.DirOnline: metadata.LogDirOnline, storage.DirFailed: metadata.LogDirFailed, storage.DirMissing: metadata.LogDirMissing,
		storage.DirFull: metadata.LogDirFull, storage.DirSlow: metadata.LogDirSlow,
	}
	for _, dir := range logs.DirStatuses() {
		dirs = append(dirs, metadata.LogDir{
			ID: dir.ID, Path: dir.Path, State: states[dir.State], Reason: dir.Reason, HoldsMetadata: dir.HoldsMetadata, ReserveSpent: dir.ReserveSpent,
		})
	}
	return dirs
}

// checkLogDirReport asks for a report if image is wrong about the log directories, or about which of the
// partitions in keys are offline or impaired here.
func (m *ReplicaManager) checkLogDirReport(image *metadata.Image, keys []metadata.TopicIDPartition) {
	registered := image.Broker(m.self.Broker)
	if registered == nil || image.Cluster().Level < version.LevelLogDirs {
		return
	}
	wrong := func(key metadata.TopicIDPartition) bool {
		state := image.Partition(key)
		_, offline := m.offline.get(key)
		return m.isAssigned(state) && (state.IsOffline(m.self.Broker) != offline || state.ImpairmentOf(m.self.Broker) != m.impairmentOf(key))
	}
	if !slices.Equal(registered.LogDirs, LogDirsOf(m.options.Logs)) || registered.SlowMetadataDir != m.SlowMetadataDir() || slices.ContainsFunc(keys, wrong) {
		m.requestLogDirReport()
	}
}

// sendLogDirReport tells the controller of the log directories and the offline replicas, unless the
// metadata is right about them or its level cannot hold them.
func (m *ReplicaManager) sendLogDirReport(ctx context.Context, _ []struct{}) error {
	image := m.options.Cluster.Image()
	registered := image.Broker(m.self.Broker)
	if registered == nil || image.Cluster().Level < version.LevelLogDirs {
		return nil
	}
	report := metadata.LogDirReport{SlowMetadataDir: m.SlowMetadataDir()}
	recorded := metadata.LogDirReport{CreateFailure: registered.CreateFailure, SlowMetadataDir: registered.SlowMetadataDir}
	add := func(to *metadata.LogDirReport, key metadata.TopicIDPartition, uncreated bool) {
		if uncreated {
			to.Uncreated = append(to.Uncreated, key)
		} else {
			to.Offline = append(to.Offline, key)
		}
	}
	reasons := m.offline.all()
	for state := range image.PartitionsOn(m.self.Broker) {
		addImpaired(&recorded, state.Key, state.ImpairmentOf(m.self.Broker))
		addImpaired(&report, state.Key, m.impairmentOf(state.Key))
		if replica, offline := state.OfflineReplica(m.self.Broker); offline {
			add(&recorded, state.Key, replica.Uncreated)
		}
		if reason, offline := reasons[state.Key]; offline {
			add(&report, state.Key, reason.uncreated)
			if reason.uncreated && len(report.Uncreated) == 1 || reason.unloaded && report.CreateFailure == "" {
				report.CreateFailure = reason.text()
			}
		}
	}
	dirs := LogDirsOf(m.options.Logs)
	if slices.Equal(registered.LogDirs, dirs) && reflect.DeepEqual(report, recorded) {
		return nil
	}
	report.LogDirs = dirs
	return m.options.Controller.ReportLogDirs(ctx, m.self.Broker, m.self.BrokerEpoch, report)
}
