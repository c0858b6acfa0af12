// Package vfs is the file system interface through which a broker reaches its disks. [OS] implements
// it with the operating system's files. Package memfs implements it in memory, so that a test can fail
// or delay any operation, or drop whatever was never synced.
//
// The interface makes durability explicit: a file's contents are durable only after File.Sync, and a
// new, renamed or removed name only after FS.SyncDir. [ReplaceFile] and [EnsureDir] do both.
package vfs

import (
	"errors"
	"io"
	"syscall"
	"unsafe"
)

// Mode says what Open does about a file's existence.
type Mode int

const (
	// Existing fails if the file is missing.
	Existing Mode = iota
	// Ensure creates the file if it is missing.
	Ensure
	// Empty creates the file or empties it.
	Empty
	// ReadOnly fails if the file is missing, and needs no permission to write it.
	ReadOnly
	// Direct is Existing, and bypasses the page cache where the file system can. The memory, position
	// and length of every read and write must be multiples of BlockSize.
	Direct
	// FileSystem opens a directory for Sync and Close only. Sync makes every file and name of its file system
	// durable, and fails if any of them could not be written, even another program's or one from before the Open.
	// Open gives errors.ErrUnsupported where the system does not promise that.
	FileSystem
)

// BlockSize is the alignment that the mode Direct needs. No disk in use has larger sectors.
const BlockSize = 4096

// AlignedBuffer returns zeroed memory that suits the mode Direct.
func AlignedBuffer(size int) []byte {
	memory := make([]byte, size+BlockSize)
	skip := int(-uintptr(unsafe.Pointer(&memory[0])) % BlockSize)
	return memory[skip : skip+size : skip+size]
}

// ErrLocked means that someone else holds the lock.
var ErrLocked = errors.New("the lock is held")

// IsOutOfSpace reports whether err says that a file system, or the user's quota on it, has no room.
func IsOutOfSpace(err error) bool {
	return errors.Is(err, syscall.ENOSPC) || errors.Is(err, syscall.EDQUOT)
}

// FS is a file system. A change to a directory is durable only after SyncDir.
type FS interface {
	Open(path string, mode Mode) (File, error)
	Size(path string) (int64, error)
	// ReadAll returns a file's contents. Unlike Open, it needs no right to write the file, and it
	// also reads a pipe or a file in /proc, whose size is not known in advance.
	ReadAll(path string) ([]byte, error)
	// Mkdir makes one directory, and fails if the name is taken.
	Mkdir(path string) error
	// List returns a directory's entries in order of name.
	List(dir string) ([]Entry, error)
	// Rename moves an entry within its directory.
	Rename(from, to string) error
	// Remove deletes a file or a whole tree. A missing one is no error.
	Remove(path string) error
	// RemoveEmptyDir deletes a directory, and fails if anything is in it.
	RemoveEmptyDir(dir string) error
	SyncDir(dir string) error
	// Lock takes an exclusive lock that ends with the process at the latest.
	Lock(path string) (io.Closer, error)
	Space(dir string) (Space, error)
	// RealPath resolves the symbolic links in a path.
	RealPath(path string) (string, error)
	// MountOf returns the mount on which an absolute path lies, or would lie if it were created.
	MountOf(path string) Mount
	// Device returns a number that two paths share only if they are on the same file system.
	Device(path string) (uint64, error)
	// MaxOpenFiles returns how many files and sockets the process may have open at once.
	MaxOpenFiles() int
}

// File is an open file. Its contents are durable only after Sync.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	Sync() error
	// Truncate sets the size, and gives back whatever Reserve took beyond it.
	Truncate(size int64) error
	// Reserve is a hint that the range will be written. It does not change the size.
	Reserve(offset, length int64)
	// WriteBack sends a range to the disk and waits for it, so that a later Sync has less to do. It makes
	// nothing durable. An error is as final as one of Sync, which will not report it again. A length of 0
	// reaches to the end of the file.
	WriteBack(offset, length int64) error
	// Descriptor is the operating system's number for the file, if it has one.
	Descriptor() (fd int, ok bool)
}

// Entry is a name in a directory.
type Entry struct {
	Name string
	// IsDir describes the target of a symbolic link.
	IsDir, IsLink bool
}

// Space is the size of a file system, and how much of it an unprivileged process may still use.
type Space struct {
	Total, Usable int64
	// Inodes is how many files and directories it can hold. It is 0 if the file system does not say.
	Inodes, FreeInodes int64
}
