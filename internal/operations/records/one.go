package records

import (
	"context"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/operations"
)

// maxValueBytes bounds the record whose value Value returns.
const maxValueBytes = 16 << 20

// Address names one record.
type Address struct {
	Topic     string `path:"topic"`
	Partition int32  `path:"partition" minimum:"0"`
	Offset    int64  `path:"offset" minimum:"0"`
}

func (a Address) String() string {
	return fmt.Sprintf("offset %d of partition %d of %q", a.Offset, a.Partition, a.Topic)
}

// Get returns one committed record. It is cut if it is larger than a page.
func Get(ctx context.Context, c *operations.Cluster, memory *batch.MemoryLimit, at Address) (Record, error) {
	found, err := readOne(ctx, c, memory, at, pageBytes)
	if err != nil {
		return Record{}, err
	}
	found.record.Topic = at.Topic
	return Record{ToJSON(found.record), found.cut}, nil
}

// Value returns the whole value of one committed record.
func Value(ctx context.Context, c *operations.Cluster, memory *batch.MemoryLimit, at Address) ([]byte, error) {
	found, err := readOne(ctx, c, memory, at, maxValueBytes)
	switch {
	case err != nil:
		return nil, err
	case found.record.Value == nil:
		return nil, operations.NotFound("the record at %s is a tombstone, and has no value", at)
	case found.cut != nil && found.cut.ValueBytes > len(found.record.Value):
		return nil, kafkaerr.New(kerr.MessageTooLarge, "the record at %s is larger than the limit of %d MiB; 'ikada consume' reads it", at, maxValueBytes>>20)
	}
	return found.record.Value, nil
}

func readOne(ctx context.Context, c *operations.Cluster, memory *batch.MemoryLimit, at Address, recordBytes int) (match, error) {
	t, err := lookUp(ctx, c, at.Topic)
	if err != nil {
		return match{}, err
	}
	r, err := newReader(t, memory, Query{From: fmt.Sprint(at.Offset), Partitions: []int32{at.Partition}, Limit: 1}, time.Now())
	if err != nil {
		return match{}, err
	}
	if err := r.locate(ctx); err != nil {
		return match{}, err
	}
	p := r.partitions[0]
	switch {
	case p.failure != nil:
	case at.Offset < p.start || at.Offset >= p.highWatermark:
		return match{}, operations.NotFound("there is no %s, which starts at %d and ends at %d", at, p.start, p.highWatermark)
	case at.Offset >= p.end:
		return match{}, operations.NotFound("%s is hidden by an open transaction at offset %d", at, p.end)
	}
	r.recordBytes, p.end = recordBytes, at.Offset+1
	switch err := r.merge(ctx); {
	case err != nil:
		return match{}, err
	case len(r.taken) > 0:
		return r.taken[0], nil
	case p.failure != nil:
		return match{}, r.ownWarning(p, p.failure)
	}
	return match{}, operations.NotFound("%s has no committed record: it was compacted away or aborted, or it marks the end of a transaction", at)
}
