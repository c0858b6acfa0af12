package membership

import (
	"bytes"
	"context"
	"net"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/peer"
)

// lateHost delays the first message that contains a text until delivered is closed, even if its sender ends meanwhile.
type lateHost struct {
	env.Network
	text      atomic.Pointer[string]
	delivered chan struct{}
}

type lateConn struct {
	net.Conn
	host *lateHost
	late atomic.Bool
}

func (h *lateHost) Dial(ctx context.Context, address string) (net.Conn, error) {
	conn, err := h.Network.Dial(ctx, address)
	if err != nil {
		return nil, err
	}
	return &lateConn{Conn: conn, host: h}, nil
}

func (c *lateConn) Write(data []byte) (int, error) {
	if text := c.host.text.Load(); text == nil || !bytes.Contains(data, []byte(*text)) || !c.host.text.CompareAndSwap(text, nil) {
		return c.Conn.Write(data)
	}
	c.late.Store(true)
	data = bytes.Clone(data)
	go func() {
		<-c.host.delivered
		_, _ = c.Conn.Write(data)
		_, _ = c.Read(make([]byte, 1024))
		_ = c.Conn.Close()
	}()
	return 0, net.ErrClosed
}

func (c *lateConn) Close() error {
	if c.late.Load() {
		return nil
	}
	return c.Conn.Close()
}

func TestTheLateHandshakeOfAnEndedProcessIsNotReportedAsACopy(t *testing.T) {
	simulate(t, func(t *testing.T, w *network) {
		machines := w.machines(3)
		m, other := machines[2], machines[0]
		host := &lateHost{Network: m.env.Network, delivered: make(chan struct{})}
		m.env.Network = host
		startAll(machines...)
		time.Sleep(time.Second)
		host.text.Store(&m.local.Incarnation)
		_, _ = m.Dial(t.Context(), other.local.ID, peer.Probe)
		require.Nil(t, host.text.Load())
		m.kill()
		startAll(m)
		time.Sleep(10 * time.Millisecond)
		close(host.delivered)
		time.Sleep(5 * time.Second)
		for _, m := range machines {
			require.Empty(t, m.failed)
			require.Zero(t, m.logs.FilterMessageSnippet("copy").Len())
		}
	})
}
