//go:build sim

package scenario

import (
	"context"
	"fmt"
	"math"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/test/internal/history"
	"github.com/ikada-io/ikada/test/internal/workload"
	"github.com/ikada-io/ikada/test/sim/internal/world"
)

// lossFaults give up some of the guarantees, so that committed records may be lost. They touch only topics on
// which no transaction and no group depends. The checker works out which records each loss may take.
var lossFaults = []fault{
	{"change-flush-messages", (*nemesis).changeFlushMessages},
	{"lower-min-isr", (*nemesis).lowerMinISR},
	{"change-replication-factor", (*nemesis).changeReplicationFactor},
	{"elect-unclean", (*nemesis).electUnclean},
	{"remove-broker-with-loss", (*nemesis).removeWithLoss},
}

// combinesWithLoss reports whether a fault may strike in a run with lossFaults. Damage within a log may not, because
// it could hit a record's only copy, which the operator would then have to give up from the middle of the log.
func combinesWithLoss(f fault) bool {
	return f.isIn(processFaults, networkFaults, diskFaults, adminFaults, lossFaults) || slices.Contains([]string{
		"crash-in-compaction", "crash-in-truncation", "crash-in-move", "replace-disk", "wipe", "old-copy", "clone", "grow", "decommission",
	}, f.name)
}

// playWithLoss is play for a run with lossFaults. It ends when the cluster is whole.
func (n *nemesis) playWithLoss(faults []fault) {
	// Most losses need a weak setting and a fault together, so the settings are often weak from the start.
	for _, f := range lossFaults[:3] {
		for range n.Random.IntN(3) {
			n.start(f)
		}
	}
	n.running.Wait()
	for _, topic := range n.expendable {
		if n.Chance(0.2) {
			n.name = "enable-unclean-elections"
			n.setTopicConfig(topic, "unclean.leader.election.enable", "true")
		}
	}
	// One broker at a time cannot make a topic lose what it has not synced.
	faults = append(faults, fault{"power-cut", func(n *nemesis) { n.cutPower(n.now) }})
	n.start(fault{"accept-loss", func(n *nemesis) {
		for !n.isOver() {
			n.awhile()
			n.acceptLosses(true)
		}
	}})
	n.play(faults)
	n.healWithOperator()
}

// healWithOperator waits until the cluster is whole, and meanwhile follows the advice for partitions without a leader.
func (n *nemesis) healWithOperator() {
	n.Await("the cluster does not heal", world.HealWithin, func() string {
		if n.Flaw() != "" {
			n.acceptLosses(false)
		}
		return n.Flaw()
	})
}

// expendablePartition picks a partition that may lose records.
func (n *nemesis) expendablePartition() (*metadata.Partition, history.Partition) {
	name := history.Partition{Topic: world.OneOf(n.World, n.expendable...), Index: n.Random.Int32N(n.Plan.Partitions)}
	return n.Partition(name), name
}

func (n *nemesis) changeFlushMessages() {
	n.setTopicConfig(world.OneOf(n.World, n.expendable...), "flush.messages", fmt.Sprint(world.OneOf[int64](n.World, 1, 1, 7, math.MaxInt64)))
}

func (n *nemesis) lowerMinISR() {
	n.setTopicConfig(world.OneOf(n.World, n.expendable...), "min.insync.replicas", "1")
}

func (n *nemesis) changeReplicationFactor() {
	_, name := n.expendablePartition()
	n.reassignTo(name, world.OneOf(n.World, 1, 2, 2, 4))
}

// electUnclean lets one replica fall behind, takes the others away, and has the first elected.
func (n *nemesis) electUnclean() {
	p, name := n.expendablePartition()
	behind := n.Machine(world.OneOf(n.World, p.Replicas...))
	n.strike("%s on %s", name, behind)
	restart := behind.Kill()
	time.Sleep(n.UpTo(3 * time.Second))
	for _, id := range p.Replicas {
		switch m := n.Machine(id); {
		case m == behind:
		case m.Process != nil && n.Chance(0.4):
			defer m.Process.Pause(100)()
		default:
			defer m.Kill()()
		}
	}
	restart()
	for began := time.Now(); time.Since(began) < 8*time.Second && !n.isOver(); time.Sleep(500 * time.Millisecond) {
		if n.Image().Partition(p.Key).Leader == metadata.NoBroker && n.requestUncleanElection(name, true) == nil {
			break
		}
	}
	n.awhile()
}

// requestUncleanElection tells the checker of the election only if a replica may be missing from it. One in which all
// take part must lose nothing that any of them has.
func (n *nemesis) requestUncleanElection(name history.Partition, mayMissReplicas bool) error {
	if mayMissReplicas {
		n.Add(history.Event{Kind: history.UncleanElection, Partition: name})
	}
	return n.Operator.Try(fmt.Sprint("have an unclean election in ", name), func(ctx context.Context) error {
		replies, err := n.Operator.Kafka.ElectLeaders(ctx, kadm.ElectLiveReplica, kadm.TopicsSet{name.Topic: {name.Index: {}}})
		if err != nil {
			return err
		}
		return replies[name.Topic][name.Index].Err
	})
}

// acceptLosses does what `ikada cluster health` advises for a partition whose complete copies are all gone.
func (n *nemesis) acceptLosses(underFaults bool) {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
	defer cancel()
	status, err := n.Operator.Ikada.QuickStatus(ctx)
	if err != nil || status.Lost == 0 {
		return
	}
	// Health also names a partition whose recovery is just under way.
	time.Sleep(2 * time.Second)
	image := n.Image()
	for p := range image.Partitions() {
		name := world.PartitionName(image, p)
		allLive := !slices.ContainsFunc(p.Replicas, func(id int32) bool {
			return image.Broker(id) == nil || image.Broker(id).State != metadata.Live || p.IsOffline(id)
		})
		// Level 2 does not record a crashed replica in the last known ELR, so after a raise the controller may not
		// know of a complete log. The election must then lose nothing.
		mayWait := slices.Contains(n.expendable, name.Topic) || !underFaults && n.Plan.Level < version.LevelLastKnownELR
		if p.Leader == metadata.NoBroker && allLive && mayWait {
			_ = n.requestUncleanElection(name, underFaults) // The next call tries again.
		}
	}
}

// removeWithLoss loses a machine for good, though it may have a partition's only complete copy.
func (n *nemesis) removeWithLoss() {
	m, done := n.harm()
	defer done()
	if !n.mayRemove(m) {
		return
	}
	n.loseForGood(m)
	n.Add(history.Event{Kind: history.DataLoss, Broker: m.ID}) // A clone may have run last, and it is gone too.
	for _, d := range m.Disks {
		d.Format()
	}
	n.awhile()
	n.Operator.Insist("remove "+m.String(), func(ctx context.Context) error {
		if n.Image().Broker(m.ID) == nil {
			return nil
		}
		return n.Operator.Ikada.Remove(ctx, admin.RemoveBrokerRequest{Broker: m.ID, AcceptLoss: true})
	})
}

// drawExpendable adds a producer to the plan whose topic may lose records, and returns all such topics.
func drawExpendable(w *world.World, plan *world.Plan) []string {
	plan.Clients = append(plan.Clients, world.OneOf(w, "unsynced-producer", "unsynced-producer", "expiring-producer"))
	if w.Chance(0.5) {
		plan.Clients = append(plan.Clients, world.OneOf(w, "plain-producer", "compacted-producer"))
	}
	return workload.Expendable(plan.Clients)
}
