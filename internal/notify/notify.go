// Package notify lets goroutines wait for a change of state without polling. [Signal] broadcasts
// changes, [Until] and [While] wait for a condition on them, and [Backoff] and [Sleep] are pauses
// that a context or an event can cut short.
package notify

import (
	"context"
	"sync"
	"time"
)

// Signal is a condition variable that can be used in a select. The zero value is ready to use.
type Signal struct {
	mu   sync.Mutex
	next chan struct{}
}

// Next returns a channel that the next Raise closes. Call it before reading the state that the
// Signal stands for, or a change in between is missed.
func (s *Signal) Next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = make(chan struct{})
	}
	return s.next
}

// Raise wakes every goroutine that waits on a channel from Next. It never blocks.
func (s *Signal) Raise() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next != nil {
		close(s.next)
		s.next = nil
	}
}

// Until waits until done returns true, or ctx ends. It calls done at once and after each change.
// next is a function like Signal.Next.
func Until(ctx context.Context, next func() <-chan struct{}, done func() bool) error {
	defer BeginWait(ctx).EndWait()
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

// While runs work with a context that is cancelled as soon as holds returns false. It calls holds
// at once and after each change.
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

// Backoff is an exponential backoff for retries. Its pauses double from 5 ms up to Limit.
type Backoff struct {
	Limit time.Duration
	pause time.Duration
}

// Next returns the length of the next pause.
func (b *Backoff) Next() time.Duration {
	b.pause = min(max(2*b.pause, 5*time.Millisecond), b.Limit)
	return b.pause
}

// Reset makes the next pause the shortest.
func (b *Backoff) Reset() { b.pause = 0 }

// Wait is Sleep for the length of the next pause.
func (b *Backoff) Wait(ctx context.Context, sooner <-chan struct{}) bool {
	return Sleep(ctx, b.Next(), sooner)
}

// Sleep waits until the pause is over, ctx ends, or sooner is ready. sooner may be nil. It returns
// false if ctx has ended.
func Sleep(ctx context.Context, pause time.Duration, sooner <-chan struct{}) bool {
	defer BeginWait(ctx).EndWait()
	select {
	case <-time.After(pause):
	case <-sooner:
	case <-ctx.Done():
	}
	return ctx.Err() == nil
}

// Poke sends on a channel of capacity one, unless it is full. It wakes a single worker without blocking.
func Poke(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
