package harness

import (
	"context"
	"fmt"
	"net"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// silence is how long a call must go unanswered to count as dropped.
const silence = 300 * time.Millisecond

func TestCutsAreSilentAndHaveADirection(t *testing.T) {
	t.Parallel()
	Sandboxed(t, func() {
		c := Prepare(t, Options{Namespaces: true})
		one, two, three := c.Broker(1), c.Broker(2), c.Broker(3)
		// Nothing listens, so a path that works both ways answers with a refusal.
		expect := func(want bool, from, to *Broker) {
			t.Helper()
			limit := time.Minute
			if !want {
				limit = silence
			}
			ctx, cancel := context.WithTimeout(t.Context(), limit)
			defer cancel()
			argv := c.network.wrap(from.ID, []string{"bash", "-c", fmt.Sprintf(": </dev/tcp/%s/%d", c.network.address(to.ID), firstHostPort)})
			call := Command(ctx, argv[0], argv[1:]...)
			call.Env = append(call.Env, "LC_ALL=C")
			output, _ := call.CombinedOutput()
			if want {
				assert.Contains(t, string(output), "refused", "%s to %s", from, to)
			} else {
				assert.Empty(t, string(output), "%s to %s", from, to)
			}
		}
		require.NoError(t, c.DropOutgoing(one, two))
		expect(false, one, two)
		expect(true, two, one)

		require.NoError(t, c.DropPackets(one, two))
		expect(false, two, one)
		require.NoError(t, c.Heal())
		require.NoError(t, c.Cut(two, three))
		expect(true, one, two)
		expect(false, three, two)

		require.NoError(t, c.Heal())
		require.NoError(t, c.Partition(one, two))
		expect(true, one, two)
		expect(false, one, three)
		require.NoError(t, c.Unplug(one))
		_, err := net.DialTimeout("tcp", one.Addr, silence)
		assert.True(t, os.IsTimeout(err), "%v", err)
		_, err = net.Dial("tcp", three.Addr)
		assert.ErrorContains(t, err, "refused")
	})
}

func TestCuttingNeedsNamespaces(t *testing.T) {
	assert.ErrorIs(t, (&Cluster{}).Heal(), errNoNetwork)
	_, err := newNetwork(false)
	assert.ErrorContains(t, err, "Sandboxed")
}

func TestIkadaLosesAndRegainsAnUnpluggedBroker(t *testing.T) {
	t.Parallel()
	Sandboxed(t, func() { unplugAndHeal(t, Ikada) })
}

func unplugAndHeal(t *testing.T, system System) {
	c := Run(t, Options{System: system, Namespaces: true})
	listed := func(b *Broker, limit time.Duration) int {
		client, err := kgo.NewClient(kgo.SeedBrokers(b.Addr), kgo.DisableClientMetrics())
		require.NoError(t, err)
		defer client.Close()
		ctx, cancel := context.WithTimeout(t.Context(), limit)
		defer cancel()
		response, err := kmsg.NewPtrMetadataRequest().RequestWith(ctx, client.SeedBrokers()[0])
		if err != nil {
			return 0
		}
		return len(response.Brokers)
	}
	await := func(want int) {
		t.Helper()
		require.Eventually(t, func() bool { return listed(c.Broker(1), time.Minute) == want }, readyTimeout, 100*time.Millisecond)
	}
	require.NoError(t, c.Unplug(c.Broker(3)))
	await(2)
	require.NoError(t, c.Heal())
	await(3)

	require.NoError(t, c.Broker(1).Pause())
	assert.Zero(t, listed(c.Broker(1), silence))
	require.NoError(t, c.Broker(1).Resume())
	await(3)
}
