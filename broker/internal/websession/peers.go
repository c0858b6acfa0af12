package websession

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
)

// PeerMessage is both the request and the reply on peer.Logouts. Each side sends all the logouts that it knows.
type PeerMessage struct {
	// Started is false in the reply of a broker that is not ready to take them.
	Started bool    `cbor:"1,keyasint,omitempty"`
	Ended   logouts `cbor:"2,keyasint,omitempty"`
}

// Call sends a request to another broker.
type Call func(ctx context.Context, node metadata.NodeID, request PeerMessage, reply *PeerMessage) error

// HandlePeerRequest answers another broker.
func (s *Store) HandlePeerRequest(ctx context.Context, request PeerMessage) PeerMessage {
	s.merge(request.Ended)
	ctx, cancel := context.WithTimeout(ctx, requestWait/2)
	defer cancel()
	s.awaitSaved(ctx) // If this fails, the broker asks the others again after a restart.
	reply, _ := s.message()
	return reply
}

func (s *Store) message() (_ PeerMessage, revision uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return PeerMessage{Started: true, Ended: maps.Clone(s.state.Ended)}, s.revision
}

// CatchUp returns once the broker has asked the others for the logouts that it has missed while it was not running. The
// exchange at its start does not count, since brokers that start together cannot answer each other yet.
func (s *Store) CatchUp(ctx context.Context) {
	if s.isShared() {
		s.caughtUp.Do(func() {
			s.exchange(context.WithoutCancel(ctx))
			notify.Poke(s.exchangeWanted)
		})
	}
}

// keepExchanging repeats an exchange until every broker has answered. Each broker does so for all that it learns, so
// a logout outlives the broker that took it.
func (s *Store) keepExchanging(ctx context.Context) {
	for {
		select {
		case <-s.exchangeWanted:
		case <-ctx.Done():
			return
		}
		for s.isShared() && len(s.exchange(ctx)) > 0 && notify.Sleep(ctx, retryInterval, nil) {
		}
	}
}

// exchange calls each broker that may lack some logout, and returns the IDs of those that did not answer.
func (s *Store) exchange(ctx context.Context) (missed []int32) {
	ctx, cancel := context.WithTimeout(ctx, requestWait)
	defer cancel()
	request, revision := s.message()
	var calls sync.WaitGroup
	for broker := range s.Image().Brokers() {
		s.mu.Lock()
		knows := broker.Node == s.Self || s.told[broker.Node] >= revision
		s.mu.Unlock()
		if knows {
			continue
		}
		calls.Go(func() {
			var reply PeerMessage
			answered := s.Call(ctx, broker.Node, request, &reply) == nil && reply.Started
			if answered {
				s.merge(reply.Ended)
			}
			s.mu.Lock()
			defer s.mu.Unlock()
			if answered {
				s.told[broker.Node] = max(s.told[broker.Node], revision)
			} else {
				missed = append(missed, broker.ID)
			}
		})
	}
	calls.Wait()
	slices.Sort(missed)
	return missed
}
