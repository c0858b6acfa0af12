package controller

import (
	"context"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/metadata"
)

// This file makes the calls that prepare a planned change of partition leader. The rules are in
// decide/leadership_transfer.go.

// The timeouts are short enough that a broker in controlled shutdown still has time to transfer the
// Raft leadership afterwards.
const (
	// transferCatchUpTimeout is how long a partition's leader waits for a successor to catch up.
	transferCatchUpTimeout = 1500 * time.Millisecond
	// transferCallTimeout is how long the controller waits for that leader's answer.
	transferCallTimeout = transferCatchUpTimeout + 500*time.Millisecond
	// successorTimeout is how long the controller waits for a successor to show that it is running. It
	// applies to the handshake and to the answer separately, because together they take several round trips.
	successorTimeout = time.Second
)

type transferRequest struct {
	// Version is the metadata version on which the request is based.
	Version   uint64                        `cbor:"1,keyasint"`
	Transfers []metadata.LeadershipTransfer `cbor:"2,keyasint,omitempty"`
}

type transferResponse struct {
	Prepared []metadata.PreparedTransfer `cbor:"1,keyasint"`
}

// ServeLeadershipTransfers calls prepare whenever the controller, on whichever node, wants to
// replace this broker as the leader of some partitions.
func ServeLeadershipTransfers(port *peer.Port, prepare func(ctx context.Context, version uint64, requests []metadata.LeadershipTransfer) []metadata.PreparedTransfer) {
	peer.Serve(port, peer.LeadershipTransfers, func(ctx context.Context, request transferRequest) transferResponse {
		ctx, cancel := context.WithTimeout(ctx, transferCatchUpTimeout)
		defer cancel()
		return transferResponse{prepare(ctx, request.Version, request.Transfers)}
	})
}

// prepareTransfers finds the partition leaders that a decision would replace, and asks them to
// prepare. Later drafts include their answers.
func (a *activeController) prepareTransfers(ctx context.Context, decision func(*decide.Draft)) {
	inputs := a.inputs()
	image, needed := inputs.Image, decide.TransfersNeeded(inputs, decision)
	if len(needed) == 0 {
		return
	}
	asked := time.Now()
	ctx, cancel := context.WithTimeout(ctx, transferCallTimeout)
	defer cancel()
	var mu sync.Mutex
	var answers []metadata.PreparedTransfer
	var calls sync.WaitGroup
	for leader, transfers := range needed {
		calls.Go(func() {
			var response transferResponse
			if err := a.Port.Call(ctx, image.Broker(leader).Node, peer.LeadershipTransfers, transferRequest{image.Version(), transfers}, &response); err != nil {
				a.Logger.Info("a broker has not prepared to transfer the leadership of its partitions", zap.Int32("broker", leader), zap.Error(err))
				return
			}
			mu.Lock()
			defer mu.Unlock()
			answers = append(answers, response.Prepared...)
		})
	}
	unresponsive := a.unresponsiveSuccessors(ctx, image, needed)
	calls.Wait()
	a.mu.Lock()
	defer a.mu.Unlock()
	a.prepared = a.prepared.With(answers, unresponsive, asked)
}

// unresponsiveSuccessors finds the successors that have hung but are not fenced yet. A partition's
// leader cannot tell that if nobody writes to the partition. The check is an empty request for log
// ends, because every release answers that.
func (a *activeController) unresponsiveSuccessors(ctx context.Context, image *metadata.Image, needed map[int32][]metadata.LeadershipTransfer) (unresponsive []int32) {
	successors := map[int32]bool{}
	for _, transfers := range needed {
		for _, transfer := range transfers {
			for _, id := range transfer.Successors {
				successors[id] = true
			}
		}
	}
	var mu sync.Mutex
	var calls sync.WaitGroup
	for id := range successors {
		calls.Go(func() {
			if a.Port.CallWhileMoving(ctx, image.Broker(id).Node, peer.LogEnds, successorTimeout, logEndsRequest{}, new(logEndsResponse)) != nil {
				mu.Lock()
				defer mu.Unlock()
				unresponsive = append(unresponsive, id)
			}
		})
	}
	calls.Wait()
	return unresponsive
}

// submitWithTransfers is submitIfNeeded for a decision that may replace partition leaders. It
// reports false if the decision has more to do, and must be submitted again.
func (a *activeController) submitWithTransfers(ctx context.Context, message string, decision func(*decide.Draft)) (complete bool) {
	a.prepareTransfers(ctx, decision)
	a.submitIfNeeded(ctx, message, decision)
	remaining := a.newDraft()
	decision(remaining)
	return !remaining.AwaitsTransfers() && len(remaining.Records()) == 0
}
