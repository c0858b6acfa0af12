package controller

import (
	"time"

	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

// voterPatience is how many sessions a voter may be absent before another node gets its vote.
const voterPatience = 5

// roster is what one term's controller has heard from each node. It only informs decisions,
// and is never stored.
type roster struct {
	session  time.Duration
	contacts map[metadata.NodeID]contact
}

type contact struct {
	last Heartbeat
	// beats counts the heartbeats of this term.
	beats int
	// silence is the time since the last of them, less the time that the controller was stalled.
	silence time.Duration
	// gone means that the node has refused a connection since.
	gone bool
}

func (r roster) absent(c contact) bool { return c.gone || c.silence >= r.session }

// present is not the opposite of absent: a new controller knows neither of a node.
func (r roster) present(c contact) bool { return c.beats > 0 && !r.absent(c) }

// inherit starts a node with the silence that went before this term. It may only have lacked a
// controller to call, so a third of a session is left to it.
func (r roster) inherit(node metadata.NodeID, silence time.Duration) {
	r.contacts[node] = contact{silence: min(silence, r.session-r.session/3)}
}

// silent is what the next controller should know: who is overdue.
func (r roster) silent() (overdue map[metadata.NodeID]time.Duration) {
	for node, c := range r.contacts {
		if c.silence > r.session/3 {
			if overdue == nil {
				overdue = map[metadata.NodeID]time.Duration{}
			}
			overdue[node] = c.silence
		}
	}
	return overdue
}

// hear reports whether the heartbeat told anything new.
func (r roster) hear(node metadata.NodeID, beat Heartbeat) bool {
	before := r.contacts[node]
	r.contacts[node] = contact{last: beat, beats: before.beats + 1}
	return beat != before.last || !r.present(before)
}

// refused notes a refused connection, unless the node was heard after the attempt began.
func (r roster) refused(node metadata.NodeID, beatsBefore int) {
	if c := r.contacts[node]; c.beats == beatsBefore {
		c.gone = true
		r.contacts[node] = c
	}
}

// age adds the time since the last tick to everyone's silence. A tick that comes late means that
// the controller was stalled, with heartbeats waiting unread, so the delay does not count.
func (r roster) age(elapsed, tick time.Duration) {
	for node, c := range r.contacts {
		c.silence += min(elapsed, 2*tick)
		r.contacts[node] = c
	}
}

func (r roster) absentees() map[metadata.NodeID]bool {
	absent := map[metadata.NodeID]bool{}
	for node, c := range r.contacts {
		absent[node] = r.absent(c)
	}
	return absent
}

// review names the brokers whose state is at odds with what has been heard from them.
func (r roster) review(image *metadata.Image) (toFence, toUnfence []process) {
	for broker := range image.Brokers() {
		c := r.contacts[broker.Node]
		r.contacts[broker.Node] = c // a node that registers and is never heard must become absent too
		restarted := c.beats > 0 && c.last.Incarnation != broker.Incarnation
		switch {
		case broker.State != metadata.Fenced && (r.absent(c) || restarted):
			toFence = append(toFence, processOf(broker))
		case broker.State == metadata.Fenced && r.present(c) && c.last.Unfence == broker.Epoch:
			toUnfence = append(toUnfence, processOf(broker))
		}
	}
	return toFence, toUnfence
}

// applied reports whether every live broker that is in touch has applied a version.
func (r roster) applied(image *metadata.Image, version uint64) bool {
	for broker := range image.Brokers() {
		if c := r.contacts[broker.Node]; broker.State == metadata.Live && !r.absent(c) && c.last.Progress.Version < version {
			return false
		}
	}
	return true
}

// seats describes the members, and the nodes that ask to become one.
func (r roster) seats(image *metadata.Image, members []raftfsm.Member, membership uint64) []seat {
	var seats []seat
	listed := map[metadata.NodeID]bool{}
	for _, member := range members {
		c := r.contacts[member.Node]
		s := seat{
			node: member.Node, member: true, voter: member.Voter, present: r.present(c), absent: r.absent(c),
			current: r.present(c) && c.last.Progress.ConfigurationIndex >= membership, applied: c.last.Progress.Version,
		}
		if broker := BrokerOn(image, member.Node); broker != nil {
			s.registered, s.rack, s.state, s.leaving = true, broker.Rack, broker.State, drained(image, broker)
		} else {
			s.leaving = image.RemovedBroker(member.Node) != nil
		}
		s.dead = s.absent && (!s.registered || c.silence >= voterPatience*r.session)
		seats, listed[member.Node] = append(seats, s), true
	}
	for node, c := range r.contacts {
		if !listed[node] && r.present(c) {
			seats = append(seats, seat{node: node, present: true})
		}
	}
	return seats
}
