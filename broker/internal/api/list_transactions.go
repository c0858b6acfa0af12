package api

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/pattern"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// maxPatternBytes bounds the work that one pattern makes for each transactional ID.
const maxPatternBytes = 4096

func (s *connection) listTransactions(ctx context.Context, request *kmsg.ListTransactionsRequest) *kmsg.ListTransactionsResponse {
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
	all, err := s.Transactions.List(ctx)
	response.ErrorCode = kafkaerr.Code(err)
	now := time.Now().UnixMilli()
	for _, id := range slices.Sorted(maps.Keys(all)) {
		t := all[id]
		oldEnough := request.DurationFilterMillis < 0 || now-t.Started > request.DurationFilterMillis
		if (len(request.StateFilters) == 0 || states[t.State]) && (len(producers) == 0 || producers[t.Producer.ID]) && oldEnough && matches(id) &&
			s.may(opDescribe, auth.Transaction(id)) {
			response.TransactionStates = append(response.TransactionStates,
				kmsg.ListTransactionsResponseTransactionState{TransactionalID: id, ProducerID: t.Producer.ID, TransactionState: t.State.String()})
		}
	}
	return response
}

// idMatcher matches everything for a null or empty pattern.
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
