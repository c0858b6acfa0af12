// Package notify lets goroutines wait for something to change.
package notify

import (
	"context"
	"sync"
	"time"
)

// Signal wakes everyone who waits on it. The zero value is ready.
type Signal struct {
	mu   sync.Mutex
	next chan struct{}
}

// Next is closed by the next Raise. Take it before reading the state, or a change can be missed.
func (s *Signal) Next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = make(chan struct{})
	}
	return s.next
}

// Raise never blocks.
func (s *Signal) Raise() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next != nil {
		close(s.next)
		s.next = nil
	}
}

// Until returns once done, which is checked after each change, is true.
func Until(ctx context.Context, next func() <-chan struct{}, done func() bool) error {
	for {
		changed := next()
		if done() {
			return nil
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

// While runs work with a context that also ends as soon as holds, which is checked after each
// change, is false.
func While(ctx context.Context, next func() <-chan struct{}, holds func() bool, work func(context.Context)) {
	ctx, cancel := context.WithCancel(ctx)
	var watcher sync.WaitGroup
	watcher.Go(func() {
		_ = Until(ctx, next, func() bool { return !holds() })
		cancel()
	})
	work(ctx)
	cancel()
	watcher.Wait()
}

// Backoff paces retries for which no event may come: its pauses double from 5 ms to Limit.
type Backoff struct {
	Limit time.Duration
	pause time.Duration
}

// Next is the length of the next pause.
func (b *Backoff) Next() time.Duration {
	b.pause = min(max(2*b.pause, 5*time.Millisecond), b.Limit)
	return b.pause
}

// Reset makes the next pause the shortest.
func (b *Backoff) Reset() { b.pause = 0 }

// Wait pauses, unless sooner, which may be nil, comes first. It is false once ctx has ended.
func (b *Backoff) Wait(ctx context.Context, sooner <-chan struct{}) bool {
	return Sleep(ctx, b.Next(), sooner)
}

// Sleep pauses, unless sooner, which may be nil, comes first. It is false once ctx has ended.
func Sleep(ctx context.Context, pause time.Duration, sooner <-chan struct{}) bool {
	select {
	case <-time.After(pause):
	case <-sooner:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Poke leaves a token in a channel with room for one, unless one is there.
func Poke(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
