package machine

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// Ticket identifies a request whose reply may come from a later step. It is never 0.
type Ticket uint64

// Reply is the answer to a ticket: a response or an error.
type Reply struct {
	Ticket   Ticket
	Response kmsg.Response
	Err      error
}

// Outcome is what the owner must do after a step.
type Outcome struct {
	// After is the offset that the high watermark must reach before the step's result, or any of
	// Replies, is sent to a client.
	After   int64
	Replies []Reply
}

// Step is one operation on one group. The package comment gives the order of the calls.
type Step struct {
	Inputs
	machine *Machine
	config  *Config

	// group is the group that the step concerns. It is nil until find or create sets it.
	group *group
	// groupSettings is nil until settings is called.
	groupSettings *config.Group
	// A result normally depends only on the records of the group's members. readsOffsets adds the
	// group's offsets, and readsAll adds every record of the partition.
	readsOffsets, readsAll bool
	// dropsGroup means that the group is deleted once the records are in the log.
	dropsGroup bool
	// requireStable makes OffsetFetch reject an offset that an open transaction may replace (KIP-447).
	requireStable bool
	transaction   *Transaction

	records []record.Record
	replies []Reply
}

// Begin starts a step. The previous one must have finished.
func (m *Machine) Begin(in Inputs) *Step { return &Step{Inputs: in, machine: m, config: &m.config} }

// Records returns the records that are still to be appended. A batch may end after any record about one
// partition. The other records must share one batch, so that they take effect together.
func (s *Step) Records() []record.Record { return s.records }

// Appended reports that the first count of Records have been appended, and that the log end offset is
// end.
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

// Finish ends the step. If some records were not appended, it undoes the step, and the caller must
// discard the result of the request method.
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

// requiredOffset returns the offset after the last record that the step's result depends on.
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

// undo rebuilds the group's members from the log and fails its waiting requests. Offsets and share states
// need no undoing, because they change only once their records are appended.
func (s *Step) undo() {
	g := s.group
	changedMembers := slices.ContainsFunc(s.records, func(r record.Record) bool { return !r.Kind.PerPartition() })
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

// find returns the named group, or nil, and makes it the step's group.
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
		return p, wrongType[P](g)
	}
	return p, nil
}

// wrongType returns the error for a request that applies only to groups of type P.
func wrongType[P protocol](g *group) error {
	var wanted P
	return kafkaerr.New(kerr.GroupIDNotFound, "group %q is a %s group, not a %s group", g.id, g.typeName(), wanted.typeName())
}

// settings returns the settings of the step's group. They stay the same during the step.
func (s *Step) settings() *config.Group {
	if s.groupSettings == nil {
		s.groupSettings = s.config.Group(s.group.id)
	}
	return s.groupSettings
}

// create is find, except that it adds an empty classic group if there is none.
func (s *Step) create(id string) *group {
	if s.find(id) == nil {
		s.group = s.machine.groupOrNew(id)
		s.group.cleanupAt = s.Now.Add(s.config.RetentionCheckInterval)
		s.machine.setWake(s.group, s.group.cleanupAt)
	}
	return s.group
}

// write adds a record that sets one of the group's keys, or a tombstone if value is nil.
func (s *Step) write(kind record.Kind, member string, value record.Value) {
	s.records = append(s.records, record.Record{Key: s.group.key(kind, member), Value: value})
}

// store is write for a value that has a record.Format.
func store[T any](s *Step, format *record.Format[T], member string, content T) {
	s.write(format.Kind, member, format.Value(content))
}

// deleteMemberRecords adds a tombstone for every key of the group except its offsets.
func (s *Step) deleteMemberRecords() {
	for _, key := range s.group.storedKeys() {
		s.records = append(s.records, record.Record{Key: key})
	}
}

// deadline returns the time that is timeout from now, and makes sure that the group wakes by then.
func (s *Step) deadline(timeout time.Duration) time.Time {
	at := s.Now.Add(timeout)
	s.machine.wakeBy(s.group, at)
	return at
}

// renewSession restarts the session timeout of a member that uses the classic protocol.
func (s *Step) renewSession(m *member) { m.sessionDeadline = s.deadline(m.SessionTimeout) }

func (s *Step) reply(ticket Ticket, response kmsg.Response) {
	s.replies = append(s.replies, Reply{Ticket: ticket, Response: response})
}

// failDelayed fails a member's waiting JoinGroup or SyncGroup, if it has one. A member's session does
// not expire while it waits, so the session timeout restarts here.
func (s *Step) failDelayed(m *member, err error) {
	if m.delayed != 0 {
		s.replies = append(s.replies, Reply{Ticket: m.delayed, Err: err})
		m.delayed = 0
		s.renewSession(m)
	}
}
