package operations

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/notify"
)

// Span holds the start and end offsets of a partition, and the offset that a Position resolves to.
type Span struct {
	Start, At, End int64
}

// Locate finds a position in the chosen partitions of a topic, or in all if none is chosen.
func (c *Cluster) Locate(ctx context.Context, name string, chosen []int32, p Position) (map[int32]Span, error) {
	spans, err := c.locate(ctx, name, chosen, p)
	for kerr.IsRetriable(err) && notify.Sleep(ctx, RetryPause, nil) { // A leader is being elected.
		again, newer := c.locate(ctx, name, chosen, p)
		if newer == nil || ctx.Err() == nil { // The timeout says less than the error before it.
			spans, err = again, newer
		}
	}
	return spans, err
}

func (c *Cluster) locate(ctx context.Context, name string, chosen []int32, p Position) (map[int32]Span, error) {
	topic, err := c.Topic(ctx, name)
	if err != nil {
		return nil, err
	}
	partitions, err := Partitions(topic, chosen)
	if err != nil {
		return nil, err
	}
	return c.Spans(ctx, topic, partitions, p)
}

// Spans is one attempt of Locate. It asks only the leaders of the given partitions. A position that is an offset may be
// outside the log.
func (c *Cluster) Spans(ctx context.Context, topic kadm.TopicDetail, partitions []int32, p Position) (map[int32]Span, error) {
	led := make([]admin.LedPartition, len(partitions))
	for i, index := range partitions {
		led[i] = admin.LedPartition{Topic: topic.Topic, Index: index, Leader: topic.Partitions[index].Leader}
	}
	// The ends come before the search by time, so that a record that is written between the two is not passed over.
	logs, err := c.Ikada.BoundsOf(ctx, led)
	if err != nil {
		return nil, fmt.Errorf("cannot get the offsets: %w", err)
	}
	var found []admin.ListedOffset
	if p.kind == atTime {
		found = c.Ikada.ListOffsets(ctx, admin.OffsetQuery{Timestamp: p.value}, led)
	}
	spans := make(map[int32]Span, len(partitions))
	for i, log := range logs {
		span := Span{log.Start, log.Start, log.End}
		switch {
		case p.kind == beforeEnd:
			span.At = max(span.Start, span.End-p.value)
		case p.kind == atOffset:
			span.At = p.value
		case p.kind == atStart:
		case found[i].Err != nil:
			return nil, fmt.Errorf("cannot get the offsets: %w", led[i].Failure(found[i].Err))
		case found[i].Offset < 0: // No record is that late.
			span.At = span.End
		default:
			span.At = min(max(found[i].Offset, span.Start), span.End)
		}
		spans[partitions[i]] = span
	}
	return spans, nil
}

// Bounds lists the start and end offsets that can be had without a long wait, so that a report
// still comes out while a partition is offline. Its error is a warning about the rest.
func (c *Cluster) Bounds(ctx context.Context, topics ...string) (bounds admin.Bounds, warning error) {
	ctx, cancel := context.WithTimeout(ctx, c.StepTimeout())
	defer cancel()
	bounds, err := c.Ikada.Bounds(ctx, topics...)
	if err != nil {
		warning = errors.Join(fmt.Errorf("some offsets are unknown: %w", err), c.Unreachable())
	}
	return bounds, warning
}

// Committed returns a group's committed offsets, by topic and partition.
func (c *Cluster) Committed(ctx context.Context, group string) (map[string]map[int32]int64, error) {
	responses, err := c.Admin.FetchOffsets(ctx, group)
	if err = cmp.Or(err, responses.Error()); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, fmt.Errorf("cannot get the offsets of group %q: %w", group, err)
	}
	committed := map[string]map[int32]int64{}
	responses.Each(func(o kadm.OffsetResponse) {
		if o.At < 0 {
			return
		}
		if committed[o.Topic] == nil {
			committed[o.Topic] = map[int32]int64{}
		}
		committed[o.Topic][o.Partition] = o.At
	})
	return committed, nil
}
