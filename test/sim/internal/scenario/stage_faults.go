//go:build sim

package scenario

import (
	"slices"
	"strings"

	"github.com/ikada-io/ikada/broker"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/internal/testutil/memnet"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/test/sim/internal/sched"
)

// parts returns the insides of a broker that runs.
func (s *stage) parts(id int32) *broker.Parts { return s.Machine(id).Process.Parts }

// isLive reports whether the broker's present process has joined the cluster, and knows that it is live.
func (s *stage) isLive(id int32) bool {
	p := s.Machine(id).Process
	if p == nil || p.Parts == nil {
		return false
	}
	self, _ := p.Parts.Joined()
	registered := p.Parts.Image().Broker(id)
	return self != nil && registered.Epoch == self.Epoch && registered.State == metadata.Live
}

func (s *stage) keepDown(id int32, restart func()) { s.restarts[id] = append(s.restarts[id], restart) }

func (s *stage) awaitFenced(id int32) {
	s.until(s.Machine(id).String()+" is fenced", func() bool { return s.Image().Broker(id).State == metadata.Fenced })
}

// stop stops the brokers cleanly, one after another.
func (s *stage) stop(ids ...int32) {
	for _, id := range ids {
		s.keepDown(id, s.Machine(id).Stop())
		s.awaitFenced(id)
	}
}

// kill kills the brokers, each once the one before is fenced.
func (s *stage) kill(ids ...int32) {
	for _, id := range ids {
		s.keepDown(id, s.Machine(id).Kill())
		s.awaitFenced(id)
	}
}

// cutPower takes from the brokers, at one moment, all that they have not synced. It kills them first, so that
// the script need not wait for their sessions to end.
func (s *stage) cutPower(ids ...int32) {
	s.Note("SCRIPT the power of %v is cut", ids)
	for _, id := range ids {
		s.keepDown(id, s.Machine(id).Kill())
		s.keepDown(id, s.Machine(id).CutPower(0))
	}
	for _, id := range ids {
		s.awaitFenced(id)
	}
}

func (s *stage) wipe(id int32) {
	s.kill(id)
	s.Note("SCRIPT broker %d is wiped", id)
	s.disk(id).Format()
}

// start lets the brokers start, and does not wait for them.
func (s *stage) start(ids ...int32) {
	for _, id := range ids {
		for _, restart := range s.restarts[id] {
			restart()
		}
		delete(s.restarts, id)
	}
}

// boot starts the brokers, each once the one before is live.
func (s *stage) boot(ids ...int32) {
	for _, id := range ids {
		s.start(id)
		s.until(s.Machine(id).String()+" is live", func() bool { return s.isLive(id) })
	}
}

// loseQuorum kills the controller and another voter.
func (s *stage) loseQuorum() (regain func()) {
	lost := []int32{s.controller(), s.controller()%3 + 1}
	for _, id := range lost {
		s.keepDown(id, s.Machine(id).Kill())
	}
	return func() { s.start(lost...) }
}

func (s *stage) routes(from, to []int32) (routes []memnet.Route) {
	for _, a := range from {
		for _, b := range to {
			if a != b { // The controller calls itself through its own port.
				routes = append(routes, memnet.Route{From: s.Machine(a).Address, To: s.Machine(b).Address})
			}
		}
	}
	return routes
}

// isolate cuts a broker off from the other brokers, but not from the clients.
func (s *stage) isolate(id int32) (heal func()) {
	s.Note("SCRIPT broker %d is isolated", id)
	return s.Network.Impair(cut, both(s.routes([]int32{id}, slices.Concat(voters, replicas)))...)
}

// greeting returns the stream's name as the first message on the cluster port has it: a short CBOR string.
func greeting(stream peer.Stream) string { return string(rune(0x60+len(stream))) + string(stream) }

// hold holds up what some brokers send to others on one stream, and leaves all else alone.
func (s *stage) hold(stream peer.Stream, from, to []int32) (release func()) {
	s.Note("SCRIPT the stream %s is held from %v to %v", stream, from, to)
	return s.Network.Impair(memnet.Impairment{Cut: true, Greeting: greeting(stream)}, s.routes(from, to)...)
}

// holdReplication holds up the fetches of a follower, or the answers of a leader.
func (s *stage) holdReplication(from, to int32) (release func()) {
	return s.hold(peer.ReplicationV2, []int32{from}, []int32{to})
}

// holdMetadata keeps a broker from learning what the controller decides. Its heartbeats and requests go on.
func (s *stage) holdMetadata(id int32) (release func()) {
	return s.hold(peer.Raft, voters, []int32{id})
}

// sent counts the messages with some text that a broker sends on a stream. Unless onFirst is nil, it is called
// before the first one leaves.
func (s *stage) sent(stream peer.Stream, from int32, text string, onFirst func()) (count *int) {
	count = new(int)
	s.Network.Tap(func(m memnet.Message) {
		if m.Route.From != s.Machine(from).Address || !strings.Contains(m.Greeting, greeting(stream)) || !strings.Contains(m.Data, text) {
			return
		}
		if *count++; *count == 1 && onFirst != nil {
			defer sched.Enter(sched.Current())
			sched.Enter(0)
			onFirst()
		}
	})
	return count
}
