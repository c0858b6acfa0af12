//go:build sim

package world

import (
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/test/sim/internal/sched"
)

// A trap runs an action in place of one file operation of a process.
type trap struct {
	matches func(memfs.Op, string) bool
	skip    int
	action  func(op memfs.Op, path string)
}

// Before runs action before a file operation that matches, once skip of them have passed. The action may end
// the process. It does not run once disarm has been called.
func (p *Process) Before(matches func(op memfs.Op, path string) bool, skip int, action func(op memfs.Op, path string)) (disarm func()) {
	t := &trap{matches, skip, action}
	p.traps = append(p.traps, t)
	return func() { p.disarm(t) }
}

func (p *Process) disarm(t *trap) {
	p.traps = slices.DeleteFunc(slices.Clone(p.traps), func(other *trap) bool { return other == t })
}

// beforeOperation is the hook of each disk. The checks, which run in process 0, read without any fault.
func (p *Process) beforeOperation(d *Disk, op memfs.Op, path string) error {
	if sched.Current() == 0 {
		return nil
	}
	p.w.observeBefore(op, path)
	if op == memfs.Sync || op == memfs.SyncDir {
		p.wait(p.w.UpTo(p.w.Plan.SyncLatency))
	}
	for _, t := range p.traps {
		if !p.ended && t.matches(op, path) {
			if t.skip--; t.skip == -1 {
				p.disarm(t)
				sched.Enter(0)
				t.action(op, path)
				sched.Enter(p.id)
			}
		}
	}
	if p.ended {
		select {}
	}
	for _, fault := range d.faults {
		if !slices.Contains(fault.Ops, op) || !strings.Contains(path, fault.Part) || fault.Once && fault.Struck > 0 || p.ended || !p.w.Chance(fault.Share) {
			continue
		}
		if fault.Struck++; fault.Delay == 0 {
			d.met.failed, p.w.unreliable[p.ID] = true, true
			p.w.Note("%s: %s of %s fails", p.Machine, op, path)
			if op == memfs.Write && p.w.Chance(0.5) {
				return memfs.PartialWrite{Share: p.w.Random.Float64(), Err: syscall.EIO}
			}
			return syscall.EIO
		}
		d.met.heldUp = d.met.heldUp || fault.Delay >= time.Second
		select {
		case <-time.After(fault.Delay):
		case <-fault.ended:
		}
	}
	return nil
}

// wait sleeps until a multiple of half the network's latency, so that disks and packets race.
func (p *Process) wait(d time.Duration) {
	time.Sleep(time.Until(time.Now().Add(d).Truncate(p.w.Plan.Latency / 2)))
}
