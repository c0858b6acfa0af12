package store

import (
	"errors"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/ikada-io/ikada/internal/vfs"
)

// SnapshotsDir is the subdirectory in which a Backend keeps snapshots. hashicorp/raft fixes the name.
const SnapshotsDir = "snapshots"

var (
	// ErrKeyNotFound is the error of DB.Get for a key that was never set. Raft recognises it by its text.
	ErrKeyNotFound = errors.New("not found")
	// ErrInUse means that another process has the database open.
	ErrInUse = errors.New("another process is using it")
)

// Backend is a way to keep Raft's state in files. A database is a single file, and a closed store is
// moved or set aside by renaming its directory, so a Backend keeps no state of its own between calls.
type Backend interface {
	// Open opens the database at path. Unless readOnly is set, it creates a missing one.
	Open(files vfs.FS, path string, readOnly bool) (DB, error)
	// Check fails with ErrCorrupt if the file at path is so malformed that it is not safe to open.
	Check(files vfs.FS, path string) error
	// Snapshots returns the snapshot store in dir's SnapshotsDir. It retains only the newest snapshot:
	// given an older one to fall back on, Raft would load it and then panic at the gap in the log.
	Snapshots(files vfs.FS, dir string, logger hclog.Logger) (raft.SnapshotStore, error)
}

// DB is a Raft log and a key-value table. It is safe for concurrent use. Each write is atomic, and is
// durable when it returns.
type DB interface {
	raft.LogStore
	Get(key []byte) ([]byte, error)
	Set(key, value []byte) error
	Close() error
}
