package replication

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication/internal/throttle"
)

// Apply starts to bring the partitions in line with image, of which delta says what has changed. It
// does no I/O and waits for nothing: AwaitApplied tells when the work is done, or that it has failed.
// Calls must come one at a time and in order, starting with a delta of everything.
//
// awaitNewLogs is nil unless the change gives this broker new logs. It waits for this change's own
// work, but unlike AwaitApplied not for that of earlier changes. Its errors are those of AwaitApplied.
func (m *ReplicaManager) Apply(image *metadata.Image, delta metadata.Delta) (awaitNewLogs func() error) {
	if holder := image.Broker(m.self.Broker); holder != nil && holder.Epoch > m.self.BrokerEpoch {
		m.stopAllRoles(image)
		return nil
	}
	// A follower that had caught up may have been unfenced, and can then join the ISR.
	checkISRs := delta.All || len(delta.Brokers) > 0
	deleted := m.deletionsToConfirm(image, delta)
	change := m.progress.begin(image.Version(), m.afterChange(deleted, checkISRs))
	keys := m.affectedPartitions(image, delta)
	m.checkLogDirReport(image, keys)
	m.configureLogDirs(image, delta)
	m.fetchers.SetFetchers(m.options.DynamicSettings(image).ReplicaFetchers())
	// Removals go first, because a new topic may need a deleted one's directory name.
	m.submitRemovals(image, keys, change)
	hasNewLogs := m.submitUpdates(image, keys, change)
	if finished := m.progress.submitted(change, image); checkISRs && !finished {
		notify.Poke(m.isrCheckWanted) // The other partitions need not wait for this change's jobs.
	}
	if !hasNewLogs {
		return nil
	}
	return func() error {
		select {
		case <-change.finished:
		case <-m.jobsCtx.Done():
		}
		return context.Cause(m.jobsCtx) // Jobs that are skipped after a failure count as finished.
	}
}

// afterChange returns what is to be done once a change has been applied, or nil if nothing is.
func (m *ReplicaManager) afterChange(deleted []metadata.TopicID, checkISRs bool) func() {
	if len(deleted) == 0 && !checkISRs {
		return nil
	}
	return func() {
		if m.jobsCtx.Err() != nil {
			return
		}
		if len(deleted) > 0 {
			m.deletedTopics.add(deleted...)
		}
		if checkISRs {
			notify.Poke(m.isrCheckWanted)
		}
	}
}

// stopAllRoles is for a process whose broker ID has passed to another. The roles in the metadata
// are that one's, and this process is about to stop.
func (m *ReplicaManager) stopAllRoles(image *metadata.Image) {
	change := m.progress.begin(image.Version(), func() {
		m.stopJobs(fmt.Errorf("another process has taken over broker ID %d", m.self.Broker))
	})
	for _, key := range slices.SortedFunc(maps.Keys(m.assigned), metadata.TopicIDPartition.Compare) {
		m.assigned[key].submitStop(m.progress.addJob(change))
	}
	m.progress.submitted(change, image)
}

// affectedPartitions lists, in order, the partitions whose state, settings or throttle may have
// changed. They need not be this broker's.
func (m *ReplicaManager) affectedPartitions(image *metadata.Image, delta metadata.Delta) []metadata.TopicIDPartition {
	keys := make(map[metadata.TopicIDPartition]struct{}, len(delta.Partitions))
	maps.Copy(keys, delta.Partitions)
	level := image.Cluster().Level // It decides the defaults of topic configs.
	everything := delta.All || level != m.appliedLevel
	m.appliedLevel = level
	for resource := range delta.Configs {
		if resource.Kind == metadata.BrokerResource {
			everything = true // Broker configs are the defaults of every topic's.
		} else if topic := image.TopicNamed(resource.Name); topic != nil && resource.Kind == metadata.TopicResource {
			for state := range image.PartitionsOf(topic.ID) {
				keys[state.Key] = struct{}{}
			}
		}
	}
	if everything {
		for key := range m.assigned {
			keys[key] = struct{}{}
		}
		for state := range image.PartitionsOn(m.self.Broker) {
			keys[state.Key] = struct{}{}
		}
	}
	return slices.SortedFunc(maps.Keys(keys), metadata.TopicIDPartition.Compare)
}

func (m *ReplicaManager) isAssigned(state *metadata.Partition) bool {
	return state != nil && slices.Contains(state.Replicas, m.self.Broker)
}

// submitRemovals gives up the replicas that the metadata no longer has on this broker. A log is
// deleted only if the metadata says why: its topic is deleted, or a reassignment has passed the
// partition to other brokers, one of which leads it. Any other is kept as a stray.
func (m *ReplicaManager) submitRemovals(image *metadata.Image, keys []metadata.TopicIDPartition, change *pendingChange) {
	for _, key := range keys {
		p, state := m.assigned[key], image.Partition(key)
		if p == nil || m.isAssigned(state) {
			continue
		}
		delete(m.assigned, key)
		reassigned := state != nil && state.Leader != metadata.NoBroker && slices.Contains(state.RemovedReplicas, m.self.Broker)
		p.submitRemoval(reassigned || image.DeletedTopic(key.Topic) != nil, m.progress.addJob(change))
	}
}

// submitUpdates gives each of this broker's replicas among keys its log, settings and role.
func (m *ReplicaManager) submitUpdates(image *metadata.Image, keys []metadata.TopicIDPartition, change *pendingChange) (hasNewLogs bool) {
	var (
		topic    *metadata.Topic
		settings *config.Topic
		limitsOf func(*metadata.Partition) *throttle.Limits
	)
	for _, key := range keys {
		state := image.Partition(key)
		if !m.isAssigned(state) {
			continue
		}
		if topic == nil || topic.ID != key.Topic { // The keys are sorted by topic.
			topic = image.Topic(key.Topic)
			brokerSettings := m.options.DynamicSettings(image)
			overrides := image.Overrides(metadata.Resource{Kind: metadata.TopicResource, Name: topic.Name})
			settings, limitsOf = new(brokerSettings.Topic(overrides)), throttle.ForTopic(m.self.Broker, brokerSettings, overrides)
			if internaltopic.AlwaysSyncs(topic.Name, image.Cluster().Level) {
				settings.FlushMessages = 1
			}
		}
		p := m.assigned[key]
		if p == nil {
			p = &Partition{manager: m, key: key, topic: topic.Name}
			m.assigned[key], hasNewLogs = p, true
		}
		// A topic's partitions change these one by one.
		if mirror, tiered := state.Mirror.ReadOnly(), image.RemoteLog(key).IsTiered(); settings.Mirror != mirror || settings.Tiered != tiered {
			settings = new(*settings)
			settings.Mirror, settings.Tiered = mirror, tiered
		}
		p.submitUpdate(state, settings, limitsOf(state), m.progress.addJob(change))
	}
	return hasNewLogs
}

// deletionsToConfirm lists the deleted topics in delta for which the controller waits for this broker.
func (m *ReplicaManager) deletionsToConfirm(image *metadata.Image, delta metadata.Delta) (topics []metadata.TopicID) {
	for deletion := range image.DeletedTopics() {
		if _, changed := delta.Topics[deletion.ID]; (changed || delta.All) && slices.Contains(deletion.Pending, m.self.Broker) {
			topics = append(topics, deletion.ID)
		}
	}
	return topics
}
