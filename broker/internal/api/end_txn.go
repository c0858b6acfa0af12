package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/txn"
)

func (s *session) endTxn(ctx context.Context, request *kmsg.EndTxnRequest) *kmsg.EndTxnResponse {
	from := txn.Producer{ID: request.ProducerID, Epoch: request.ProducerEpoch}
	next, err := s.Transactions.End(ctx, request.TransactionalID, from, request.Commit, request.Version >= 5)
	return &kmsg.EndTxnResponse{ErrorCode: transactionCode(err, request.Version >= 2), ProducerID: next.ID, ProducerEpoch: next.Epoch}
}
