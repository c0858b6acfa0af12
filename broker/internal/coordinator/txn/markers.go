package txn

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/coordinator/txn/state"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
)

const (
	lastRetry = 250 * time.Millisecond
	// stuckAfter is when a transaction that cannot be completed is worth a warning.
	stuckAfter = 10 * time.Second
)

// finish carries out a decision, however long that takes, unless the shard resigns. The next
// coordinator then starts over, and partitions ignore the markers that they already have.
func (s *shard) finish(id string, e *entry) {
	left, marker := e.Partitions, e.Marker(s.log.Epoch())
	attempt := func() error {
		// A marker may only follow a decision that no later coordinator can be without.
		err := s.log.AwaitCommitted(s.leading, e.written)
		if err == nil {
			left, err = s.coordinator.markAll(s.leading, left, marker)
		}
		if err == nil {
			_, _, err = s.step(id, func(t *state.Transaction, env state.Env) (*state.Transaction, error) { return t.Complete(env), nil }, -1)
		}
		return err
	}
	began, warned := time.Now(), false
	for backoff := (notify.Backoff{Limit: lastRetry}); ; {
		err := attempt()
		if err == nil {
			close(e.ended)
			return
		}
		if !warned && time.Since(began) > stuckAfter {
			warned = true
			s.logger.Warn("a transaction cannot be completed yet", zap.String("id", id), zap.Int("partitions_left", len(left)), zap.Error(err))
		}
		if !backoff.Wait(s.leading, nil) {
			return
		}
	}
}

// markAll sends a marker to the leaders of partitions, all at once. It returns those that are
// left, with the reason for one of them.
func (c *Coordinator) markAll(ctx context.Context, partitions []Partition, marker batch.Marker) (left []Partition, reason error) {
	image := c.options.Image()
	byLeader := map[int32][]Partition{}
	for _, p := range partitions {
		// A partition that is gone, with its topic, needs no marker.
		if partition := find(image, p); partition != nil {
			byLeader[partition.Leader] = append(byLeader[partition.Leader], p)
		}
	}
	var mu sync.Mutex
	var calls sync.WaitGroup
	for leader, partitions := range byLeader {
		calls.Go(func() {
			reply, err := c.ask(ctx, image.Broker(leader), Request{Mark: &markRequest{marker, partitions}})
			mu.Lock()
			defer mu.Unlock()
			for i, p := range partitions {
				// Where the producer has a later epoch, this transaction has been ended already.
				if failure := reply.failure(i, err); failure != nil && !errors.Is(failure, kerr.InvalidProducerEpoch) {
					left, reason = append(left, p), fmt.Errorf("partition %d of %s: %w", p.Index, p.Topic, failure)
				}
			}
		})
	}
	calls.Wait()
	return left, reason
}

func find(image *metadata.Image, p Partition) *metadata.Partition {
	topic := image.TopicNamed(p.Topic)
	if topic == nil {
		return nil
	}
	return image.Partition(metadata.TopicIDPartition{Topic: topic.ID, Partition: p.Index})
}

// Exists reports whether this broker knows of a partition.
func (c *Coordinator) Exists(p Partition) bool { return find(c.options.Image(), p) != nil }

// markHere appends every marker before it waits for any.
func (c *Coordinator) markHere(ctx context.Context, request *markRequest) Reply {
	failures := make([]error, len(request.Partitions))
	waits := make([]func(context.Context) error, len(request.Partitions))
	for i, p := range request.Partitions {
		waits[i], failures[i] = c.options.Mark(ctx, p, request.Marker)
	}
	for i, committed := range waits {
		if failures[i] == nil {
			failures[i] = committed(ctx)
		}
	}
	return replyOf(failures)
}
