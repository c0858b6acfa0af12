package group

import (
	"cmp"
	"context"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/coordinator"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/machine"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/notify"
)

// shard holds the groups of one partition of __consumer_offsets. It is the [coordinator.Machine]
// that connects the pure state machine to the log, the clock and the requests that wait.
type shard struct {
	coordinator *Coordinator
	runtime     *coordinator.Shard

	// The fields below are used only inside runtime.Update, once the shard has loaded.
	machine *machine.Machine
	// delayed holds the JoinGroup and SyncGroup requests that wait for other members.
	delayed    map[machine.Ticket]chan<- delayedReply
	lastTicket machine.Ticket
	// appendFailing means that the last append failed.
	appendFailing bool
	// seenTopicDeletions is the value of Coordinator.topicDeletions at the last offset cleanup.
	seenTopicDeletions uint64
}

// delayedReply is a reply that may be sent once the high watermark reaches after.
type delayedReply struct {
	machine.Reply
	after int64
}

func (c *Coordinator) newShard(runtime *coordinator.Shard) *shard {
	return &shard{
		coordinator:        c,
		runtime:            runtime,
		machine:            machine.New(c.config),
		delayed:            map[machine.Ticket]chan<- delayedReply{},
		seenTopicDeletions: c.topicDeletions.Load(),
	}
}

// Replay implements [coordinator.Machine].
func (s *shard) Replay(b batch.Batch) error {
	end := b.LastOffset() + 1
	if marker, ok := b.Marker(); ok {
		s.machine.ApplyTxnMarker(marker.ProducerID, marker.Commit, end)
		return nil
	}
	var decodeErr error
	err := b.Walk(func(raw batch.Record) bool {
		var r record.Record
		switch r, decodeErr = record.Decode(raw.Key, raw.Value); {
		case decodeErr != nil:
		case b.Transactional():
			s.machine.ApplyTxnOffset(b.ProducerID(), r, end)
		default:
			s.machine.Apply(r, time.UnixMilli(raw.Timestamp), end)
		}
		return decodeErr == nil
	})
	return cmp.Or(err, decodeErr)
}

// Start implements [coordinator.Machine].
func (s *shard) Start(int64) { s.machine.Start(time.Now()) }

// NextTimer implements [coordinator.Machine].
func (s *shard) NextTimer() time.Time { return s.machine.NextWake() }

// OnTimer implements [coordinator.Machine]. It serves one group at a time, so that requests can take
// the lock in between.
func (s *shard) OnTimer() {
	// If the append fails, the machine restores the group and schedules a later attempt.
	_, _ = s.step(func(step *machine.Step) {
		if deletions := s.coordinator.topicDeletions.Load(); deletions != s.seenTopicDeletions {
			// The step's Image may be older than the deletion, so the cleanup is left to later steps.
			s.seenTopicDeletions = deletions
			s.machine.ScheduleOffsetCleanup(step.Now)
			return
		}
		step.Wake()
	})
}

// step runs one operation, appends its records and releases the delayed requests that it answers.
// It returns the offset that the high watermark must reach before the operation's result is shown.
// After an error, the operation has been undone and its result must be discarded.
func (s *shard) step(operation func(*machine.Step)) (after int64, err error) {
	err = s.runtime.Update(func(log coordinator.Appender) error {
		step := s.machine.Begin(s.coordinator.inputs())
		operation(step)
		err := s.appendAll(log, step)
		outcome := step.Finish()
		for _, reply := range outcome.Replies {
			reply.Err = cmp.Or(err, reply.Err)
			s.delayed[reply.Ticket] <- delayedReply{reply, outcome.After}
			delete(s.delayed, reply.Ticket)
		}
		after = outcome.After
		return err
	})
	return after, err
}

// do runs an operation that needs no other member, and waits until the state that it used is
// committed. An error from the operation waits too, because it also reveals the group's state.
func (s *shard) do(ctx context.Context, operation func(*machine.Step) error) error {
	var rejection error
	after, err := s.step(func(step *machine.Step) { rejection = operation(step) })
	if err == nil {
		err = s.runtime.AwaitCommitted(ctx, after)
	}
	return cmp.Or(err, rejection)
}

// doDelayed runs an operation whose reply may come from a later step, and waits for that reply.
func (s *shard) doDelayed(ctx context.Context, operation func(*machine.Step, machine.Ticket) error) machine.Reply {
	// The machine answers each ticket once, so the send in step never blocks, even if this call has
	// returned.
	replies := make(chan delayedReply, 1)
	err := s.do(ctx, func(step *machine.Step) error {
		s.lastTicket++
		err := operation(step, s.lastTicket)
		if err == nil {
			s.delayed[s.lastTicket] = replies
		}
		return err
	})
	if err != nil {
		return machine.Reply{Err: err}
	}
	parker := notify.ParkerOf(ctx)
	parker.Park()
	defer parker.Unpark()
	select {
	case reply := <-replies:
		parker.Unpark()
		if err := s.runtime.AwaitCommitted(ctx, reply.after); err != nil {
			return machine.Reply{Err: err}
		}
		return reply.Reply
	case <-s.runtime.Context().Done():
	case <-ctx.Done():
	}
	return machine.Reply{Err: kerr.NotCoordinator}
}
