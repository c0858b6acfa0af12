package controller

import (
	"context"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/metadata"
)

// These leave a stopping broker the time to pass on the controller's role as well.
const (
	// TransferCatchUpTimeout is how long a leader waits for a successor.
	TransferCatchUpTimeout = 1500 * time.Millisecond
	// TransferCallTimeout is how long the controller waits for the leader.
	TransferCallTimeout = TransferCatchUpTimeout + 500*time.Millisecond
	// successorTimeout is how long the controller waits for a successor to show that it runs.
	successorTimeout = time.Second
)

type transferRequest struct {
	// Version is that of the metadata which the request rests on.
	Version   uint64                        `cbor:"1,keyasint"`
	Transfers []metadata.LeadershipTransfer `cbor:"2,keyasint,omitempty"`
}

type transferResponse = sole[[]metadata.PreparedTransfer]

// ServeLeadershipTransfers has prepare answer the controller, wherever it runs, for this broker's leaders.
func ServeLeadershipTransfers(port *peer.Port, prepare func(ctx context.Context, version uint64, requests []metadata.LeadershipTransfer) []metadata.PreparedTransfer) {
	peer.Serve(port, peer.LeadershipTransfers, func(ctx context.Context, request transferRequest) transferResponse {
		ctx, cancel := context.WithTimeout(ctx, TransferCatchUpTimeout)
		defer cancel()
		return transferResponse{prepare(ctx, request.Version, request.Transfers)}
	})
}

// prepareTransfers tries a decision out, and calls the leaders that it would replace. Their answers
// are in the drafts that follow.
func (a *activeController) prepareTransfers(ctx context.Context, decision func(*Draft)) {
	trial := a.newDraft()
	trial.transfers.prepared = nil // earlier answers might expire before the decision is made
	decision(trial)
	wanted := trial.transfers.wanted
	if len(wanted) == 0 {
		return
	}
	asked := time.Now()
	ctx, cancel := context.WithTimeout(ctx, TransferCallTimeout)
	defer cancel()
	var mu sync.Mutex
	var answers []metadata.PreparedTransfer
	var calls sync.WaitGroup
	for leader, requests := range wanted {
		calls.Go(func() {
			var reply transferResponse
			if err := a.Port.Call(ctx, trial.image.Broker(leader).Node, peer.LeadershipTransfers, transferRequest{trial.image.Version(), requests}, &reply); err != nil {
				a.Logger.Info("a leader has not prepared to hand over its partitions", zap.Int32("broker", leader), zap.Error(err))
				return
			}
			mu.Lock()
			defer mu.Unlock()
			answers = append(answers, reply.Value...)
		})
	}
	silent := a.unresponsiveSuccessors(ctx, trial.image, wanted)
	calls.Wait()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.prepared = a.prepared.With(answers, silent, asked)
}

// unresponsiveSuccessors finds those that are frozen but not fenced yet. On a partition that nobody
// writes to, the leader cannot tell. The question is one that every release answers.
func (a *activeController) unresponsiveSuccessors(ctx context.Context, image *metadata.Image, wanted map[int32][]metadata.LeadershipTransfer) (silent []int32) {
	ctx, cancel := context.WithTimeout(ctx, successorTimeout)
	defer cancel()
	var successors []int32
	for _, requests := range wanted {
		for _, request := range requests {
			successors = append(successors, except(request.Successors, successors)...)
		}
	}
	answered := make([]bool, len(successors))
	var calls sync.WaitGroup
	for i, id := range successors {
		calls.Go(func() {
			answered[i] = a.Port.Call(ctx, image.Broker(id).Node, peer.LogEnds, logEndsRequest{}, new(logEndsReply)) == nil
		})
	}
	calls.Wait()
	return filter(successors, func(id int32) bool { return !answered[slices.Index(successors, id)] })
}

// submitWithTransfers is decideIfNeeded for a decision that may replace leaders. It reports false
// if a change of leader had to be left for later.
func (a *activeController) submitWithTransfers(ctx context.Context, what string, decision func(*Draft)) (complete bool) {
	a.prepareTransfers(ctx, decision)
	a.submitIfNeeded(ctx, what, decision)
	rest := a.newDraft()
	decision(rest)
	return len(rest.transfers.wanted) == 0
}

// gather lets a move that needs no copying, such as a cancelled one, be over when the request is
// answered. Otherwise finishMoves completes it a moment later.
func (r *ReassignRequest) gather(ctx context.Context, t *activeController) {
	t.prepareTransfers(ctx, func(d *Draft) { _, _ = Reassign(d, *r) })
}
