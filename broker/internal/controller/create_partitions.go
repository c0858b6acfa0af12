package controller

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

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

// extension is a Growth with everything settled.
type extension struct {
	Topic      metadata.TopicID `cbor:"1,keyasint"`
	First      int32            `cbor:"2,keyasint"`
	Assignment [][]int32        `cbor:"3,keyasint,omitempty"`
	Refusal    *kafkaerr.Error  `cbor:"4,keyasint,omitempty"`
}

var (
	planGrowthOp   = define("plan-partitions", caller, planGrowth)
	extendTopicsOp = define("create-partitions", everyBroker, extendTopics)
)

// CreatePartitions returns a refusal, or nil, for each topic. It first has the assignments worked
// out and then asks for exactly those, so that a repeat knows its own partitions.
func (c *Client) CreatePartitions(ctx context.Context, topics []NewPartitions, validateOnly bool) ([]*kafkaerr.Error, error) {
	extensions, err := planGrowthOp.call(ctx, c, topics)
	if err != nil {
		return nil, err
	}
	if !validateOnly {
		return extendTopicsOp.call(ctx, c, extensions)
	}
	refusals := make([]*kafkaerr.Error, len(extensions))
	for i, e := range extensions {
		refusals[i] = e.Refusal
	}
	return refusals, nil
}

func planGrowth(d *draft, topics []NewPartitions) ([]extension, error) {
	// Each topic is placed in view of those before it.
	trial := topicCreator{draft: &draft{image: d.image, static: d.static}, allowance: maxRequestPartitions}
	extensions := make([]extension, len(topics))
	for i, growth := range topics {
		e, err := trial.planGrowth(growth)
		if err == nil {
			err = trial.extend(e)
		}
		if extensions[i] = e; err != nil {
			extensions[i] = extension{Refusal: kafkaerr.Of(err)}
		}
	}
	return extensions, nil
}

func (t *topicCreator) planGrowth(growth NewPartitions) (extension, error) {
	image := t.draft.image
	topic, refused := findTopic(image, TopicRef{Name: growth.Topic})
	if refused != nil {
		return extension{}, refused
	}
	e := extension{Topic: topic.ID, First: topic.PartitionCount, Assignment: growth.Assignment}
	count := int(growth.Count) - int(topic.PartitionCount)
	switch {
	case metadata.Internal(topic.Name):
		return e, kafkaerr.New(kerr.InvalidRequest, "%s cannot gain partitions: their number decides which one holds each coordinator's state", topic.Name)
	case count < 1:
		return e, kafkaerr.New(kerr.InvalidPartitions, "topic %s has %d partitions, and the new count must be higher, not %d", topic.Name, topic.PartitionCount, growth.Count)
	case growth.Assignment != nil && len(growth.Assignment) != count:
		return e, kafkaerr.New(kerr.InvalidReplicaAssignment, "%d partitions are to be added, but %d are assigned", count, len(growth.Assignment))
	}
	if err := t.checkRoom(count); err != nil || growth.Assignment != nil {
		return e, err
	}
	brokers, factor := growthCandidates(image, topic.ID), factorOf(image, topic.ID)
	if err := checkFactor(factor, brokers); err != nil {
		return e, err
	}
	e.Assignment = place(brokers, count, factor, topic.ID)
	return e, nil
}

// growthCandidates count the topic's present partitions, so that it is even as a whole.
func growthCandidates(image *metadata.Image, topic metadata.TopicID) []*candidate {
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

func factorOf(image *metadata.Image, topic metadata.TopicID) int {
	return len(image.Partition(metadata.TopicIDPartition{Topic: topic}).TargetReplicas())
}

func extendTopics(d *draft, extensions []extension) ([]*kafkaerr.Error, error) {
	creator := topicCreator{draft: d, allowance: maxRequestPartitions}
	refusals := make([]*kafkaerr.Error, len(extensions))
	for i, e := range extensions {
		if refusals[i] = e.Refusal; e.Refusal == nil && !e.done(d.image) {
			refusals[i] = kafkaerr.Of(creator.extend(e))
		}
	}
	return refusals, nil
}

func (e extension) done(image *metadata.Image) bool {
	for i, replicas := range e.Assignment {
		partition := image.Partition(metadata.TopicIDPartition{Topic: e.Topic, Partition: e.First + int32(i)})
		if partition == nil || !slices.Equal(partition.OriginalReplicas(), replicas) {
			return false
		}
	}
	return true
}

func (t *topicCreator) extend(e extension) error {
	d := t.draft
	old, refused := findTopic(d.image, TopicRef{ID: e.Topic})
	if refused != nil {
		return kafkaerr.New(kerr.UnknownTopicOrPartition, "the topic has just been deleted")
	}
	if old.PartitionCount != e.First {
		return kafkaerr.New(kerr.InvalidPartitions, "another request has just given topic %s %d partitions", old.Name, old.PartitionCount)
	}
	factor := factorOf(d.image, e.Topic)
	if err := cmp.Or(t.checkRoom(len(e.Assignment)), checkAssignment(d, e.Assignment, int(e.First), factor)); err != nil {
		return err
	}
	t.allowance -= len(e.Assignment)
	topic := *old
	topic.PartitionCount += int32(len(e.Assignment))
	d.write(append(newPartitions(d, e.Topic, e.First, e.Assignment, newMover(d).minISR(e.Topic, factor)), metadata.Record{Topic: &topic})...)
	return nil
}
