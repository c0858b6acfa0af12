package membership

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/raftfsm"
)

// network connects machines in memory, so that real nodes can run on synctest's clock. A cut is silent,
// as when packets are dropped: dials, data and disconnections all wait until it heals.
type network struct {
	t       *testing.T
	ctx     context.Context
	relays  sync.WaitGroup
	changed notify.Signal
	// disk and backend are those of every machine, and are in memory unless a test changes them.
	disk    vfs.FS
	backend raftfsm.Backend

	mu        sync.Mutex
	listeners map[string]*listener
	// apart holds the addresses on the far side of the cut.
	apart []string
}

const latency = time.Millisecond

func simulate(t *testing.T, test func(*testing.T, *network)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		ctx, cancel := context.WithCancel(context.Background())
		w := &network{t: t, ctx: ctx, listeners: map[string]*listener{}, disk: memfs.New(1 << 30), backend: raftfsm.MemoryBackend()}
		t.Cleanup(func() {
			cancel()
			w.relays.Wait()
			time.Sleep(time.Minute) // for memberlist's last probes
		})
		test(t, w)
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
	m.env.Network, m.env.FS, m.backend = host{w, address}, w.disk, w.backend
	return m
}

// cut separates some machines from the rest. Without arguments it heals the network.
func (w *network) cut(side ...*machine) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.apart = nil
	for _, m := range side {
		w.apart = append(w.apart, m.settings["cluster.listen"])
	}
	w.changed.Raise()
}

func (w *network) travel(ctx context.Context, from, to string) error {
	time.Sleep(latency)
	return notify.Until(ctx, w.changed.Next, func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		return slices.Contains(w.apart, from) == slices.Contains(w.apart, to)
	})
}

// relay buffers like a socket, so that a writer does not notice the cut at once.
func (w *network) relay(source, sink net.Conn, from, to string) {
	packets := make(chan []byte, 64)
	stop := context.AfterFunc(w.ctx, func() { _, _ = source.Close(), sink.Close() })
	w.relays.Go(func() {
		defer close(packets)
		for buffer := make([]byte, 2048); ; {
			size, err := source.Read(buffer)
			if err != nil {
				return
			}
			packets <- slices.Clone(buffer[:size])
		}
	})
	w.relays.Go(func() {
		defer stop()
		for packet := range packets {
			if w.travel(w.ctx, from, to) == nil {
				_, _ = sink.Write(packet)
			}
		}
		_ = w.travel(w.ctx, from, to)
		_ = sink.Close()
	})
}

// host is one machine's view of the network.
type host struct {
	*network
	address string
}

func (h host) Listen(address string) (net.Listener, error) {
	h.mu.Lock()
	defer h.mu.Unlock()
	l := &listener{address: net.TCPAddrFromAddrPort(netip.MustParseAddrPort(address)), calls: make(chan net.Conn)}
	l.ctx, l.cancel = context.WithCancel(h.ctx)
	h.listeners[address] = l
	return l, nil
}

func (h host) Dial(ctx context.Context, address string) (net.Conn, error) {
	if err := h.travel(ctx, h.address, address); err != nil {
		return nil, err
	}
	h.mu.Lock()
	l := h.listeners[address]
	h.mu.Unlock()
	if l == nil {
		return nil, syscall.ECONNREFUSED
	}
	caller, near := net.Pipe()
	callee, far := net.Pipe()
	select {
	case l.calls <- callee:
	case <-l.ctx.Done():
		return nil, syscall.ECONNREFUSED
	}
	h.relay(near, far, h.address, address)
	h.relay(far, near, address, h.address)
	return caller, nil
}

type listener struct {
	address *net.TCPAddr
	calls   chan net.Conn
	ctx     context.Context
	cancel  context.CancelFunc
}

func (l *listener) Addr() net.Addr { return l.address }

func (l *listener) Close() error {
	l.cancel()
	return nil
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case conn := <-l.calls:
		return conn, nil
	case <-l.ctx.Done():
		return nil, net.ErrClosed
	}
}

// blindHost cannot reach one address.
type blindHost struct {
	host
	unreachable string
}

func (h blindHost) Dial(ctx context.Context, address string) (net.Conn, error) {
	if address == h.unreachable {
		return nil, syscall.EHOSTUNREACH
	}
	return h.host.Dial(ctx, address)
}

func (host) Reserve(string) (env.Port, error) { return nil, errors.ErrUnsupported }

func (host) LookupHost(_ context.Context, name string) ([]string, error) { return []string{name}, nil }
