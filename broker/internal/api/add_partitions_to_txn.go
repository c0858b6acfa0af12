package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/coordinator/txn"
	"github.com/ikada-io/ikada/internal/internaltopic"
)

// addPartitionsToTxn adds all of the partitions or none.
func (s *connection) addPartitionsToTxn(ctx context.Context, request *kmsg.AddPartitionsToTxnRequest) *kmsg.AddPartitionsToTxnResponse {
	var partitions []txn.TopicPartition
	itemErrors := map[txn.TopicPartition]error{}
	transactionDenied := s.authorize(opWrite, auth.Transaction(request.TransactionalID))
	for _, topic := range request.Topics {
		denied := transactionDenied
		if denied == nil {
			denied = s.authorize(opWrite, auth.Topic(topic.Topic))
		}
		for _, index := range topic.Partitions {
			p := txn.TopicPartition{Topic: topic.Topic, Partition: index}
			switch {
			case denied != nil:
				itemErrors[p] = denied
			case internaltopic.Is(p.Topic):
				itemErrors[p] = kerr.TopicAuthorizationFailed // as in Kafka; AddOffsetsToTxn is the way in
			case !s.Transactions.PartitionExists(p):
				itemErrors[p] = kerr.UnknownTopicOrPartition
			}
			partitions = append(partitions, p)
		}
	}
	var outcome error = kerr.OperationNotAttempted
	if len(itemErrors) == 0 && len(partitions) > 0 {
		outcome = s.Transactions.AddPartitions(ctx, request.TransactionalID, txn.Producer{ID: request.ProducerID, Epoch: request.ProducerEpoch}, partitions)
	}
	response := kmsg.NewPtrAddPartitionsToTxnResponse()
	for _, topic := range request.Topics {
		results := kmsg.AddPartitionsToTxnResponseTopic{Topic: topic.Topic}
		for _, index := range topic.Partitions {
			err, refused := itemErrors[txn.TopicPartition{Topic: topic.Topic, Partition: index}]
			if !refused {
				err = outcome
			}
			results.Partitions = append(results.Partitions,
				kmsg.AddPartitionsToTxnResponseTopicPartition{Partition: index, ErrorCode: transactionCode(err, request.Version >= 2)})
		}
		response.Topics = append(response.Topics, results)
	}
	return response
}
