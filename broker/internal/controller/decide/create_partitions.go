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
	for i, growth := range topics {
		e, err := trial.planPartitions(growth)
		if err == nil {
			err = trial.addPartitions(e)
		}
		if planned[i] = e; err != nil {
			planned[i] = PlannedPartitions{Refusal: kafkaerr.Of(err)}
		}
	}
	return planned, nil
}

func (t *topicCreator) planPartitions(growth NewPartitions) (PlannedPartitions, error) {
	image := t.draft.image
	topic, refused := findTopic(image, TopicRef{Name: growth.Topic})
	if refused != nil {
		return PlannedPartitions{}, refused
	}
	e := PlannedPartitions{Topic: topic.ID, First: topic.PartitionCount, Assignment: growth.Assignment}
	count := int(growth.Count) - int(topic.PartitionCount)
	switch {
	case internaltopic.Is(topic.Name):
		return e, kafkaerr.New(kerr.InvalidRequest, "%s cannot gain partitions: their number decides which one holds each coordinator's state", topic.Name)
	case count < 1:
		return e, kafkaerr.New(kerr.InvalidPartitions, "topic %s has %d partitions, and the new count must be higher, not %d", topic.Name, topic.PartitionCount, growth.Count)
	case growth.Assignment != nil && len(growth.Assignment) != count:
		return e, kafkaerr.New(kerr.InvalidReplicaAssignment, "%d partitions are to be added, but %d are assigned", count, len(growth.Assignment))
	}
	if err := t.checkPartitionLimits(count); err != nil || growth.Assignment != nil {
		return e, err
	}
	brokers, factor := candidatesForTopic(image, topic.ID), replicationFactorOf(image, topic.ID)
	if err := checkFactor(factor, brokers); err != nil {
		return e, err
	}
	e.Assignment = place(brokers, count, factor, topic.ID)
	return e, nil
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
	for i, e := range planned {
		if refusals[i] = e.Refusal; e.Refusal == nil && !e.exists(d.image) {
			refusals[i] = kafkaerr.Of(creator.addPartitions(e))
		}
	}
	return refusals, nil
}

func (e PlannedPartitions) exists(image *metadata.Image) bool {
	for i, replicas := range e.Assignment {
		partition := image.Partition(metadata.TopicIDPartition{Topic: e.Topic, Partition: e.First + int32(i)})
		if partition == nil || !slices.Equal(partition.OriginalReplicas(), replicas) {
			return false
		}
	}
	return true
}

func (t *topicCreator) addPartitions(e PlannedPartitions) error {
	d := t.draft
	old, refused := findTopic(d.image, TopicRef{ID: e.Topic})
	if refused != nil {
		return kafkaerr.New(kerr.UnknownTopicOrPartition, "the topic has just been deleted")
	}
	if old.PartitionCount != e.First {
		return kafkaerr.New(kerr.InvalidPartitions, "another request has just given topic %s %d partitions", old.Name, old.PartitionCount)
	}
	factor := replicationFactorOf(d.image, e.Topic)
	if err := cmp.Or(t.checkPartitionLimits(len(e.Assignment)), checkAssignment(d, e.Assignment, int(e.First), factor)); err != nil {
		return err
	}
	t.remaining -= len(e.Assignment)
	topic := *old
	topic.PartitionCount += int32(len(e.Assignment))
	d.write(append(newPartitionRecords(d, e.Topic, e.First, e.Assignment, newReassigner(d).minISR(e.Topic, factor)), metadata.Record{Topic: &topic})...)
	return nil
}
