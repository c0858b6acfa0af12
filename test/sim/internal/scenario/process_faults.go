//go:build sim

package scenario

import (
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/test/sim/internal/world"
)

var processFaults = []fault{
	{"kill", func(n *nemesis) { n.killAll(n.victims(), (*world.Machine).Kill, n.now) }},
	{"kill-at-file-operation", func(n *nemesis) { n.killAll(n.victims(), (*world.Machine).Kill, n.atFileOperation) }},
	{"power-cut", func(n *nemesis) { n.cutPower(n.now) }},
	{"power-cut-at-file-operation", func(n *nemesis) { n.cutPower(n.atFileOperation) }},
	{"power-cut-in-recovery", func(n *nemesis) { n.cutPower(n.inRecovery) }},
	{"power-cut-in-shutdown", func(n *nemesis) { n.cutPower(n.inShutdown) }},
	{"terminate", (*nemesis).terminate},
	{"pause", func(n *nemesis) { n.pause(100) }},
	{"stall-goroutines", func(n *nemesis) { n.pause(world.OneOf[uint32](n.World, 1, 5)) }},
}

// A moment calls action at most once, when the machine is at some point, and returns after that or after a while.
type moment func(m *world.Machine, action func(when string))

func (*nemesis) now(_ *world.Machine, action func(string)) { action("now") }

// atFileOperation picks the kind of operation or of file first, since the rare ones would otherwise never be hit.
func (n *nemesis) atFileOperation(m *world.Machine, action func(string)) {
	changes := []memfs.Op{memfs.Write, memfs.Sync, memfs.Truncate, memfs.Mkdir, memfs.Rename, memfs.Remove, memfs.SyncDir}
	ops := world.OneOf(n.World, changes, changes, changes[2:], changes[2:], changes[2:3], changes[4:5], changes[5:6])
	part := world.OneOf(n.World, "", "", "", "", "__cluster_metadata", "__journal", "compacted-", "__consumer_offsets", "__transaction_state")
	n.afterOperation(m, func(op memfs.Op, path string) bool { return slices.Contains(ops, op) && strings.Contains(path, part) }, 4, action)
}

// afterOperation runs action a few changes to the disks after one that matches.
func (n *nemesis) afterOperation(m *world.Machine, matches func(memfs.Op, string) bool, within int, action func(string)) {
	p, struck, matched := m.Process, make(chan struct{}), false
	if p == nil {
		return
	}
	defer p.Before(func(op memfs.Op, path string) bool {
		matched = matched || matches(op, path)
		return matched && op != memfs.Read && op != memfs.Space && op != memfs.Open
	}, n.Random.IntN(within), func(op memfs.Op, path string) {
		action("before the " + string(op) + " of " + path + " on " + m.String())
		close(struck)
	})()
	select {
	case <-struck:
	case <-time.After(6 * time.Second):
	case <-n.over:
	}
}

func anyOperation(memfs.Op, string) bool { return true }

func (n *nemesis) inRecovery(m *world.Machine, action func(string)) {
	m.Kill()()
	n.afterOperation(m, anyOperation, world.OneOf(n.World, 10, 100), action)
}

func (n *nemesis) inShutdown(m *world.Machine, action func(string)) {
	n.running.Go(func() { m.Stop()() })
	n.afterOperation(m, anyOperation, world.OneOf(n.World, 10, 100), action)
}

// killAll ends the brokers at one moment, and restarts each after a time of its own.
func (n *nemesis) killAll(machines []*world.Machine, kill func(*world.Machine) (restart func()), at moment) {
	var down sync.WaitGroup
	at(world.OneOf(n.World, machines...), func(when string) {
		n.strike("%v, %s", machines, when)
		for _, m := range machines {
			restart := kill(m)
			down.Go(func() { n.lasts(restart) })
		}
	})
	down.Wait()
}

func (n *nemesis) cutPower(at moment) {
	machines, done := n.mayLoseUnsynced()
	defer done()
	survival := world.OneOf(n.World, 0, 0.5, 0.9, 0.98)
	n.killAll(machines, func(m *world.Machine) func() { return m.CutPower(survival) }, at)
}

func (n *nemesis) terminate() {
	machines := n.victims()
	n.strike("%v", machines)
	for _, m := range machines {
		n.running.Go(func() { n.lasts(m.Stop()) })
	}
}

func (n *nemesis) pause(percent uint32) {
	if p := n.victim().Process; p != nil {
		n.strike("%s", p.Machine)
		n.lasts(p.Pause(percent))
		n.Note("%s goes on", p.Machine)
	}
}
