package api

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/coordinator/txn"
	"github.com/ikada-io/ikada/broker/internal/pattern"
	"github.com/ikada-io/ikada/internal/audit"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// maxPatternBytes bounds the pattern of a ListTransactions request, which is run against every transactional
// ID.
const maxPatternBytes = 4096

func (h *txnHandler) listTransactions(ctx context.Context, c *caller, request *kmsg.ListTransactionsRequest) *kmsg.ListTransactionsResponse {
	response := kmsg.NewPtrListTransactionsResponse()
	matches, err := idMatcher(request.TransactionalIDPattern)
	if err != nil {
		response.ErrorCode = kafkaerr.Code(err)
		return response
	}
	states, producers := map[kmsg.TransactionState]bool{}, map[int64]bool{}
	for _, name := range request.StateFilters {
		if state, err := kmsg.ParseTransactionState(name); err == nil && state.String() == name {
			states[state] = true
		} else {
			response.UnknownStateFilters = append(response.UnknownStateFilters, name)
		}
	}
	for _, id := range request.ProducerIDFilters {
		producers[id] = true
	}
	all, err := h.transactions.List(ctx)
	response.ErrorCode = kafkaerr.Code(err)
	now := time.Now().UnixMilli()
	for _, id := range slices.Sorted(maps.Keys(all)) {
		t := all[id]
		oldEnough := request.DurationFilterMillis < 0 || now-t.Started > request.DurationFilterMillis
		if (len(request.StateFilters) == 0 || states[t.State]) && (len(producers) == 0 || producers[t.Producer.ID]) && oldEnough && matches(id) &&
			c.may(opDescribe, auth.Transaction(id)) {
			response.TransactionStates = append(response.TransactionStates,
				kmsg.ListTransactionsResponseTransactionState{TransactionalID: id, ProducerID: t.Producer.ID, TransactionState: t.State.String()})
		}
	}
	return response
}

// idMatcher compiles the pattern of a ListTransactions request. A null or empty one matches everything.
func idMatcher(expression *string) (func(string) bool, error) {
	if expression == nil || *expression == "" {
		return func(string) bool { return true }, nil
	}
	if len(*expression) > maxPatternBytes {
		return nil, kerr.InvalidRegularExpression
	}
	compiled, err := pattern.CompileFullMatch(*expression)
	if err != nil {
		return nil, err
	}
	return compiled.MatchString, nil
}

func (h *txnHandler) describeTransactions(ctx context.Context, c *caller, request *kmsg.DescribeTransactionsRequest) *kmsg.DescribeTransactionsResponse {
	ctx, cancel := withTimeout(ctx, 0)
	defer cancel()
	response := kmsg.NewPtrDescribeTransactionsResponse()
	for id := range distinct(request.TransactionalIDs, func(id string) string { return id }) {
		if err := c.authorize(opDescribe, auth.Transaction(id)); err != nil {
			response.TransactionStates = append(response.TransactionStates,
				kmsg.DescribeTransactionsResponseTransactionState{TransactionalID: id, ErrorCode: kafkaerr.Code(err)})
			continue
		}
		t, err := h.transactions.Describe(ctx, id)
		result := kmsg.DescribeTransactionsResponseTransactionState{TransactionalID: id, ErrorCode: kafkaerr.Code(err)}
		if err == nil {
			result.State, result.TimeoutMillis, result.StartTimestamp = t.State.String(), t.TimeoutMs, t.Started
			result.ProducerID, result.ProducerEpoch = t.Producer.ID, t.Producer.Epoch
			for _, topic := range t.Topics() {
				if !c.hidesTopic(topic.Topic) {
					result.Topics = append(result.Topics, kmsg.DescribeTransactionsResponseTransactionStateTopic(topic))
				}
			}
		}
		response.TransactionStates = append(response.TransactionStates, result)
	}
	return response
}

// writeTxnMarkers lets an operator abort a transaction that hangs in a partition (KIP-664). It refuses to
// commit, because coordinators send their markers over the cluster port and nobody else has a reason to.
func (h *txnHandler) writeTxnMarkers(ctx context.Context, c *caller, request *kmsg.WriteTxnMarkersRequest) *kmsg.WriteTxnMarkersResponse {
	ctx, cancel := withTimeout(ctx, 0)
	defer cancel()
	response := kmsg.NewPtrWriteTxnMarkersResponse()
	for _, marker := range request.Markers {
		results := kmsg.WriteTxnMarkersResponseMarker{ProducerID: marker.ProducerID}
		for _, topic := range marker.Topics {
			result := kmsg.WriteTxnMarkersResponseMarkerTopic{Topic: topic.Topic}
			for _, index := range topic.Partitions {
				err := h.abortHanging(ctx, c, txn.TopicPartition{Topic: topic.Topic, Partition: index}, marker)
				result.Partitions = append(result.Partitions, kmsg.WriteTxnMarkersResponseMarkerTopicPartition{Partition: index, ErrorCode: kafkaerr.Code(err)})
			}
			results.Topics = append(results.Topics, result)
		}
		response.Markers = append(response.Markers, results)
	}
	return response
}

func (h *txnHandler) abortHanging(ctx context.Context, c *caller, p txn.TopicPartition, requested kmsg.WriteTxnMarkersRequestMarker) error {
	if err := c.authorizeEither(opClusterAction, opAlter, auth.Cluster); err != nil {
		return err
	}
	leader, err := findLeader(ctx, h.replicas, h.image(), p.Topic, p.Partition, -1)
	if err != nil {
		return err
	}
	if requested.Committed {
		return kerr.InvalidRequest
	}
	marker, err := leader.AbortMarker(requested.ProducerID, requested.ProducerEpoch, requested.CoordinatorEpoch)
	if err != nil {
		return err
	}
	aborted := audit.Change{Name: fmt.Sprintf("partition %d transaction of producer %d", p.Partition, requested.ProducerID), Old: new("open"), New: new("aborted")}
	if err := c.beginChanges(ctx, audit.Changes, addTopicChange(nil, p.Topic, aborted)...); err != nil {
		return err
	}
	committed, err := h.transactions.AppendMarker(ctx, p, marker)
	if err != nil {
		return err
	}
	h.logger.Warn("aborting a transaction on request", zap.Stringer("client", c.address),
		zap.String("topic", p.Topic), zap.Int32("partition", p.Partition), zap.Int64("producer", requested.ProducerID))
	return committed(ctx)
}
