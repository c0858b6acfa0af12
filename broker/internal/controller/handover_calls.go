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
	// catchUpTimeout is how long a leader waits for a successor.
	catchUpTimeout = 1500 * time.Millisecond
	// handoverCallTimeout is how long the controller waits for the leader.
	handoverCallTimeout = catchUpTimeout + 500*time.Millisecond
	// successorTimeout is how long the controller waits for a successor to show that it runs.
	successorTimeout = time.Second
)

type handoverRequest struct {
	// Version is that of the metadata which the request rests on.
	Version   uint64                        `cbor:"1,keyasint"`
	Handovers []metadata.LeadershipTransfer `cbor:"2,keyasint,omitempty"`
}

type handoverReply = sole[[]metadata.PreparedTransfer]

// ServeLeadershipTransfers has prepare answer the controller, wherever it runs, for this broker's leaders.
func ServeLeadershipTransfers(port *peer.Port, prepare func(ctx context.Context, version uint64, requests []metadata.LeadershipTransfer) []metadata.PreparedTransfer) {
	peer.Serve(port, peer.LeadershipTransfers, func(ctx context.Context, request handoverRequest) handoverReply {
		ctx, cancel := context.WithTimeout(ctx, catchUpTimeout)
		defer cancel()
		return handoverReply{prepare(ctx, request.Version, request.Handovers)}
	})
}

// prepareHandovers tries a decision out, and calls the leaders that it would replace. Their answers
// are in the drafts that follow.
func (t *term) prepareHandovers(ctx context.Context, decision func(*draft)) {
	trial := t.newDraft()
	trial.handovers.prepared = nil // earlier answers might expire before the decision is made
	decision(trial)
	wanted := trial.handovers.wanted
	if len(wanted) == 0 {
		return
	}
	asked := time.Now()
	ctx, cancel := context.WithTimeout(ctx, handoverCallTimeout)
	defer cancel()
	var mu sync.Mutex
	var answers []metadata.PreparedTransfer
	var calls sync.WaitGroup
	for leader, requests := range wanted {
		calls.Go(func() {
			var reply handoverReply
			if err := t.Port.Call(ctx, trial.image.Broker(leader).Node, peer.LeadershipTransfers, handoverRequest{trial.image.Version(), requests}, &reply); err != nil {
				t.Logger.Info("a leader has not prepared to hand over its partitions", zap.Int32("broker", leader), zap.Error(err))
				return
			}
			mu.Lock()
			defer mu.Unlock()
			answers = append(answers, reply.Value...)
		})
	}
	silent := t.silentSuccessors(ctx, trial.image, wanted)
	calls.Wait()
	t.mu.Lock()
	defer t.mu.Unlock()
	t.prepared = t.prepared.with(answers, silent, asked)
}

// silentSuccessors finds those that are frozen but not fenced yet. On a partition that nobody
// writes to, the leader cannot tell. The question is one that every release answers.
func (t *term) silentSuccessors(ctx context.Context, image *metadata.Image, wanted map[int32][]metadata.LeadershipTransfer) (silent []int32) {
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
			answered[i] = t.Port.Call(ctx, image.Broker(id).Node, peer.LogEnds, logEndsRequest{}, new(logEndsReply)) == nil
		})
	}
	calls.Wait()
	return filter(successors, func(id int32) bool { return !answered[slices.Index(successors, id)] })
}

// decideWithHandovers is decideIfNeeded for a decision that may replace leaders. It reports false
// if a change of leader had to be left for later.
func (t *term) decideWithHandovers(ctx context.Context, what string, decision func(*draft)) (complete bool) {
	t.prepareHandovers(ctx, decision)
	t.decideIfNeeded(ctx, what, decision)
	rest := t.newDraft()
	decision(rest)
	return len(rest.handovers.wanted) == 0
}

// gather lets a move that needs no copying, such as a cancelled one, be over when the request is
// answered. Otherwise finishMoves completes it a moment later.
func (r *reassignRequest) gather(ctx context.Context, t *term) {
	t.prepareHandovers(ctx, func(d *draft) { _, _ = reassign(d, *r) })
}
