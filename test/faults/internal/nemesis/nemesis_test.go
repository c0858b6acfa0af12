package nemesis

import (
	"math/rand/v2"
	"testing"

	"github.com/stretchr/testify/require"
)

func TestRoundsStayWithinTheFaultModelAndUseEveryFault(t *testing.T) {
	for seed := range uint64(50) {
		n := &Nemesis{faults: catalogue, schedule: rand.New(rand.NewPCG(seed, 1))}
		dealt := map[string]bool{}
		for range 20 {
			destructive := 0
			for i, f := range n.deal() {
				dealt[f.name] = true
				require.False(t, f.needsWhole && i > 0, "seed %d: %s follows another fault", seed, f.name)
				if f.destroys {
					destructive++
				}
			}
			require.LessOrEqual(t, destructive, 1, "seed %d", seed)
		}
		require.Len(t, dealt, len(catalogue), "seed %d", seed)
	}
}
