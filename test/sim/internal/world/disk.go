//go:build sim

package world

import (
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/test/internal/history"
	"github.com/ikada-io/ikada/test/sim/internal/sched"
)

// A disk has memfs.Unlimited bytes and, if it counts them, diskInodes. The broker then keeps these reserves.
const (
	diskInodes    = 1 << 20
	ReserveBytes  = 4 << 30
	ReserveInodes = diskInodes / 100
)

// Disk is one file system of a machine.
type Disk struct {
	machine *Machine
	// Point is where it is mounted.
	Point string
	FS    *memfs.FS
	// Unmounted hides the disk from the broker, which can still use the files that it has open.
	Unmounted bool

	// serial tells a new file system from the one that it replaced.
	serial uint64
	// copiedAfter is the last process that had started when the disk's files were copied, if they are a copy.
	copiedAfter sched.Process
	// joined means that a broker has joined its cluster with these files.
	joined bool
	faults []*DiskFault
	limits memfs.Limits
	// fills counts the calls of Fill and FillInodes that are in force. exhausted means that one has left next to nothing.
	fills     int
	exhausted bool
	met       trouble
}

// DiskFault is what is wrong with some operations of a disk.
type DiskFault struct {
	Ops []memfs.Op
	// Part limits the fault to the paths that contain it.
	Part string
	// Share is the share of those operations that are affected.
	Share float64
	// Delay holds them up until it has passed or the fault has ended. Without it, they fail with EIO.
	Delay time.Duration
	// Once ends the harm after the first operation that was affected.
	Once bool

	ended chan struct{}
	// Struck counts the operations that were affected.
	Struck int
}

func newDisk(m *Machine, point string) *Disk {
	d := &Disk{machine: m, Point: point}
	d.format()
	return d
}

func (d *Disk) String() string { return d.Point + " of " + d.machine.String() }

// Dir is the broker's directory on the disk.
func (d *Disk) Dir() string { return d.Point + "/ikada" }

// LogDisks returns the disks that hold log directories.
func (m *Machine) LogDisks() []*Disk { return m.Disks[:m.w.Plan.Disks] }

// Format puts an empty file system on the disk. The broker must be down.
func (d *Disk) Format() {
	d.machine.noteHarm(history.DataLoss)
	d.machine.excuseUntilWhole(Damaged)
	d.format()
}

func (d *Disk) format() {
	d.FS, d.serial, d.joined = memfs.New(memfs.Unlimited), d.machine.w.Random.Uint64(), false
	d.limits = memfs.Limits{BlockBytes: vfs.BlockSize, Inodes: OneOf[int64](d.machine.w, 0, 0, diskInodes)}
	d.FS.SetLimits(d.limits)
	must(vfs.EnsureDir(d.FS, d.Point))
}

// Inject applies a fault until the function that it returns is called.
func (d *Disk) Inject(fault *DiskFault) (end func()) {
	fault.ended, d.faults = make(chan struct{}), append(d.faults, fault)
	return func() {
		d.faults = slices.DeleteFunc(slices.Clone(d.faults), func(f *DiskFault) bool { return f == fault })
		close(fault.ended)
	}
}

// Fill leaves so many bytes free, as another program might, until the function that it returns is called.
func (d *Disk) Fill(free int64) (makeRoom func()) {
	d.FS.SetCapacity(memfs.Unlimited)
	d.FS.SetCapacity(memfs.Unlimited - d.space().Usable + free)
	return d.filled(free < 64<<20)
}

// FillInodes is Fill for inodes.
func (d *Disk) FillInodes(free int64) (makeRoom func()) {
	limits := memfs.Limits{BlockBytes: vfs.BlockSize, Inodes: diskInodes}
	d.FS.SetLimits(limits)
	limits.Inodes += free - d.space().FreeInodes
	d.FS.SetLimits(limits)
	return d.filled(free < 100)
}

func (d *Disk) space() vfs.Space {
	space, err := d.FS.Space(d.Point)
	must(err)
	return space
}

func (d *Disk) filled(exhausted bool) (makeRoom func()) {
	d.fills++
	d.exhausted, d.met.noRoom = d.exhausted || exhausted, d.met.noRoom || exhausted
	return func() {
		if d.fills--; d.fills == 0 {
			d.exhausted = false
			d.FS.SetCapacity(memfs.Unlimited)
			d.FS.SetLimits(d.limits)
		}
	}
}

// Unmount sets Unmounted until the function that it returns is called.
func (d *Disk) Unmount() (mount func()) {
	d.Unmounted, d.met.missing, d.machine.w.unreliable[d.machine.ID] = true, true, true
	return func() { d.Unmounted = false }
}

// files lists the files below a directory whose names match a pattern, and that are not empty.
func (d *Disk) files(dir, pattern string) (paths []string) {
	entries, _ := d.FS.List(dir) // A missing directory holds nothing.
	for _, entry := range entries {
		path := filepath.Join(dir, entry.Name)
		if strings.HasSuffix(entry.Name, "-stray") {
			continue // It is the operator's.
		} else if entry.IsDir {
			paths = append(paths, d.files(path, pattern)...)
		} else if matches, _ := filepath.Match(pattern, entry.Name); matches {
			if size, _ := d.FS.Size(path); size > 0 {
				paths = append(paths, path)
			}
		}
	}
	return paths
}

// must stops the program on an error that only a mistake in the simulation can cause.
func must(err error) {
	if err != nil {
		panic(err)
	}
}
