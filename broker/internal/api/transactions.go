package api

import (
	"cmp"
	"context"
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/coordinator"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group"
	"github.com/ikada-io/ikada/broker/internal/coordinator/txn"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
)

// txnHandler answers the requests of idempotent and transactional producers (KIP-98, KIP-890), and those
// of the tools that inspect transactions (KIP-664).
type txnHandler struct {
	image        func() *metadata.Image
	transactions *txn.Coordinator
	groups       *group.Coordinator
	replicas     *replication.ReplicaManager
	autoTopics   *autoTopicCreator
	logger       *zap.Logger
}

// initProducerID gives an idempotent producer a new ID, or has the coordinator start a transactional
// producer's next epoch.
func (h *txnHandler) initProducerID(ctx context.Context, c *caller, request *kmsg.InitProducerIDRequest) *kmsg.InitProducerIDResponse {
	response := &kmsg.InitProducerIDResponse{ProducerID: -1, ProducerEpoch: -1}
	switch id, denied := request.TransactionalID, c.authorizeProducer(request.TransactionalID); {
	case denied != nil:
		response.ErrorCode = kafkaerr.Code(denied)
	case id != nil && *id == "", (request.ProducerID == -1) != (request.ProducerEpoch == -1):
		response.ErrorCode = kerr.InvalidRequest.Code
	case id != nil:
		producer, err := h.transactions.InitProducerID(ctx, *id, txn.Producer{ID: request.ProducerID, Epoch: request.ProducerEpoch}, request.TransactionTimeoutMillis)
		response.ErrorCode, response.ProducerID, response.ProducerEpoch = transactionCode(c.warnIfOverLimit(err), request.Version >= 4), producer.ID, producer.Epoch
	default:
		if id, err := h.transactions.NewProducerID(ctx); err != nil {
			response.ErrorCode = kerr.CoordinatorLoadInProgress.Code // Every client retries after this error.
		} else {
			response.ProducerID, response.ProducerEpoch = id, 0
		}
	}
	return response
}

// authorizeProducer checks the right to get a producer ID. Without a transactional ID, it is enough that the
// caller may write to some topic (KIP-679).
func (c *caller) authorizeProducer(transactionalID *string) error {
	if transactionalID != nil {
		return c.authorize(opWrite, auth.Transaction(*transactionalID))
	}
	if c.access.authorizer.AllowsAnyOfType(c.access.image(), c.Caller, opWrite, kmsg.ACLResourceTypeTopic) {
		return nil
	}
	return c.authorize(opIdempotentWrite, auth.Cluster)
}

func (h *txnHandler) addOffsetsToTxn(ctx context.Context, c *caller, request *kmsg.AddOffsetsToTxnRequest) *kmsg.AddOffsetsToTxnResponse {
	if err := c.authorizeOffsetsInTxn(request.TransactionalID, request.Group); err != nil {
		return &kmsg.AddOffsetsToTxnResponse{ErrorCode: kafkaerr.Code(err)}
	}
	partition, err := h.offsetsPartition(ctx, request.Group)
	if err == nil {
		err = h.transactions.AddPartitions(ctx, request.TransactionalID, txn.Producer{ID: request.ProducerID, Epoch: request.ProducerEpoch}, []txn.TopicPartition{partition})
	}
	return &kmsg.AddOffsetsToTxnResponse{ErrorCode: transactionCode(err, request.Version >= 2)}
}

// txnOffsetCommit commits a group's offsets as a part of a transaction. From version 5 it also adds the
// group's partition of the offsets topic to the transaction (KIP-890), and from version 6 it names topics
// by their IDs (KIP-1319).
func (h *txnHandler) txnOffsetCommit(ctx context.Context, c *caller, request *kmsg.TxnOffsetCommitRequest) *kmsg.TxnOffsetCommitResponse {
	allDenied := c.authorizeOffsetsInTxn(request.TransactionalID, request.Group)
	var denied []kmsg.TxnOffsetCommitResponseTopic
	request.Topics = filterAllowed(request.Topics, func(t kmsg.TxnOffsetCommitRequestTopic) error {
		return cmp.Or(allDenied, c.authorizeTopic(opRead, t.Topic, t.TopicID, request.Version >= 6))
	}, func(t kmsg.TxnOffsetCommitRequestTopic, err error) {
		result := kmsg.TxnOffsetCommitResponseTopic{Topic: t.Topic, TopicID: t.TopicID}
		for _, p := range t.Partitions {
			result.Partitions = append(result.Partitions, kmsg.TxnOffsetCommitResponseTopicPartition{Partition: p.Partition, ErrorCode: kafkaerr.Code(err)})
		}
		denied = append(denied, result)
	})
	if allDenied != nil {
		return &kmsg.TxnOffsetCommitResponse{Topics: denied}
	}
	response := h.groups.TxnOffsetCommit(ctx, request, func() (int64, error) {
		partition, err := h.offsetsPartition(ctx, request.Group)
		if err != nil {
			return 0, err
		}
		verifiedAt, failures := h.transactions.VerifyOrAddPartitions(ctx, txn.VerifyRequest{
			TransactionalID: request.TransactionalID, Producer: txn.Producer{ID: request.ProducerID, Epoch: request.ProducerEpoch},
			Partitions: []txn.TopicPartition{partition}, Add: request.Version >= 5,
		})
		return verifiedAt, verificationError(failures[0], request.Version >= 4, kerr.CoordinatorNotAvailable)
	})
	response.Topics = append(response.Topics, denied...)
	return response
}

// endTxn commits or aborts a transaction. From version 5 that also raises the producer's epoch (KIP-890).
func (h *txnHandler) endTxn(ctx context.Context, c *caller, request *kmsg.EndTxnRequest) *kmsg.EndTxnResponse {
	if err := c.authorize(opWrite, auth.Transaction(request.TransactionalID)); err != nil {
		return &kmsg.EndTxnResponse{ErrorCode: kafkaerr.Code(err), ProducerID: -1, ProducerEpoch: -1}
	}
	from := txn.Producer{ID: request.ProducerID, Epoch: request.ProducerEpoch}
	next, err := h.transactions.EndTxn(ctx, request.TransactionalID, from, request.Commit, request.Version >= 5)
	return &kmsg.EndTxnResponse{ErrorCode: transactionCode(err, request.Version >= 2), ProducerID: next.ID, ProducerEpoch: next.Epoch}
}

// transactionCode returns the error code for err. Clients that do not know PRODUCER_FENCED get the code that
// it replaced (KIP-588).
func transactionCode(err error, knowsFenced bool) int16 {
	if !knowsFenced && errors.Is(err, kerr.ProducerFenced) {
		return kerr.InvalidProducerEpoch.Code
	}
	return kafkaerr.Code(err)
}

// verificationError converts the coordinator's answer to a verification into an error that the writing client
// understands. Every temporary failure becomes the error retry.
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

func (c *caller) authorizeOffsetsInTxn(transactionalID, group string) error {
	if err := c.authorize(opWrite, auth.Transaction(transactionalID)); err != nil {
		return err
	}
	return c.authorize(opRead, auth.Group(group))
}

// offsetsPartition returns the partition of the offsets topic that holds a group's offsets.
func (h *txnHandler) offsetsPartition(ctx context.Context, group string) (txn.TopicPartition, error) {
	h.autoTopics.createMissing(ctx, []string{internaltopic.Offsets})
	partition := coordinator.Locate(h.image(), internaltopic.Offsets, group)
	if partition == nil {
		return txn.TopicPartition{}, kerr.CoordinatorNotAvailable
	}
	return txn.TopicPartition{Topic: internaltopic.Offsets, Partition: partition.Key.Partition}, nil
}
