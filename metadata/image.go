package metadata

import (
	"bytes"
	"cmp"
	"iter"
)

// Image is the cluster's state at one version. It never changes, so readers need no lock. Lookups return
// nil for what does not exist, and sequences are in key order.
type Image struct {
	version    uint64
	cluster    Cluster
	brokers    table[int32, Broker]
	topics     table[TopicID, Topic]
	names      table[string, Topic]
	folded     table[string, Topic] // by foldName
	partitions table[TopicIDPartition, Partition]
	configs    table[Resource, Config]
	deleted    table[TopicID, DeletedTopic]
	removed    table[NodeID, RemovedBroker]
	users      table[string, User]
	access     table[ResourcePattern, AccessList]
	quotas     table[QuotaEntity, Quota]
	links      table[string, Link]
	terms      []ControllerTerm
	results    adminResults
	audit      auditBacklogs
	aclCount   int

	remoteStores table[uint64, RemoteStore]
	remoteLogs   table[TopicIDPartition, RemoteLog]
	// configuredGroups counts the groups in configs.
	configuredGroups int
	loads            map[int32]Load
	// These are indexes. index.go describes sets.
	nodes   table[NodeID, Broker]
	growing table[TopicID, Topic] // those with an InitialReplicationFactor
	sets    table[block, uint64]
}

// NewImage returns the empty state from before the first record.
func NewImage() *Image {
	compareIDs := func(a, b TopicID) int { return bytes.Compare(a[:], b[:]) }
	compareResources := func(a, b Resource) int {
		return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Name, b.Name))
	}
	return &Image{
		brokers:    newTable[int32, Broker](cmp.Compare),
		topics:     newTable[TopicID, Topic](compareIDs),
		names:      newTable[string, Topic](cmp.Compare),
		folded:     newTable[string, Topic](cmp.Compare),
		loads:      map[int32]Load{},
		partitions: newTable[TopicIDPartition, Partition](TopicIDPartition.Compare),
		configs:    newTable[Resource, Config](compareResources),
		deleted:    newTable[TopicID, DeletedTopic](compareIDs),
		removed:    newTable[NodeID, RemovedBroker](cmp.Compare),
		users:      newTable[string, User](cmp.Compare),
		access:     newTable[ResourcePattern, AccessList](ResourcePattern.Compare),
		quotas:     newTable[QuotaEntity, Quota](QuotaEntity.compare),
		links:      newTable[string, Link](cmp.Compare),
		results:    newAdminResults(),
		audit:      newAuditBacklogs(),
		nodes:      newTable[NodeID, Broker](cmp.Compare),
		growing:    newTable[TopicID, Topic](compareIDs),
		sets:       newTable[block, uint64](block.compare),

		remoteStores: newTable[uint64, RemoteStore](cmp.Compare),
		remoteLogs:   newTable[TopicIDPartition, RemoteLog](TopicIDPartition.Compare),
	}
}

// Version returns the Raft index of the last proposal applied. The same version means the same Image on
// every broker.
func (m *Image) Version() uint64 { return m.version }

// Cluster returns the cluster-wide values, which are zero until the cluster has been created.
func (m *Image) Cluster() Cluster { return m.cluster }

// Broker finds a registration.
func (m *Image) Broker(id int32) *Broker { return m.brokers.get(id) }

// BrokerByNode finds the registration that a node holds.
func (m *Image) BrokerByNode(node NodeID) *Broker { return m.nodes.get(node) }

// Brokers lists every registration, fenced ones included.
func (m *Image) Brokers() iter.Seq[*Broker] { return m.brokers.values() }

// RemovedBroker returns the record of a node's removal, if it has been removed from the cluster.
func (m *Image) RemovedBroker(node NodeID) *RemovedBroker { return m.removed.get(node) }

// Load counts the replicas that are assigned to a broker, without a scan.
func (m *Image) Load(broker int32) Load { return m.loads[broker] }

// Topic finds a topic by ID.
func (m *Image) Topic(id TopicID) *Topic { return m.topics.get(id) }

// TopicNamed finds a topic by name.
func (m *Image) TopicNamed(name string) *Topic { return m.names.get(name) }

// CollidingTopic finds the topic whose name equals name when '.' and '_' count as the same.
func (m *Image) CollidingTopic(name string) *Topic { return m.folded.get(foldName(name)) }

// Topics lists the topics by name.
func (m *Image) Topics() iter.Seq[*Topic] { return m.names.values() }

// TopicsFrom lists the topics whose names are not below first, by name.
func (m *Image) TopicsFrom(first string) iter.Seq[*Topic] {
	return func(yield func(*Topic) bool) { m.names.valuesFrom(first, yield) }
}

// GrowingTopics lists the topics that have an InitialReplicationFactor.
func (m *Image) GrowingTopics() iter.Seq[*Topic] { return m.growing.values() }

// Partition finds a partition.
func (m *Image) Partition(key TopicIDPartition) *Partition { return m.partitions.get(key) }

// Partitions lists the partitions of every topic.
func (m *Image) Partitions() iter.Seq[*Partition] { return m.partitions.values() }

// PartitionCount counts the partitions of every topic.
func (m *Image) PartitionCount() int { return m.partitions.len() }

// PartitionsOf lists one topic's partitions.
func (m *Image) PartitionsOf(topic TopicID) iter.Seq[*Partition] {
	return m.PartitionsFrom(TopicIDPartition{Topic: topic})
}

// PartitionsFrom lists the partitions of first's topic, from first on.
func (m *Image) PartitionsFrom(first TopicIDPartition) iter.Seq[*Partition] {
	return func(yield func(*Partition) bool) {
		m.partitions.valuesFrom(first, func(p *Partition) bool {
			return p.Key.Topic == first.Topic && yield(p)
		})
	}
}

// Overrides returns the settings that are set dynamically on a topic, broker or group.
func (m *Image) Overrides(resource Resource) map[string]string {
	if config := m.configs.get(resource); config != nil {
		return config.Values
	}
	return nil
}

// GroupOverrides returns the settings that are set on a group.
func (m *Image) GroupOverrides(group string) map[string]string {
	return m.Overrides(Resource{GroupResource, group})
}

// GroupConfig returns the record of a group's overrides, or nil. It is the same pointer until they change.
func (m *Image) GroupConfig(group string) *Config {
	return m.configs.get(Resource{GroupResource, group})
}

// ConfiguredGroups lists the overrides of the groups that have any.
func (m *Image) ConfiguredGroups() iter.Seq[*Config] {
	return func(yield func(*Config) bool) {
		m.configs.valuesFrom(Resource{Kind: GroupResource}, func(c *Config) bool { return c.Resource.Kind == GroupResource && yield(c) })
	}
}

// ConfiguredGroupCount returns the number of groups that have overrides.
func (m *Image) ConfiguredGroupCount() int { return m.configuredGroups }

// Configs lists the resources that have overrides.
func (m *Image) Configs() iter.Seq[*Config] { return m.configs.values() }

// DeletedTopic finds a deletion that some broker has yet to confirm.
func (m *Image) DeletedTopic(id TopicID) *DeletedTopic { return m.deleted.get(id) }

// DeletedTopics lists the deletions that some broker has yet to confirm.
func (m *Image) DeletedTopics() iter.Seq[*DeletedTopic] { return m.deleted.values() }
