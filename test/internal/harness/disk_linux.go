package harness

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// DiskOptions describe a Disk. The zero value is 256 MiB of ext4 in memory.
type DiskOptions struct {
	Bytes int64
	// Inodes is roughly how many files and directories fit. The default is one for each 16 KiB.
	Inodes int
	// Mkfs holds further arguments of mkfs.ext4, such as "-O", "casefold".
	Mkfs []string
	// MountOptions are those of ext4, such as "data=journal".
	MountOptions []string
	// ImageDir is a directory in which to keep the disk's blocks, for a disk that is too large for memory.
	ImageDir string
	// Slowable allows Slow, and rules out ImageDir and FailWrites. It mounts a second file system beside the disk.
	Slowable bool
}

// Disk is an ext4 file system on a loop device of its own. Like any new ext4 it holds a lost+found directory.
// It is not safe for concurrent use.
type Disk struct {
	// Dir is the mount point.
	Dir string

	mountOptions string
	image        *image
	// device and watchdog are nil while the disk is not mounted.
	device   *os.File
	watchdog *watchdog
	frozen   bool
	// backing holds the image of a Slowable disk. slowdown is nil unless the disk is slow.
	backing  *Disk
	slowdown *slowdown
}

// MountDisk is [Cluster.AddDisk] for a test, which it skips where there can be no Disk.
func MountDisk(t testing.TB, c *Cluster, dir string, opts DiskOptions) *Disk {
	t.Helper()
	d, err := c.AddDisk(dir, opts)
	if errors.Is(err, ErrNoLoopDevices) {
		t.Skip(err)
	}
	if err != nil {
		t.Fatal(err)
	}
	return d
}

// AddDisk is [NewDisk] for a disk that the cluster closes, after it has killed its brokers.
func (c *Cluster) AddDisk(dir string, opts DiskOptions) (*Disk, error) {
	d, err := NewDisk(dir, opts)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.disks = append(c.disks, d)
	return d, nil
}

// NewDisk makes an empty file system and mounts it on dir, which it creates if necessary.
func NewDisk(dir string, opts DiskOptions) (*Disk, error) {
	mkfs, err := exec.LookPath("mkfs.ext4")
	if err != nil || os.Geteuid() != 0 {
		return nil, ErrNoLoopDevices
	}
	// With noinit_itable no kernel thread writes to the new disk in the background.
	d := &Disk{mountOptions: strings.Join(append([]string{"noinit_itable"}, opts.MountOptions...), ",")}
	if d.Dir, err = filepath.Abs(dir); err != nil {
		return nil, err
	}
	size := cmp.Or(opts.Bytes, 256<<20)
	if opts.Slowable {
		if d.backing, err = newBacking(d.Dir, size); err != nil {
			return nil, err
		}
		opts.ImageDir = d.backing.Dir
	}
	if d.image, err = newImage(opts.ImageDir, size); err != nil {
		return nil, errors.Join(err, d.closeBacking())
	}
	// A small disk gets the block size of a large one, and no blocks are reserved for root.
	args := []string{"-q", "-F", "-T", "default", "-b", "4096", "-m", "0", "-E", "nodiscard,lazy_itable_init=1,lazy_journal_init=1"}
	if opts.Inodes > 0 {
		args = append(args, "-N", strconv.Itoa(opts.Inodes))
	}
	format := Command(context.Background(), mkfs, slices.Concat(args, opts.Mkfs, []string{"/proc/self/fd/3"})...)
	format.ExtraFiles = []*os.File{d.image.file}
	if err = runToEnd(format); err == nil {
		err = d.Mount()
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// Mount mounts a disk that was unmounted on Dir, which may have been changed since.
func (d *Disk) Mount() error {
	if d.device != nil {
		return fmt.Errorf("%s is already mounted", d.Dir)
	}
	if err := os.MkdirAll(d.Dir, 0o755); err != nil {
		return err
	}
	device, err := d.image.attach()
	if err != nil {
		return err
	}
	dog, err := startWatchdog(device, d.Dir)
	if err != nil {
		return errors.Join(err, device.Close())
	}
	if err := unix.Mount(device.Name(), d.Dir, "ext4", 0, d.mountOptions); err != nil {
		if errors.Is(err, unix.EPERM) {
			err = fmt.Errorf("%w: %w", ErrNoLoopDevices, err)
		}
		return errors.Join(fmt.Errorf("mounting %s: %w", d.Dir, err), dog.stop(), device.Close())
	}
	d.device, d.watchdog = device, dog
	return nil
}

// Unmount leaves Dir an empty mount point. No process may have a file of the disk open.
func (d *Disk) Unmount() error {
	if d.device == nil {
		return fmt.Errorf("%s is not mounted", d.Dir)
	}
	if err := d.Thaw(); err != nil {
		return err
	}
	// A child that is between fork and exec briefly holds the files that this process had open.
	if err := whileBusy(func() error { return unix.Unmount(d.Dir, 0) }); err != nil {
		return fmt.Errorf("unmounting %s: %w", d.Dir, err)
	}
	err := errors.Join(d.watchdog.stop(), detach(d.device))
	d.device, d.watchdog = nil, nil
	return err
}

// Remount is Unmount followed by Mount. Like a reboot, it empties the page cache.
func (d *Disk) Remount() error {
	if err := d.Unmount(); err != nil {
		return err
	}
	return d.Mount()
}

// Close unmounts the disk, even if it is in use, and discards its contents.
func (d *Disk) Close() error {
	var err error
	if d.device != nil {
		err = errors.Join(d.Thaw(), d.watchdog.stop(), d.device.Close())
		d.device, d.watchdog = nil, nil
	}
	return errors.Join(err, d.image.close(), d.closeBacking())
}

func (d *Disk) closeBacking() error {
	if d.backing == nil {
		return nil
	}
	return d.backing.Close()
}
