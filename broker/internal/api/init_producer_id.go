package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/coordinator/txn"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

func (s *connection) initProducerID(ctx context.Context, request *kmsg.InitProducerIDRequest) *kmsg.InitProducerIDResponse {
	response := &kmsg.InitProducerIDResponse{ProducerID: -1, ProducerEpoch: -1}
	switch id, denied := request.TransactionalID, s.authorizeProducer(request.TransactionalID); {
	case denied != nil:
		response.ErrorCode = kafkaerr.Code(denied)
	case id != nil && *id == "", (request.ProducerID == -1) != (request.ProducerEpoch == -1):
		response.ErrorCode = kerr.InvalidRequest.Code
	case id != nil:
		producer, err := s.Transactions.InitProducerID(ctx, *id, txn.Producer{ID: request.ProducerID, Epoch: request.ProducerEpoch}, request.TransactionTimeoutMillis)
		response.ErrorCode, response.ProducerID, response.ProducerEpoch = transactionCode(s.warnIfOverLimit(err), request.Version >= 4), producer.ID, producer.Epoch
	default:
		if id, err := s.Transactions.NewProducerID(ctx); err != nil {
			response.ErrorCode = kerr.CoordinatorLoadInProgress.Code // which every client retries
		} else {
			response.ProducerID, response.ProducerEpoch = id, 0
		}
	}
	return response
}

// authorizeProducer gives an ID without transactions to whoever may write to some topic.
func (s *connection) authorizeProducer(transactionalID *string) error {
	if transactionalID != nil {
		return s.authorize(opWrite, auth.Transaction(*transactionalID))
	}
	if s.Authorizer.AllowsAnyOfType(s.Node.Image(), s.caller, opWrite, kmsg.ACLResourceTypeTopic) {
		return nil
	}
	return s.authorize(opIdempotentWrite, auth.Cluster)
}
