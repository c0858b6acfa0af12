package records

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

// noEnd is the end of a partition that is followed.
const noEnd = math.MaxInt64

// span is what is to be read of one partition.
type span struct {
	// start is the log's start offset, at is the next offset to read, and end is the first that is not read.
	start, at, end int64
	// heldBack counts the offsets that are not read because a transaction is open at end.
	heldBack int64
}

// interval is what a command line asks for of each partition.
type interval struct {
	from operations.Position
	// last, unless it is nil, takes the place of from, and counts back from the end.
	last  *int64
	until operations.Position
	// follow lets the end be past the records that there are now.
	follow    bool
	committed bool
}

// offsets is what a partition's leader has said. fromTime and untilTime are negative if no record is that late.
type offsets struct{ start, fromTime, untilTime, highWatermark, end int64 }

// span places the interval in one partition.
func (i interval) span(p operations.Partition, o offsets) (span, error) {
	s := span{start: o.start, at: o.start, end: o.end}
	limit := int64(noEnd)
	if offset, given := i.until.AsOffset(); given {
		limit = offset
	} else if _, given := i.until.AsMillis(); given && o.untilTime >= 0 {
		limit = o.untilTime
	}
	present := min(o.end, limit)
	if s.end = present; i.follow {
		s.end = limit
	} else {
		s.heldBack = max(0, min(o.highWatermark, limit)-o.end)
	}
	offset, isOffset := i.from.AsOffset()
	_, isTime := i.from.AsMillis()
	switch {
	case i.last != nil:
		s.at = max(o.start, present-*i.last)
	case isOffset && (offset < o.start || offset > max(o.highWatermark, o.end)):
		return s, fmt.Errorf("offset %d is outside %s, which starts at %d and ends at %d; --partition chooses partitions", offset, p, o.start, o.highWatermark)
	case isOffset:
		s.at = offset
	case isTime && o.fromTime >= 0:
		s.at = o.fromTime
	case isTime, i.from == operations.End:
		s.at = o.end
	}
	return s, nil
}

// located is the outcome of one attempt to place an interval.
type located struct {
	spans map[operations.Partition]span
	// failures has the partitions for which a later attempt may succeed.
	failures map[operations.Partition]error
	// err ends the command.
	err error
}

// locate asks each leader by itself, so that a partition that is offline fails alone, and within the patience.
func locate(ctx context.Context, c *client.Client, i interval, wanted []operations.Partition, patience time.Duration) located {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	byLeader, failures := findLeaders(ctx, c, wanted)
	result := located{spans: map[operations.Partition]span{}, failures: failures}
	found := map[operations.Partition]offsets{}
	var asking sync.WaitGroup
	var mu sync.Mutex
	for leader, partitions := range byLeader {
		asking.Go(func() {
			listed, failed := i.ask(ctx, c, leader, partitions)
			mu.Lock()
			defer mu.Unlock()
			maps.Copy(found, listed)
			maps.Copy(failures, failed)
		})
	}
	asking.Wait()
	for _, p := range slices.SortedFunc(slices.Values(wanted), operations.Partition.Compare) {
		var err error
		if refusal, fromBroker := errors.AsType[*kerr.Error](failures[p]); fromBroker && !refusal.Retriable {
			err = offsetsError(p, failures[p])
		} else if failures[p] == nil {
			result.spans[p], err = i.span(p, found[p])
		}
		result.err = cmp.Or(result.err, err)
	}
	return result
}

func offsetsError(p operations.Partition, cause error) error {
	return fmt.Errorf("cannot get the offsets of %s: %w", p, cause)
}

// findLeaders sorts partitions by their leaders, and says of each other one why it has none.
func findLeaders(ctx context.Context, c *client.Client, partitions []operations.Partition) (map[int32][]operations.Partition, map[operations.Partition]error) {
	request, asked := kmsg.NewPtrMetadataRequest(), map[string]bool{}
	for _, p := range partitions {
		if !asked[p.Topic] {
			asked[p.Topic], request.Topics = true, append(request.Topics, kmsg.MetadataRequestTopic{Topic: &p.Topic})
		}
	}
	byLeader, failures := map[int32][]operations.Partition{}, map[operations.Partition]error{}
	if len(partitions) == 0 {
		return byLeader, failures
	}
	leaders := map[operations.Partition]int32{}
	response, err := request.RequestWith(ctx, c)
	if err == nil {
		for _, topic := range response.Topics {
			for _, p := range topic.Partitions {
				leaders[operations.Partition{Topic: *cmp.Or(topic.Topic, new("")), Index: p.Partition}] = p.Leader
			}
		}
	}
	for _, p := range partitions {
		switch leader, listed := leaders[p]; {
		case !listed:
			failures[p] = cmp.Or(err, error(kerr.UnknownTopicOrPartition))
		case leader < 0:
			failures[p] = kerr.LeaderNotAvailable
		default:
			byLeader[leader] = append(byLeader[leader], p)
		}
	}
	return byLeader, failures
}

// ask gets the offsets of the partitions that one broker leads.
func (i interval) ask(ctx context.Context, c *client.Client, leader int32, partitions []operations.Partition) (map[operations.Partition]offsets, map[operations.Partition]error) {
	found, failures := map[operations.Partition]offsets{}, map[operations.Partition]error{}
	list := func(timestamp int64, committed bool) map[operations.Partition]int64 {
		led, listed := make([]admin.LedPartition, len(partitions)), map[operations.Partition]int64{}
		for n, p := range partitions {
			led[n] = admin.LedPartition{Topic: p.Topic, Index: p.Index, Leader: leader}
		}
		for n, answer := range c.Ikada.ListOffsets(ctx, admin.OffsetQuery{Timestamp: timestamp, Committed: committed}, led) {
			if answer.Err != nil {
				failures[partitions[n]] = answer.Err
			} else {
				listed[partitions[n]] = answer.Offset
			}
		}
		partitions = slices.Collect(maps.Keys(listed))
		return listed
	}
	listAt := func(position operations.Position) map[operations.Partition]int64 {
		if millis, isTime := position.AsMillis(); isTime {
			return list(millis, false)
		}
		return nil
	}
	starts := list(admin.Earliest, false)
	fromTimes := listAt(i.from)
	// The ends are listed after the places to start at, so that they are not below those.
	marks := list(admin.Latest, false)
	ends := marks
	if i.committed { // This comes second, so that a write between the two does not look like an open transaction.
		ends = list(admin.Latest, true)
	}
	// This comes last, so that it covers every record below the end.
	untilTimes := listAt(i.until)
	for _, p := range partitions {
		found[p] = offsets{starts[p], fromTimes[p], untilTimes[p], marks[p], ends[p]}
	}
	return found, failures
}
