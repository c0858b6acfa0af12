package operations

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
)

// Span holds the start and end offsets of a partition, and the offset that a Position resolves to.
type Span struct {
	Start, At, End int64
}

// Locate finds a position in the chosen partitions of a topic, or in all if none is chosen.
func (c *Cluster) Locate(ctx context.Context, name string, chosen []int32, p Position) (kadm.TopicDetail, map[int32]Span, error) {
	topic, err := c.Topic(ctx, name)
	if err != nil {
		return topic, nil, err
	}
	partitions, err := Partitions(topic, chosen)
	if err != nil {
		return topic, nil, err
	}
	spans, err := c.locate(ctx, name, partitions, p)
	for kerr.IsRetriable(err) { // a leader is being elected
		select {
		case <-ctx.Done():
			return topic, nil, err
		case <-time.After(RetryPause):
		}
		again, newer := c.locate(ctx, name, partitions, p)
		if newer == nil || ctx.Err() == nil { // the timeout says less than the error before it
			spans, err = again, newer
		}
	}
	return topic, spans, err
}

func (c *Cluster) locate(ctx context.Context, topic string, partitions []int32, p Position) (map[int32]Span, error) {
	starts, startErr := c.Admin.ListStartOffsets(ctx, topic)
	times, timeErr := starts, startErr
	if p.kind == atTime {
		times, timeErr = c.Admin.ListOffsetsAfterMilli(ctx, p.value, topic)
	}
	// The ends are listed last, so that they are not below the others.
	ends, endErr := c.Admin.ListEndOffsets(ctx, topic)
	spans := make(map[int32]Span, len(partitions))
	for _, partition := range partitions {
		start, at, end := Listed(starts, topic, partition), Listed(times, topic, partition), Listed(ends, topic, partition)
		if start == nil || at == nil || end == nil {
			cause := firstCause(startErr, timeErr, endErr, starts.Error(), times.Error(), ends.Error(), errNoAnswer)
			return nil, fmt.Errorf("cannot get the offsets of partition %d of %q: %w", partition, topic, cause)
		}
		span := Span{*start, *at, *end}
		switch p.kind {
		case beforeEnd:
			span.At = max(span.Start, span.End-p.value)
		case atOffset:
			if span.At = p.value; span.At < span.Start || span.At > span.End {
				return nil, Invalid("offset %d is outside partition %d of %q, which starts at %d and ends at %d; --partition chooses partitions",
					span.At, partition, topic, span.Start, span.End)
			}
		}
		spans[partition] = span
	}
	return spans, nil
}

var errNoAnswer = errors.New("its leader did not answer")

// firstCause picks the first error, without the account of how a request was split among brokers.
func firstCause(errs ...error) error {
	err := cmp.Or(errs...)
	if split, ok := errors.AsType[*kadm.ShardErrors](err); ok {
		return split.Errs[0].Err
	}
	return err
}

// Listed is the offset that a partition's leader gave, or nil.
func Listed(offsets kadm.ListedOffsets, topic string, partition int32) *int64 {
	if listed, found := offsets.Lookup(topic, partition); found && listed.Err == nil {
		return &listed.Offset
	}
	return nil
}

// Bounds lists the start and end offsets that can be had without a long wait, so that a report
// still comes out while a partition is offline. Its error is a warning about the rest.
func (c *Cluster) Bounds(ctx context.Context, topics ...string) (starts, ends kadm.ListedOffsets, warning error) {
	if len(topics) == 0 {
		return nil, nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, c.Timeout/6)
	defer cancel()
	var listing sync.WaitGroup
	var startErr, endErr error
	listing.Go(func() { starts, startErr = c.Admin.ListStartOffsets(ctx, topics...) })
	ends, endErr = c.Admin.ListEndOffsets(ctx, topics...)
	listing.Wait()
	if err := firstCause(startErr, endErr, starts.Error(), ends.Error()); err != nil {
		warning = errors.Join(fmt.Errorf("some offsets are unknown: %w", err), c.Unreachable())
	}
	return starts, ends, warning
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
