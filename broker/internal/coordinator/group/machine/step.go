package machine

import (
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// Ticket names a request whose reply may come from a later step. It is never 0.
type Ticket uint64

// Reply answers a ticket with a response or an error.
type Reply struct {
	Ticket   Ticket
	Response kmsg.Response
	Err      error
}

// Outcome is what a step leaves its owner to do.
type Outcome struct {
	// After is the log offset that must be committed before the step's result or any of Replies
	// reaches a client.
	After   int64
	Replies []Reply
}

// Step is one operation on one group. Call one of its request methods or Wake, append Records to
// the log, report that with Appended, and Finish.
type Step struct {
	Inputs
	machine *Machine
	config  *Config

	group *group
	// readsOffsets and readsAll widen what the result depends on beyond the group's members.
	readsOffsets, readsAll bool
	// dropsGroup means that the group goes once the records are in the log.
	dropsGroup bool
	// requireStable refuses to show an offset that an open transaction may replace.
	requireStable bool
	transaction   *Transaction

	records []record.Record
	replies []Reply
}

// Begin starts a step. The previous one must have finished.
func (m *Machine) Begin(in Inputs) *Step { return &Step{Inputs: in, machine: m, config: &m.config} }

// Records lists what has yet to be appended. Offset records come first and may be spread over
// batches. The others must share one.
func (s *Step) Records() []record.Record { return s.records }

// Appended reports that the first count of Records are in the log, which now ends at end.
func (s *Step) Appended(count int, end int64) {
	for _, r := range s.records[:count] {
		if s.transaction != nil {
			s.machine.ApplyTxnOffset(s.transaction.ProducerID, r, end)
		} else {
			s.machine.Apply(r, s.Now, end)
		}
	}
	s.records = s.records[count:]
}

// Finish ends the step. If records are left it undoes the step, and the caller must discard the
// result of the request method.
func (s *Step) Finish() Outcome {
	switch {
	case len(s.records) > 0:
		s.undo()
		return Outcome{Replies: s.replies}
	case s.dropsGroup:
		s.machine.drop(s.group)
	}
	return Outcome{After: s.requiredOffset(), Replies: s.replies}
}

func (s *Step) requiredOffset() int64 {
	switch {
	case s.readsAll:
		return s.machine.end
	case s.group == nil:
		return s.machine.droppedEnd
	case s.readsOffsets:
		return s.group.end
	}
	return s.group.membersEnd
}

// undo has little to do about offsets, which change only in Apply.
func (s *Step) undo() {
	g := s.group
	changedMembers := s.records[len(s.records)-1].Kind != record.KindOffsetCommit
	if changedMembers || g.hasNoState() {
		for _, m := range g.members().inJoinOrder() {
			s.failDelayed(m, kerr.CoordinatorNotAvailable)
		}
		s.machine.restore(g, s.Now)
	}
	for i, reply := range s.replies {
		s.replies[i] = Reply{Ticket: reply.Ticket, Err: kerr.CoordinatorNotAvailable}
	}
}

// find makes the named group the subject of the step. It returns nil if there is none.
func (s *Step) find(id string) *group {
	s.group = s.machine.groups[id]
	return s.group
}

// findAs is find for a request that applies only to groups of type P.
func findAs[P protocol](s *Step, id string) (p P, err error) {
	g := s.find(id)
	if g == nil {
		return p, kafkaerr.New(kerr.GroupIDNotFound, "there is no group %q", id)
	}
	p, ok := g.protocol.(P)
	if !ok {
		return p, kafkaerr.New(kerr.GroupIDNotFound, "group %q is a %s group, not a %s group", id, g.typeName(), p.typeName())
	}
	return p, nil
}

// create makes the named group the subject of the step, as an empty classic group if it is new.
func (s *Step) create(id string) *group {
	if s.find(id) == nil {
		s.group = s.machine.groupOrNew(id)
		s.group.cleanupAt = s.Now.Add(s.config.RetentionCheckInterval)
		s.machine.setWake(s.group, s.group.cleanupAt)
	}
	return s.group
}

// write stores a value under one of the group's keys, or deletes the key if value is nil.
func (s *Step) write(kind record.Kind, member string, value record.Value) {
	s.records = append(s.records, record.Record{Key: s.group.key(kind, member), Value: value})
}

// deleteMemberRecords deletes every key of the group but its offsets.
func (s *Step) deleteMemberRecords() {
	for _, key := range s.group.storedKeys() {
		s.records = append(s.records, record.Record{Key: key})
	}
}

// deadline returns the time that is timeout from now, and sees that the group wakes by then.
func (s *Step) deadline(timeout time.Duration) time.Time {
	at := s.Now.Add(timeout)
	s.machine.wakeBy(s.group, at)
	return at
}

// renewSession starts a member's session afresh.
func (s *Step) renewSession(m *member) {
	if m.Classic() {
		m.sessionDeadline = s.deadline(m.SessionTimeout)
	} else {
		m.sessionDeadline = s.deadline(s.config.SessionTimeout)
	}
}

func (s *Step) reply(ticket Ticket, response kmsg.Response) {
	s.replies = append(s.replies, Reply{Ticket: ticket, Response: response})
}

// failDelayed fails the request that a member has waiting, if any. A member's session does not run
// while it waits, so it starts again here.
func (s *Step) failDelayed(m *member, err error) {
	if m.delayed != 0 {
		s.replies = append(s.replies, Reply{Ticket: m.delayed, Err: err})
		m.delayed = 0
		s.renewSession(m)
	}
}
