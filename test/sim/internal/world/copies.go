//go:build sim

package world

import (
	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/test/internal/history"
)

// Copy is the contents of a machine's disks at one moment.
type Copy []Disk

// Copy takes a snapshot of each disk.
func (m *Machine) Copy() (disks Copy) {
	for _, d := range m.Disks {
		disks = append(disks, Disk{Point: d.Point, FS: d.FS.CutPower(m.w.Random, 1), serial: d.serial, joined: d.joined, copiedAfter: m.w.processes})
	}
	return disks
}

// Restore puts a copy in place of the disks' contents. The broker must be down.
func (m *Machine) Restore(disks Copy) {
	m.noteHarm(history.DataLoss)
	m.excuseUntilWhole(Restored)
	m.forgetful, m.w.unreliable[m.ID] = true, true
	for i, d := range m.Disks {
		d.FS, d.serial, d.joined, d.copiedAfter = disks[i].FS.Kill(), disks[i].serial, disks[i].joined, disks[i].copiedAfter
		d.FS.SetCapacity(memfs.Unlimited)
		d.FS.SetLimits(d.limits)
	}
}

// Clone starts a copy of the machine at another address.
func (m *Machine) Clone() *Machine {
	m.w.processes++
	clone := &Machine{w: m.w, ID: m.ID, Address: address(2, int(m.w.processes)), IsClone: true, Leaving: true, excuses: []Harm{Cloned, m.Harms()}}
	for _, d := range m.Disks {
		clone.Disks = append(clone.Disks, newDisk(clone, d.Point))
	}
	clone.Restore(m.Copy())
	clone.boot()
	return clone
}
