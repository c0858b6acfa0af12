package txn

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/coordinator"
	"github.com/ikada-io/ikada/broker/internal/coordinator/txn/state"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
)

const (
	maxMarkerBackoff = 250 * time.Millisecond
	// stuckWarningDelay is how long a transaction may stay prepared before a warning is logged.
	stuckWarningDelay = 10 * time.Second
)

// completeTransaction writes a prepared transaction's markers, and then stores it as complete. It
// retries until it succeeds or the shard is unloaded. The next coordinator then starts again, and
// partitions ignore the markers that they already have.
func (s *shard) completeTransaction(id string, e *entry) {
	ctx := s.runtime.Context()
	left, marker := e.Partitions, e.Marker(s.runtime.LeaderEpoch())
	var calls sync.WaitGroup
	defer calls.Wait()
	attempt := func() error {
		// The decision must be committed first. Otherwise a later coordinator could lack it, and decide
		// differently.
		err := s.runtime.AwaitCommitted(ctx, e.endOffset)
		if err == nil {
			left, err = s.coordinator.sendMarkers(ctx, &calls, left, marker)
		}
		if err == nil {
			_, _, err = s.step(id, func(t *state.Transaction, in state.Inputs) (*state.Transaction, error) { return t.Complete(in), nil }, -1)
		}
		return err
	}
	began, warned := time.Now(), false
	for backoff := (notify.Backoff{Limit: maxMarkerBackoff}); ; {
		err := attempt()
		if err == nil {
			close(e.completed)
			return
		}
		if !warned && time.Since(began) > stuckWarningDelay {
			warned = true
			s.runtime.Logger().Warn("a transaction cannot be completed yet", zap.String("id", id), zap.Int("partitions_left", len(left)), zap.Error(err))
		}
		if !backoff.Wait(ctx, nil) {
			return
		}
	}
}

// sendMarkers sends a marker to the leaders of the partitions, in parallel. It returns the partitions
// that still need it, and the error for one of them. Some of the calls may outlast it.
func (c *Coordinator) sendMarkers(ctx context.Context, calls *sync.WaitGroup, partitions []TopicPartition, marker batch.Marker) (left []TopicPartition, reason error) {
	image := c.options.Image()
	byLeader := map[int32][]TopicPartition{}
	for _, p := range partitions {
		// A partition whose topic has been deleted needs no marker.
		if partition := findPartition(image, p); partition != nil {
			byLeader[partition.Leader] = append(byLeader[partition.Leader], p)
		}
	}
	type answer struct {
		leader int32
		reply  PeerReply
		err    error
	}
	note := func(a answer) {
		for i, p := range byLeader[a.leader] {
			// If the partition has seen a later epoch of the producer, this transaction has already ended there.
			if failure := a.reply.errorFor(i, a.err); failure != nil && !errors.Is(failure, kerr.InvalidProducerEpoch) {
				left, reason = append(left, p), fmt.Errorf("partition %d of %s: %w", p.Partition, p.Topic, failure)
			}
		}
		delete(byLeader, a.leader)
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	answers := make(chan answer, len(byLeader))
	for leader, partitions := range byLeader {
		calls.Go(func() {
			reply, err := c.send(ctx, image.Broker(leader), PeerRequest{WriteMarkers: &writeMarkersRequest{marker, partitions}})
			answers <- answer{leader, reply, err}
		})
	}
	for len(byLeader) > 0 {
		select {
		case a := <-answers:
			note(a)
		case <-ctx.Done():
			// An append to a hung disk of this broker does not return, though another broker may lead by now.
			for leader := range byLeader {
				note(answer{leader: leader, err: ctx.Err()})
			}
		}
	}
	return left, reason
}

func findPartition(image *metadata.Image, p TopicPartition) *metadata.Partition {
	topic := image.TopicNamed(p.Topic)
	if topic == nil {
		return nil
	}
	return image.Partition(metadata.TopicIDPartition{Topic: topic.ID, Partition: p.Partition})
}

// PartitionExists reports whether a partition is in this broker's metadata.
func (c *Coordinator) PartitionExists(p TopicPartition) bool {
	return findPartition(c.options.Image(), p) != nil
}

// handleWriteMarkers writes a marker to partitions that this broker leads. It appends to all of them
// before it waits for any, so that they replicate in parallel.
func (c *Coordinator) handleWriteMarkers(ctx context.Context, request *writeMarkersRequest) PeerReply {
	failures := make([]error, len(request.Partitions))
	waits := make([]func(context.Context) error, len(request.Partitions))
	for i, p := range request.Partitions {
		waits[i], failures[i] = c.options.AppendMarker(ctx, p, request.Marker)
	}
	for i, committed := range waits {
		if failures[i] == nil {
			failures[i] = committed(ctx)
		}
	}
	return replyOf(failures)
}

// AwaitMarkers returns once the transactions that a partition of __transaction_state has committed so far have all
// their markers. EndTxn does not wait for those. It fails unless this broker leads in leaderEpoch or a later one.
func (c *Coordinator) AwaitMarkers(ctx context.Context, partition, leaderEpoch int32) error {
	s, err := c.runtime.At(ctx, partition)
	if err != nil {
		return err
	} else if s.runtime.LeaderEpoch() < leaderEpoch {
		return kerr.NotCoordinator
	}
	var committing []chan struct{}
	err = s.runtime.Update(func(coordinator.Appender) error {
		for _, e := range s.entries {
			if e.State == state.PrepareCommit {
				committing = append(committing, e.completed)
			}
		}
		return nil
	})
	for _, completed := range committing {
		select {
		case <-completed:
		case <-s.runtime.Context().Done():
			return kerr.NotCoordinator
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return err
}
