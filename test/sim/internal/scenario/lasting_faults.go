//go:build sim

package scenario

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ikada-io/ikada/internal/testutil/memnet"
	"github.com/ikada-io/ikada/test/sim/internal/world"
)

// lastingFaults take one broker out, and end only once every client has gone on without it. A run that has one has
// no other fault. They show that the cluster fails over, which a fault that ends by itself cannot.
var lastingFaults = []fault{
	{"lasting-outage", func(n *nemesis) { n.outlast((*nemesis).outage) }},
	{"lasting-disk-fault", func(n *nemesis) { n.outlast((*nemesis).badDisk) }},
	{"lasting-distance", (*nemesis).outlastDistance},
}

func (n *nemesis) outlast(harm func(*nemesis, *world.Machine) (end func())) {
	for range 2 {
		end := harm(n, n.victim())
		time.Sleep(n.UpTo(5 * time.Second))
		n.AwaitClients()
		n.Note("the clients have gone on")
		n.lasts(end)
		n.AwaitWhole()
	}
}

func (n *nemesis) outage(m *world.Machine) (end func()) {
	kind, routes := world.OneOf(n.World, "loses power", "is paused", "is isolated", "cannot send", "cannot receive"), n.from(m, n.Chance(0.5))
	n.strike("%s %s", m, kind)
	switch kind {
	case "loses power":
		return m.CutPower(0.5)
	case "is paused":
		return m.Process.Pause(100)
	case "is isolated":
		routes = both(routes)
	case "cannot receive":
		routes = both(routes)[len(routes):]
	}
	return n.Network.Impair(cut, routes...)
}

func (n *nemesis) badDisk(m *world.Machine) (end func()) {
	d, kind := world.OneOf(n.World, m.Disks...), world.OneOf(n.World, "hangs", "fails", "is full")
	n.strike("%s %s", d, kind)
	var repair func()
	switch everything := slices.Concat(syncs, writes, reads); kind {
	case "hangs":
		repair = d.Inject(&world.DiskFault{Ops: world.OneOf(n.World, syncs, everything), Share: 1, Delay: time.Hour})
	case "fails":
		repair = d.Inject(&world.DiskFault{Ops: everything, Share: 1})
	default:
		repair = d.Fill(world.OneOf[int64](n.World, 0, world.ReserveBytes/4))
	}
	return func() {
		repair()
		go n.restartIfNeeded(m)
	}
}

// outlastDistance requires a broker that is far from the others to come back into sync, and to take over a leadership.
func (n *nemesis) outlastDistance() {
	p, name := n.partition()
	distant := n.Machine(world.OneOf(n.World, p.Replicas...))
	delay := world.OneOf(n.World, 20*time.Millisecond, 150*time.Millisecond)
	n.strike("%s, by up to %v", distant, delay)
	defer n.Network.Impair(memnet.Impairment{Delay: delay}, both(n.from(distant, false))...)()
	n.lasts(distant.Kill())
	n.AwaitWhole()
	// The broker that leads now loses its replica.
	target, leader := []int32{distant.ID}, n.Image().Partition(p.Key).Leader
	for _, id := range p.Replicas {
		if id != distant.ID && id != leader {
			target = append(target, id)
		}
	}
	n.Operator.Insist(fmt.Sprint("reassign ", name, " to ", target), func(ctx context.Context) error {
		_, err := n.Operator.Kafka.AlterPartitionAssignments(ctx, kadm.AlterPartitionAssignmentsReq{name.Topic: {name.Index: target}})
		return err
	})
	n.Await("a distant broker does not take over", world.HealWithin, func() string {
		if now := n.Image().Partition(p.Key); now.Leader != distant.ID || now.Reassignment != nil {
			n.electPreferred()
			return fmt.Sprintf("%s is %+v", name, *now)
		}
		return ""
	})
	n.AwaitClients()
}
