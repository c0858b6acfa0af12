package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/coordinator/txn"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

func (s *connection) endTxn(ctx context.Context, request *kmsg.EndTxnRequest) *kmsg.EndTxnResponse {
	if err := s.authorize(opWrite, auth.Transaction(request.TransactionalID)); err != nil {
		return &kmsg.EndTxnResponse{ErrorCode: kafkaerr.Code(err), ProducerID: -1, ProducerEpoch: -1}
	}
	from := txn.Producer{ID: request.ProducerID, Epoch: request.ProducerEpoch}
	next, err := s.Transactions.EndTxn(ctx, request.TransactionalID, from, request.Commit, request.Version >= 5)
	return &kmsg.EndTxnResponse{ErrorCode: transactionCode(err, request.Version >= 2), ProducerID: next.ID, ProducerEpoch: next.Epoch}
}
