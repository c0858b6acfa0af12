//go:build sim

package scenario

import (
	"time"

	"github.com/ikada-io/ikada/test/sim/internal/world"
)

// disturbFounding injects a few faults that lose nothing while the cluster forms. That takes some dozens of round
// trips and syncs, unless a fault holds it up.
func (n *nemesis) disturbFounding() {
	others := []fault{{"grow", (*nemesis).grow}, {"change-address", (*nemesis).changeAddress}}
	for range 1 + n.Random.IntN(4) {
		time.Sleep(n.UpTo(world.OneOf[time.Duration](n.World, 0, 10, 50, 200) * (n.Plan.Latency + n.Plan.SyncLatency/2)))
		n.start(world.OneOf(n.World, world.OneOf(n.World, processFaults, processFaults, networkFaults, diskFaults, others)...))
	}
	n.running.Wait()
}
