//go:build sim

package scenario

import (
	"slices"
	"sync"
	"time"

	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/test/sim/internal/world"
)

// diskFaults lose nothing that was synced, so they may strike any number of machines.
var diskFaults = []fault{
	{"slow-disk", func(n *nemesis) { n.slowDisks(world.OneOf(n.World, 50*time.Millisecond, time.Second)) }},
	{"hung-disk", func(n *nemesis) { n.slowDisks(time.Hour) }},
	{"failed-write", func(n *nemesis) {
		n.failDisks(world.OneOf(n.World, writes, writes, writes[:1], writes[1:]))
	}},
	{"failed-sync", func(n *nemesis) { n.failDisks(world.OneOf(n.World, syncs, syncs, syncs[1:])) }},
	{"failed-read", func(n *nemesis) { n.failDisks(world.OneOf(n.World, reads, reads[:1], reads[:1])) }},
	{"full-disk", (*nemesis).fillDisks},
	{"missing-disk", (*nemesis).unmountDisks},
}

var (
	writes = []memfs.Op{memfs.Write, memfs.Truncate, memfs.Mkdir, memfs.Rename, memfs.Remove}
	syncs  = []memfs.Op{memfs.Sync, memfs.SyncDir, memfs.WriteBack}
	reads  = []memfs.Op{memfs.Read, memfs.Open, memfs.Space}
	// fileKinds are parts of paths. Without them nearly every fault would strike the journal or a segment first.
	fileKinds = []string{
		"", "", "", "", "", "", "__journal", "manifest", ".log", "index", "log.state", ".note", ".producers", "compacted-", "-future",
		"__consumer_offsets", "__transaction_state", "__cluster_metadata",
	}
)

// onDisks harms a disk of each machine for a while. Some of the brokers then start on the harmed disk.
func (n *nemesis) onDisks(machines []*world.Machine, harm func(*world.Machine, *world.Disk) (repair func())) {
	var all sync.WaitGroup
	for _, m := range machines {
		all.Go(func() {
			// The later disks are picked more often, since a broker can go on without those.
			d := m.Disks[max(n.Random.IntN(len(m.Disks)), n.Random.IntN(n.Plan.Disks))]
			repair := harm(m, d)
			if repair == nil {
				return
			}
			if n.Chance(0.25) {
				n.awhile()
				n.Note("%s is restarted", m)
				n.running.Go(func() { n.down(m)() })
			}
			n.lasts(repair)
			n.Note("%s is sound again", d)
			go n.restartIfNeeded(m)
		})
	}
	all.Wait()
}

// restartIfNeeded is the operator, who has repaired a disk and restarts its broker if the manual says so.
func (n *nemesis) restartIfNeeded(m *world.Machine) {
	for p := m.Process; p != nil && p == m.Process; time.Sleep(time.Second) {
		if reason := p.RestartReason(); reason != "" {
			n.Note("the operator restarts %s: %s", m, reason)
			n.Count("disk: the operator restarts a broker")
			n.down(m)()
		}
	}
}

func (n *nemesis) slowDisks(delay time.Duration) {
	n.onDisks(n.victims(), func(_ *world.Machine, d *world.Disk) func() {
		fault := &world.DiskFault{
			Ops: world.OneOf(n.World, syncs, slices.Concat(syncs, writes, reads)), Share: world.OneOf(n.World, 0.1, 1, 1), Delay: delay,
		}
		n.strike("%s holds up %v of %v for %v", d, fault.Share, fault.Ops, delay)
		return d.Inject(fault)
	})
}

// failDisks fails some operations. The writes that a failed sync leaves behind never reach the disk.
func (n *nemesis) failDisks(ops []memfs.Op) {
	machines, done := n.mayLoseUnsynced()
	defer done()
	part := world.OneOf(n.World, fileKinds...)
	n.onDisks(machines, func(_ *world.Machine, d *world.Disk) func() {
		fault := &world.DiskFault{Ops: ops, Part: part, Share: world.OneOf(n.World, 0.05, 0.3, 1), Once: n.Chance(0.3)}
		n.strike("%s fails %v of %v on paths with %q (once: %v)", d, fault.Share, ops, part, fault.Once)
		return d.Inject(fault)
	})
}

// fillDisks leaves no room at all, or about as much as is left at one of the steps into the reserve.
func (n *nemesis) fillDisks() {
	share, inodes := world.OneOf(n.World, 0, 0, 0.1, 0.25, 0.5, 0.75, 1), n.Chance(0.3)
	n.onDisks(n.victims(), func(_ *world.Machine, d *world.Disk) func() {
		if inodes {
			free := int64(share*world.ReserveInodes) + n.Random.Int64N(world.OneOf[int64](n.World, 1, 4, 80))
			n.strike("%s has %d inodes left", d, free)
			return d.FillInodes(free)
		}
		free := int64(share*world.ReserveBytes) + n.Random.Int64N(world.OneOf[int64](n.World, 1, 16<<10, 512<<10))
		n.strike("%s has %d bytes left", d, free)
		return d.Fill(free)
	})
}

// unmountDisks takes disks away from running brokers, or between two of their runs.
func (n *nemesis) unmountDisks() {
	n.onDisks(n.victims(), func(m *world.Machine, d *world.Disk) func() {
		if n.Chance(0.5) {
			defer n.down(m)()
		}
		if d.Unmounted {
			return nil
		}
		n.strike("%s", d)
		return d.Unmount()
	})
}
