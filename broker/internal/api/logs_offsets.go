package api

import (
	"context"
	"errors"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/replication"
	"github.com/ikada-io/ikada/storage"
)

// offsetQueries are the special, negative timestamps of ListOffsets, each with the version that introduced it.
var offsetQueries = map[int64]struct {
	since int16
	find  offsetQuery
}{
	-1: {1, latestOffset},
	-2: {1, atAnyIsolation((*replication.Leader).Earliest)},
	-3: {7, (*replication.Leader).MaxTimestamp},
	-4: {8, atAnyIsolation((*replication.Leader).EarliestLocal)},
	-5: {9, atAnyIsolation((*replication.Leader).LatestTiered)},
	-6: {11, atAnyIsolation((*replication.Leader).EarliestPendingUpload)},
}

type offsetQuery func(*replication.Leader, context.Context, replication.Isolation) (storage.TimestampAndOffset, error)

var latestOffset offsetQuery = func(leader *replication.Leader, _ context.Context, isolation replication.Isolation) (storage.TimestampAndOffset, error) {
	return leader.Latest(isolation)
}

func atAnyIsolation(find func(*replication.Leader) (storage.TimestampAndOffset, error)) offsetQuery {
	return func(leader *replication.Leader, _ context.Context, _ replication.Isolation) (storage.TimestampAndOffset, error) {
		return find(leader)
	}
}

// remoteLookupTimeout bounds the lookups in an object store of a request that has no timeout of its own (KIP-1075).
const remoteLookupTimeout = 20 * time.Second

func (h *logHandler) listOffsets(ctx context.Context, c *caller, request *kmsg.ListOffsetsRequest) *kmsg.ListOffsetsResponse {
	timeout := remoteLookupTimeout
	if request.Version >= 10 && request.TimeoutMillis > 0 {
		timeout = time.Duration(request.TimeoutMillis) * time.Millisecond
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	requested := map[topicPartition]int{}
	for _, topic := range request.Topics {
		for _, partition := range topic.Partitions {
			requested[topicPartition{topic.Topic, partition.Partition}]++
		}
	}
	response := kmsg.NewPtrListOffsetsResponse()
	for _, topic := range request.Topics {
		results := kmsg.ListOffsetsResponseTopic{Topic: topic.Topic}
		for _, partition := range topic.Partitions {
			result := kmsg.ListOffsetsResponseTopicPartition{Partition: partition.Partition, Offset: -1, Timestamp: -1, LeaderEpoch: -1}
			key := topicPartition{topic.Topic, partition.Partition}
			mentions := requested[key]
			if mentions == 0 {
				continue // This is a repeat, and its first mention has been refused.
			}
			delete(requested, key)
			if mentions > 1 {
				result.ErrorCode = kerr.InvalidRequest.Code
			} else if found, err := h.findOffset(ctx, c, request, topic.Topic, partition); err != nil {
				result.ErrorCode = kafkaerr.Code(err)
			} else {
				result.Offset, result.Timestamp, result.LeaderEpoch = found.Offset, found.Timestamp, found.LeaderEpoch
			}
			results.Partitions = append(results.Partitions, result)
		}
		if len(results.Partitions) > 0 {
			response.Topics = append(response.Topics, results)
		}
	}
	return response
}

// findOffset looks up one partition's offset by a timestamp, or by one of offsetQueries.
func (h *logHandler) findOffset(ctx context.Context, c *caller, request *kmsg.ListOffsetsRequest, topic string, p kmsg.ListOffsetsRequestTopicPartition) (storage.TimestampAndOffset, error) {
	if err := c.authorize(opDescribe, auth.Topic(topic)); err != nil {
		return storage.TimestampAndOffset{}, err
	}
	var find offsetQuery = func(leader *replication.Leader, ctx context.Context, isolation replication.Isolation) (storage.TimestampAndOffset, error) {
		return leader.AtTime(ctx, p.Timestamp, isolation)
	}
	if p.Timestamp < 0 {
		query, known := offsetQueries[p.Timestamp]
		if !known || request.Version < query.since {
			return storage.TimestampAndOffset{}, kerr.UnsupportedVersion
		}
		find = query.find
	}
	leader, err := findLeader(ctx, h.replicas, h.image(), topic, p.Partition, p.CurrentLeaderEpoch)
	if err != nil {
		return storage.TimestampAndOffset{}, err
	}
	found, err := find(leader, ctx, isolationOf(request.IsolationLevel))
	if request.Version < 5 && errors.Is(err, kerr.OffsetNotAvailable) {
		err = kerr.LeaderNotAvailable
	}
	return found, err
}

// offsetForLeaderEpoch says where leader epochs end, so that a consumer can detect truncation (KIP-320).
func (h *logHandler) offsetForLeaderEpoch(ctx context.Context, c *caller, request *kmsg.OffsetForLeaderEpochRequest) *kmsg.OffsetForLeaderEpochResponse {
	response := kmsg.NewPtrOffsetForLeaderEpochResponse()
	for _, topic := range request.Topics {
		results := kmsg.OffsetForLeaderEpochResponseTopic{Topic: topic.Topic}
		for _, partition := range topic.Partitions {
			result := kmsg.OffsetForLeaderEpochResponseTopicPartition{Partition: partition.Partition}
			var leader *replication.Leader
			err := c.authorizeEither(opClusterAction, opDescribe, auth.Topic(topic.Topic))
			if err == nil {
				leader, err = findLeader(ctx, h.replicas, h.image(), topic.Topic, partition.Partition, partition.CurrentLeaderEpoch)
			}
			if err == nil {
				result.LeaderEpoch, result.EndOffset, err = leader.EndOfEpoch(partition.LeaderEpoch)
			}
			if err != nil {
				result.ErrorCode, result.LeaderEpoch, result.EndOffset = kafkaerr.Code(err), -1, -1
			}
			results.Partitions = append(results.Partitions, result)
		}
		response.Topics = append(response.Topics, results)
	}
	return response
}
