package membership

import (
	"context"
	"fmt"
	"net"
	"syscall"
	"testing"
	"testing/synctest"

	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/internal/testutil/memnet"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/raftfsm"
)

// network connects machines in memory, so that real nodes can run on synctest's clock.
type network struct {
	*memnet.Hosts
	t *testing.T
	// disk and backend are those of every machine, and are in memory unless a test changes them.
	disk    vfs.FS
	backend raftfsm.Backend
}

func simulate(t *testing.T, test func(*testing.T, *network)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		test(t, &network{Hosts: memnet.NewHosts(t), t: t, disk: memfs.New(1 << 30), backend: raftfsm.MemoryBackend()})
	})
}

// machines returns machines that have each other as seeds, and the broker IDs 1, 2, and so on.
func (w *network) machines(count int, settings ...string) (machines []*machine) {
	var addresses []string
	for i := range count {
		addresses = append(addresses, fmt.Sprintf("192.0.2.%d:9093", i+1))
	}
	for i, address := range addresses {
		machines = append(machines, w.machine(address, addresses, append([]string{fmt.Sprint("broker.id=", i+1)}, settings...)...))
	}
	return machines
}

func (w *network) machine(address string, seeds []string, settings ...string) *machine {
	m := newMachine(w.t, address, seeds, settings...)
	m.env.Network, m.env.FS, m.backend = w.Host(address), w.disk, w.backend
	return m
}

// cut separates some machines from the rest. Without arguments it heals the network.
func (w *network) cut(side ...*machine) {
	var addresses []string
	for _, m := range side {
		addresses = append(addresses, m.settings["cluster.listen"])
	}
	w.Cut(addresses...)
}

// impair applies an impairment between one machine and each of the others.
func (w *network) impair(impairment memnet.Impairment, m *machine, others ...*machine) (heal func()) {
	var heals []func()
	for _, other := range others {
		heals = append(heals, w.Impair(impairment, m.settings["cluster.listen"], other.settings["cluster.listen"]))
	}
	return func() {
		for _, heal := range heals {
			heal()
		}
	}
}

// loseHeartbeats makes a broker look to the others as if its process were too busy, or paused.
func (w *network) loseHeartbeats(m *machine, others ...*machine) (heal func()) {
	return w.impair(memnet.Impairment{Cut: true, Greeting: string(peer.Heartbeats)}, m, others...)
}

// blindHost cannot reach one address.
type blindHost struct {
	env.Network
	unreachable string
}

func (h blindHost) Dial(ctx context.Context, address string) (net.Conn, error) {
	if address == h.unreachable {
		return nil, syscall.EHOSTUNREACH
	}
	return h.Network.Dial(ctx, address)
}
