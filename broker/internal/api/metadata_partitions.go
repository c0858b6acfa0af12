package api

import (
	"context"
	"iter"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// describeTopicPartitions returns one page of partitions, in the order of their topics' names (KIP-966). It
// seeks to the cursor, so its cost depends on the request and the page, and on the hidden topics in between.
func (h *metadataHandler) describeTopicPartitions(_ context.Context, c *caller, request *kmsg.DescribeTopicPartitionsRequest) *kmsg.DescribeTopicPartitionsResponse {
	response := kmsg.NewPtrDescribeTopicPartitionsResponse()
	var cursor kmsg.DescribeTopicPartitionsRequestCursor
	if request.Cursor != nil {
		cursor = *request.Cursor
	}
	names := make([]string, len(request.Topics))
	for i, topic := range request.Topics {
		names[i] = topic.Topic
	}
	if request.Cursor != nil && (cursor.Partition < 0 || len(names) > 0 && !slices.Contains(names, cursor.Topic)) {
		for _, name := range names {
			response.Topics = append(response.Topics, topicWithError(name, kerr.InvalidRequest))
		}
		return response
	}

	image := h.image()
	topics := visibleTopicsFrom(c, image, cursor.Topic)
	var denied []kmsg.DescribeTopicPartitionsResponseTopic
	if len(names) > 0 {
		slices.Sort(names)
		first, _ := slices.BinarySearch(names, cursor.Topic)
		topics = slices.Values(filterAllowed(slices.Compact(names[first:]),
			func(name string) error { return c.authorize(opDescribe, auth.Topic(name)) },
			func(name string, err error) { denied = append(denied, topicWithError(name, err)) }))
	}
	// A page has at least one partition, so that paging ends.
	room := max(1, min(int(request.ResponsePartitionLimit), int(config.MaxPartitionsInPage.Get(h.settings()))))
	for name := range topics {
		if room == 0 {
			response.NextCursor = &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: name}
			break
		}
		first := int32(0)
		if name == cursor.Topic {
			first = cursor.Partition
		}
		result, more := describeTopicFrom(c, image, name, first, room)
		response.Topics = append(response.Topics, result)
		if more {
			response.NextCursor = &kmsg.DescribeTopicPartitionsResponseNextCursor{Topic: name, Partition: first + int32(room)}
			break
		}
		room -= len(result.Partitions)
	}
	response.Topics = append(response.Topics, denied...)
	return response
}

// visibleTopicsFrom lists the names, from first on, of the topics that the caller may describe.
func visibleTopicsFrom(c *caller, image *metadata.Image, first string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for topic := range image.TopicsFrom(first) {
			if !c.hidesTopic(topic.Name) && !yield(topic.Name) {
				return
			}
		}
	}
}

func topicWithError(name string, err error) kmsg.DescribeTopicPartitionsResponseTopic {
	result := kmsg.NewDescribeTopicPartitionsResponseTopic()
	result.Topic, result.ErrorCode = &name, kafkaerr.Code(err)
	return result
}

// describeTopicFrom describes up to limit partitions of a topic, and reports whether more follow.
func describeTopicFrom(c *caller, image *metadata.Image, name string, first int32, limit int) (result kmsg.DescribeTopicPartitionsResponseTopic, more bool) {
	result = kmsg.DescribeTopicPartitionsResponseTopic{
		Topic: &name, IsInternal: internaltopic.IsAt(name, image.Cluster().Level), AuthorizedOperations: c.allowedOperations(auth.Topic(name)),
	}
	topic := image.TopicNamed(name)
	if topic == nil {
		result.ErrorCode = kafkaerr.Code(unknownTopic(name))
		return result, false
	}
	result.TopicID = topic.ID
	unlisted := func(broker int32) bool {
		_, listed := c.endpoint(image.Broker(broker))
		return !listed
	}
	for p := range image.PartitionsFrom(metadata.TopicIDPartition{Topic: topic.ID, Partition: first}) {
		if len(result.Partitions) == limit {
			return result, true
		}
		// The lists of eligible replicas may be null on the wire, but Java's admin client fails on that.
		described := kmsg.DescribeTopicPartitionsResponseTopicPartition{
			Partition: p.Key.Partition, LeaderID: p.Leader, LeaderEpoch: p.LeaderEpoch, Replicas: p.Replicas, ISR: p.ISR,
			EligibleLeaderReplicas: append([]int32{}, p.ELR...), LastKnownELR: []int32{}, OfflineReplicas: offlineReplicas(p, unlisted),
		}
		for _, replica := range p.LastKnownELR {
			described.LastKnownELR = append(described.LastKnownELR, replica.Broker)
		}
		if unlisted(p.Leader) {
			described.LeaderID = metadata.NoBroker
		}
		result.Partitions = append(result.Partitions, described)
	}
	return result, false
}
