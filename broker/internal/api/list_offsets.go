package api

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/refusal"
	"github.com/ikada-io/ikada/replication"
	"github.com/ikada-io/ikada/storage"
)

// offsetQueries are the negative timestamps, each with the version that introduced it.
var offsetQueries = map[int64]struct {
	since int16
	find  func(*replication.Leader) (storage.TimedOffset, error)
}{
	-1: {1, (*replication.Leader).Latest},
	-2: {1, (*replication.Leader).Earliest},
	-3: {7, (*replication.Leader).Newest},
	-4: {8, (*replication.Leader).Earliest}, // the earliest on local disks
	-5: {9, nothingTiered},                  // the latest in tiered storage
	-6: {11, nothingTiered},                 // the earliest awaiting upload
}

func nothingTiered(*replication.Leader) (storage.TimedOffset, error) {
	return storage.TimedOffset{Offset: -1, Timestamp: -1, LeaderEpoch: -1}, nil
}

func (s *session) listOffsets(ctx context.Context, request *kmsg.ListOffsetsRequest) *kmsg.ListOffsetsResponse {
	asked := map[namedPartition]int{}
	for _, topic := range request.Topics {
		for _, partition := range topic.Partitions {
			asked[namedPartition{topic.Topic, partition.Partition}]++
		}
	}
	response := kmsg.NewPtrListOffsetsResponse()
	for _, topic := range request.Topics {
		results := kmsg.ListOffsetsResponseTopic{Topic: topic.Topic}
		for _, partition := range topic.Partitions {
			result := kmsg.ListOffsetsResponseTopicPartition{Partition: partition.Partition, Offset: -1, Timestamp: -1, LeaderEpoch: -1}
			if asked[namedPartition{topic.Topic, partition.Partition}] > 1 {
				result.ErrorCode = kerr.InvalidRequest.Code
			} else if found, err := s.findOffset(ctx, request.Version, topic.Topic, partition); err != nil {
				result.ErrorCode = refusal.Code(err)
			} else {
				result.Offset, result.Timestamp, result.LeaderEpoch = found.Offset, found.Timestamp, found.LeaderEpoch
			}
			results.Partitions = append(results.Partitions, result)
		}
		response.Topics = append(response.Topics, results)
	}
	return response
}

func (s *session) findOffset(ctx context.Context, version int16, topic string, p kmsg.ListOffsetsRequestTopicPartition) (storage.TimedOffset, error) {
	find := func(leader *replication.Leader) (storage.TimedOffset, error) { return leader.AtTime(p.Timestamp) }
	if p.Timestamp < 0 {
		query, known := offsetQueries[p.Timestamp]
		if !known || version < query.since {
			return storage.TimedOffset{}, kerr.UnsupportedVersion
		}
		find = query.find
	}
	leader, err := s.leader(ctx, topic, p.Partition, p.CurrentLeaderEpoch)
	if err != nil {
		return storage.TimedOffset{}, err
	}
	found, err := find(leader)
	if version < 5 && errors.Is(err, kerr.OffsetNotAvailable) {
		err = kerr.LeaderNotAvailable
	}
	return found, err
}
