package metadata

import (
	"iter"
	"maps"
	"slices"
)

// Apply returns the Image that results from the records, with the given version, and what they
// changed. It takes time in proportion to the number of records, not the size of the Image. The new
// Image refers to the records' values, so the caller must not modify them afterwards.
//
// Apply panics on a record with no field set, which is either a bug or comes from a newer release.
func (m *Image) Apply(version uint64, records []Record) (*Image, Delta) {
	next := &Image{
		version:    version,
		cluster:    m.cluster,
		brokers:    m.brokers.fork(),
		topics:     m.topics.fork(),
		names:      m.names.fork(),
		folded:     m.folded.fork(),
		loads:      maps.Clone(m.loads),
		partitions: m.partitions.fork(),
		configs:    m.configs.fork(),
		deleted:    m.deleted.fork(),
		removed:    m.removed.fork(),
		users:      m.users.fork(),
		access:     m.access.fork(),
		quotas:     m.quotas.fork(),
		links:      m.links.fork(),
		terms:      m.terms,
		results:    m.results.fork(),
		audit:      m.audit.fork(),
		aclCount:   m.aclCount,
		nodes:      m.nodes.fork(),
		growing:    m.growing.fork(),
		sets:       m.sets.fork(),

		remoteStores:     m.remoteStores.fork(),
		remoteLogs:       m.remoteLogs.fork(),
		configuredGroups: m.configuredGroups,
	}
	var delta Delta
	for _, record := range records {
		next.apply(record, &delta)
	}
	return next, delta
}

func (m *Image) apply(r Record, delta *Delta) {
	switch {
	case r.Cluster != nil:
		m.cluster = *r.Cluster
	case r.Broker != nil:
		m.removeBroker(r.Broker.ID)
		m.brokers.set(r.Broker.ID, r.Broker)
		m.nodes.set(r.Broker.Node, r.Broker)
		addKey(&delta.Brokers, r.Broker.ID)
	case r.Topic != nil:
		m.topics.set(r.Topic.ID, r.Topic)
		m.names.set(r.Topic.Name, r.Topic)
		m.folded.set(foldName(r.Topic.Name), r.Topic)
		if m.growing.remove(r.Topic.ID); r.Topic.InitialReplicationFactor > 0 {
			m.growing.set(r.Topic.ID, r.Topic)
		}
		addKey(&delta.Topics, r.Topic.ID)
	case r.Partition != nil:
		m.reindex(r.Partition.Key, m.Partition(r.Partition.Key), r.Partition)
		m.partitions.set(r.Partition.Key, r.Partition)
		addKey(&delta.Partitions, r.Partition.Key)
	case r.Config != nil:
		m.applyConfig(r.Config, delta)
	case r.DeletedTopic != nil:
		m.applyDeletion(r.DeletedTopic, delta)
	case r.RemovedBroker != nil:
		m.removed.set(r.RemovedBroker.Node, r.RemovedBroker)
		if broker := m.Broker(r.RemovedBroker.ID); broker != nil && broker.Node == r.RemovedBroker.Node {
			m.removeBroker(broker.ID)
			addKey(&delta.Brokers, broker.ID)
		}
	case r.User != nil:
		m.applyUser(r.User)
	case r.AccessList != nil:
		m.applyAccessList(r.AccessList, delta)
	case r.Quota != nil:
		m.applyQuota(r.Quota)
	case r.Link != nil:
		m.applyLink(r.Link)
	case r.RemoteStore != nil:
		m.remoteStores.set(r.RemoteStore.ID, r.RemoteStore)
	case r.RemoteLog != nil:
		m.applyRemoteLog(r.RemoteLog, delta)
	case r.ControllerTerm != nil:
		m.applyControllerTerm(*r.ControllerTerm)
	case r.AdminResult != nil:
		m.results.add(r.AdminResult)
	case r.AuditEntry != nil:
		m.applyAuditEntry(r.AuditEntry, delta)
	case r.AuditRemoval != nil:
		m.applyAuditRemoval(r.AuditRemoval)
	default:
		panic("metadata: a record of no known type")
	}
}

func (m *Image) removeBroker(id int32) {
	if broker := m.Broker(id); broker != nil {
		if m.brokers.remove(id); m.nodes.get(broker.Node) == broker {
			m.nodes.remove(broker.Node)
		}
	}
}

func (m *Image) applyConfig(config *Config, delta *Delta) {
	before := m.configs.len()
	if len(config.Values) == 0 {
		m.configs.remove(config.Resource)
	} else {
		m.configs.set(config.Resource, config)
	}
	if config.Resource.Kind == GroupResource {
		m.configuredGroups += m.configs.len() - before
	}
	addKey(&delta.Configs, config.Resource)
}

func (m *Image) applyDeletion(deletion *DeletedTopic, delta *Delta) {
	if topic := m.Topic(deletion.ID); topic != nil {
		for _, partition := range slices.Collect(m.PartitionsOf(topic.ID)) {
			m.reindex(partition.Key, partition, nil)
			m.partitions.remove(partition.Key)
			m.remoteLogs.remove(partition.Key)
			addKey(&delta.Partitions, partition.Key)
		}
		m.topics.remove(topic.ID)
		m.growing.remove(topic.ID)
		m.names.remove(topic.Name)
		m.folded.remove(foldName(topic.Name))
		m.applyConfig(&Config{Resource: Resource{TopicResource, topic.Name}}, delta)
	}
	if len(deletion.Pending) == 0 {
		m.deleted.remove(deletion.ID)
	} else {
		m.deleted.set(deletion.ID, deletion)
	}
	addKey(&delta.Topics, deletion.ID)
}

// Records lists records that rebuild this Image from an empty one. A snapshot consists of them.
func (m *Image) Records() iter.Seq[Record] {
	return func(yield func(Record) bool) {
		for _, term := range m.terms {
			if !yield(Record{ControllerTerm: &term}) {
				return
			}
		}
		_ = yield(Record{Cluster: new(m.cluster)}) &&
			each(m.brokers, yield, func(v *Broker) Record { return Record{Broker: v} }) &&
			each(m.topics, yield, func(v *Topic) Record { return Record{Topic: v} }) &&
			each(m.partitions, yield, func(v *Partition) Record { return Record{Partition: v} }) &&
			each(m.configs, yield, func(v *Config) Record { return Record{Config: v} }) &&
			each(m.deleted, yield, func(v *DeletedTopic) Record { return Record{DeletedTopic: v} }) &&
			each(m.removed, yield, func(v *RemovedBroker) Record { return Record{RemovedBroker: v} }) &&
			each(m.users, yield, func(v *User) Record { return Record{User: v} }) &&
			each(m.access, yield, func(v *AccessList) Record { return Record{AccessList: v} }) &&
			each(m.quotas, yield, func(v *Quota) Record { return Record{Quota: v} }) &&
			each(m.links, yield, func(v *Link) Record { return Record{Link: v} }) &&
			each(m.remoteStores, yield, func(v *RemoteStore) Record { return Record{RemoteStore: v} }) &&
			each(m.remoteLogs, yield, func(v *RemoteLog) Record { return Record{RemoteLog: v} }) &&
			m.audit.records(yield) &&
			each(m.results.inOrder, yield, func(v *AdminResult) Record { return Record{AdminResult: v} })
	}
}

func each[K, V any](t table[K, V], yield func(Record) bool, wrap func(*V) Record) bool {
	for value := range t.values() {
		if !yield(wrap(value)) {
			return false
		}
	}
	return true
}
