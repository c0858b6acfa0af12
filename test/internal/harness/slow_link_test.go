package harness

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
)

func TestASlowLinkHasItsDelayAndBandwidth(t *testing.T) {
	t.Parallel()
	Sandboxed(t, func() {
		c := Prepare(t, Options{Brokers: 2, Namespaces: true})
		b := c.Broker(1)
		refusal := func(of *Broker) time.Duration {
			began := time.Now()
			_, err := net.DialTimeout("tcp", of.Addr, time.Minute)
			require.ErrorContains(t, err, "refused")
			return time.Since(began)
		}
		restore, err := c.SlowHost(Slowness{Delay: 100 * time.Millisecond}, b)
		if errors.Is(err, ErrNoTUN) {
			t.Skip(err)
		}
		require.NoError(t, err)
		require.GreaterOrEqual(t, refusal(b), 200*time.Millisecond)
		require.NoError(t, c.Unplug(b))
		_, err = net.DialTimeout("tcp", b.Addr, silence)
		require.True(t, os.IsTimeout(err), "%v", err)
		require.NoError(t, errors.Join(c.Heal(), restore()))

		restore, err = c.SlowHost(Slowness{Delay: time.Hour}, b)
		require.NoError(t, err)
		refusal(c.Broker(2))
		require.NoError(t, restore())
		refusal(b)

		const bytes = 50_000
		restore, err = c.SlowHost(Slowness{BytesPerSecond: 4 * bytes}, b)
		require.NoError(t, err)
		listener, err := net.Listen("tcp", c.network.address(clientHost)+":9092")
		require.NoError(t, err)
		defer listener.Close()
		began := time.Now()
		require.NoError(t, c.network.hosts[b.ID].run("", "bash", "-c", fmt.Sprintf("head -c %d /dev/zero >/dev/tcp/%s/9092", bytes, c.network.address(clientHost))))
		connection, err := listener.Accept()
		require.NoError(t, err)
		defer connection.Close()
		got, err := io.ReadAll(connection)
		require.NoError(t, err)
		require.Len(t, got, bytes)
		require.GreaterOrEqual(t, time.Since(began), time.Second/4)
		require.NoError(t, restore())
	})
}
