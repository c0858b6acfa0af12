package controller

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/metadata"
)

const logEndsTimeout = 2 * time.Second

type logEndsRequest = sole[[]metadata.TopicIDPartition]

type logEndsReply struct {
	BrokerEpoch int64             `cbor:"1,keyasint"`
	Ends        []metadata.LogEnd `cbor:"2,keyasint,omitempty"`
}

func (c *Controller) answerLogEnds(_ context.Context, keys logEndsRequest) logEndsReply {
	epoch, ends := c.LogEnds(keys.Value)
	return logEndsReply{epoch, ends}
}

// runUncleanRecovery finds leaders for the partitions that no ordinary election can fill.
func (a *activeController) runUncleanRecovery(ctx context.Context) error {
	subscription := a.Log.Subscribe()
	defer subscription.Close()
	leaderless := map[metadata.TopicIDPartition]struct{}{}
	backoff := notify.Backoff{Limit: 250 * time.Millisecond}
	for unsettled := false; ctx.Err() == nil; {
		// A replica that could not answer yet is asked again without any change in the Image.
		wait, cancel := ctx, func() {}
		if unsettled {
			wait, cancel = context.WithTimeout(ctx, backoff.Next())
		} else {
			backoff.Reset()
		}
		image, change, err := subscription.Next(wait)
		cancel()
		if err == nil {
			trackLeaderless(leaderless, image, change)
		} else if wait.Err() == nil {
			return err
		}
		unsettled = len(leaderless) > 0 && a.recoverLeaderless(ctx, leaderless)
	}
	return ctx.Err()
}

func trackLeaderless(leaderless map[metadata.TopicIDPartition]struct{}, image *metadata.Image, change metadata.Delta) {
	track := func(key metadata.TopicIDPartition) {
		if partition := image.Partition(key); partition != nil && partition.Leader == metadata.NoBroker {
			leaderless[key] = struct{}{}
		} else {
			delete(leaderless, key)
		}
	}
	for key := range change.Partitions {
		track(key)
	}
	if change.All {
		clear(leaderless)
		for partition := range image.Partitions() {
			track(partition.Key)
		}
	}
}

// recoverLeaderless asks the witnesses of each partition, and reports whether to ask again soon.
func (a *activeController) recoverLeaderless(ctx context.Context, leaderless map[metadata.TopicIDPartition]struct{}) bool {
	view := a.newDraft()
	settings := view.Settings()
	queries := map[metadata.TopicIDPartition]LogEndQuery{}
	questions := map[int32][]metadata.TopicIDPartition{}
	for key := range leaderless {
		partition := view.image.Partition(key)
		if partition == nil || partition.Leader != metadata.NoBroker {
			continue
		}
		queries[key] = LogEndQuery{partition, map[int32]LogEndAnswer{}}
		for _, id := range replicasToQuery(view, settings, partition) {
			questions[id] = append(questions[id], key)
		}
	}
	a.askLogEnds(ctx, view.image, questions, queries)
	var complete []LogEndQuery
	var lost []string
	unanswered := false
	for key, q := range queries {
		switch asked := replicasToQuery(view, settings, q.Partition); {
		case q.longest(view, asked) == metadata.NoBroker:
			unanswered = unanswered || len(asked) > 0
		case q.needsOperator(view, settings):
			lost = append(lost, fmt.Sprintf("%s-%d", view.image.Topic(key.Topic).Name, key.Partition))
		default:
			complete = append(complete, q)
		}
	}
	if len(lost) > a.reportedLost {
		a.Logger.Error("partitions stay offline because every complete copy is gone; bring a copy back, or accept the loss with `ikada elect --unclean`",
			zap.Int("partitions", len(lost)), zap.String("first", slices.Min(lost)))
	}
	a.reportedLost = len(lost)
	if len(complete) > 0 {
		a.Logger.Info("electing the longest logs of partitions with no replica known to be complete", zap.Int("partitions", len(complete)))
		a.submit(ctx, func(d *Draft) { ElectLongestLogs(d, complete) })
	}
	return unanswered || len(complete) > 0
}

func (a *activeController) askLogEnds(ctx context.Context, image *metadata.Image, questions map[int32][]metadata.TopicIDPartition, queries map[metadata.TopicIDPartition]LogEndQuery) {
	ctx, cancel := context.WithTimeout(ctx, logEndsTimeout)
	defer cancel()
	var mu sync.Mutex
	var asking sync.WaitGroup
	for id, keys := range questions {
		asking.Go(func() {
			var reply logEndsReply
			if a.Port.Call(ctx, image.Broker(id).Node, peer.LogEnds, logEndsRequest{keys}, &reply) != nil {
				return
			}
			mu.Lock()
			defer mu.Unlock()
			for _, end := range reply.Ends {
				if q, asked := queries[end.Key]; asked {
					q.Answers[id] = LogEndAnswer{reply.BrokerEpoch, end}
				}
			}
		})
	}
	asking.Wait()
}
