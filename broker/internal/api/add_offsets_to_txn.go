package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/txn"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

func (s *connection) addOffsetsToTxn(ctx context.Context, request *kmsg.AddOffsetsToTxnRequest) *kmsg.AddOffsetsToTxnResponse {
	if err := s.authorizeOffsetsInTxn(request.TransactionalID, request.Group); err != nil {
		return &kmsg.AddOffsetsToTxnResponse{ErrorCode: kafkaerr.Code(err)}
	}
	partition, err := s.offsetsPartition(ctx, request.Group)
	if err == nil {
		err = s.Transactions.AddPartitions(ctx, request.TransactionalID, txn.Producer{ID: request.ProducerID, Epoch: request.ProducerEpoch}, []txn.TopicPartition{partition})
	}
	return &kmsg.AddOffsetsToTxnResponse{ErrorCode: transactionCode(err, request.Version >= 2)}
}
