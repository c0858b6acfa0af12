//go:build sim

package scenario

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/internal/testutil/memnet"
	"github.com/ikada-io/ikada/test/sim/internal/world"
)

var cut = memnet.Impairment{Cut: true}

var networkFaults = []fault{
	{"isolate", func(n *nemesis) { n.impair(cut, both(n.from(n.victim(), n.Chance(0.3)))) }},
	{"split", func(n *nemesis) { n.impair(cut, both(n.split())) }},
	{"cut-some-links", func(n *nemesis) { n.impair(cut, both(n.some(n.from(n.victim(), true)))) }},
	{"one-way-packets", func(n *nemesis) { n.impair(cut, n.some(both(n.from(n.victim(), true)))) }},
	{"one-way-calls", func(n *nemesis) {
		n.impair(memnet.Impairment{Firewall: true}, n.some(both(n.from(n.victim(), false))))
	}},
	{"delay", func(n *nemesis) {
		n.impair(memnet.Impairment{Delay: world.OneOf(n.World, 50*time.Millisecond, 500*time.Millisecond, 3*time.Second)}, n.anyRoutes())
	}},
	{"packet-loss", func(n *nemesis) { n.impair(memnet.Impairment{Loss: world.OneOf(n.World, 0.02, 0.2)}, n.anyRoutes()) }},
	{"slow-link", func(n *nemesis) {
		n.impair(memnet.Impairment{BytesPerSecond: world.OneOf(n.World, 2000, 20_000)}, n.anyRoutes())
	}},
	{"late-messages", (*nemesis).deliverLate},
	{"reset-connections", func(n *nemesis) {
		m := n.victim()
		n.strike("%s", m)
		for range 1 + n.Random.IntN(10) {
			n.Network.Reset(m.Address, world.OneOf(n.World, 0.2, 1))
			time.Sleep(n.UpTo(100 * time.Millisecond))
		}
	}},
}

// deliverLate holds up what a broker sends on one stream, and often ends or pauses the broker meanwhile. Others then do
// its work again, and its messages arrive after theirs.
func (n *nemesis) deliverLate() {
	m := n.victim()
	stream := world.OneOf(n.World, peer.Raft, peer.Controller, peer.Heartbeats, peer.ReplicationV2, peer.LogEnds, peer.LeadershipTransfers, peer.Transactions, peer.Transactions)
	n.strike("the stream %s from %s", stream, m)
	release := n.Network.Impair(memnet.Impairment{Cut: true, Greeting: greeting(stream)}, n.from(m, false)...)
	if time.Sleep(n.UpTo(time.Second)); n.Chance(0.7) {
		defer n.down(m)()
	}
	n.lasts(release)
}

func (n *nemesis) impair(impairment memnet.Impairment, routes []memnet.Route) {
	var names []string
	for _, route := range routes {
		names = append(names, fmt.Sprintf("%s>%s", route.From, route.To))
	}
	n.strike("%+v on %s", impairment, strings.Join(names, " "))
	n.lasts(n.Network.Impair(impairment, routes...))
	n.Note("the fault %s ends on %s", n.name, strings.Join(names, " "))
}

// from returns the routes from a machine to the other brokers, and perhaps to the clients.
func (n *nemesis) from(m *world.Machine, toClients bool) (routes []memnet.Route) {
	var others []netip.Addr
	if toClients {
		others = slices.Clone(world.ClientAddresses)
	}
	for _, other := range n.Members() {
		if other != m {
			others = append(others, other.Address)
		}
	}
	for _, other := range others {
		routes = append(routes, memnet.Route{From: m.Address, To: other})
	}
	return routes
}

// split puts each broker and each machine of clients on one of up to three sides.
func (n *nemesis) split() (routes []memnet.Route) {
	addresses, sides, count := slices.Clone(world.ClientAddresses), map[netip.Addr]int{}, world.OneOf(n.World, 2, 2, 3)
	for _, m := range n.Members() {
		addresses = append(addresses, m.Address)
	}
	for i, a := range addresses {
		sides[a] = n.Random.IntN(count)
		for _, b := range addresses[:i] {
			if sides[a] != sides[b] {
				routes = append(routes, memnet.Route{From: a, To: b})
			}
		}
	}
	return routes
}

func (n *nemesis) anyRoutes() (routes []memnet.Route) {
	for _, m := range n.victims() {
		routes = append(routes, both(n.from(m, true))...)
	}
	return n.some(routes)
}

func (n *nemesis) some(routes []memnet.Route) []memnet.Route {
	return slices.DeleteFunc(routes, func(memnet.Route) bool { return n.Chance(0.5) })
}

// both adds the way back to each route.
func both(routes []memnet.Route) []memnet.Route {
	for _, route := range routes {
		routes = append(routes, memnet.Route{From: route.To, To: route.From})
	}
	return routes
}
