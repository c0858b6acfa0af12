package controller

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/metadata"
)

// This file asks replicas where their logs end, for unclean recovery (KIP-966) and for unclean
// elections on request. The rules are in decide/unclean_recovery.go.

// logEndsTimeout is how long a broker that is asked may be silent.
const logEndsTimeout = 2 * time.Second

type logEndsRequest struct {
	Partitions []metadata.TopicIDPartition `cbor:"1,keyasint"`
}

type logEndsResponse struct {
	BrokerEpoch int64             `cbor:"1,keyasint"`
	Ends        []metadata.LogEnd `cbor:"2,keyasint,omitempty"`
}

func (c *Controller) serveLogEnds(_ context.Context, request logEndsRequest) logEndsResponse {
	epoch, ends := c.LogEnds(request.Partitions)
	return logEndsResponse{epoch, ends}
}

// runUncleanRecovery finds leaders for the partitions that have no live replica in their ISR or ELR, or
// only ones that have crashed.
func (a *activeController) runUncleanRecovery(ctx context.Context) error {
	for backoff := (notify.Backoff{Limit: 250 * time.Millisecond}); ctx.Err() == nil; {
		changed, began := a.Log.Changed(), time.Now()
		var leaderless []metadata.TopicIDPartition
		for partition := range a.Log.Image().LeaderlessPartitions() {
			leaderless = append(leaderless, partition.Key)
		}
		// A replica that could not answer yet is asked again even if the metadata stays the same.
		var retry <-chan time.Time
		if len(leaderless) > 0 && a.recoverLeaderless(ctx, leaderless) {
			retry = time.After(backoff.Next())
		} else {
			backoff.Reset()
		}
		// A round looks at every partition without a leader. With many, it must not run after each small change.
		if len(leaderless) > decide.StepPartitions {
			notify.Sleep(ctx, min(time.Since(began), time.Second), nil)
		}
		select {
		case <-changed:
		case <-retry:
		case <-ctx.Done():
		}
	}
	return ctx.Err()
}

// recoverLeaderless runs one round of unclean recovery, and reports whether to run another soon.
func (a *activeController) recoverLeaderless(ctx context.Context, leaderless []metadata.TopicIDPartition) bool {
	view := a.newDraft()
	queries := decide.RecoveryQueries(view, slices.Values(leaderless))
	a.askLogEnds(ctx, view.Image(), queries)
	electable, lost := queries.Answered(view)
	if len(lost) > a.reportedLost {
		names := make([]string, len(lost))
		for i, q := range lost {
			names[i] = fmt.Sprintf("%s-%d", view.Image().Topic(q.Partition.Key.Topic).Name, q.Partition.Key.Partition)
		}
		a.Logger.Error("partitions stay offline because every complete copy is gone; bring a copy back, or accept the loss with `ikada elect --unclean`",
			zap.Int("partitions", len(lost)), zap.String("first", slices.Min(names)))
	}
	a.reportedLost = len(lost)
	if len(electable) > 0 {
		a.Logger.Info("electing the longest logs of partitions whose replicas have crashed or lost records", zap.Int("partitions", len(electable)))
		a.submit(ctx, func(d *decide.Draft) { decide.ElectLongestLogs(d, electable) })
	}
	return len(electable) > 0 || queries.Unanswered(view)
}

// queryForUncleanElection asks the live replicas of the partitions until all have answered, or until
// a round of questions ends after logEndsTimeout.
func (a *activeController) queryForUncleanElection(ctx context.Context, partitions []decide.TopicPartition) decide.LogEndQueries {
	retrying, cancel := context.WithTimeout(ctx, logEndsTimeout)
	defer cancel()
	for backoff := (notify.Backoff{Limit: 250 * time.Millisecond}); ; {
		view := a.newDraft()
		queries := decide.UncleanElectionQueries(view, partitions)
		a.askLogEnds(ctx, view.Image(), queries)
		if !queries.Unanswered(view) || !backoff.Wait(retrying, nil) {
			return queries
		}
	}
}

// askLogEnds sends each broker one request for all its partitions, and fills in the queries' answers.
func (a *activeController) askLogEnds(ctx context.Context, image *metadata.Image, queries decide.LogEndQueries) {
	byBroker := map[int32][]metadata.TopicIDPartition{}
	for key, q := range queries {
		for _, id := range q.Brokers {
			byBroker[id] = append(byBroker[id], key)
		}
	}
	var mu sync.Mutex
	var calls sync.WaitGroup
	for id, keys := range byBroker {
		calls.Go(func() {
			var response logEndsResponse
			if a.Port.CallWhileMoving(ctx, image.Broker(id).Node, peer.LogEnds, logEndsTimeout, logEndsRequest{keys}, &response) != nil {
				return
			}
			mu.Lock()
			defer mu.Unlock()
			for _, end := range response.Ends {
				if q, asked := queries[end.Key]; asked {
					q.Answers[id] = decide.LogEndAnswer{BrokerEpoch: response.BrokerEpoch, End: end}
				}
			}
		})
	}
	calls.Wait()
}
