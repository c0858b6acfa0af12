//go:build sim

package scenario

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/test/internal/segments"
	"github.com/ikada-io/ikada/test/sim/internal/world"
)

// logFaults damage the files of logs and journals, or end brokers in the middle of rare work on them.
var logFaults = []fault{
	{"cut-log-file", whileDown(func(n *nemesis, m *world.Machine) { n.damageLogFile(m, n.cutShort) })},
	{"cut-log-file-in-use", func(n *nemesis) { n.whileRunning(n.cutShort) }},
	{"flip-log-file-in-use", func(n *nemesis) { n.whileRunning((*world.Disk).FlipBit) }},
	{"lose-state-and-segment", whileDown((*nemesis).loseStateAndSegment)},
	{"crash-in-compaction", func(n *nemesis) { n.crash(n.afterChange(30, memfs.Write, ".cleaned")) }},
	{"crash-in-truncation", func(n *nemesis) { n.crash(n.inTruncation) }},
	{"crash-in-move", func(n *nemesis) { n.crash(n.inMove) }},
	{"disk-fault-in-move", (*nemesis).diskFaultInMove},
	{"crash-in-repair", (*nemesis).crashInRepair},
	{"disk-returns-with-a-superseded-log", (*nemesis).supersedeLog},
	{"disk-hangs-at-a-start", (*nemesis).hangAtStart},
}

// damageLogFile damages a file of a log or of a journal, and returns its disk, or nil if there is no such file.
func (n *nemesis) damageLogFile(m *world.Machine, damage func(*world.Disk, string) (position int)) *world.Disk {
	d := world.OneOf(n.World, m.LogDisks()...)
	paths := slices.DeleteFunc(d.Files(world.OneOf(n.World, "*.log", "*.log", "*.log", "*index", "*.journal", "*")), func(path string) bool {
		name := strings.TrimPrefix(path, d.Dir()+"/")
		return !strings.Contains(name, "/") || strings.HasPrefix(name, "__cluster_metadata")
	})
	if len(paths) == 0 {
		return nil
	}
	path := world.OneOf(n.World, paths...)
	n.strike("byte %d of %s on %s", damage(d, path), path, m)
	return d
}

// loseStateAndSegment deletes a segment together with the checkpoint that would show it to be missing.
func (n *nemesis) loseStateAndSegment(m *world.Machine) {
	d := world.OneOf(n.World, m.LogDisks()...)
	paths := slices.DeleteFunc(d.Files("*.log"), func(path string) bool { return strings.Contains(path, "/__cluster_metadata") })
	if len(paths) == 0 {
		return
	}
	path := world.OneOf(n.World, paths...)
	n.strike("%s and its log.state on %s", path, m)
	d.Delete(path)
	d.Delete(filepath.Join(filepath.Dir(path), "log.state"))
}

// cutShort often cuts a segment exactly between two batches, which no checksum shows.
func (n *nemesis) cutShort(d *world.Disk, path string) (size int) {
	data, _ := d.FS.ReadAll(path) // The file has just been listed.
	sizes := []int{0}
	_ = segments.EachBatch(d.FS, path, func(_ batch.Batch, end int) error { // Other files hold no batches.
		if end < len(data) {
			sizes = append(sizes, end)
		}
		return nil
	})
	size = world.OneOf(n.World, n.Random.IntN(len(data)), world.OneOf(n.World, sizes...), sizes[len(sizes)-1])
	d.Cut(path, size)
	return size
}

// whileRunning damages a file under a running broker. The damage may come to light only at a later start, so no
// other machine may lose data in the rest of the run.
func (n *nemesis) whileRunning(damage func(*world.Disk, string) int) {
	m, done := n.harm()
	defer done()
	if d := n.damageLogFile(m, damage); d != nil {
		d.NoteDamageInUse()
		go n.restartIfNeeded(m)
		<-n.over
		time.Sleep(scrubPause + 2*time.Second)
	}
}

// crash kills brokers, or cuts their power.
func (n *nemesis) crash(at moment) {
	if n.Chance(0.3) {
		n.killAll(n.victims(), (*world.Machine).Kill, at)
	} else {
		n.cutPower(at)
	}
}

// afterChange is a moment within so many changes after an operation on a path that contains part.
func (n *nemesis) afterChange(within int, op memfs.Op, part string) moment {
	return func(m *world.Machine, action func(string)) {
		n.afterOperation(m, func(other memfs.Op, path string) bool { return other == op && strings.Contains(path, part) }, within, action)
	}
}

// inTruncation kills the broker, so that it may return with records that the others lack.
func (n *nemesis) inTruncation(m *world.Machine, action func(string)) {
	struck := false
	n.afterChange(3, memfs.Write, ".log")(m, func(string) {
		struck = true
		restart := m.Kill()
		time.AfterFunc(time.Second, restart)
	})
	if time.Sleep(time.Second + time.Millisecond); struck {
		// The first checkpoints of a log after a start include those of its truncation.
		n.afterChange(30, memfs.Rename, "log.state")(m, action)
	}
}

func (n *nemesis) inMove(m *world.Machine, action func(string)) {
	p, name := n.partition()
	if p == nil || n.Plan.Disks < 2 || !slices.Contains(p.Replicas, m.ID) {
		return
	}
	target := m.LogDisks()[0]
	if _, err := target.FS.Size(fmt.Sprint(target.Dir(), "/", name)); err == nil {
		target = m.LogDisks()[1]
	}
	n.running.Go(func() { n.move(m, name, target) })
	swap := n.afterChange(12, memfs.Sync, "-future/log.state")
	world.OneOf(n.World, n.afterChange(60, memfs.Mkdir, "-future"), swap, swap)(m, action)
}

// diskFaultInMove lets the source or the target of a move fail, hang, fill up or vanish, perhaps as the broker dies.
func (n *nemesis) diskFaultInMove() {
	machines, done := n.mayLoseUnsynced()
	defer done()
	m := world.OneOf(n.World, machines...)
	d := world.OneOf(n.World, m.LogDisks()...)
	var repair func()
	n.inMove(m, func(when string) {
		kind := world.OneOf(n.World, "fails", "hangs", "fills up", "vanishes")
		switch {
		case kind == "fills up":
			repair = d.Fill(0)
		case kind == "vanishes" && !d.Unmounted:
			repair = d.Unmount()
		case kind == "hangs":
			repair = d.Inject(&world.DiskFault{Ops: slices.Concat(writes, syncs), Share: 1, Delay: time.Hour})
		default:
			repair = d.Inject(&world.DiskFault{Ops: slices.Concat(reads, writes, syncs), Share: 1, Once: n.Chance(0.5)})
		}
		if n.strike("%s %s, %s", d, kind, when); n.Chance(0.3) {
			m.Kill()()
		}
	})
	if repair != nil {
		n.lasts(repair)
		go n.restartIfNeeded(m)
	}
}

// supersedeLog takes a disk away while one of its replicas leaves the broker and comes back, so that the broker has
// two logs of the partition once the disk returns.
func (n *nemesis) supersedeLog() {
	m, done := n.harm()
	defer done()
	p, name := n.partition()
	if p == nil || n.Plan.Disks < 2 || m.LogDisks()[1].Unmounted || !slices.Contains(p.Replicas, m.ID) || len(n.staying()) < 4 {
		return
	}
	d, original := m.LogDisks()[1], p.TargetReplicas()
	var others []int32
	for _, other := range n.staying() {
		if other != m && len(others) < 3 {
			others = append(others, other.ID)
		}
	}
	n.move(m, name, d)
	time.Sleep(500 * time.Millisecond)
	restart := n.down(m)
	if d.Unmounted {
		restart()
		return
	}
	n.strike("%s with %s", d, name)
	mount := d.Unmount()
	restart()
	for _, replicas := range [][]int32{others, original} {
		n.assign(name, replicas)
		time.Sleep(n.UpTo(2 * time.Second))
	}
	mount()
	go n.restartIfNeeded(m)
}

// hangAtStart lets a disk hang for longer than a start waits for it. That takes long, so a run has it at most once.
func (n *nemesis) hangAtStart() {
	if m := n.victim(); !n.hungAtStart {
		n.hungAtStart = true
		d, restart := world.OneOf(n.World, m.Disks...), n.down(m)
		n.strike("%s", d)
		repair := d.Inject(&world.DiskFault{Ops: world.OneOf(n.World, syncs, slices.Concat(syncs, writes, reads)), Share: 1, Delay: time.Hour})
		restart()
		time.Sleep(29*time.Second + n.UpTo(5*time.Second))
		repair()
		go n.restartIfNeeded(m)
	}
}

// crashInRepair flips a bit in a segment, and ends the broker while it marks, truncates or rewrites that log.
func (n *nemesis) crashInRepair() {
	m, done := n.harm()
	defer done()
	restart := n.down(m)
	d, path := n.file(m, "", "*.log")
	if path == "" {
		restart()
		return
	}
	n.Note("byte %d of %s on %s is flipped", d.FlipBit(path), path, m)
	restart()
	survival, log := world.OneOf(n.World, 0, 0.5, 1), path[:strings.LastIndex(path, "/")]
	n.killAll([]*world.Machine{m}, func(m *world.Machine) func() { return m.CutPower(survival) }, n.afterChange(60, memfs.Rename, log))
}
