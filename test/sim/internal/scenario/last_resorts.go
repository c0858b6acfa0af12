//go:build sim

package scenario

import (
	"context"
	"fmt"
	"slices"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/test/internal/history"
	"github.com/ikada-io/ikada/test/sim/internal/result"
	"github.com/ikada-io/ikada/test/sim/internal/world"
)

// Failed reads and missing disks strike any number of brokers, because they destroy nothing. Beside damage to
// another broker, they can still leave the cluster without proof that it has every committed record. It then waits
// for the operator, as the manual says. The checker is told of no loss, so the operator's command must cause none.

// takeLastResorts is called when the cluster has long had the time to heal by itself.
func (n *nemesis) takeLastResorts() {
	// While a dead voter is being replaced there are only two, and the cluster cannot spare the store of either.
	if n.Flaw() != "" && n.HadTwoVoters && n.harmed != nil && n.harmed.Harms() != 0 && !slices.ContainsFunc(n.Members(), (*world.Machine).IsController) {
		n.Count(result.Excused + "one of two voters loses its store, and the operator recovers the quorum")
		n.recoverWithout(n.harmed)
		return
	}
	image := n.Image()
	isDraining := func(id int32) bool { return image.Broker(id) != nil && image.Broker(id).Draining }
	for p := range image.Partitions() {
		name := world.PartitionName(image, p)
		distrusted := func(known metadata.LastKnownReplica) bool {
			return known.LeaderEpoch > 0 && n.Machine(known.Broker).DistrustedDir
		}
		switch corrupt := n.CorruptReplicas(p.Key); {
		case p.Leader == metadata.NoBroker && len(p.LastKnownELR) > 1 && slices.ContainsFunc(p.LastKnownELR, distrusted):
			n.Count(result.Excused + "a directory returns without one that may have stood in for it, and the operator elects")
			_ = n.requestUncleanElection(name, false) // Without it, the cluster does not heal.
		case p.Reassignment == nil && len(p.Replicas) > len(n.staying()) && slices.ContainsFunc(p.Replicas, isDraining):
			n.Count(result.Excused + "a removal leaves too few brokers for a decommission, and the operator drops a replica")
			n.assign(name, slices.DeleteFunc(slices.Clone(p.Replicas), isDraining))
		case p.Recovering && !n.HasHadRecords(p.Key):
			n.Count(result.Excused + "a quorum is lost before a new partition is used, and the operator elects")
			_ = n.requestUncleanElection(name, false) // Without it, the cluster does not heal.
		// A crash makes an unsynced replica as doubtful as a corrupt one.
		case len(p.ISR) < len(p.Replicas) && (len(corrupt) > 1 || name.Topic == "unsynced") && slices.Contains(corrupt, p.Leader):
			n.giveUpUncommitted(name, p.Leader)
		}
	}
}

// giveUpUncommitted repairs a leader whose uncommitted batches were damaged before another replica had them.
func (n *nemesis) giveUpUncommitted(name history.Partition, leader int32) {
	_ = n.Operator.Try(fmt.Sprint("give up corrupt batches of ", name), func(ctx context.Context) error { // Without it, the cluster does not heal.
		request := admin.RepairRequest{Topic: name.Topic, Partition: name.Index}
		repair, err := n.Operator.Ikada.At(leader).Repair(ctx, request)
		if err == nil && len(repair.Lost) > 0 {
			n.Count(result.Excused + "no replica is above doubt, and the operator gives up uncommitted batches")
			for _, lost := range repair.Lost {
				for offset := lost.First; offset <= lost.Last; offset++ {
					n.Add(history.Event{Kind: history.GivenUp, Partition: name, Offset: offset})
				}
			}
			request.AcceptLoss = true
			_, err = n.Operator.Ikada.At(leader).Repair(ctx, request)
		}
		return err
	})
}
