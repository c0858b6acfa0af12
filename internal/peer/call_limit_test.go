package peer

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/fdbudget"
)

func withFewDescriptors(p *Port) { p.options.Descriptors = fdbudget.Alone(0) }

func TestClientsCallsWaitTheirTurnAndTheNodesOwnDoNot(t *testing.T) {
	var active, most atomic.Int32
	entered, release := make(chan struct{}, 40), make(chan struct{})
	hold := func(context.Context, string) string {
		if now := active.Add(1); now > most.Load() {
			most.Store(now)
		}
		entered <- struct{}{}
		<-release
		active.Add(-1)
		return ""
	}
	callee := open(t, identity("k", "b"), nil, func(p *Port) {
		Serve(p, "once", hold)
		ServeMany(p, "many", hold)
	})
	caller := callerOf(t, callee, withFewDescriptors)
	pool, limit := caller.Pool("many"), caller.callsPerNode()
	defer pool.Close()
	var calls sync.WaitGroup
	for range 20 {
		calls.Go(func() { assert.NoError(t, caller.CallForClient(t.Context(), "b", "once", "", new(string))) })
		calls.Go(func() { assert.NoError(t, pool.Call(t.Context(), "b", "", new(string))) })
	}
	for range 2 * limit {
		<-entered
	}
	assert.NoError(t, caller.Call(t.Context(), "b", "echo", "", new(string)))
	close(release)
	calls.Wait()
	require.LessOrEqual(t, int(most.Load()), 2*limit)
	require.LessOrEqual(t, len(pool.idle["b"]), limit)
}

func TestIdleProbesCountAsHandshakes(t *testing.T) {
	callee := open(t, identity("k", "b"), nil)
	caller := callerOf(t, callee)
	for range 3 {
		conn, err := caller.Dial(t.Context(), "b", Probe)
		require.NoError(t, err)
		defer conn.Close()
	}
	conn, err := caller.Dial(t.Context(), "b", "echo")
	require.NoError(t, err)
	defer conn.Close()
	require.Equal(t, 3, callee.handshakes.Len())
}
