package coordinator

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// Shard runs the Machine of one partition for one leader epoch. Requests update the Machine on their
// own goroutines. The shard's goroutine loads it, and then serves its timer.
type Shard struct {
	log           Log
	logger        *zap.Logger
	commitTimeout time.Duration
	goroutines    *sync.WaitGroup

	// ctx ends when resign is called.
	ctx    context.Context
	resign context.CancelFunc
	// loaded is closed once machine is set. Neither changes afterwards.
	loaded  chan struct{}
	machine Machine
	// loadFailure is why the last attempt to load has failed. It is nil before that, and once the shard has loaded.
	loadFailure atomic.Pointer[error]
	// fireNow asks for a call of OnTimer before the timer fires.
	fireNow chan struct{}

	// mu guards the state inside machine, and the timer. It is held across a change and its append.
	mu    sync.Mutex
	timer *time.Timer
	// timerAt is the time that timer is set for, or zero if it is not set.
	timerAt time.Time
}

func newShard(log Log, logger *zap.Logger, commitTimeout time.Duration, goroutines *sync.WaitGroup) *Shard {
	s := &Shard{
		log: log, logger: logger, commitTimeout: commitTimeout, goroutines: goroutines,
		loaded: make(chan struct{}), fireNow: make(chan struct{}, 1), timer: time.NewTimer(time.Hour),
	}
	s.timer.Stop()
	s.ctx, s.resign = context.WithCancel(context.Background())
	return s
}

// Context returns a context that ends when the shard is unloaded.
func (s *Shard) Context() context.Context { return s.ctx }

// Logger returns a logger that names the shard's partition.
func (s *Shard) Logger() *zap.Logger { return s.logger }

// LeaderEpoch returns the partition's leader epoch, which Kafka also calls the coordinator epoch.
func (s *Shard) LeaderEpoch() int32 { return s.log.LeaderEpoch() }

// Update calls update under the shard's lock, and returns its error. The function may read and
// change the Machine's state, and append to the log. It must not wait for anything else, because
// all keys of the partition share the lock.
//
// If the shard has been unloaded, Update returns NOT_COORDINATOR without calling the function.
func (s *Shard) Update(update func(log Appender) error) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return kerr.NotCoordinator
	}
	err := update(s.log)
	s.advanceTimer()
	return err
}

// AwaitCommitted waits until the high watermark reaches end, for at most the commit timeout. Its
// errors are those of [ClientError]. It must not be called inside Update.
func (s *Shard) AwaitCommitted(ctx context.Context, end int64) error {
	ctx, cancel := context.WithTimeout(ctx, s.commitTimeout)
	defer cancel()
	return ClientError(s.log.AwaitHighWatermark(ctx, end))
}

// Go runs a task in the background. The task must return once Context has ended, since closing the
// Runtime waits for it. Call Go only inside Update or Machine.Start.
func (s *Shard) Go(task func()) { s.goroutines.Go(task) }

// run is the shard's goroutine.
func (s *Shard) run(newMachine func() Machine) {
	if !s.load(newMachine) {
		return
	}
	for {
		select {
		case <-s.ctx.Done():
			// Taking the lock also waits for an Update in progress, which may still call Go.
			s.mu.Lock()
			s.timer.Stop()
			s.mu.Unlock()
			return
		case <-s.timer.C:
		case <-s.fireNow:
		}
		s.machine.OnTimer()
		s.mu.Lock()
		s.timerAt = time.Time{}
		s.advanceTimer()
		s.mu.Unlock()
	}
}

// advanceTimer sets the timer if the Machine has work earlier than the timer would fire. A deadline
// that moves later leaves the timer alone, which saves a reset on every heartbeat. The caller holds mu.
func (s *Shard) advanceTimer() {
	if next := s.machine.NextTimer(); !next.IsZero() && (s.timerAt.IsZero() || next.Before(s.timerAt)) {
		s.timerAt = next
		s.timer.Reset(time.Until(next))
	}
}

// ClientError turns a failure of the log into NOT_COORDINATOR or COORDINATOR_NOT_AVAILABLE. After
// either, clients look up the coordinator again and retry.
func ClientError(err error) error {
	switch {
	case err == nil:
		return nil
	case errors.Is(err, kerr.NotLeaderForPartition), errors.Is(err, kerr.NotCoordinator):
		return kerr.NotCoordinator
	}
	return kafkaerr.New(kerr.CoordinatorNotAvailable, "the coordinator cannot store its state: %v", err)
}
