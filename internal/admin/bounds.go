package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// logBounds is a partition's log start offset and its high watermark. Either may be Unknown.
type logBounds struct{ start, end int64 }

// These are the timestamps by which ListOffsets asks for the two ends of a log.
const (
	earliestTimestamp = -2
	latestTimestamp   = -1
)

// bounds gives the bounds of each topic's partitions by index, or nil if the partitions could not be
// listed. It leaves out topics that are missing, gives no partitions for those that are hidden from the
// caller, and does not wait for a partition that has no leader. The error is the first reason for an Unknown.
func (c *Client) bounds(ctx context.Context, topics []string) (map[string][]logBounds, error) {
	if len(topics) == 0 {
		return nil, nil
	}
	request := &kmsg.MetadataRequest{}
	for _, topic := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	response, err := request.RequestWith(ctx, c.requestor)
	if err != nil {
		return nil, fmt.Errorf("cannot list the partitions: %w", err)
	}
	bounds, led := map[string][]logBounds{}, map[int32]map[string][]int32{}
	var leaderless error
	for _, topic := range response.Topics {
		switch err := kerr.ErrorForCode(topic.ErrorCode); {
		case errors.Is(err, kerr.UnknownTopicOrPartition), errors.Is(err, kerr.InvalidTopicException):
			continue
		case errors.Is(err, kerr.TopicAuthorizationFailed):
			bounds[*topic.Topic] = nil
			continue
		case err != nil:
			return nil, fmt.Errorf("cannot list the partitions of %q: %w", *topic.Topic, err)
		}
		bounds[*topic.Topic] = slices.Repeat([]logBounds{{Unknown, Unknown}}, len(topic.Partitions))
		for _, p := range topic.Partitions {
			if p.Leader >= 0 {
				if led[p.Leader] == nil {
					led[p.Leader] = map[string][]int32{}
				}
				led[p.Leader][*topic.Topic] = append(led[p.Leader][*topic.Topic], p.Partition)
			} else if leaderless == nil {
				leaderless = fmt.Errorf("partition %d of %q has no leader", p.Partition, *topic.Topic)
			}
		}
	}
	var listing sync.WaitGroup
	var startErr error
	listing.Go(func() {
		startErr = c.listOffsets(ctx, led, earliestTimestamp, bounds, func(b *logBounds, offset int64) { b.start = offset })
	})
	endErr := c.listOffsets(ctx, led, latestTimestamp, bounds, func(b *logBounds, offset int64) { b.end = offset })
	listing.Wait()
	return bounds, cmp.Or(leaderless, endErr, startErr)
}

// askLeaders sends ListOffsets for the partitions that each broker leads.
func (c *Client) askLeaders(ctx context.Context, led map[int32]map[string][]int32, timestamp int64) []kgo.ResponseShard {
	build := func(partitions map[string][]int32) kmsg.Request {
		request := kmsg.NewPtrListOffsetsRequest()
		for name, indexes := range partitions {
			topic := kmsg.ListOffsetsRequestTopic{Topic: name}
			for _, index := range indexes {
				p := kmsg.NewListOffsetsRequestTopicPartition()
				p.Partition, p.Timestamp = index, timestamp
				topic.Partitions = append(topic.Partitions, p)
			}
			request.Topics = append(request.Topics, topic)
		}
		return request
	}
	if c.isBound() || len(led) == 0 {
		return toBrokers(ctx, c.kafka, led, build)
	}
	all := map[string][]int32{}
	for _, partitions := range led {
		for topic, indexes := range partitions {
			all[topic] = append(all[topic], indexes...)
		}
	}
	return c.kafka.RequestSharded(ctx, build(all))
}

// listOffsets sends one request to each leader, and stores each answer in bounds through set.
func (c *Client) listOffsets(ctx context.Context, led map[int32]map[string][]int32, timestamp int64, bounds map[string][]logBounds, set func(*logBounds, int64)) (failure error) {
	for _, shard := range c.askLeaders(ctx, led, timestamp) {
		if shard.Err != nil {
			failure = cmp.Or(failure, fmt.Errorf("a leader has not given its offsets: %w", shard.Err))
			continue
		}
		for _, topic := range shard.Resp.(*kmsg.ListOffsetsResponse).Topics {
			for _, p := range topic.Partitions {
				logs, err := bounds[topic.Topic], kerr.ErrorForCode(p.ErrorCode)
				if err == nil && p.Partition >= 0 && int(p.Partition) < len(logs) {
					set(&logs[p.Partition], p.Offset)
				} else if failure == nil {
					failure = fmt.Errorf("partition %d of %q: %w", p.Partition, topic.Topic, cmp.Or(err, errUnanswered))
				}
			}
		}
	}
	return failure
}
