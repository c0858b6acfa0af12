package api

import (
	"context"
	"sync"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/txn"
	"github.com/ikada-io/ikada/internal/refusal"
	"github.com/ikada-io/ikada/metadata"
)

// producerIDs is the unused part of the block that the controller gave this process.
type producerIDs struct {
	mu        sync.Mutex
	next, end int64
	// low is where the block is replaced, if a controller is there to do it.
	low int64
}

func (s *session) initProducerID(ctx context.Context, request *kmsg.InitProducerIDRequest) *kmsg.InitProducerIDResponse {
	response := &kmsg.InitProducerIDResponse{ProducerID: -1, ProducerEpoch: -1}
	switch id, denied := request.TransactionalID, s.authorizeProducer(request.TransactionalID); {
	case denied != nil:
		response.ErrorCode = refusal.Code(denied)
	case id != nil && *id == "", (request.ProducerID == -1) != (request.ProducerEpoch == -1):
		response.ErrorCode = kerr.InvalidRequest.Code
	case id != nil:
		producer, err := s.Transactions.Init(ctx, *id, txn.Producer{ID: request.ProducerID, Epoch: request.ProducerEpoch}, request.TransactionTimeoutMillis)
		response.ErrorCode, response.ProducerID, response.ProducerEpoch = transactionCode(s.noteLimit(err), request.Version >= 4), producer.ID, producer.Epoch
	default:
		if id, err := s.NewProducerID(ctx); err != nil {
			response.ErrorCode = kerr.CoordinatorLoadInProgress.Code // which every client retries
		} else {
			response.ProducerID, response.ProducerEpoch = id, 0
		}
	}
	return response
}

// authorizeProducer gives an ID without transactions to whoever may write to some topic.
func (s *session) authorizeProducer(transactionalID *string) error {
	if transactionalID != nil {
		return s.authorize(opWrite, auth.Transaction(*transactionalID))
	}
	if s.Authorizer.AllowsSome(s.Node.Image(), s.caller, opWrite, kmsg.ACLResourceTypeTopic) {
		return nil
	}
	return s.authorize(opIdempotentWrite, auth.Cluster)
}

// NewProducerID returns an ID that no producer has had.
func (s *Service) NewProducerID(ctx context.Context) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, controllerWait)
	defer cancel()
	ids := &s.producerIDs
	ids.mu.Lock()
	defer ids.mu.Unlock()
	if ids.next == ids.end || ids.next >= ids.low && s.Node.ControllerID() != metadata.NoBroker {
		if err := s.replaceProducerIDs(ctx); err != nil && ids.next == ids.end {
			return 0, err
		}
	}
	ids.next++
	return ids.next - 1, nil
}

// ReserveProducerIDs takes the first block, so that producers can start while there is no controller.
func (s *Service) ReserveProducerIDs(ctx context.Context) error {
	s.producerIDs.mu.Lock()
	defer s.producerIDs.mu.Unlock()
	return s.replaceProducerIDs(ctx)
}

func (s *Service) replaceProducerIDs(ctx context.Context) error {
	first, count, err := s.Node.Controller().AllocateProducerIDs(ctx, s.Self.ID, s.Self.Epoch)
	if ids := &s.producerIDs; err == nil {
		ids.next, ids.low, ids.end = first, first+int64(count/2), first+int64(count)
	}
	return err
}
