package group

import (
	"context"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/coordinator"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/machine"
)

// shard runs the machine of one partition for one leader epoch. Requests take their steps in their
// own goroutines. The shard's goroutine loads, and then takes the steps that time calls for.
type shard struct {
	coordinator *Coordinator
	log         coordinator.Log
	logger      *zap.Logger

	// leading ends when the shard resigns.
	leading context.Context
	loaded  chan struct{}
	sweep   chan struct{}

	// mu makes a step and its appends one event, so the log has the steps in order.
	mu      sync.Mutex
	machine *machine.Machine
	timer   *time.Timer
	// wakeAt is what the timer is set to, or zero.
	wakeAt     time.Time
	waiters    map[machine.Ticket]chan<- delayedReply
	lastTicket machine.Ticket
	// refusing means that the last append failed.
	refusing bool
}

// delayedReply is a reply that may go out once the log is committed up to after.
type delayedReply struct {
	machine.Reply
	after int64
}

func newShard(leading context.Context, c *Coordinator, partition int32, log coordinator.Log) *shard {
	return &shard{
		leading:     leading,
		coordinator: c,
		log:         log,
		logger:      c.logger.With(zap.Int32("offsets_partition", partition)),
		loaded:      make(chan struct{}),
		sweep:       make(chan struct{}, 1),
		timer:       time.NewTimer(0),
		waiters:     map[machine.Ticket]chan<- delayedReply{},
	}
}

func (s *shard) run() {
	defer s.timer.Stop()
	if !s.load() {
		return
	}
	close(s.loaded)
	for {
		select {
		case <-s.leading.Done():
			return
		case <-s.sweep:
			s.mu.Lock()
			s.machine.ScheduleOffsetCleanup(time.Now())
			s.mu.Unlock()
		case <-s.timer.C:
		}
		// If the log refuses, the group gets new deadlines, so nothing is tried again at once.
		_, _ = s.step(func(step *machine.Step) {
			s.wakeAt = time.Time{}
			step.Wake()
		})
	}
}

func (s *shard) scheduleOffsetCleanup() {
	select {
	case s.sweep <- struct{}{}:
	default:
	}
}

// step runs one operation and appends its records. It returns the offset that must be committed
// before the result is shown, or an error if the result is void.
func (s *shard) step(operation func(*machine.Step)) (after int64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.leading.Err() != nil {
		return 0, kerr.NotCoordinator
	}
	step := s.machine.Begin(s.coordinator.inputs())
	operation(step)
	err = s.appendAll(step)
	outcome := step.Finish()
	for _, reply := range outcome.Replies {
		if err != nil {
			reply.Err = err
		}
		s.waiters[reply.Ticket] <- delayedReply{reply, outcome.After}
		delete(s.waiters, reply.Ticket)
	}
	if next := s.machine.NextWake(); !next.IsZero() && (s.wakeAt.IsZero() || next.Before(s.wakeAt)) {
		s.wakeAt = next
		s.timer.Reset(time.Until(next))
	}
	return outcome.After, err
}

// do runs an operation that is answered by its own step. Even its refusals wait for the commit,
// since they too tell of the group's state.
func (s *shard) do(ctx context.Context, operation func(*machine.Step) error) error {
	if err := s.awaitLoaded(ctx); err != nil {
		return err
	}
	var refused error
	after, err := s.step(func(step *machine.Step) { refused = operation(step) })
	if err == nil {
		err = s.awaitCommitted(ctx, after)
	}
	if err != nil {
		return err
	}
	return refused
}

// doDelayed runs an operation that, unless it fails, is answered through its ticket.
func (s *shard) doDelayed(ctx context.Context, operation func(*machine.Step, machine.Ticket) error) machine.Reply {
	// The machine answers each ticket once, so the send never blocks, even if nobody listens.
	deliveries := make(chan delayedReply, 1)
	err := s.do(ctx, func(step *machine.Step) error {
		s.lastTicket++
		err := operation(step, s.lastTicket)
		if err == nil {
			s.waiters[s.lastTicket] = deliveries
		}
		return err
	})
	if err != nil {
		return machine.Reply{Err: err}
	}
	select {
	case d := <-deliveries:
		if err := s.awaitCommitted(ctx, d.after); err != nil {
			return machine.Reply{Err: err}
		}
		return d.Reply
	case <-s.leading.Done():
	case <-ctx.Done():
	}
	return machine.Reply{Err: kerr.NotCoordinator}
}

func (s *shard) awaitLoaded(ctx context.Context) error {
	return coordinator.AwaitLoaded(ctx, s.loaded, s.leading.Done())
}

func (s *shard) awaitCommitted(ctx context.Context, end int64) error {
	ctx, cancel := context.WithTimeout(ctx, s.coordinator.commitTimeout)
	defer cancel()
	return coordinator.ClientError(s.log.AwaitHighWatermark(ctx, end))
}
