package records

import (
	"context"
	"maps"
	"sync"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/operations"
)

// cursors knows how far each partition has been read, and which are this reader's to read.
// A group's callbacks change it from other goroutines.
type cursors struct {
	mu      sync.Mutex
	spans   map[int32]operations.Span // At is the next offset; End is where the topic ended at first
	owned   map[int32]bool
	settled bool // owned is a whole assignment, with no rebalance under way
}

func newCursors(spans map[int32]operations.Span) *cursors {
	return &cursors{spans: spans, owned: map[int32]bool{}}
}

// ownAll returns where each partition starts, for reading without a group.
func (c *cursors) ownAll() map[int32]kgo.Offset {
	offsets := map[int32]kgo.Offset{}
	for partition, span := range c.spans {
		offsets[partition], c.owned[partition] = kgo.NewOffset().At(span.At), true
	}
	c.settled = true
	return offsets
}

// assigned settles an assignment that adds nothing. One that does is settled by resume, which follows.
func (c *cursors) assigned(_ context.Context, _ *kgo.Client, added map[string][]int32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.settled = true
	for _, partitions := range added {
		c.settled = c.settled && len(partitions) == 0
	}
}

func (c *cursors) revoked(_ context.Context, _ *kgo.Client, topics map[string][]int32) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, partitions := range topics {
		for _, partition := range partitions {
			delete(c.owned, partition)
		}
	}
	c.settled = false
}

// resume starts each newly assigned partition at the group's offset, or else at the reader's own.
func (c *cursors) resume(_ context.Context, topics map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, offsets := range topics {
		for partition, offset := range offsets {
			span := c.spans[partition]
			if committed := offset.EpochOffset().Offset; committed >= 0 {
				span.At = max(committed, span.Start)
			}
			c.spans[partition], offsets[partition] = span, kgo.NewOffset().At(span.At)
			c.owned[partition] = true
		}
	}
	c.settled = true
	return topics, nil
}

// advance moves a partition's cursor to next, and returns the partition's first end.
func (c *cursors) advance(partition int32, next int64) (end int64) {
	c.mu.Lock()
	defer c.mu.Unlock()
	span := c.spans[partition]
	span.At = next
	c.spans[partition] = span
	return span.End
}

// at returns a partition's cursor.
func (c *cursors) at(partition int32) operations.Span {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.spans[partition]
}

// unread returns the assigned partitions that have not reached their end, and whether the assignment
// is complete.
func (c *cursors) unread() (spans map[int32]operations.Span, settled bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	spans = maps.Clone(c.spans)
	maps.DeleteFunc(spans, func(partition int32, span operations.Span) bool { return !c.owned[partition] || span.At >= span.End })
	return spans, c.settled
}
