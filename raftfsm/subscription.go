package raftfsm

import (
	"context"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
)

// Subscription delivers the Image as it changes. A slow reader delays nobody: it gets the newest Image,
// with one Delta for everything that has changed since its last call of Next.
type Subscription struct {
	fsm       *fsm
	logClosed <-chan struct{}
	closed    chan struct{}
	// ready holds a token while there is something for Next.
	ready   chan struct{}
	pending metadata.Delta // guarded by fsm.mu
}

// Subscribe starts a Subscription. Its first Next returns at once, with Delta.All set.
func (l *Log) Subscribe() *Subscription {
	s := &Subscription{fsm: l.fsm, logClosed: l.ctx.Done(), closed: make(chan struct{}), ready: make(chan struct{}, 1)}
	l.fsm.mu.Lock()
	defer l.fsm.mu.Unlock()
	l.fsm.subscriptions[s] = struct{}{}
	s.add(metadata.Delta{All: true})
	return s
}

func (s *Subscription) add(delta metadata.Delta) {
	s.pending.Merge(delta)
	notify.Poke(s.ready)
}

// Next waits for a change. It fails once the Subscription or its Log is closed.
func (s *Subscription) Next(ctx context.Context) (*metadata.Image, metadata.Delta, error) {
	select {
	case <-s.ready:
	case <-ctx.Done():
		return nil, metadata.Delta{}, ctx.Err()
	case <-s.closed:
		return nil, metadata.Delta{}, errClosed
	case <-s.logClosed:
		return nil, metadata.Delta{}, errClosed
	}
	s.fsm.mu.Lock()
	defer s.fsm.mu.Unlock()
	select {
	case <-s.ready: // A change that came after the token was taken is included in this result.
	default:
	}
	delta := s.pending
	s.pending = metadata.Delta{}
	return s.fsm.image(), delta, nil
}

// Close ends the Subscription. It is safe to repeat.
func (s *Subscription) Close() {
	s.fsm.mu.Lock()
	defer s.fsm.mu.Unlock()
	if _, open := s.fsm.subscriptions[s]; open {
		delete(s.fsm.subscriptions, s)
		close(s.closed)
	}
}
