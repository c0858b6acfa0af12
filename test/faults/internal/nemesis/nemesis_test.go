package nemesis

import (
	"context"
	"math/rand/v2"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/test/internal/harness"
)

func TestAFaultWaitsUntilItHasSomethingToActOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		n, up := &Nemesis{cluster: &harness.Cluster{}}, false
		n.undos = []undo{{time.Now().Add(longFault), func() error { up = true; return nil }}}
		pause := fault{inject: func(*Nemesis, context.Context) (string, func() error, error) {
			if !up {
				return "", nil, errNotNow
			}
			return "paused", nil, nil
		}}
		detail, _, err := n.inject(t.Context(), pause)
		require.NoError(t, err)
		require.Equal(t, "paused", detail)

		up = false
		_, _, err = n.inject(t.Context(), pause)
		require.ErrorIs(t, err, errNotNow)
	})
}

func TestRoundsStayWithinTheFaultModelAndUseEveryFault(t *testing.T) {
	for seed := range uint64(50) {
		n := &Nemesis{faults: catalogue, schedule: rand.New(rand.NewPCG(seed, 1))}
		dealt := map[string]bool{}
		for range 20 {
			destructive := 0
			for i, f := range n.nextFaults() {
				dealt[f.name] = true
				require.False(t, f.needsHealthy && i > 0, "seed %d: %s follows another fault", seed, f.name)
				if f.destroys {
					destructive++
				}
			}
			require.LessOrEqual(t, destructive, 1, "seed %d", seed)
		}
		require.Len(t, dealt, len(catalogue), "seed %d", seed)
	}
}
