package api

import (
	"context"
	"sync"

	"github.com/ikada-io/ikada/metadata"
)

// producerIDs is the unused part of the block that the controller gave this process.
type producerIDs struct {
	mu        sync.Mutex
	next, end int64
	// low is where the block is replaced, if a controller is there to do it.
	low int64
}

// NewProducerID returns an ID that no producer has had.
func (s *Service) NewProducerID(ctx context.Context) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, controllerWait)
	defer cancel()
	ids := &s.producerIDs
	ids.mu.Lock()
	defer ids.mu.Unlock()
	if ids.next == ids.end || ids.next >= ids.low && s.Node.ControllerID() != metadata.NoBroker {
		if err := s.replaceProducerIDs(ctx); err != nil && ids.next == ids.end {
			return 0, err
		}
	}
	ids.next++
	return ids.next - 1, nil
}

// ReserveProducerIDs takes the first block, so that producers can start while there is no controller.
func (s *Service) ReserveProducerIDs(ctx context.Context) error {
	s.producerIDs.mu.Lock()
	defer s.producerIDs.mu.Unlock()
	return s.replaceProducerIDs(ctx)
}

func (s *Service) replaceProducerIDs(ctx context.Context) error {
	first, count, err := s.Node.Controller().AllocateProducerIDs(ctx, s.Self.ID, s.Self.Epoch)
	if ids := &s.producerIDs; err == nil {
		ids.next, ids.low, ids.end = first, first+int64(count/2), first+int64(count)
	}
	return err
}
