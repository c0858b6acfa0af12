package notify

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// A Stopwatch measures how long a request works, which is its duration without its waits. It stands still
// while the request is parked, and from BeginWait to EndWait. It is safe for concurrent use.
type Stopwatch struct {
	mu     sync.Mutex
	waits  int       // those in progress
	since  time.Time // when the Stopwatch last began to run
	worked time.Duration
}

type stopwatchKey struct{}

// WithStopwatch starts a Stopwatch, and returns a context for the request that it measures.
func WithStopwatch(ctx context.Context) (context.Context, *Stopwatch) {
	s := &Stopwatch{since: time.Now()}
	return WithParker(context.WithValue(ctx, stopwatchKey{}, s), &timedParker{Parker: ParkerOf(ctx), watch: s}), s
}

// Lap returns the time that the request has worked since the last call.
func (s *Stopwatch) Lap() (worked time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.count()
	worked, s.worked = s.worked, 0
	return worked
}

// BeginWait stops the request's Stopwatch, if it has one, while the request waits for another broker or
// goroutine. The caller must call EndWait on the result, which may be nil.
func BeginWait(ctx context.Context) *Stopwatch {
	s, _ := ctx.Value(stopwatchKey{}).(*Stopwatch)
	s.addWaits(1)
	return s
}

// EndWait ends the wait that BeginWait began.
func (s *Stopwatch) EndWait() { s.addWaits(-1) }

func (s *Stopwatch) addWaits(change int) {
	if s != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.count()
		s.waits += change
	}
}

// count brings worked up to date. The caller holds mu.
func (s *Stopwatch) count() {
	now := time.Now()
	if s.waits == 0 {
		s.worked += now.Sub(s.since)
	}
	s.since = now
}

// timedParker stops a Stopwatch while its request is parked.
type timedParker struct {
	Parker
	watch  *Stopwatch
	parked atomic.Bool
}

func (p *timedParker) Park() <-chan struct{} {
	if !p.parked.Swap(true) {
		p.watch.addWaits(1)
	}
	return p.Parker.Park()
}

func (p *timedParker) Unpark() {
	if p.parked.Swap(false) {
		p.watch.EndWait()
	}
	p.Parker.Unpark()
}
