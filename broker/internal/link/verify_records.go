package link

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/admin"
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
	start, end := r.source.offsets(ctx, []topicPartition{name}, logStart)[name], r.source.offsets(ctx, []topicPartition{name}, logEnd)[name]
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
			return max(leader.HighWatermark(), r.source.offsets(ctx, []topicPartition{name}, logEnd)[name].offset)
		},
	}
	if err := c.run(); err != nil {
		return c.records, err
	}
	switch {
	case own < end.offset:
		return c.records, fmt.Errorf("the source has the offsets from %d up to %d, which the mirror lacks", own, end.offset)
	case from > start.offset && state.Mirror.ReadOnly() && from > r.source.offsets(ctx, []topicPartition{name}, logStart)[name].offset:
		return c.records, fmt.Errorf("the source starts at offset %d, and the mirror only at %d", start.offset, from)
	case own > end.offset && own > r.source.offsets(ctx, []topicPartition{name}, logEnd)[name].offset:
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

// downloadWait is how long a comparison or a plan waits for records that the source must get from its object store.
const downloadWait = 20 * time.Second

// read returns the source's whole batches from an offset on, or none at its end. It waits for a download until giveUp.
func (s *source) read(ctx context.Context, name topicPartition, at *kmsg.MetadataResponseTopicPartition, offset int64, giveUp time.Time) ([]byte, error) {
	position := admin.FetchPosition{Leader: s, Topic: name.topic, Partition: name.partition, Offset: offset}
	answer, err := position.Await(ctx, giveUp, func() (kmsg.FetchResponseTopicPartition, error) {
		return s.fetchUnthrottled(ctx, name, at, offset)
	})
	if errors.Is(err, admin.ErrNotDownloaded) || errors.Is(err, admin.ErrDownloadFailed) {
		return nil, fmt.Errorf("at the source, %w", err)
	} else if err != nil {
		return nil, err
	}
	return wholeBatches(answer.RecordBatches)
}

// fetchUnthrottled repeats a fetch for as long as a quota holds its records back.
func (s *source) fetchUnthrottled(
	ctx context.Context, name topicPartition, at *kmsg.MetadataResponseTopicPartition, offset int64,
) (answer kmsg.FetchResponseTopicPartition, _ error) {
	for pause := time.Duration(0); notify.Sleep(ctx, pause, nil); {
		request := kmsg.NewPtrFetchRequest()
		request.MaxBytes = maxFetchBytes
		request.Topics = []kmsg.FetchRequestTopic{{
			Topic: name.topic, Partitions: []kmsg.FetchRequestTopicPartition{fetchPartition(name.partition, at.LeaderEpoch, offset, maxFetchBytes)},
		}}
		response, err := s.fetch(ctx, at.Leader, request, false)
		if err != nil {
			return answer, err
		}
		if len(response.Topics) == 1 && len(response.Topics[0].Partitions) == 1 {
			answer = response.Topics[0].Partitions[0]
		}
		if code := cmp.Or(response.ErrorCode, answer.ErrorCode); code != 0 {
			return answer, sourceError(code)
		}
		if pause = time.Duration(response.ThrottleMillis) * time.Millisecond; len(answer.RecordBatches) > 0 || pause == 0 {
			return answer, nil
		}
	}
	return answer, ctx.Err()
}
