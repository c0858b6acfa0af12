// Package memnet is TCP between simulated machines, for a synctest bubble. It starts no goroutine: each
// write is stamped with the time of its arrival, and the reader sleeps until then.
package memnet

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	// retransmitTimeout is Linux's least wait before a lost packet is sent again.
	retransmitTimeout = 200 * time.Millisecond
	// keepAlive is how long Go lets a connection be idle before it probes the other end.
	keepAlive = 15 * time.Second
)

// never is the time of arrival of what a cut holds up.
var never = time.Unix(1<<40, 0)

// Route is the way from one machine to another, in that direction only.
type Route struct{ From, To netip.Addr }

// Impairment is what is wrong with a route. The impairments of one route add up.
type Impairment struct {
	// Cut drops every packet.
	Cut bool
	// Firewall drops the packets of the connections that From dials, in both directions, and no others.
	Firewall bool
	// Delay is the most that is added to a packet's way.
	Delay time.Duration
	// Loss is the share of packets that must be sent again.
	Loss float64
	// BytesPerSecond, unless it is 0, is shared by all connections.
	BytesPerSecond int
	// Greeting, unless it is empty, limits the impairment to the connections whose first write contains it.
	// That is how a protocol is told from the others on its port.
	Greeting string
}

// Network connects machines. It is safe for concurrent use.
type Network struct {
	// BacksOff makes a connection wait up to as long again as a cut has lasted, as TCP's doubling timeout does.
	// It is set before the network is used.
	BacksOff bool

	latency time.Duration

	mu       sync.Mutex
	random   *rand.Rand
	machines map[netip.Addr]*machine
	// links is keyed by the bytes of the two addresses, because a netip.Addr holds a pointer, and the simulation
	// repeats only small maps with such keys.
	links map[[2][16]byte]*link
	// taps is replaced, never changed.
	taps []*func(Message)
}

type link struct {
	impairments []*Impairment
	// busyUntil is when a slow link has sent all that it was given.
	busyUntil time.Time
}

// New returns a network in which a packet takes between one and two times the latency.
func New(seed uint64, latency time.Duration) *Network {
	return &Network{latency: latency, random: rand.New(rand.NewPCG(seed, 0)), machines: map[netip.Addr]*machine{}, links: map[[2][16]byte]*link{}}
}

// Impair impairs the routes until heal is called.
func (n *Network) Impair(impairment Impairment, routes ...Route) (heal func()) {
	change := func(edit func([]*Impairment) []*Impairment) {
		n.mu.Lock()
		defer n.mu.Unlock()
		for _, route := range routes {
			n.link(route).impairments = edit(n.link(route).impairments)
		}
		n.reroute()
	}
	change(func(all []*Impairment) []*Impairment { return append(all, &impairment) })
	return func() {
		change(func(all []*Impairment) []*Impairment {
			return slices.DeleteFunc(all, func(i *Impairment) bool { return i == &impairment })
		})
	}
}

// Reset breaks each connection of a machine with the given probability, as a middlebox might.
func (n *Network) Reset(address netip.Addr, probability float64) {
	n.mu.Lock()
	defer n.mu.Unlock()
	for _, c := range n.machine(address).conns {
		if n.random.Float64() < probability {
			c.resetAt(time.Now())
			c.peer.resetAt(time.Now().Add(n.upTo(n.latency)))
		}
	}
}

func (n *Network) link(route Route) *link {
	key := [2][16]byte{route.From.As16(), route.To.As16()}
	if n.links[key] == nil {
		n.links[key] = &link{}
	}
	return n.links[key]
}

func (n *Network) upTo(limit time.Duration) time.Duration {
	return time.Duration(n.random.Int64N(int64(limit) + 1))
}

// untilRetransmission returns how long it is until a packet that a cut has held up is sent again.
func (n *Network) untilRetransmission(sent time.Time) time.Duration {
	if n.BacksOff {
		return n.upTo(max(retransmitTimeout, time.Since(sent)))
	}
	return n.upTo(retransmitTimeout)
}

// path is one direction of a connection.
type path struct {
	link *link
	// dialed is the link in the direction in which the connection was dialed.
	dialed *link
	// greeting is the start of the connection's first write. Both directions share it.
	greeting *string
}

func (p path) suffers(i *Impairment) bool { return strings.Contains(*p.greeting, i.Greeting) }

func (p path) isCut() bool {
	return slices.ContainsFunc(p.link.impairments, func(i *Impairment) bool { return i.Cut && p.suffers(i) }) ||
		slices.ContainsFunc(p.dialed.impairments, func(i *Impairment) bool { return i.Firewall && p.suffers(i) })
}

// arrival returns when a packet that is sent now arrives.
func (n *Network) arrival(p path, bytes int) time.Time {
	if p.isCut() {
		return never
	}
	sent, way := time.Now(), n.latency+n.upTo(n.latency)
	for _, i := range p.link.impairments {
		if !p.suffers(i) {
			continue
		}
		way += n.upTo(i.Delay)
		for timeout := retransmitTimeout; n.random.Float64() < i.Loss; timeout *= 2 {
			way += timeout
		}
		if i.BytesPerSecond > 0 {
			sent = later(sent, p.link.busyUntil).Add(time.Duration(bytes) * time.Second / time.Duration(i.BytesPerSecond))
			p.link.busyUntil = sent
		}
	}
	// Packets that arrive at the same instant race, which they never would with nanosecond times.
	return sent.Add(way).Truncate(n.latency / 2)
}

// reroute follows a change of impairments. It holds up the packets that are under way on a cut route, and
// sends those again whose route has healed.
func (n *Network) reroute() {
	for _, m := range n.machines {
		for _, c := range m.conns {
			c.reroute()
		}
	}
}

func later(a, b time.Time) time.Time {
	if a.After(b) {
		return a
	}
	return b
}
