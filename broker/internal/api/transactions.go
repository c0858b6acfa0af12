package api

import (
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/coordinator"
	"github.com/ikada-io/ikada/broker/internal/coordinator/txn"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// transactionCode gives clients that do not know PRODUCER_FENCED the error that it replaced.
func transactionCode(err error, knowsFenced bool) int16 {
	if !knowsFenced && errors.Is(err, kerr.ProducerFenced) {
		return kerr.InvalidProducerEpoch.Code
	}
	return kafkaerr.Code(err)
}

// verificationError turns the coordinator's refusal into one that a writing client understands. All
// that passes by itself becomes retry.
func verificationError(err error, knowsAbortable bool, retry *kerr.Error) error {
	kind := kerr.TypedErrorForCode(transactionCode(err, false))
	switch {
	case err == nil:
		return nil
	case kind == kerr.TransactionAbortable && !knowsAbortable:
		kind = kerr.InvalidTxnState
	case kind.Retriable || kind == kerr.ConcurrentTransactions:
		return kafkaerr.New(retry, "the transaction's coordinator cannot confirm it yet: %v", err)
	}
	return kafkaerr.New(kind, "%v", err)
}

func (s *connection) authorizeOffsetsInTxn(transactionalID, group string) error {
	if err := s.authorize(opWrite, auth.Transaction(transactionalID)); err != nil {
		return err
	}
	return s.authorize(opRead, auth.Group(group))
}

// offsetsPartition is where a group's offsets are written, and so what a transaction enrols for it.
func (s *Service) offsetsPartition(ctx context.Context, group string) (txn.TopicPartition, error) {
	s.createMissing(ctx, []string{internaltopic.Offsets})
	partition := coordinator.Locate(s.Node.Image(), internaltopic.Offsets, group)
	if partition == nil {
		return txn.TopicPartition{}, kerr.CoordinatorNotAvailable
	}
	return txn.TopicPartition{Topic: internaltopic.Offsets, Partition: partition.Key.Partition}, nil
}
