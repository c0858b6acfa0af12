package api

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

type shareOffsetsTopic = kmsg.DescribeShareGroupOffsetsRequestGroupTopic

func (h *shareHandler) describeShareOffsets(ctx context.Context, c *caller, request *kmsg.DescribeShareGroupOffsetsRequest) *kmsg.DescribeShareGroupOffsetsResponse {
	ctx, cancel := withTimeout(ctx, 0)
	defer cancel()
	response := &kmsg.DescribeShareGroupOffsetsResponse{}
	for asked := range distinct(request.Groups, func(g kmsg.DescribeShareGroupOffsetsRequestGroup) string { return g.GroupID }) {
		var states group.ShareStates
		err := h.authorizeShareGroup(c, opDescribe, asked.GroupID)
		if err == nil {
			states, err = h.groups.ShareStates(ctx, asked.GroupID)
		}
		result := kmsg.DescribeShareGroupOffsetsResponseGroup{GroupID: asked.GroupID, ErrorCode: kafkaerr.Code(err), ErrorMessage: kafkaerr.Message(err)}
		if err == nil {
			result.Topics = h.describeShareStates(ctx, c, states, asked.Topics, request.Version >= 1)
		}
		response.Groups = append(response.Groups, result)
	}
	return response
}

// describeShareStates describes the given topics or, for nil, all that have state and that the caller may see.
func (h *shareHandler) describeShareStates(
	ctx context.Context, c *caller, states group.ShareStates, topics []shareOffsetsTopic, withLag bool,
) (results []kmsg.DescribeShareGroupOffsetsResponseGroupTopic) {
	image, keys := h.image(), slices.SortedFunc(maps.Keys(states), metadata.TopicIDPartition.Compare)
	if topics == nil {
		topics = visibleTopics(c, image, keys)
	}
	var ends map[metadata.TopicIDPartition]int64
	if withLag {
		ends = h.shares.HighWatermarks(ctx, keys)
	}
	for _, asked := range topics {
		result := kmsg.DescribeShareGroupOffsetsResponseGroupTopic{Topic: asked.Topic}
		denied := c.authorize(opDescribe, auth.Topic(asked.Topic))
		if topic := image.TopicNamed(asked.Topic); topic != nil && denied == nil {
			result.TopicID = topic.ID
		}
		for _, index := range asked.Partitions {
			p := kmsg.DescribeShareGroupOffsetsResponseGroupTopicPartition{
				Partition: index, StartOffset: -1, Lag: -1, ErrorCode: kafkaerr.Code(denied), ErrorMessage: kafkaerr.Message(denied),
			}
			key := metadata.TopicIDPartition{Topic: result.TopicID, Partition: index}
			if state, found := states[key]; found {
				p.StartOffset, p.LeaderEpoch = state.Progress.StartOffset(), max(0, state.LeaderEpoch)
				if end, known := ends[key]; known {
					p.Lag = state.Progress.Lag(end)
				}
			}
			result.Partitions = append(result.Partitions, p)
		}
		results = append(results, result)
	}
	return results
}

// visibleTopics groups sorted partitions by topic, and leaves out the topics that the caller may not see.
func visibleTopics(c *caller, image *metadata.Image, keys []metadata.TopicIDPartition) (topics []shareOffsetsTopic) {
	for _, key := range keys {
		topic := image.Topic(key.Topic)
		if topic == nil || c.hidesTopic(topic.Name) {
			continue
		}
		if n := len(topics); n == 0 || topics[n-1].Topic != topic.Name {
			topics = append(topics, shareOffsetsTopic{Topic: topic.Name})
		}
		last := &topics[len(topics)-1]
		last.Partitions = append(last.Partitions, key.Partition)
	}
	return topics
}

// readableTopic returns the ID of a topic that the caller may read.
func readableTopic(c *caller, image *metadata.Image, name string) (id metadata.TopicID, err error) {
	if err := c.authorize(opRead, auth.Topic(name)); err != nil {
		return id, err
	}
	topic := image.TopicNamed(name)
	if topic == nil {
		return id, kerr.UnknownTopicOrPartition
	}
	return topic.ID, nil
}

func (h *shareHandler) alterShareOffsets(ctx context.Context, c *caller, request *kmsg.AlterShareGroupOffsetsRequest) *kmsg.AlterShareGroupOffsetsResponse {
	refuse := func(err error) *kmsg.AlterShareGroupOffsetsResponse {
		return &kmsg.AlterShareGroupOffsetsResponse{ErrorCode: kafkaerr.Code(err), ErrorMessage: kafkaerr.Message(err)}
	}
	if err := h.authorizeShareGroup(c, opRead, request.GroupID); err != nil {
		return refuse(err)
	}
	response, image, offsets := &kmsg.AlterShareGroupOffsetsResponse{}, h.image(), map[metadata.TopicIDPartition]int64{}
	for _, asked := range request.Topics {
		id, topicErr := readableTopic(c, image, asked.Topic)
		result := kmsg.AlterShareGroupOffsetsResponseTopic{Topic: asked.Topic, TopicID: id}
		for _, p := range asked.Partitions {
			key, err := metadata.TopicIDPartition{Topic: id, Partition: p.Partition}, topicErr
			switch {
			case image.Partition(key) == nil:
				err = cmp.Or(err, error(kerr.UnknownTopicOrPartition))
			case p.StartOffset < -1:
				err = kafkaerr.New(kerr.InvalidRequest, "the start offset is %d, and must be an offset, or -1 to delete it", p.StartOffset)
			default:
				offsets[key] = p.StartOffset
			}
			result.Partitions = append(result.Partitions,
				kmsg.AlterShareGroupOffsetsResponseTopicPartition{Partition: p.Partition, ErrorCode: kafkaerr.Code(err), ErrorMessage: kafkaerr.Message(err)})
		}
		response.Topics = append(response.Topics, result)
	}
	if err := c.beginOffsetChanges(ctx, h.groups, request.GroupID, func(group.Offsets) group.Offsets { return offsets }); err != nil {
		return refuse(err)
	}
	if err := c.warnIfOverLimit(h.groups.ResetShareOffsets(ctx, request.GroupID, offsets)); err != nil {
		return refuse(err)
	}
	return response
}

func (h *shareHandler) deleteShareOffsets(ctx context.Context, c *caller, request *kmsg.DeleteShareGroupOffsetsRequest) *kmsg.DeleteShareGroupOffsetsResponse {
	refuse := func(err error) *kmsg.DeleteShareGroupOffsetsResponse {
		return &kmsg.DeleteShareGroupOffsetsResponse{ErrorCode: kafkaerr.Code(err), ErrorMessage: kafkaerr.Message(err)}
	}
	if err := h.authorizeShareGroup(c, opDelete, request.GroupID); err != nil {
		return refuse(err)
	}
	response, image, topics := &kmsg.DeleteShareGroupOffsetsResponse{}, h.image(), map[metadata.TopicID]bool{}
	for _, asked := range request.Topics {
		id, err := readableTopic(c, image, asked.Topic)
		topics[id] = err == nil
		response.Topics = append(response.Topics,
			kmsg.DeleteShareGroupOffsetsResponseTopic{Topic: asked.Topic, TopicID: id, ErrorCode: kafkaerr.Code(err), ErrorMessage: kafkaerr.Message(err)})
	}
	err := c.beginOffsetChanges(ctx, h.groups, request.GroupID, func(before group.Offsets) group.Offsets {
		return removals(before, func(key metadata.TopicIDPartition) bool { return topics[key.Topic] })
	})
	if err != nil {
		return refuse(err)
	}
	deleted, err := h.groups.DeleteShareOffsets(ctx, request.GroupID, topics)
	if err != nil {
		return refuse(err)
	}
	for i := range response.Topics {
		if t := &response.Topics[i]; t.ErrorCode == 0 && !deleted[t.TopicID] {
			t.ErrorCode, t.ErrorMessage = kerr.UnknownTopicOrPartition.Code, new("the share group has no offsets for this topic")
			t.TopicID = metadata.TopicID{}
		}
	}
	return response
}
