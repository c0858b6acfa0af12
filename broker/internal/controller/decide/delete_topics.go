package decide

import (
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// TopicRef identifies a topic either by name or by ID.
type TopicRef struct {
	Name string           `cbor:"1,keyasint,omitempty"`
	ID   metadata.TopicID `cbor:"2,keyasint"`
}

// FindDeletableTopics checks that each topic may be deleted, and returns its ID for DeleteTopics. It
// writes nothing.
func FindDeletableTopics(d *Draft, refs []TopicRef) ([]TopicResult, error) {
	enabled := config.DeleteTopicEnable.Get(d.Settings())
	results := make([]TopicResult, len(refs))
	mentions := map[metadata.TopicID]int{}
	for i, ref := range refs {
		results[i] = TopicResult{ID: ref.ID, Name: ref.Name}
		if !enabled {
			results[i].Refusal = kafkaerr.New(kerr.TopicDeletionDisabled, "topics cannot be deleted: delete.topic.enable is false")
		} else if topic, refused := findTopic(d.image, ref); refused != nil {
			results[i].Refusal = refused
		} else if isAuditTopic(d.image, topic.Name) {
			results[i].Refusal = errAuditTopic("delete it")
		} else {
			results[i] = describe(d.image, topic)
			mentions[topic.ID]++
		}
	}
	for i, result := range results {
		if result.Refusal == nil && mentions[result.ID] > 1 {
			results[i].Refusal = kafkaerr.New(kerr.InvalidRequest, "topic %q appears more than once in the request", result.Name)
		}
	}
	return results, nil
}

func findTopic(image *metadata.Image, ref TopicRef) (*metadata.Topic, *kafkaerr.Error) {
	if ref.ID == (metadata.TopicID{}) {
		if topic := image.TopicNamed(ref.Name); topic != nil {
			return topic, nil
		}
		return nil, kafkaerr.New(kerr.UnknownTopicOrPartition, "topic %.300q does not exist", ref.Name)
	}
	if ref.Name != "" {
		return nil, kafkaerr.New(kerr.InvalidRequest, "a topic is named by its name or by its ID, not by both")
	}
	if topic := image.Topic(ref.ID); topic != nil {
		return topic, nil
	}
	return nil, kafkaerr.New(kerr.UnknownTopicID, "no topic has the ID %s", ref.ID)
}

// DeleteTopics deletes those of the topics that exist. Each leaves a metadata.DeletedTopic, which
// lists the brokers that may have its files, including those that a reassignment has taken it from.
func DeleteTopics(d *Draft, ids []metadata.TopicID) (None, error) {
	var records []metadata.Record
	for _, id := range ids {
		topic := d.image.Topic(id)
		if topic == nil || isAuditTopic(d.image, topic.Name) {
			continue
		}
		holders := map[int32]bool{}
		for partition := range d.image.PartitionsOf(id) {
			for _, broker := range slices.Concat(partition.Replicas, partition.RemovedReplicas) {
				if d.image.Broker(broker) != nil {
					holders[broker] = true
				}
			}
		}
		deletion := &metadata.DeletedTopic{ID: id, Name: topic.Name, Pending: slices.Sorted(maps.Keys(holders))}
		records = append(records, metadata.Record{DeletedTopic: deletion})
	}
	d.write(records...)
	return None{}, nil
}

// ConfirmDeleted records that a broker has deleted its files of the topics. The metadata forgets a
// deleted topic once every broker that held it has confirmed.
func ConfirmDeleted(d *Draft, report Report[metadata.TopicID]) (None, error) {
	return None{}, decideEach(d, report, itself, confirmOneDeletion)
}

func confirmOneDeletion(d *Draft, broker int32, id metadata.TopicID) metadata.Record {
	deletion := d.image.DeletedTopic(id)
	if deletion == nil || !slices.Contains(deletion.Pending, broker) {
		return metadata.Record{}
	}
	return metadata.Record{DeletedTopic: &metadata.DeletedTopic{ID: id, Name: deletion.Name, Pending: without(deletion.Pending, broker)}}
}
