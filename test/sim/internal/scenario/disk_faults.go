//go:build sim

package scenario

import (
	"time"

	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/test/sim/internal/world"
)

// diskFaults lose nothing that was synced.
var diskFaults = []fault{
	{"slow-disk", func(n *nemesis) { n.slowDisk(world.OneOf(n.World, 50*time.Millisecond, time.Second)) }},
	{"hung-disk", func(n *nemesis) { n.slowDisk(time.Hour) }},
	{"failed-write", func(n *nemesis) { n.failDisk(memfs.Write, memfs.Truncate, memfs.Mkdir, memfs.Rename, memfs.Remove) }},
	{"failed-sync", func(n *nemesis) { n.failDisk(memfs.Sync, memfs.SyncDir) }},
	{"failed-read", func(n *nemesis) { n.failDisk(memfs.Read, memfs.Open) }},
	{"full-disk", (*nemesis).fillDisk},
	{"missing-disk", (*nemesis).unmountDisk},
}

func (n *nemesis) slowDisk(delay time.Duration) {
	m := n.victim()
	d, syncs := world.OneOf(n.World, m.Disks...), []memfs.Op{memfs.Sync, memfs.SyncDir}
	fault := &world.DiskFault{Share: world.OneOf(n.World, 0.1, 1, 1), Delay: delay, Ops: world.OneOf(n.World, syncs,
		append(syncs, memfs.Open, memfs.Read, memfs.Write, memfs.Truncate, memfs.Mkdir, memfs.Rename, memfs.Remove, memfs.Space))}
	n.strike("%s holds up %v of %v for %v", d, fault.Share, fault.Ops, delay)
	end := m.Excuse() // A broker that is stopped meanwhile gives up on its flush.
	n.lasts(d.Inject(fault))
	n.Note("%s is quick again", d)
	n.endExcuse(m, end, m.Process != nil && m.Process.Parts == nil)
}

// failDisk fails some operations for a while. A failed directory stays offline until its broker restarts.
func (n *nemesis) failDisk(ops ...memfs.Op) {
	machines, done := n.mayLoseUnsynced()
	defer done()
	m := world.OneOf(n.World, machines...)
	d, fault := world.OneOf(n.World, m.Disks...), &world.DiskFault{Ops: ops, Share: world.OneOf(n.World, 0.02, 0.2, 1)}
	n.strike("%s fails %v of %v", d, fault.Share, ops)
	end := m.Excuse()
	n.lasts(d.Inject(fault))
	n.endExcuse(m, end, fault.Struck > 0)
}

// endExcuse follows the repair of a disk, and restarts the broker if it needs that.
func (n *nemesis) endExcuse(m *world.Machine, end func(), needsRestart bool) {
	if needsRestart {
		n.Note("the operator restarts %s", m)
		defer n.down(m)()
	}
	end()
}

// down kills or stops a broker.
func (n *nemesis) down(m *world.Machine) (restart func()) {
	return world.OneOf(n.World, m.Kill, m.Stop)()
}

// fillDisk leaves a disk within its reserve, which needs no restart, or with no room at all, which may fail it.
func (n *nemesis) fillDisk() {
	machines, done := n.mayLoseUnsynced()
	defer done()
	m := world.OneOf(n.World, machines...)
	d, free := world.OneOf(n.World, m.Disks...), world.OneOf[int64](n.World, 0, 4096, 8<<20, 8<<20)
	n.strike("%s has %d bytes left", d, free)
	end := m.Excuse()
	n.lasts(d.Fill(free))
	n.Note("%s has room again", d)
	n.endExcuse(m, end, free < 1<<20)
}

func (n *nemesis) unmountDisk() {
	m := n.victim()
	for _, d := range m.Disks {
		// A broker that finds none of its directories is a new one, which the fault wipe covers.
		if d.Unmounted || len(m.Disks) == 1 {
			return
		}
	}
	d := world.OneOf(n.World, m.Disks...)
	n.strike("%s", d)
	end := m.Excuse()
	d.Unmounted = true
	n.lasts(n.down(m))
	n.awhile()
	restart := n.down(m)
	n.Note("%s is mounted again", d)
	d.Unmounted = false
	end()
	restart()
}
