package api

import (
	"cmp"
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/coordinator/txn"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// txnOffsetCommit, from version 5, itself adds the group's partition to the transaction.
func (s *connection) txnOffsetCommit(ctx context.Context, request *kmsg.TxnOffsetCommitRequest) *kmsg.TxnOffsetCommitResponse {
	allDenied := s.authorizeOffsetsInTxn(request.TransactionalID, request.Group)
	var denied []kmsg.TxnOffsetCommitResponseTopic
	request.Topics = filterAllowed(request.Topics, func(t kmsg.TxnOffsetCommitRequestTopic) error {
		return cmp.Or(allDenied, s.authorize(opRead, auth.Topic(t.Topic)))
	}, func(t kmsg.TxnOffsetCommitRequestTopic, err error) {
		result := kmsg.TxnOffsetCommitResponseTopic{Topic: t.Topic}
		for _, p := range t.Partitions {
			result.Partitions = append(result.Partitions, kmsg.TxnOffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: kafkaerr.Code(err)})
		}
		denied = append(denied, result)
	})
	if allDenied != nil {
		return &kmsg.TxnOffsetCommitResponse{Topics: denied}
	}
	response := s.Groups.TxnOffsetCommit(ctx, request, func() (int64, error) {
		partition, err := s.offsetsPartition(ctx, request.Group)
		if err != nil {
			return 0, err
		}
		enrolled, failures := s.Transactions.VerifyOrAddPartitions(ctx, txn.VerifyRequest{
			TransactionalID: request.TransactionalID, Producer: txn.Producer{ID: request.ProducerID, Epoch: request.ProducerEpoch},
			Partitions: []txn.TopicPartition{partition}, Add: request.Version >= 5,
		})
		return enrolled, verificationError(failures[0], request.Version >= 4, kerr.CoordinatorNotAvailable)
	})
	response.Topics = append(response.Topics, denied...)
	return response
}
