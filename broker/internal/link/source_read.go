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
)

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
