package group

import (
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/machine"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// OffsetAuthorizer decides which offsets a client may fetch.
type OffsetAuthorizer struct {
	// Group and Topic return an error if the client may not see a group or topic that it named.
	Group func(id string) error
	Topic func(name string, id metadata.TopicID) error
	// Hides reports whether to leave a topic out when the client asks for all of a group's offsets.
	Hides func(topic string) bool
}

// OffsetFetch reads the offsets of one group or, from version 8, several.
func (c *Coordinator) OffsetFetch(ctx context.Context, req *kmsg.OffsetFetchRequest, authorizer OffsetAuthorizer) *kmsg.OffsetFetchResponse {
	if req.Version < 8 {
		return c.fetchSingleGroup(ctx, req, authorizer)
	}
	ctx, cancel := c.withBatchDeadline(ctx)
	defer cancel()
	resp := &kmsg.OffsetFetchResponse{Version: req.Version}
	// All of a group's offsets are sent only once, however often the request asks for them.
	sentWhole, sent := map[string]bool{}, sentMetadata{}
	for _, group := range req.Groups {
		if !sentWhole[group.Group] {
			sentWhole[group.Group] = group.Topics == nil
			resp.Groups = append(resp.Groups, sent.dropRepeats(c.fetchGroup(ctx, group, req, authorizer)))
		}
	}
	return resp
}

func (c *Coordinator) fetchGroup(ctx context.Context, req kmsg.OffsetFetchRequestGroup, whole *kmsg.OffsetFetchRequest, authorizer OffsetAuthorizer) kmsg.OffsetFetchResponseGroup {
	if err := authorizer.Group(req.Group); err != nil {
		return kmsg.OffsetFetchResponseGroup{Group: req.Group, ErrorCode: kafkaerr.Code(err)}
	}
	topics, err := doWithResult(ctx, c, req.Group, func(step *machine.Step) ([]kmsg.OffsetFetchResponseGroupTopic, error) {
		return step.OffsetFetch(req, whole.Version, whole.RequireStable)
	})
	if req.Topics == nil {
		topics = slices.DeleteFunc(topics, func(t kmsg.OffsetFetchResponseGroupTopic) bool { return authorizer.Hides(t.Topic) })
	}
	for i := 0; i < len(topics) && req.Topics != nil; i++ {
		if err := authorizer.Topic(topics[i].Topic, topics[i].TopicID); err != nil {
			for j, p := range topics[i].Partitions {
				topics[i].Partitions[j] = kmsg.OffsetFetchResponseGroupTopicPartition{
					Partition: p.Partition, Offset: -1, LeaderEpoch: -1, Metadata: new(""), ErrorCode: kafkaerr.Code(err),
				}
			}
		}
	}
	return kmsg.OffsetFetchResponseGroup{Group: req.Group, Topics: topics, ErrorCode: kafkaerr.Code(err)}
}

// sentMetadata is the set of offsets with metadata that a response already has. Each is sent only
// once, because repeating a partition costs a request four bytes and the response thousands.
type sentMetadata map[sentOffset]bool

type sentOffset struct {
	group, topic string
	topicID      metadata.TopicID
	partition    int32
}

func (sent sentMetadata) dropRepeats(group kmsg.OffsetFetchResponseGroup) kmsg.OffsetFetchResponseGroup {
	for i, topic := range group.Topics {
		group.Topics[i].Partitions = slices.DeleteFunc(topic.Partitions, func(p kmsg.OffsetFetchResponseGroupTopicPartition) bool {
			if *p.Metadata == "" {
				return false
			}
			at := sentOffset{group.Group, topic.Topic, topic.TopicID, p.Partition}
			repeated := sent[at]
			sent[at] = true
			return repeated
		})
	}
	return group
}

// fetchSingleGroup serves the versions before 8, which name one group, by converting to and from the
// batched form. Versions 0 and 1 cannot ask for all topics, and have error codes only on partitions.
func (c *Coordinator) fetchSingleGroup(ctx context.Context, req *kmsg.OffsetFetchRequest, authorizer OffsetAuthorizer) *kmsg.OffsetFetchResponse {
	asked := kmsg.NewOffsetFetchRequestGroup()
	asked.Group = req.Group
	if req.Topics != nil || req.Version < 2 {
		asked.Topics = []kmsg.OffsetFetchRequestGroupTopic{}
	}
	for _, topic := range req.Topics {
		asked.Topics = append(asked.Topics, kmsg.OffsetFetchRequestGroupTopic{Topic: topic.Topic, Partitions: topic.Partitions})
	}
	group := sentMetadata{}.dropRepeats(c.fetchGroup(ctx, asked, req, authorizer))
	resp := &kmsg.OffsetFetchResponse{Version: req.Version, ErrorCode: group.ErrorCode}
	if group.ErrorCode != 0 && req.Version < 2 {
		resp.Topics = failPartitions(req.Topics, group.ErrorCode)
	}
	for _, topic := range group.Topics {
		single := kmsg.OffsetFetchResponseTopic{Topic: topic.Topic}
		for _, partition := range topic.Partitions {
			single.Partitions = append(single.Partitions, kmsg.OffsetFetchResponseTopicPartition(partition))
		}
		resp.Topics = append(resp.Topics, single)
	}
	return resp
}

func failPartitions(asked []kmsg.OffsetFetchRequestTopic, code int16) (topics []kmsg.OffsetFetchResponseTopic) {
	for _, topic := range asked {
		failed := kmsg.OffsetFetchResponseTopic{Topic: topic.Topic}
		for _, index := range topic.Partitions {
			failed.Partitions = append(failed.Partitions,
				kmsg.OffsetFetchResponseTopicPartition{Partition: index, Offset: -1, Metadata: new(""), ErrorCode: code})
		}
		topics = append(topics, failed)
	}
	return topics
}
