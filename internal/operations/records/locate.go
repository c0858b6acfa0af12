package records

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// These are the special timestamps of ListOffsets, and the isolation levels.
const (
	latest, earliest               = -1, -2
	readUncommitted, readCommitted = 0, 1
)

// locate finds the bounds of each partition, and the places that the cursor lacks.
func (r *reader) locate(ctx context.Context) error {
	byLeader := map[int32][]*partition{}
	for index, place := range r.places {
		if place.state == leftOut {
			continue
		}
		p := &partition{index: int32(index), place: place}
		if r.partitions = append(r.partitions, p); r.leaders[index] < 0 {
			p.failure = errNoLeader
		} else {
			byLeader[r.leaders[index]] = append(byLeader[r.leaders[index]], p)
		}
	}
	var asking sync.WaitGroup
	for leader, partitions := range byLeader {
		asking.Go(func() { r.locateOn(ctx, leader, partitions) })
	}
	asking.Wait()
	return cmp.Or(ctx.Err(), r.denial(r.partitions))
}

// denial returns the error for a user who may not read the topic, which is no fault of one partition.
func (r *reader) denial(partitions []*partition) error {
	if slices.ContainsFunc(partitions, func(p *partition) bool { return errors.Is(p.failure, kerr.TopicAuthorizationFailed) }) {
		return fmt.Errorf("cannot read topic %q: %w", r.name, kerr.TopicAuthorizationFailed)
	}
	return nil
}

func (r *reader) locateOn(ctx context.Context, leader int32, partitions []*partition) {
	list := func(timestamp int64, isolation int8, which []*partition, set func(*partition, int64)) {
		r.listOffsets(ctx, leader, timestamp, isolation, which, set)
	}
	list(earliest, readUncommitted, partitions, func(p *partition, offset int64) { p.start = offset })
	list(latest, readUncommitted, partitions, func(p *partition, offset int64) { p.highWatermark = offset })
	// This comes second, so that a write between the two does not look like an open transaction.
	list(latest, readCommitted, partitions, func(p *partition, offset int64) { p.end, p.highWatermark = offset, max(offset, p.highWatermark) })
	if r.origin.kind == atTime {
		toPlace := slices.DeleteFunc(slices.Clone(partitions), func(p *partition) bool { return p.state == placed })
		list(r.origin.value, readCommitted, toPlace, func(p *partition, offset int64) {
			if p.at = offset; offset < 0 { // No record is that late.
				p.at = p.end
			}
		})
	}
	for _, p := range partitions {
		if p.failure == nil {
			r.settle(p)
		}
	}
}

// settle puts a partition's place within its bounds.
func (r *reader) settle(p *partition) {
	switch {
	case p.state == placed && !r.backward:
		p.deleted = max(0, p.start-p.at)
	case p.state == placed:
	case r.origin.kind == atEnd:
		p.at = p.end
	case r.origin.kind == atOffset:
		p.at = r.origin.value
	}
	if p.at = min(p.at, p.highWatermark); r.backward {
		p.at = min(p.at, p.end)
	}
	p.at = max(p.at, p.start)
	p.state, p.located, p.first = placed, true, p.at
}

// listOffsets calls set with the offset of each partition that has not failed, or else gives it its failure.
func (r *reader) listOffsets(ctx context.Context, leader int32, timestamp int64, isolation int8, partitions []*partition, set func(*partition, int64)) {
	asked, waiting := kmsg.ListOffsetsRequestTopic{Topic: r.name}, map[int32]*partition{}
	for _, p := range partitions {
		if p.failure == nil {
			one := kmsg.NewListOffsetsRequestTopicPartition()
			one.Partition, one.Timestamp = p.index, timestamp
			asked.Partitions, waiting[p.index] = append(asked.Partitions, one), p
		}
	}
	if len(waiting) == 0 {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, leaderTimeout)
	defer cancel()
	request := kmsg.NewPtrListOffsetsRequest()
	// A slow object store then fails only the partitions that need it.
	request.TimeoutMillis = int32(leaderTimeout.Milliseconds() * 3 / 4)
	request.IsolationLevel, request.Topics = isolation, []kmsg.ListOffsetsRequestTopic{asked}
	if response, err := request.RequestWith(ctx, r.broker(leader)); err == nil && len(response.Topics) == 1 {
		for _, answer := range response.Topics[0].Partitions {
			if p := waiting[answer.Partition]; p != nil {
				if p.failure = kerr.ErrorForCode(answer.ErrorCode); p.failure == nil {
					set(p, answer.Offset)
				}
				delete(waiting, p.index)
			}
		}
	}
	for _, p := range waiting {
		p.failure = silent(leader)
	}
}
