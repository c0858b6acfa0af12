package memnet

import (
	"net/netip"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/ikada-io/ikada/internal/env"
)

// Latency is the least time that a packet takes between Hosts.
const Latency = time.Millisecond

// Hosts is a Network for a test that needs one process on each machine, and only simple faults. It is safe for
// concurrent use.
type Hosts struct {
	network *Network

	mu        sync.Mutex
	processes map[netip.Addr]*Process
	// apart holds the machines on the far side of the split, and heal ends it.
	apart []netip.Addr
	heal  func()
}

// NewHosts returns Hosts whose sockets are closed when the test ends. It must be called in a synctest bubble.
func NewHosts(t *testing.T) *Hosts {
	h := &Hosts{network: New(1, Latency), processes: map[netip.Addr]*Process{}, heal: func() {}}
	t.Cleanup(func() {
		h.Cut()
		h.mu.Lock()
		for _, p := range h.processes {
			p.Exit()
		}
		h.mu.Unlock()
		time.Sleep(time.Minute) // This lets memberlist's last probes end.
	})
	return h
}

// Host returns the view of the network from the machine of an address, which has the form IP:PORT.
func (h *Hosts) Host(address string) env.Network {
	h.mu.Lock()
	defer h.mu.Unlock()
	machine := netip.MustParseAddrPort(address).Addr()
	if h.processes[machine] == nil {
		h.processes[machine] = h.network.Start(machine)
		h.split()
	}
	return h.processes[machine]
}

// Cut separates the machines of the given addresses from the rest. Without arguments it heals the network.
// A cut is silent: dials, data and disconnections all wait until it heals.
func (h *Hosts) Cut(addresses ...string) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.apart = nil
	for _, address := range addresses {
		h.apart = append(h.apart, netip.MustParseAddrPort(address).Addr())
	}
	h.split()
}

// Impair applies an impairment between the machines of two addresses, in both directions.
func (h *Hosts) Impair(impairment Impairment, a, b string) (heal func()) {
	one, other := netip.MustParseAddrPort(a).Addr(), netip.MustParseAddrPort(b).Addr()
	return h.network.Impair(impairment, Route{one, other}, Route{other, one})
}

func (h *Hosts) split() {
	var routes []Route
	for machine := range h.processes {
		for _, far := range h.apart {
			if !slices.Contains(h.apart, machine) {
				routes = append(routes, Route{machine, far}, Route{far, machine})
			}
		}
	}
	healEarlier := h.heal
	h.heal = h.network.Impair(Impairment{Cut: true}, routes...)
	healEarlier()
}
