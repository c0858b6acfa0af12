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
	mu    sync.Mutex
	spans map[operations.Partition]span
	// unlocated has the partitions that have no span yet, each with the reason. Nothing is read from them.
	unlocated map[operations.Partition]error
	// added is the span of a partition that a group assigns, and that its topic did not have at first.
	added span
	owned map[operations.Partition]bool
	// settled means that owned is a whole assignment, with no rebalance under way.
	settled bool
}

func newCursors(added span) *cursors {
	return &cursors{spans: map[operations.Partition]span{}, unlocated: map[operations.Partition]error{}, added: added, owned: map[operations.Partition]bool{}}
}

// take adds the partitions that have been located.
func (c *cursors) take(result located) {
	c.mu.Lock()
	defer c.mu.Unlock()
	maps.Copy(c.unlocated, result.failures)
	for p, s := range result.spans {
		c.spans[p] = s
		delete(c.unlocated, p)
	}
}

// ownAll returns where each unfinished partition goes on, for reading without a group.
func (c *cursors) ownAll() map[string]map[int32]kgo.Offset {
	c.mu.Lock()
	defer c.mu.Unlock()
	offsets := map[string]map[int32]kgo.Offset{}
	for p, s := range c.spans {
		if c.owned[p] = true; s.at >= s.end {
			continue
		}
		if offsets[p.Topic] == nil {
			offsets[p.Topic] = map[int32]kgo.Offset{}
		}
		offsets[p.Topic][p.Index] = kgo.NewOffset().At(s.at)
	}
	for p := range c.unlocated {
		c.owned[p] = true
	}
	c.settled = true
	return offsets
}

// disown is for a new member of the group, which has no assignment yet.
func (c *cursors) disown() {
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.owned)
	c.settled = false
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
	for topic, partitions := range topics {
		for _, index := range partitions {
			delete(c.owned, operations.Partition{Topic: topic, Index: index})
		}
	}
	c.settled = false
}

// resume starts each newly assigned partition at the group's offset, or else at the reader's own.
func (c *cursors) resume(_ context.Context, topics map[string]map[int32]kgo.Offset) (map[string]map[int32]kgo.Offset, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for topic, offsets := range topics {
		for index, offset := range offsets {
			p := operations.Partition{Topic: topic, Index: index}
			if c.owned[p] = true; c.unlocated[p] != nil {
				continue
			}
			s, known := c.spans[p]
			if !known {
				s = c.added
			}
			if committed := offset.EpochOffset().Offset; committed >= 0 {
				s.at = max(committed, s.start)
			}
			c.spans[p], offsets[index] = s, kgo.NewOffset().At(s.at)
		}
	}
	c.settled = true
	return topics, nil
}

// at returns a partition's span, which is empty if it has not been located.
func (c *cursors) at(p operations.Partition) span {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.spans[p]
}

// advance moves a partition's cursor to next.
func (c *cursors) advance(p operations.Partition, next int64) {
	c.update(p, func(s *span) { s.at = next })
}

// endAt lowers a partition's end.
func (c *cursors) endAt(p operations.Partition, end int64) {
	c.update(p, func(s *span) { s.end = min(s.end, end) })
}

func (c *cursors) update(p operations.Partition, change func(*span)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if s, known := c.spans[p]; known {
		change(&s)
		c.spans[p] = s
	}
}

// remainder is what a reader has left to do, in the partitions that are its own.
type remainder struct {
	unread    map[operations.Partition]span
	unlocated map[operations.Partition]error
	settled   bool
}

func (c *cursors) remainder() remainder {
	c.mu.Lock()
	defer c.mu.Unlock()
	left := remainder{map[operations.Partition]span{}, map[operations.Partition]error{}, c.settled}
	for p := range c.owned {
		if s := c.spans[p]; s.at < s.end {
			left.unread[p] = s
		} else if err := c.unlocated[p]; err != nil {
			left.unlocated[p] = err
		}
	}
	return left
}
