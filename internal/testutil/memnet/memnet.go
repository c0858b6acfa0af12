// Package memnet connects machines in memory, so that real nodes can run on synctest's clock.
package memnet

import (
	"context"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/ikada-io/ikada/internal/notify"
)

// Latency is the time that a dial, a packet or a disconnection takes.
const Latency = time.Millisecond

// Network is the hosts' listeners and the links between them. It is safe for concurrent use.
type Network struct {
	ctx     context.Context
	relays  sync.WaitGroup
	changed notify.Signal

	mu        sync.Mutex
	listeners map[string]*listener
	// apart holds the addresses on the far side of the cut.
	apart []string
}

// New returns a Network that closes its connections when the test ends. It must be called in a synctest bubble.
func New(t *testing.T) *Network {
	ctx, cancel := context.WithCancel(context.Background())
	w := &Network{ctx: ctx, listeners: map[string]*listener{}}
	t.Cleanup(func() {
		cancel()
		w.relays.Wait()
		time.Sleep(time.Minute) // This lets memberlist's last probes end.
	})
	return w
}

// Cut separates the hosts with the given addresses from the rest. Without arguments it heals the network.
// A cut is silent, as when packets are dropped: dials, data and disconnections all wait until it heals.
func (w *Network) Cut(addresses ...string) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.apart = addresses
	w.changed.Raise()
}

func (w *Network) travel(ctx context.Context, from, to string) error {
	time.Sleep(Latency)
	return notify.Until(ctx, w.changed.Next, func() bool {
		w.mu.Lock()
		defer w.mu.Unlock()
		return slices.Contains(w.apart, from) == slices.Contains(w.apart, to)
	})
}

// relay buffers like a socket, so that a writer does not notice the cut at once.
func (w *Network) relay(source, sink net.Conn, from, to string) {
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
