package records

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/admin"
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
			p.failure = admin.ErrNoLeader
		} else {
			byLeader[r.leaders[index]] = append(byLeader[r.leaders[index]], p)
		}
	}
	var asking sync.WaitGroup
	for _, partitions := range byLeader {
		asking.Go(func() { r.locateOn(ctx, partitions) })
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

func (r *reader) locateOn(ctx context.Context, partitions []*partition) {
	list := func(timestamp int64, committed bool, which []*partition, set func(*partition, int64)) {
		r.listOffsets(ctx, admin.OffsetQuery{Timestamp: timestamp, Committed: committed}, which, set)
	}
	list(admin.Earliest, false, partitions, func(p *partition, offset int64) { p.start = offset })
	list(admin.Latest, false, partitions, func(p *partition, offset int64) { p.highWatermark = offset })
	// This comes second, so that a write between the two does not look like an open transaction.
	list(admin.Latest, true, partitions, func(p *partition, offset int64) { p.end, p.highWatermark = offset, max(offset, p.highWatermark) })
	if r.origin.kind == atTime {
		toPlace := slices.DeleteFunc(slices.Clone(partitions), func(p *partition) bool { return p.state == placed })
		list(r.origin.value, true, toPlace, func(p *partition, offset int64) {
			if p.at = offset; offset < 0 { // No record is that late.
				p.at = p.end
			}
		})
	}
	for _, p := range partitions {
		if p.failure == nil {
			r.clampPlace(p)
		}
	}
}

// clampPlace puts a partition's place within its bounds.
func (r *reader) clampPlace(p *partition) {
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
func (r *reader) listOffsets(ctx context.Context, query admin.OffsetQuery, partitions []*partition, set func(*partition, int64)) {
	asked := slices.DeleteFunc(slices.Clone(partitions), func(p *partition) bool { return p.failure != nil })
	led := make([]admin.LedPartition, len(asked))
	for i, p := range asked {
		led[i] = admin.LedPartition{Topic: r.name, Index: p.index, Leader: r.leaders[p.index]}
	}
	ctx, cancel := context.WithTimeout(ctx, leaderTimeout)
	defer cancel()
	for i, answer := range query.Ask(ctx, r.broker, led) {
		if asked[i].failure = answer.Err; answer.Err == nil {
			set(asked[i], answer.Offset)
		}
	}
}
