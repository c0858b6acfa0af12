// Package internaltopic is the registry of the topics in which coordinators keep their state. It also
// names the audit topic, which is internal too, but has no coordinator.
//
// Everything that treats such a topic specially looks it up here: FindCoordinator, automatic
// creation, the controller's checks and replication factors, and the rule for syncing. A coordinator's
// topic is always compacted, and only the brokers write to an internal topic.
//
// To add a coordinator, add an entry to the registry and give a state machine to the runtime in
// broker/internal/coordinator.
package internaltopic

import (
	"strconv"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/version"
)

// The names of the internal topics.
const (
	// Offsets holds the members and the committed offsets of groups.
	Offsets = "__consumer_offsets"
	// Transactions holds the state of each transactional ID.
	Transactions = "__transaction_state"
	// Audit holds the audit trail. It is not in the registry, and so All and Named leave it out.
	Audit = "__ikada_audit"
)

// Topic describes one internal topic.
type Topic struct {
	Name string
	// KeyType is the number by which a FindCoordinator request asks for this topic's coordinator.
	KeyType int8
	// KeyResource is the type of ACL resource that a key names. A client needs DESCRIBE on the key
	// to find its coordinator.
	KeyResource kmsg.ACLResourceType
	// Partitions is the setting that gives the partition count. The count never changes afterwards,
	// because keys are hashed to partitions.
	Partitions config.Key[int32]
	// ReplicationFactor is the setting that gives the replication factor. In a cluster with fewer
	// brokers the topic starts with fewer replicas, and gains the rest as brokers join.
	ReplicationFactor config.Key[int32]

	// syncsFromLevel is the cluster level from which AlwaysSyncs holds.
	syncsFromLevel int32
	segmentBytes   config.Key[int64]
	// addConfigs, unless nil, adds the topic configs that only this topic is created with.
	addConfigs func(settings *config.Settings, configs map[string]string)
}

var registry = [...]Topic{
	{
		Name:              Offsets,
		KeyType:           0,
		KeyResource:       kmsg.ACLResourceTypeGroup,
		Partitions:        config.OffsetsTopicPartitions,
		ReplicationFactor: config.OffsetsTopicReplicationFactor,
		segmentBytes:      config.OffsetsTopicSegmentBytes,
		syncsFromLevel:    version.LevelSyncByDefault,
	},
	{
		Name:              Transactions,
		KeyType:           1,
		KeyResource:       kmsg.ACLResourceTypeTransactionalId,
		Partitions:        config.TransactionsTopicPartitions,
		ReplicationFactor: config.TransactionsTopicReplicationFactor,
		segmentBytes:      config.TransactionsTopicSegmentBytes,
		// If a decision to commit were lost after some of its markers had been written, the next
		// coordinator would abort the transaction in the remaining partitions.
		syncsFromLevel: 0,
		addConfigs: func(settings *config.Settings, configs map[string]string) {
			configs["flush.messages"] = "1"
			configs["unclean.leader.election.enable"] = "false"
			if minISR := config.TransactionsTopicMinISR.Get(settings); minISR > 0 {
				configs["min.insync.replicas"] = strconv.Itoa(int(minISR))
			}
		},
	},
}

// All lists the internal topics.
func All() []Topic { return registry[:] }

// Named returns the internal topic with the given name, or nil if it is an ordinary topic.
func Named(name string) *Topic {
	for i := range registry {
		if registry[i].Name == name {
			return &registry[i]
		}
	}
	return nil
}

// ForKeyType returns the internal topic for a FindCoordinator key type, or nil if there is none.
func ForKeyType(keyType int8) *Topic {
	for i := range registry {
		if registry[i].KeyType == keyType {
			return &registry[i]
		}
	}
	return nil
}

// Is reports whether the named topic is an internal one at the highest cluster level. Code that also runs
// below version.LevelAudit uses IsAt.
func Is(name string) bool { return IsAt(name, version.MaxLevel) }

// IsAt reports whether the named topic is an internal one at a cluster level.
func IsAt(name string, level int32) bool { return HasCoordinator(name) || IsAuditAt(name, level) }

// IsAuditAt reports whether the named topic holds the audit trail at a cluster level. Below version.LevelAudit, a
// topic of that name is one that a user created under an earlier release, and the level does not rise while it exists.
func IsAuditAt(name string, level int32) bool { return name == Audit && level >= version.LevelAudit }

// HasCoordinator reports whether the named topic holds a coordinator's state. Only such a topic may use the disks' reserve.
func HasCoordinator(name string) bool { return Named(name) != nil }

// AlwaysSyncs reports whether, at a cluster level, every write to the named topic is synced before it
// is acknowledged, whatever the settings say.
func AlwaysSyncs(name string, level int32) bool {
	topic := Named(name)
	return topic != nil && level >= topic.syncsFromLevel || IsAuditAt(name, level)
}

// Configs returns the topic configs to create the topic with. The controller adds
// cleanup.policy=compact, since that must hold however the topic is created.
func (t *Topic) Configs(settings *config.Settings) map[string]string {
	configs := map[string]string{
		"compression.type": "producer",
		"segment.bytes":    strconv.FormatInt(t.segmentBytes.Get(settings), 10),
	}
	if t.addConfigs != nil {
		t.addConfigs(settings, configs)
	}
	return configs
}
