package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/coordinator/txn"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// writeTxnMarkers lets an operator abort a transaction that hangs in a partition. Coordinators
// send their markers over the cluster port, so nobody has a reason to commit this way.
func (s *connection) writeTxnMarkers(ctx context.Context, request *kmsg.WriteTxnMarkersRequest) *kmsg.WriteTxnMarkersResponse {
	ctx, cancel := withTimeout(ctx, 0)
	defer cancel()
	response := kmsg.NewPtrWriteTxnMarkersResponse()
	for _, marker := range request.Markers {
		results := kmsg.WriteTxnMarkersResponseMarker{ProducerID: marker.ProducerID}
		for _, topic := range marker.Topics {
			result := kmsg.WriteTxnMarkersResponseMarkerTopic{Topic: topic.Topic}
			for _, index := range topic.Partitions {
				err := s.abortHanging(ctx, txn.TopicPartition{Topic: topic.Topic, Partition: index}, marker)
				result.Partitions = append(result.Partitions, kmsg.WriteTxnMarkersResponseMarkerTopicPartition{Partition: index, ErrorCode: kafkaerr.Code(err)})
			}
			results.Topics = append(results.Topics, result)
		}
		response.Markers = append(response.Markers, results)
	}
	return response
}

func (s *connection) abortHanging(ctx context.Context, p txn.TopicPartition, requested kmsg.WriteTxnMarkersRequestMarker) error {
	if err := s.authorizeEither(opClusterAction, opAlter, auth.Cluster); err != nil {
		return err
	}
	leader, err := s.leader(ctx, p.Topic, p.Partition, -1)
	if err != nil {
		return err
	}
	if requested.Committed {
		return kerr.InvalidRequest
	}
	marker, err := leader.AbortMarker(requested.ProducerID, requested.ProducerEpoch, requested.CoordinatorEpoch)
	if err != nil {
		return err
	}
	committed, err := s.Transactions.AppendMarker(ctx, p, marker)
	if err != nil {
		return err
	}
	s.Logger.Warn("aborting a transaction on request", zap.Stringer("client", s.client.Address),
		zap.String("topic", p.Topic), zap.Int32("partition", p.Partition), zap.Int64("producer", requested.ProducerID))
	return committed(ctx)
}
