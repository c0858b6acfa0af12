package api

import (
	"context"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

func (s *connection) describeTransactions(ctx context.Context, request *kmsg.DescribeTransactionsRequest) *kmsg.DescribeTransactionsResponse {
	ctx, cancel := withTimeout(ctx, 0)
	defer cancel()
	response := kmsg.NewPtrDescribeTransactionsResponse()
	for id := range distinct(request.TransactionalIDs, func(id string) string { return id }) {
		if err := s.authorize(opDescribe, auth.Transaction(id)); err != nil {
			response.TransactionStates = append(response.TransactionStates,
				kmsg.DescribeTransactionsResponseTransactionState{TransactionalID: id, ErrorCode: kafkaerr.Code(err)})
			continue
		}
		t, err := s.Transactions.Describe(ctx, id)
		result := kmsg.DescribeTransactionsResponseTransactionState{TransactionalID: id, ErrorCode: kafkaerr.Code(err)}
		if err == nil {
			result.State, result.TimeoutMillis, result.StartTimestamp = t.State.String(), t.TimeoutMs, t.Started
			result.ProducerID, result.ProducerEpoch = t.Producer.ID, t.Producer.Epoch
			for _, topic := range t.Topics() {
				if !s.hidesTopic(topic.Topic) {
					result.Topics = append(result.Topics, kmsg.DescribeTransactionsResponseTransactionStateTopic(topic))
				}
			}
		}
		response.TransactionStates = append(response.TransactionStates, result)
	}
	return response
}
