package harness

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"time"

	"golang.org/x/sys/unix"
)

// ErrNoLoopDevices means that this machine or user cannot have a Disk.
var ErrNoLoopDevices = errors.New("a disk of its own needs root, loop devices and mkfs.ext4 (e2fsprogs)")

// An image holds the blocks of a Disk. It is a sparse file without a name, so the kernel frees it however this
// process ends.
type image struct {
	file *os.File
	// tmpfs is the root of the file system that holds nothing but the image. It is nil for an image on a real disk.
	tmpfs *os.File
}

// newImage makes an image in dir, or in memory if dir is empty.
func newImage(dir string, size int64) (*image, error) {
	img, parent := &image{}, unix.AT_FDCWD
	if dir == "" {
		var err error
		if img.tmpfs, err = newDetachedTmpfs(size); err != nil {
			return nil, fmt.Errorf("%w: making a tmpfs: %w", ErrNoLoopDevices, err)
		}
		parent, dir = int(img.tmpfs.Fd()), "."
	}
	fd, err := unix.Openat(parent, dir, unix.O_TMPFILE|unix.O_RDWR|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil, errors.Join(fmt.Errorf("making a disk image in %s: %w", dir, err), img.close())
	}
	img.file = os.NewFile(uintptr(fd), "disk image")
	if err := img.file.Truncate(size); err != nil {
		return nil, errors.Join(err, img.close())
	}
	return img, nil
}

// newDetachedTmpfs returns the root of a new tmpfs that is mounted nowhere.
func newDetachedTmpfs(size int64) (*os.File, error) {
	config, err := unix.Fsopen("tmpfs", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return nil, err
	}
	defer func() { _ = unix.Close(config) }()
	if err := errors.Join(unix.FsconfigSetString(config, "size", strconv.FormatInt(size, 10)), unix.FsconfigCreate(config)); err != nil {
		return nil, err
	}
	root, err := unix.Fsmount(config, unix.FSMOUNT_CLOEXEC, 0)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(root), "tmpfs"), nil
}

func (img *image) close() error {
	var errs []error
	for _, file := range []*os.File{img.file, img.tmpfs} {
		if file != nil {
			errs = append(errs, file.Close())
		}
	}
	return errors.Join(errs...)
}

// attach returns a loop device for the image. The kernel detaches it once it is neither open nor mounted.
func (img *image) attach() (*os.File, error) {
	control, err := os.OpenFile("/dev/loop-control", os.O_RDWR, 0)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", ErrNoLoopDevices, err)
	}
	defer control.Close()
	config := unix.LoopConfig{Fd: uint32(img.file.Fd()), Info: unix.LoopInfo64{Flags: unix.LO_FLAGS_AUTOCLEAR}}
	if img.tmpfs == nil {
		config.Info.Flags |= unix.LO_FLAGS_DIRECT_IO // so that the page cache does not hold each block twice
	}
	for range 100 {
		number, err := unix.IoctlRetInt(int(control.Fd()), unix.LOOP_CTL_GET_FREE)
		if err != nil {
			return nil, fmt.Errorf("%w: %w", ErrNoLoopDevices, err)
		}
		device, err := os.OpenFile(fmt.Sprintf("/dev/loop%d", number), os.O_RDWR, 0)
		if err == nil {
			if err = unix.IoctlLoopConfigure(int(device.Fd()), &config); err == nil {
				return device, nil
			}
			_ = device.Close() // nothing was written
		}
		// These two mean that somebody else has just taken the device, or is still giving it up.
		if !errors.Is(err, unix.EBUSY) && !errors.Is(err, unix.ENXIO) {
			return nil, fmt.Errorf("%w: %w", ErrNoLoopDevices, err)
		}
		time.Sleep(10 * time.Millisecond)
	}
	return nil, errors.New("no loop device stayed free for long enough to take it")
}

// detach waits until no file system uses the device, and gives it up. A file system outlives its unmounting in any
// mount namespace that was made while it was mounted.
func detach(device *os.File) error {
	err := whileBusy(func() error {
		exclusive, err := os.OpenFile(device.Name(), os.O_RDONLY|os.O_EXCL, 0)
		if err != nil {
			return err
		}
		return exclusive.Close()
	})
	return errors.Join(err, device.Close())
}

// whileBusy repeats action for as long as it fails with EBUSY, up to stopTimeout.
func whileBusy(action func() error) error {
	for deadline := time.Now().Add(stopTimeout); ; time.Sleep(10 * time.Millisecond) {
		if err := action(); !errors.Is(err, unix.EBUSY) || time.Now().After(deadline) {
			return err
		}
	}
}
