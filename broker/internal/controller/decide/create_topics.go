package decide

import (
	"cmp"
	"encoding/binary"
	"math/rand/v2"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

const (
	// maxRequestPartitions and maxReassignedPartitions keep a request's Raft entry small enough to replicate quickly.
	maxRequestPartitions    = 50_000
	maxReassignedPartitions = 200_000
	// maxClusterPartitions bounds the metadata, all of which every broker holds in memory.
	maxClusterPartitions = 2_000_000
	// maxPartitionsFencedAtOnce takes its place in a cluster that fences a broker with one Raft entry.
	maxPartitionsFencedAtOnce = 200_000
)

// unset, as a partition count or replication factor, asks for the cluster's default (KIP-464).
const unset = -1

// NewTopic describes a topic to create. It has either an Assignment, which lists the replicas of each
// partition, or a partition count and a replication factor, for which -1 means the default.
type NewTopic struct {
	Name              string            `cbor:"1,keyasint"`
	Partitions        int32             `cbor:"2,keyasint"`
	ReplicationFactor int16             `cbor:"3,keyasint"`
	Assignment        [][]int32         `cbor:"4,keyasint,omitempty"`
	Configs           map[string]string `cbor:"5,keyasint,omitempty"`
}

// TopicResult is the outcome for one topic of a request. Refusal is nil on success.
type TopicResult struct {
	ID                metadata.TopicID `cbor:"1,keyasint"`
	Name              string           `cbor:"2,keyasint"`
	Partitions        int32            `cbor:"3,keyasint"`
	ReplicationFactor int16            `cbor:"4,keyasint"`
	Refusal           *kafkaerr.Error  `cbor:"5,keyasint,omitempty"`
}

// TopicCreation is a NewTopic with its ID. The requesting broker chooses the ID, so that a retry can
// recognize the topic that the first attempt created.
type TopicCreation struct {
	ID    metadata.TopicID `cbor:"1,keyasint"`
	Topic NewTopic         `cbor:"2,keyasint"`
}

// CreateTopicsRequest is the request of CreateTopics.
type CreateTopicsRequest struct {
	Topics       []TopicCreation `cbor:"1,keyasint,omitempty"`
	ValidateOnly bool            `cbor:"2,keyasint,omitempty"`
}

// NewTopicID returns a random topic ID (KIP-516). It avoids those whose text begins with a dash,
// which a command line would take for an option.
func NewTopicID(random rand.Source) (id metadata.TopicID) {
	for id == (metadata.TopicID{}) || id.String()[0] == '-' {
		binary.BigEndian.PutUint64(id[:8], random.Uint64())
		binary.BigEndian.PutUint64(id[8:], random.Uint64())
	}
	return id
}

// CreateTopics creates each topic on its own, and returns a result for each, in order.
func CreateTopics(d *Draft, request CreateTopicsRequest) ([]TopicResult, error) {
	if request.ValidateOnly {
		d = d.scratch()
	}
	mentions := map[string]int{}
	for _, c := range request.Topics {
		mentions[c.Topic.Name]++
	}
	creator := topicCreator{draft: d, settings: d.Settings(), remaining: maxRequestPartitions}
	results := make([]TopicResult, len(request.Topics))
	for i, c := range request.Topics {
		var err error
		if mentions[c.Topic.Name] > 1 {
			err = kafkaerr.New(kerr.InvalidRequest, "topic %.300q appears more than once in the request", c.Topic.Name)
		} else {
			results[i], err = creator.create(c)
		}
		if err != nil {
			results[i] = TopicResult{Name: c.Topic.Name, Partitions: unset, ReplicationFactor: unset, Refusal: kafkaerr.Of(err)}
		}
		if request.ValidateOnly {
			results[i].ID = metadata.TopicID{}
		}
	}
	return results, nil
}

// topicCreator creates the topics or partitions of one request.
type topicCreator struct {
	draft    *Draft
	settings *config.Settings
	// remaining is how many more partitions the request may create.
	remaining int
	// restoring lets a topic keep settings that need an object store, although the cluster may have none.
	restoring bool
	// createsAuditTopic is set only by CreateAuditTopic.
	createsAuditTopic bool
}

func (t *topicCreator) create(c TopicCreation) (TopicResult, error) {
	d, name := t.draft, c.Topic.Name
	if topic := d.image.Topic(c.ID); topic != nil {
		return describe(d.image, topic), nil
	}
	if d.image.DeletedTopic(c.ID) != nil { // An earlier attempt created it, and it has been deleted since.
		return TopicResult{ID: c.ID, Name: name, Partitions: c.Topic.Partitions, ReplicationFactor: c.Topic.ReplicationFactor}, nil
	}
	if err := cmp.Or(CheckTopicName(name), checkNameIsFree(d.image, name), checkValueSizes(c.Topic.Configs)); err != nil {
		return TopicResult{}, err
	}
	if err := checkNotAuditTopic(name); err != nil && !t.createsAuditTopic {
		return TopicResult{}, err
	}
	overrides, err := checkTopicOverrides(d, name, c.Topic.Configs)
	if err == nil && !t.restoring {
		err = checkTiering(d, name, nil, overrides)
	}
	if err != nil {
		return TopicResult{}, err
	}
	assignment, err := t.assign(c)
	if err != nil {
		return TopicResult{}, err
	}
	minISR := effectiveMinISR(t.settings.Topic(overrides).MinInsyncReplicas, len(assignment[0]))
	if err := cmp.Or(checkDirName(name, len(assignment)), checkRoom(d, name, assignment, minISR)); err != nil {
		return TopicResult{}, err
	}
	t.remaining -= len(assignment)
	topic := &metadata.Topic{ID: c.ID, Name: name, PartitionCount: int32(len(assignment))}
	if factor := len(assignment[0]); factor < defaultFactor && t.takesDefaultFactor(c.Topic) && d.image.Cluster().Level >= version.LevelAutoReplicationFactor {
		topic.InitialReplicationFactor = int32(factor)
	}
	records := []metadata.Record{{Topic: topic}}
	if len(overrides) > 0 {
		records = append(records, metadata.Record{Config: &metadata.Config{Resource: topicResource(name), Values: overrides}})
	}
	d.write(append(records, newPartitionRecords(d, c.ID, 0, assignment, minISR)...)...)
	return describe(d.image, topic), nil
}

// DefaultFactor returns the replication factor of a topic that is created without one, given the number of brokers
// that can take replicas.
func DefaultFactor(settings *config.Settings, brokers int) int {
	if factor := int(config.DefaultReplicationFactor.Get(settings)); factor != unset {
		return factor
	}
	return min(defaultFactor, max(1, brokers))
}

// takesDefaultFactor reports whether nobody has chosen the topic's replication factor.
func (t *topicCreator) takesDefaultFactor(topic NewTopic) bool {
	return len(topic.Assignment) == 0 && topic.ReplicationFactor == unset && config.DefaultReplicationFactor.Get(t.settings) == unset
}

// newPartitionRecords makes partitions numbered from first on. The live replicas of each form its
// ISR, and the first of them leads.
func newPartitionRecords(d *Draft, topic metadata.TopicID, first int32, assignment [][]int32, minISR int32) (records []metadata.Record) {
	var created uint64
	if d.image.Cluster().Level >= version.LevelLastKnownELR {
		created = d.image.Version() + 1
	}
	for i, replicas := range assignment {
		isr := filter(replicas, d.isLive)
		records = append(records, metadata.Record{Partition: &metadata.Partition{
			Key: metadata.TopicIDPartition{Topic: topic, Partition: first + int32(i)}, Replicas: replicas, Leader: isr[0], ISR: isr, MinISR: minISR,
			CreatedVersion: created,
		}})
	}
	return records
}

// assign returns the replicas of each partition. On success there is at least one partition, and each
// has a live replica.
func (t *topicCreator) assign(c TopicCreation) ([][]int32, error) {
	topic := c.Topic
	if len(topic.Assignment) > 0 {
		if topic.Partitions != unset || topic.ReplicationFactor != unset {
			return nil, kafkaerr.New(kerr.InvalidRequest, "with a replica assignment, the partition count and replication factor must be -1")
		}
		if err := t.checkPartitionLimits(len(topic.Assignment)); err != nil {
			return nil, err
		}
		return topic.Assignment, checkAssignment(t.draft, topic.Assignment, 0, len(topic.Assignment[0]))
	}
	partitions, factor := int(topic.Partitions), int(topic.ReplicationFactor)
	if partitions == unset {
		partitions = int(config.NumPartitions.Get(t.settings))
	}
	brokers := placementCandidates(t.draft.image)
	if factor == unset {
		factor = DefaultFactor(t.settings, len(brokers))
	}
	if err := cmp.Or(checkFactor(factor, brokers), t.checkPartitionLimits(partitions)); err != nil {
		return nil, err
	}
	return place(brokers, partitions, factor, c.ID), nil
}

func (t *topicCreator) checkPartitionLimits(partitions int) error {
	switch {
	case t.restoring && partitions > maxRequestPartitions: // The topic has grown to this size in several steps.
	case partitions < 1 || partitions > maxRequestPartitions:
		return kafkaerr.New(kerr.InvalidPartitions, "a topic is created with 1 to %d partitions, not %d", maxRequestPartitions, partitions)
	case partitions > t.remaining:
		return kafkaerr.New(kerr.PolicyViolation, "one request creates at most %d partitions", maxRequestPartitions)
	}
	return checkClusterLimit(t.draft.image.Cluster().Level, t.draft.image.PartitionCount(), partitions)
}

func checkClusterLimit(level int32, existing, partitions int) error {
	if level < version.LevelFencingInSteps && existing+partitions > maxPartitionsFencedAtOnce {
		return kafkaerr.New(kerr.PolicyViolation, "the cluster has %d partitions, and %d more would exceed its limit of %d, "+
			"which 'ikada cluster upgrade finalize' raises", existing, partitions, maxPartitionsFencedAtOnce)
	}
	if existing+partitions > maxClusterPartitions {
		return kafkaerr.New(kerr.PolicyViolation, "the cluster has %d partitions, and %d more would exceed its limit of %d",
			existing, partitions, maxClusterPartitions)
	}
	return nil
}

func topicResource(name string) metadata.Resource {
	return metadata.Resource{Kind: metadata.TopicResource, Name: name}
}

func describe(image *metadata.Image, topic *metadata.Topic) TopicResult {
	return TopicResult{ID: topic.ID, Name: topic.Name, Partitions: topic.PartitionCount, ReplicationFactor: int16(replicationFactorOf(image, topic.ID))}
}
