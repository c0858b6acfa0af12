package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/coordinator/txn"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// firstAddPartitionsForBrokers is the first version of AddPartitionsToTxn that names several transactions, and
// that can verify partitions without adding them (KIP-890). It needs a broker's rights.
const firstAddPartitionsForBrokers = 4

func (h *txnHandler) addPartitionsToTxn(ctx context.Context, c *caller, request *kmsg.AddPartitionsToTxnRequest) *kmsg.AddPartitionsToTxnResponse {
	if request.Version >= firstAddPartitionsForBrokers {
		return h.addPartitionsForBroker(ctx, c, request)
	}
	transaction := kmsg.AddPartitionsToTxnRequestTransaction{
		TransactionalID: request.TransactionalID, ProducerID: request.ProducerID, ProducerEpoch: request.ProducerEpoch,
	}
	for _, topic := range request.Topics {
		transaction.Topics = append(transaction.Topics, kmsg.AddPartitionsToTxnRequestTransactionTopic(topic))
	}
	transactionDenied := c.authorize(opWrite, auth.Transaction(request.TransactionalID))
	failures := h.addOrVerify(ctx, transaction, func(topic string) error {
		if transactionDenied != nil {
			return transactionDenied
		} else if internaltopic.IsAt(topic, h.image().Cluster().Level) {
			return kerr.TopicAuthorizationFailed // As in Kafka, only AddOffsetsToTxn can add these.
		}
		return c.authorize(opWrite, auth.Topic(topic))
	})
	response := kmsg.NewPtrAddPartitionsToTxnResponse()
	for _, topic := range request.Topics {
		results := kmsg.AddPartitionsToTxnResponseTopic{Topic: topic.Topic}
		for _, index := range topic.Partitions {
			code := transactionCode(failures[txn.TopicPartition{Topic: topic.Topic, Partition: index}], request.Version >= 2)
			results.Partitions = append(results.Partitions, kmsg.AddPartitionsToTxnResponseTopicPartition{Partition: index, ErrorCode: code})
		}
		response.Topics = append(response.Topics, results)
	}
	return response
}

func (h *txnHandler) addPartitionsForBroker(ctx context.Context, c *caller, request *kmsg.AddPartitionsToTxnRequest) *kmsg.AddPartitionsToTxnResponse {
	response := kmsg.NewPtrAddPartitionsToTxnResponse()
	if err := c.authorize(opClusterAction, auth.Cluster); err != nil {
		response.ErrorCode = kafkaerr.Code(err)
		return response
	}
	for _, transaction := range request.Transactions {
		failures := h.addOrVerify(ctx, transaction, func(topic string) error {
			if internaltopic.IsAt(topic, h.image().Cluster().Level) && topic != internaltopic.Offsets {
				return kerr.TopicAuthorizationFailed // The other internal topics take no markers.
			}
			return nil
		})
		answer := kmsg.AddPartitionsToTxnResponseTransaction{TransactionalID: transaction.TransactionalID}
		for _, topic := range transaction.Topics {
			results := kmsg.AddPartitionsToTxnResponseTransactionTopic{Topic: topic.Topic}
			for _, index := range topic.Partitions {
				code := kafkaerr.Code(failures[txn.TopicPartition{Topic: topic.Topic, Partition: index}])
				results.Partitions = append(results.Partitions, kmsg.AddPartitionsToTxnResponseTransactionTopicPartition{Partition: index, ErrorCode: code})
			}
			answer.Topics = append(answer.Topics, results)
		}
		response.Transactions = append(response.Transactions, answer)
	}
	return response
}

// addOrVerify adds partitions to a transaction, or checks that it has them, and returns the error of each.
// If one is unknown, or its topic does not pass checkTopic, none is attempted.
func (h *txnHandler) addOrVerify(ctx context.Context, transaction kmsg.AddPartitionsToTxnRequestTransaction, checkTopic func(string) error) map[txn.TopicPartition]error {
	var passed []txn.TopicPartition
	failures := map[txn.TopicPartition]error{}
	for _, topic := range transaction.Topics {
		refused := checkTopic(topic.Topic)
		for _, index := range topic.Partitions {
			switch p := (txn.TopicPartition{Topic: topic.Topic, Partition: index}); {
			case refused != nil:
				failures[p] = refused
			case !h.transactions.PartitionExists(p):
				failures[p] = kerr.UnknownTopicOrPartition
			default:
				passed = append(passed, p)
			}
		}
	}
	producer := txn.Producer{ID: transaction.ProducerID, Epoch: transaction.ProducerEpoch}
	var outcome error = kerr.OperationNotAttempted
	if len(failures) == 0 && len(passed) > 0 {
		if transaction.VerifyOnly {
			for i, err := range h.transactions.VerifyPartitions(ctx, transaction.TransactionalID, producer, passed) {
				failures[passed[i]] = err
			}
			return failures
		}
		outcome = h.transactions.AddPartitions(ctx, transaction.TransactionalID, producer, passed)
	}
	for _, p := range passed {
		failures[p] = outcome
	}
	return failures
}
