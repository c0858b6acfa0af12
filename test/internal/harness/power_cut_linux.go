package harness

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"

	"golang.org/x/sys/unix"
)

// CutPower kills the given brokers, or else all of them, at one instant, and leaves on their disks only what had
// reached the device by then. A broker's disks are the mounted ones at, in or beside its DataDir. They are mounted
// again when CutPower returns.
func (c *Cluster) CutPower(brokers ...*Broker) error {
	if len(brokers) == 0 {
		brokers = c.Brokers()
	}
	var disks []*Disk
	for _, b := range brokers {
		own := b.mountedDisks()
		if len(own) == 0 {
			return fmt.Errorf("%s has no disk of its own, so its power cannot be cut", b)
		}
		disks = append(disks, own...)
	}
	// The brokers go first, so that none sees its disk fail. Waiting for them to exit would let their syncs finish.
	var errs []error
	for _, b := range brokers {
		if b.Running() {
			errs = append(errs, b.latest().end(syscall.SIGKILL))
		}
	}
	failures := make(chan error)
	for _, d := range disks {
		go func() { failures <- errors.Join(d.Fail(), d.Thaw()) }()
	}
	for range disks {
		errs = append(errs, <-failures)
	}
	for _, b := range brokers {
		errs = append(errs, b.Kill())
	}
	for _, d := range disks {
		errs = append(errs, d.Remount())
	}
	return errors.Join(errs...)
}

func (b *Broker) mountedDisks() []*Disk {
	var disks []*Disk
	for _, mounted := range b.cluster.allDisks() {
		d := mounted.(*Disk)
		if path, err := filepath.Rel(b.dir, d.Dir); err == nil && filepath.IsLocal(path) && d.device != nil {
			disks = append(disks, d)
		}
	}
	return disks
}

// Sync writes everything that the file system holds in memory.
func (d *Disk) Sync() error { return d.withRoot(unix.Syncfs) }

// WriteBack starts to write a range of a file to the device, as the kernel may at any time. It syncs nothing, but a
// later power cut may leave that range and lose what precedes it.
func (d *Disk) WriteBack(path string, offset, length int64) error {
	file, err := os.Open(path)
	if err != nil {
		return err
	}
	defer file.Close()
	if _, err := d.statOnDisk(file); err != nil {
		return err
	}
	return unix.SyncFileRange(int(file.Fd()), offset, length, unix.SYNC_FILE_RANGE_WRITE)
}
