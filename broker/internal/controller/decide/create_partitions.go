package decide

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// NewPartitions asks to raise a topic's partition count to Count (KIP-195).
type NewPartitions struct {
	Topic string `cbor:"1,keyasint"`
	Count int32  `cbor:"2,keyasint"`
	// Assignment lists the replicas of each new partition. If it is nil, the controller chooses them.
	Assignment [][]int32 `cbor:"3,keyasint"`
}

// PlannedPartitions is a NewPartitions with the topic ID, the first new partition number and the
// replicas worked out, or else the reason why it was refused.
type PlannedPartitions struct {
	Topic      metadata.TopicID `cbor:"1,keyasint"`
	First      int32            `cbor:"2,keyasint"`
	Assignment [][]int32        `cbor:"3,keyasint,omitempty"`
	Refusal    *kafkaerr.Error  `cbor:"4,keyasint,omitempty"`
}

// PlanPartitions validates the requests and chooses the replicas, for CreatePartitions. It writes nothing.
func PlanPartitions(d *Draft, topics []NewPartitions) ([]PlannedPartitions, error) {
	// The partitions are added to a scratch draft, so that each placement counts the earlier ones.
	trial := topicCreator{draft: d.scratch(), remaining: maxRequestPartitions}
	planned := make([]PlannedPartitions, len(topics))
	for i, request := range topics {
		p, err := trial.planPartitions(request)
		if topic := d.image.TopicNamed(request.Topic); topic != nil && topic.IsMirror() {
			err = errMirror(topic, "it gains partitions when its source does")
		}
		if err == nil {
			err = trial.addPartitions(p)
		}
		if planned[i] = p; err != nil {
			planned[i] = PlannedPartitions{Refusal: kafkaerr.Of(err)}
		}
	}
	return planned, nil
}

func (t *topicCreator) planPartitions(request NewPartitions) (PlannedPartitions, error) {
	image := t.draft.image
	topic, refused := findTopic(image, TopicRef{Name: request.Topic})
	if refused != nil {
		return PlannedPartitions{}, refused
	}
	p := PlannedPartitions{Topic: topic.ID, First: topic.PartitionCount, Assignment: request.Assignment}
	count := int(request.Count) - int(topic.PartitionCount)
	switch {
	case isAuditTopic(image, topic.Name):
		return p, errAuditTopic("add partitions to it")
	case internaltopic.HasCoordinator(topic.Name):
		return p, kafkaerr.New(kerr.InvalidRequest, "%s cannot gain partitions: their number decides which one holds each coordinator's state", topic.Name)
	case count < 1:
		return p, kafkaerr.New(kerr.InvalidPartitions, "topic %s has %d partitions, and the new count must be higher, not %d", topic.Name, topic.PartitionCount, request.Count)
	case request.Assignment != nil && len(request.Assignment) != count:
		return p, kafkaerr.New(kerr.InvalidReplicaAssignment, "%d partitions are to be added, but %d are assigned", count, len(request.Assignment))
	}
	if err := t.checkPartitionLimits(count); err != nil || request.Assignment != nil {
		return p, err
	}
	brokers, factor := candidatesForTopic(image, topic.ID), replicationFactorOf(image, topic.ID)
	if err := checkFactor(factor, brokers); err != nil {
		return p, err
	}
	p.Assignment = place(brokers, count, factor, topic.ID)
	return p, nil
}

// candidatesForTopic is placementCandidates with the topic's existing partitions counted, so that the
// topic as a whole ends up spread evenly.
func candidatesForTopic(image *metadata.Image, topic metadata.TopicID) []*candidate {
	brokers := placementCandidates(image)
	for partition := range image.PartitionsOf(topic) {
		for _, broker := range brokers {
			switch slices.Index(partition.TargetReplicas(), broker.id) {
			case -1:
			case 0:
				broker.leads++
				fallthrough
			default:
				broker.replicas++
			}
		}
	}
	return brokers
}

// replicationFactorOf returns the replication factor of a topic's partition 0, as Kafka does.
func replicationFactorOf(image *metadata.Image, topic metadata.TopicID) int {
	return len(image.Partition(metadata.TopicIDPartition{Topic: topic}).TargetReplicas())
}

// CreatePartitions adds the planned partitions, and returns an error, or nil, for each topic.
func CreatePartitions(d *Draft, planned []PlannedPartitions) ([]*kafkaerr.Error, error) {
	creator := topicCreator{draft: d, remaining: maxRequestPartitions}
	refusals := make([]*kafkaerr.Error, len(planned))
	for i, p := range planned {
		if topic := d.image.Topic(p.Topic); topic != nil && topic.IsMirror() {
			refusals[i] = errMirror(topic, "it gains partitions when its source does")
		} else if refusals[i] = p.Refusal; p.Refusal == nil && !p.exists(d.image) {
			refusals[i] = kafkaerr.Of(creator.addPartitions(p))
		}
	}
	return refusals, nil
}

// exists reports whether the partitions are there exactly as planned, as they are when a request is retried.
func (p PlannedPartitions) exists(image *metadata.Image) bool {
	for i, replicas := range p.Assignment {
		partition := image.Partition(metadata.TopicIDPartition{Topic: p.Topic, Partition: p.First + int32(i)})
		if partition == nil || !slices.Equal(partition.OriginalReplicas(), replicas) {
			return false
		}
	}
	return true
}

func (t *topicCreator) addPartitions(p PlannedPartitions) error {
	d := t.draft
	old, refused := findTopic(d.image, TopicRef{ID: p.Topic})
	if refused != nil {
		return kafkaerr.New(kerr.UnknownTopicOrPartition, "the topic has just been deleted")
	}
	if old.PartitionCount != p.First {
		return kafkaerr.New(kerr.InvalidPartitions, "another request has just given topic %s %d partitions", old.Name, old.PartitionCount)
	}
	factor := replicationFactorOf(d.image, p.Topic)
	if err := cmp.Or(t.checkPartitionLimits(len(p.Assignment)), checkAssignment(d, p.Assignment, int(p.First), factor)); err != nil {
		return err
	}
	minISR := newReassigner(d).minISR(p.Topic, factor)
	if err := cmp.Or(checkDirName(old.Name, int(p.First)+len(p.Assignment)), checkRoom(d, old.Name, p.Assignment, minISR)); err != nil {
		return err
	}
	t.remaining -= len(p.Assignment)
	topic := *old
	topic.PartitionCount += int32(len(p.Assignment))
	d.write(append(newPartitionRecords(d, p.Topic, p.First, p.Assignment, minISR), metadata.Record{Topic: &topic})...)
	return nil
}
