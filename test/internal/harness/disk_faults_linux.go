package harness

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// These requests of ioctl(2) are in linux/fs.h and linux/ext4.h.
const (
	ioctlFreeze   = 0xc0045877 // FIFREEZE
	ioctlThaw     = 0xc0045878 // FITHAW
	ioctlShutdown = 0x8004587d // EXT4_IOC_SHUTDOWN

	shutdownWithoutFlush = 2 // EXT4_GOING_FLAGS_NOLOGFLUSH
)

// ballastName is the file with which Fill takes space.
const ballastName = "ballast"

// Fill takes all the free space but about the given number of bytes, with one file in Dir. It can be called
// again to take more.
func (d *Disk) Fill(leave int64) error {
	return d.withRoot(func(root int) error {
		ballast, err := unix.Openat(root, ballastName, unix.O_CREAT|unix.O_WRONLY|unix.O_CLOEXEC, 0o600)
		if err != nil {
			return err
		}
		defer func() { _ = unix.Close(ballast) }()
		var file unix.Stat_t
		var space unix.Statfs_t
		// Syncing settles the space of delayed writes and of deleted files.
		if err := errors.Join(unix.Syncfs(root), unix.Fstat(ballast, &file), unix.Fstatfs(root, &space)); err != nil {
			return err
		}
		excess := int64(space.Bavail)*space.Bsize - leave
		if excess <= 0 {
			return nil
		}
		if err := unix.Fallocate(ballast, 0, file.Size, excess); !errors.Is(err, unix.ENOSPC) {
			return err
		}
		return nil
	})
}

// Free gives back the space that Fill took.
func (d *Disk) Free() error {
	return d.withRoot(func(root int) error {
		return errors.Join(os.Remove(filepath.Join(d.Dir, ballastName)), unix.Syncfs(root))
	})
}

// Freeze makes every write to the disk hang until Thaw. Reads go on, and so does a sync with nothing to write.
// A process that hangs in a write cannot die, so Thaw must come before Kill or Stop.
func (d *Disk) Freeze() error {
	err := d.ioctl(ioctlFreeze, 0)
	d.frozen = d.frozen || err == nil
	return err
}

// Thaw undoes Freeze and Slow. It does nothing to a disk that is neither frozen nor slow.
func (d *Disk) Thaw() error {
	if err := d.endSlowdown(); err != nil || !d.frozen {
		return err
	}
	d.frozen = false
	return d.ioctl(ioctlThaw, 0)
}

// Fail stops the file system at once, without writing anything that it holds in memory. Until Remount, every
// read, write and sync fails with EIO. After it, the disk holds only what had reached the device, or was
// waiting in it. A slow disk stops being slow.
func (d *Disk) Fail() error {
	return d.whileRecovering(func() error { return d.ioctl(ioctlShutdown, shutdownWithoutFlush) })
}

func (d *Disk) ioctl(request uint, argument int) error {
	return d.withRoot(func(root int) error { return unix.IoctlSetPointerInt(root, request, argument) })
}

// statOnDisk fails unless the file is on the disk.
func (d *Disk) statOnDisk(file *os.File) (stat unix.Stat_t, err error) {
	if d.device == nil {
		return stat, fmt.Errorf("%s is not mounted", d.Dir)
	}
	var device unix.Stat_t
	if err := errors.Join(unix.Fstat(int(file.Fd()), &stat), unix.Fstat(int(d.device.Fd()), &device)); err != nil {
		return stat, err
	}
	if stat.Dev != device.Rdev {
		return stat, fmt.Errorf("%s is not on %s", file.Name(), d.device.Name())
	}
	return stat, nil
}

// withRoot calls action with the open root directory of the disk. It refuses if Dir is anything else, because the
// action would then harm a file system of the machine.
func (d *Disk) withRoot(action func(root int) error) error {
	root, err := os.Open(d.Dir)
	if err != nil {
		return err
	}
	defer root.Close()
	if _, err := d.statOnDisk(root); err != nil {
		return err
	}
	if err := action(int(root.Fd())); err != nil {
		return fmt.Errorf("the disk on %s: %w", d.Dir, err)
	}
	return nil
}
