package harness

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

const blockBytes = 4096

// FailWrites makes the device refuse new data for the given files, until the function that it returns is called.
// That covers their blocks of zeros, and 16 MiB past their ends. The file system itself stays sound, so a write
// succeeds in the page cache, the sync fails, and the data can still be read until Remount.
//
// It works as a thinly provisioned disk that runs out: those blocks become holes in the image, and the tmpfs that
// holds the image has no room to fill them. So the disk must be in memory.
func (d *Disk) FailWrites(paths ...string) (repair func() error, err error) {
	if d.image.tmpfs == nil {
		return nil, errors.New("only a disk in memory can fail writes")
	}
	for _, path := range paths {
		if err := d.reservePastEnd(path); err != nil {
			return nil, err
		}
	}
	// Freezing keeps a block from being written between its inspection and its removal.
	if err := d.Freeze(); err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, d.Thaw()) }()
	if err := d.image.allocate(); err != nil {
		return nil, err
	}
	for _, path := range paths {
		if err := d.image.punchEmptyBlocks(path); err != nil {
			return nil, fmt.Errorf("removing the blocks of %s: %w", path, err)
		}
	}
	return d.image.exhaustTmpfs()
}

func (d *Disk) reservePastEnd(path string) error {
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	stat, err := d.statOnDisk(file)
	if err != nil {
		return err
	}
	return unix.Fallocate(int(file.Fd()), unix.FALLOC_FL_KEEP_SIZE, stat.Size, 16<<20)
}

// allocate fills every hole of the image.
func (img *image) allocate() error {
	info, err := img.file.Stat()
	if err != nil {
		return err
	}
	return unix.Fallocate(int(img.file.Fd()), 0, 0, info.Size())
}

// punchEmptyBlocks makes a hole of each block of a file that holds no data, which leaves its contents as they are.
func (img *image) punchEmptyBlocks(path string) error {
	extents, err := extentsOf(path)
	if err != nil {
		return err
	}
	punch := func(at, length int64) error {
		return unix.Fallocate(int(img.file.Fd()), unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE, at, length)
	}
	block, zeros := make([]byte, blockBytes), make([]byte, blockBytes)
	for _, e := range extents {
		if e.flags&extentUnwritten != 0 {
			err = errors.Join(err, punch(e.physical, e.length))
			continue
		}
		for at := e.physical; at < e.physical+e.length && err == nil; at += blockBytes {
			if _, err = img.file.ReadAt(block, at); err == nil && bytes.Equal(block, zeros) {
				err = punch(at, blockBytes)
			}
		}
	}
	return err
}

// exhaustTmpfs takes the room that the image's holes would need, until release is called.
func (img *image) exhaustTmpfs() (release func() error, err error) {
	fd, err := unix.Openat(int(img.tmpfs.Fd()), ".", unix.O_TMPFILE|unix.O_RDWR|unix.O_CLOEXEC, 0o600)
	if err != nil {
		return nil, err
	}
	ballast := os.NewFile(uintptr(fd), ballastName)
	var space unix.Statfs_t
	if err = unix.Fstatfs(fd, &space); err == nil {
		err = unix.Fallocate(fd, 0, 0, int64(space.Bavail)*space.Bsize)
	}
	if err != nil {
		return nil, errors.Join(err, ballast.Close())
	}
	return func() error { return errors.Join(ballast.Truncate(0), ballast.Close()) }, nil
}

// These are in linux/fs.h and linux/fiemap.h.
const (
	ioctlExtents    = 0xc020660b // FS_IOC_FIEMAP
	extentUnwritten = 0x800      // FIEMAP_EXTENT_UNWRITTEN
)

// extent is struct fiemap_extent: a run of a file's bytes, and where it is on the device.
type extent struct {
	_, physical, length int64
	_                   [2]uint64
	flags               uint32
	_                   [3]uint32
}

func extentsOf(path string) ([]extent, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	const room = 1024
	request := struct { // struct fiemap
		_, length         uint64
		_, found, room, _ uint32
		extents           [room]extent
	}{length: math.MaxUint64, room: room}
	if _, _, errno := unix.Syscall(unix.SYS_IOCTL, file.Fd(), ioctlExtents, uintptr(unsafe.Pointer(&request))); errno != 0 {
		return nil, errno
	}
	return request.extents[:request.found], nil
}
