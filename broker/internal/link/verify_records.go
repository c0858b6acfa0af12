package link

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
)

// catchUpWait is how long a comparison waits for the records that the source had when it began.
const catchUpWait = 5 * time.Second

// comparePartition returns how many records it has compared, and as its error the first difference.
func (r *runner) comparePartition(ctx context.Context, topic *metadata.Topic, state *metadata.Partition, at sourceTopic) (int64, error) {
	leader, err := r.service.Replicas.Leader(ctx, state.Key, -1)
	if err != nil {
		return 0, fmt.Errorf("not compared: %w", err)
	}
	located, err := at.locate(state.Key.Partition, topic.Mirror.SourceID)
	if err != nil {
		return 0, err
	}
	name := topicPartition{topic.Name, state.Key.Partition}
	listOffset := func(which int64) listedOffset { return r.source.offsets(ctx, []topicPartition{name}, which)[name] }
	start, end := listOffset(logStart), listOffset(logEnd)
	if err := cmp.Or(start.err, end.err); err != nil {
		return 0, fmt.Errorf("not compared: %w", err)
	}
	own := r.awaitMirrorEnd(ctx, leader, end.offset)
	from, to := max(start.offset, leader.LogStartOffset()), min(end.offset, own)
	c := comparison{
		memory: r.service.Decompression, compacted: leader.Settings().Compact, from: from, to: to,
		read: [2]func(int64) ([]byte, error){
			mirrorSide: func(offset int64) ([]byte, error) {
				return readLocal(leader, offset, leader.HighWatermark(), maxFetchBytes)
			},
			sourceSide: func(offset int64) ([]byte, error) {
				return r.source.read(ctx, name, located, offset, time.Now().Add(downloadWait))
			},
		},
		latestEnd: func() int64 {
			return max(leader.HighWatermark(), listOffset(logEnd).offset)
		},
	}
	if err := c.run(); err != nil {
		return c.records, err
	}
	switch {
	case own < end.offset:
		return c.records, fmt.Errorf("the source has the offsets from %d up to %d, which the mirror lacks", own, end.offset)
	case from > start.offset && state.Mirror.ReadOnly() && from > listOffset(logStart).offset:
		return c.records, fmt.Errorf("the source starts at offset %d, and the mirror only at %d", start.offset, from)
	case own > end.offset && own > listOffset(logEnd).offset:
		return c.records, fmt.Errorf("the mirror has the offsets from %d up to %d, which the source lacks", end.offset, own)
	}
	return c.records, r.reportVerified(ctx, leader, state.Mirror)
}

// awaitMirrorEnd returns the offset up to which a partition is a copy. One that is copying gets a while to reach sourceEnd.
func (r *runner) awaitMirrorEnd(ctx context.Context, leader *replication.Leader, sourceEnd int64) int64 {
	if state := leader.Mirror(); !state.ReadOnly() {
		return state.StopOffset
	}
	ctx, cancel := context.WithTimeout(ctx, catchUpWait)
	defer cancel()
	for pause := (notify.Backoff{Limit: 100 * time.Millisecond}); leader.HighWatermark() < sourceEnd && leader.Mirror().Copying() && !r.link.Paused; {
		if !pause.Wait(ctx, nil) {
			break
		}
	}
	return leader.HighWatermark()
}
