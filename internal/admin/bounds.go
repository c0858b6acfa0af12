package admin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/notify"
)

// LogBounds is a partition's log start offset and its high watermark. Err says why one of them is Unknown.
type LogBounds struct {
	Start, End int64
	Err        error
}

// Bounds has the bounds of each topic's partitions, by index.
type Bounds map[string][]LogBounds

// Of returns a partition's start and end offsets, each of which is nil if it is unknown.
func (b Bounds) Of(topic string, partition int32) (start, end *int64) {
	if int(partition) >= len(b[topic]) {
		return nil, nil
	}
	return Known(b[topic][partition].Start), Known(b[topic][partition].End)
}

// Known returns nil for the negative number by which a broker says that it does not know one.
func Known[Number int32 | int64](number Number) *Number {
	if number < 0 {
		return nil
	}
	return &number
}

// BoundsOf asks the leaders once, and returns the bounds in the order of the partitions. The error is the first among them.
func (c *Client) BoundsOf(ctx context.Context, partitions []LedPartition) (bounds []LogBounds, first error) {
	var starts []ListedOffset
	var listing sync.WaitGroup
	listing.Go(func() { starts = c.ListOffsets(ctx, OffsetQuery{Timestamp: Earliest}, partitions) })
	ends := c.ListOffsets(ctx, OffsetQuery{Timestamp: Latest}, partitions)
	listing.Wait()
	bounds = make([]LogBounds, len(partitions))
	for i, p := range partitions {
		b := LogBounds{starts[i].Offset, ends[i].Offset, cmp.Or(ends[i].Err, starts[i].Err)}
		if b.Err == nil {
			b.End = max(b.Start, b.End) // The start may have passed an end that was read before it.
		} else if first == nil {
			first = p.Failure(b.Err)
		}
		bounds[i] = b
	}
	return bounds, first
}

// Failure names the partition in an error that is about it.
func (p LedPartition) Failure(err error) error {
	if p.Leader < 0 {
		return kafkaerr.New(kerr.LeaderNotAvailable, "partition %d of %q has no leader", p.Index, p.Topic)
	}
	return fmt.Errorf("partition %d of %q: %w", p.Index, p.Topic, err)
}

// boundsPause is the time between two attempts of Bounds.
const boundsPause = 100 * time.Millisecond

// Bounds returns nil if the partitions could not be listed. It leaves out topics that are missing, gives no partitions
// for those that are hidden from the caller, and does not wait for a partition that has no leader. Until ctx ends, it
// asks again while a leader may be changing, unless the Client is bound to one broker. The error is the first reason
// for an Unknown.
func (c *Client) Bounds(ctx context.Context, topics ...string) (Bounds, error) {
	if len(topics) == 0 {
		return nil, nil
	}
	bounds, err := c.boundsOnce(ctx, topics)
	for !c.isBound() && bounds.mayImprove() && notify.Sleep(ctx, boundsPause, nil) {
		// An attempt that the deadline has cut short knows less than the one before it.
		if again, newer := c.boundsOnce(ctx, topics); again != nil && ctx.Err() == nil {
			bounds, err = again, newer
		}
	}
	return bounds, err
}

func (b Bounds) mayImprove() bool {
	for _, logs := range b {
		if slices.ContainsFunc(logs, func(log LogBounds) bool {
			return kerr.IsRetriable(log.Err) && !errors.Is(log.Err, kerr.LeaderNotAvailable)
		}) {
			return true
		}
	}
	return false
}

func (c *Client) boundsOnce(ctx context.Context, topics []string) (Bounds, error) {
	request := &kmsg.MetadataRequest{}
	for _, topic := range topics {
		request.Topics = append(request.Topics, kmsg.MetadataRequestTopic{Topic: &topic})
	}
	response, err := request.RequestWith(ctx, c.requestor)
	if err != nil {
		return nil, fmt.Errorf("cannot list the partitions: %w", err)
	}
	bounds := Bounds{}
	var led []LedPartition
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
		bounds[*topic.Topic] = slices.Repeat([]LogBounds{{Unknown, Unknown, errUnanswered}}, len(topic.Partitions))
		for _, p := range topic.Partitions {
			if p.Partition >= 0 && int(p.Partition) < len(topic.Partitions) {
				led = append(led, LedPartition{*topic.Topic, p.Partition, p.Leader})
			}
		}
	}
	logs, err := c.BoundsOf(ctx, led)
	for i, p := range led {
		bounds[p.Topic][p.Index] = logs[i]
	}
	return bounds, err
}
