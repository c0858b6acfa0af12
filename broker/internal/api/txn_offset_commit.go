package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/txn"
)

// txnOffsetCommit, from version 5, itself adds the group's partition to the transaction.
func (s *session) txnOffsetCommit(ctx context.Context, request *kmsg.TxnOffsetCommitRequest) *kmsg.TxnOffsetCommitResponse {
	return s.Groups.TxnOffsetCommit(ctx, request, func() (int64, error) {
		partition, err := s.offsetsPartition(ctx, request.Group)
		if err != nil {
			return 0, err
		}
		enrolled, failures := s.Transactions.Enrol(ctx, txn.Enrolment{
			ID: request.TransactionalID, Producer: txn.Producer{ID: request.ProducerID, Epoch: request.ProducerEpoch},
			Partitions: []txn.Partition{partition}, Add: request.Version >= 5,
		})
		return enrolled, enrolmentError(failures[0], request.Version >= 4, kerr.CoordinatorNotAvailable)
	})
}
