package api

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/refusal"
)

// maxPatternBytes bounds the work that one pattern makes for each transactional ID.
const maxPatternBytes = 4096

func (s *session) listTransactions(ctx context.Context, request *kmsg.ListTransactionsRequest) *kmsg.ListTransactionsResponse {
	response := kmsg.NewPtrListTransactionsResponse()
	matches, err := wholeMatch(request.TransactionalIDPattern)
	if err != nil {
		response.ErrorCode = refusal.Code(err)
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
	response.ErrorCode = refusal.Code(err)
	now := time.Now().UnixMilli()
	for _, id := range slices.Sorted(maps.Keys(all)) {
		t := all[id]
		oldEnough := request.DurationFilterMillis < 0 || now-t.Started > request.DurationFilterMillis
		if (len(request.StateFilters) == 0 || states[t.State]) && (len(producers) == 0 || producers[t.Producer.ID]) && oldEnough && matches(id) {
			response.TransactionStates = append(response.TransactionStates,
				kmsg.ListTransactionsResponseTransactionState{TransactionalID: id, ProducerID: t.Producer.ID, TransactionState: t.State.String()})
		}
	}
	return response
}

// wholeMatch matches everything for a null or empty pattern.
func wholeMatch(pattern *string) (func(string) bool, error) {
	if pattern == nil || *pattern == "" {
		return func(string) bool { return true }, nil
	}
	if len(*pattern) > maxPatternBytes {
		return nil, kerr.InvalidRegularExpression
	}
	compiled, err := regexp.Compile(*pattern)
	if err != nil {
		return nil, kerr.InvalidRegularExpression
	}
	compiled.Longest()
	return func(id string) bool { return slices.Equal(compiled.FindStringIndex(id), []int{0, len(id)}) }, nil
}
