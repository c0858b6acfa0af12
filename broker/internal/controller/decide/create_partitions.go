package decide

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// NewPartitions raises a topic's partition count to Count.
type NewPartitions struct {
	Topic string `cbor:"1,keyasint"`
	Count int32  `cbor:"2,keyasint"`
	// Assignment is that of the new partitions, or nil to leave it to the cluster.
	Assignment [][]int32 `cbor:"3,keyasint"`
}

// PlannedPartitions is a Growth with everything settled.
type PlannedPartitions struct {
	Topic      metadata.TopicID `cbor:"1,keyasint"`
	First      int32            `cbor:"2,keyasint"`
	Assignment [][]int32        `cbor:"3,keyasint,omitempty"`
	Refusal    *kafkaerr.Error  `cbor:"4,keyasint,omitempty"`
}

func PlanPartitions(d *Draft, topics []NewPartitions) ([]PlannedPartitions, error) {
	// Each topic is placed in view of those before it.
	trial := topicCreator{draft: d.scratch(), remaining: maxRequestPartitions}
	planned := make([]PlannedPartitions, len(topics))
	for i, request := range topics {
		p, err := trial.planPartitions(request)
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
	case internaltopic.Is(topic.Name):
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

// candidatesForTopic count the topic's present partitions, so that it is even as a whole.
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

func replicationFactorOf(image *metadata.Image, topic metadata.TopicID) int {
	return len(image.Partition(metadata.TopicIDPartition{Topic: topic}).TargetReplicas())
}

func CreatePartitions(d *Draft, planned []PlannedPartitions) ([]*kafkaerr.Error, error) {
	creator := topicCreator{draft: d, remaining: maxRequestPartitions}
	refusals := make([]*kafkaerr.Error, len(planned))
	for i, p := range planned {
		if refusals[i] = p.Refusal; p.Refusal == nil && !p.exists(d.image) {
			refusals[i] = kafkaerr.Of(creator.addPartitions(p))
		}
	}
	return refusals, nil
}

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
	t.remaining -= len(p.Assignment)
	topic := *old
	topic.PartitionCount += int32(len(p.Assignment))
	d.write(append(newPartitionRecords(d, p.Topic, p.First, p.Assignment, newReassigner(d).minISR(p.Topic, factor)), metadata.Record{Topic: &topic})...)
	return nil
}
