package decide

import (
	"maps"
	"strconv"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/audit"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// auditTopicThreshold is the size of a backlog at which the audit topic is created although nobody has asked for it.
// Until then the metadata keeps the events just as safely, and a new cluster has no partitions but its users'.
const auditTopicThreshold = 256 << 10

// errAuditTopic refuses a request that would let a client erase or suppress the trail.
func errAuditTopic(what string) *kafkaerr.Error {
	return kafkaerr.New(kerr.PolicyViolation, "%s holds the audit trail, so no client can %s", internaltopic.Audit, what)
}

// isAuditTopic reports whether the named topic holds the trail, or will once it has been created.
func isAuditTopic(image *metadata.Image, name string) bool {
	return internaltopic.IsAuditAt(name, image.Cluster().Level)
}

// checkAuditNameIsFree refuses to start the trail while a user's topic has the audit topic's name, or one that
// collides with it.
func checkAuditNameIsFree(image *metadata.Image, level int32) error {
	topic := image.CollidingTopic(internaltopic.Audit)
	if topic == nil || image.Cluster().Level >= version.LevelAudit || level < version.LevelAudit {
		return nil
	}
	return kafkaerr.New(kerr.InvalidUpdateVersion, "cannot raise the level to %d: topic %s is in the way of the audit trail, which needs the name %s; "+
		"copy the records that you need to another topic, and run 'ikada topic delete %[2]s'", level, topic.Name, internaltopic.Audit)
}

// NeedsAuditTopic reports whether the audit topic should be created now.
func NeedsAuditTopic(image *metadata.Image) bool {
	for kind := range audit.Kinds {
		if image.AuditBacklog(kind).Bytes > auditTopicThreshold {
			return image.TopicNamed(internaltopic.Audit) == nil
		}
	}
	return false
}

// CreateAuditTopic creates the audit topic, unless it exists.
func CreateAuditTopic(d *Draft, id metadata.TopicID) (None, error) {
	if err := RequireLevel(d.image, version.LevelAudit, "audit events"); err != nil || d.image.TopicNamed(internaltopic.Audit) != nil {
		return None{}, err
	}
	creator := topicCreator{draft: d, settings: d.Settings(), remaining: maxRequestPartitions, createsAuditTopic: true}
	_, err := creator.create(TopicCreation{ID: id, Topic: NewTopic{
		Name: internaltopic.Audit, Partitions: int32(audit.Kinds), Configs: auditTopicOverrides(d.static),
		ReplicationFactor: int16(max(1, min(defaultFactor, len(NonDrainingBrokers(d.image))))),
	}})
	return None{}, err
}

// auditTopicOverrides sets everything that decides what the topic keeps, because clients can change the brokers' defaults.
func auditTopicOverrides(settings *config.Settings) map[string]string {
	return map[string]string{
		"cleanup.policy":                 "delete",
		"retention.ms":                   strconv.FormatInt(config.AuditRetentionMs.Get(settings), 10),
		"retention.bytes":                strconv.FormatInt(config.AuditRetentionBytes.Get(settings), 10),
		"segment.bytes":                  strconv.Itoa(16 << 20),
		"segment.ms":                     strconv.Itoa(7 * 24 * 60 * 60 * 1000),
		"max.message.bytes":              strconv.Itoa(2 << 20),
		"message.timestamp.type":         "CreateTime",
		"unclean.leader.election.enable": "false",
	}
}

// ApplyAuditSettings gives the audit topic the retention that this controller's settings ask for.
func ApplyAuditSettings(d *Draft) {
	if d.image.TopicNamed(internaltopic.Audit) == nil || !isAuditTopic(d.image, internaltopic.Audit) {
		return
	}
	resource, values := topicResource(internaltopic.Audit), map[string]string{}
	maps.Copy(values, d.image.Overrides(resource))
	if maps.Copy(values, auditTopicOverrides(d.static)); !maps.Equal(values, d.image.Overrides(resource)) {
		d.write(metadata.Record{Config: &metadata.Config{Resource: resource, Values: values}})
	}
}

// checkNotAuditTopic refuses the audit topic's name, and the names that would collide with it and so keep it from being created.
// It does so at every cluster level, since such a topic would keep the level from rising.
func checkNotAuditTopic(name string) error {
	if strings.ReplaceAll(name, ".", "_") == internaltopic.Audit {
		return errAuditTopic("create it, or a topic whose name collides with it")
	}
	return nil
}

// checkAuditTopicSettings lets a client change only the audit topic's throttled replicas, as Kafka's tool does for a reassignment.
func checkAuditTopicSettings(image *metadata.Image, resource metadata.Resource, values map[string]string) error {
	if resource.Kind != metadata.TopicResource || !isAuditTopic(image, resource.Name) {
		return nil
	}
	withoutThrottles := func(values map[string]string) map[string]string {
		values = maps.Clone(values)
		maps.DeleteFunc(values, func(key, _ string) bool { return strings.HasSuffix(key, ".replication.throttled.replicas") })
		return values
	}
	if !maps.Equal(withoutThrottles(values), withoutThrottles(image.Overrides(resource))) {
		return errAuditTopic("change its settings; the brokers' cluster.audit.retention.ms and cluster.audit.retention.bytes say what it keeps")
	}
	return nil
}

// checkAuditTopicReplicas refuses to leave a partition of the audit topic with fewer replicas than the brokers allow for.
func checkAuditTopicReplicas(image *metadata.Image, partition *metadata.Partition, target []int32) error {
	if isAuditTopic(image, image.Topic(partition.Key.Topic).Name) &&
		len(target) < min(defaultFactor, len(partition.TargetReplicas()), len(availableBrokers(image))) {
		return errAuditTopic("lower its replication factor")
	}
	return nil
}
