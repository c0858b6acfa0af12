// Package boltstore is the store.Backend that brokers run on: raft-boltdb for the log and the values,
// and hashicorp/raft's file store for snapshots.
//
// Both libraries call package os themselves, and bbolt maps its file into memory. So this package
// works only where the vfs.FS that it is given is the machine's own file system.
package boltstore

import (
	"errors"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/ikada-io/ikada/internal/fdbudget"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/raftfsm/internal/store"
)

// lockTimeout is how long to wait for the file's lock. bbolt's default is to wait for ever.
const lockTimeout = 200 * time.Millisecond

// Backend implements store.Backend.
type Backend struct{}

// Open implements store.Backend.
func (Backend) Open(files vfs.FS, path string, readOnly bool) (store.DB, error) {
	options := raftboltdb.Options{
		Path: path,
		BoltOptions: &bbolt.Options{
			ReadOnly: readOnly, Timeout: lockTimeout, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType,
		},
	}
	var bolt *raftboltdb.BoltStore
	err := fdbudget.Retry(files, func() (err error) {
		bolt, err = raftboltdb.New(options)
		return err
	})
	if err != nil {
		return nil, explainLock(err)
	}
	d := &db{BoltStore: bolt, files: files, path: path}
	if !readOnly {
		if d.file, err = files.Open(path, vfs.Existing); err != nil {
			return nil, errors.Join(err, bolt.Close())
		}
		d.preallocate()
	}
	return d, nil
}

func explainLock(err error) error {
	if errors.Is(err, bolterrors.ErrTimeout) {
		return store.ErrInUse
	}
	return err
}

// db adapts raft-boltdb to store.DB.
type db struct {
	*raftboltdb.BoltStore
	files vfs.FS
	path  string
	// file is for preallocate, and is nil if the database is read-only. It stays open so that a write never
	// waits for a file descriptor, which would hold up Raft and be taken for a hung disk.
	file vfs.File
	// preallocatedFor is the size that the file had at the last preallocation.
	preallocatedFor atomic.Int64
}

// headroom is the space that is allocated beyond the end of the file.
const headroom = 4 << 20

// preallocate takes the blocks that the next writes need, so that those succeed even if another program
// fills the disk. bbolt itself grows its file without allocating any.
func (d *db) preallocate() {
	if size, err := d.files.Size(d.path); err == nil && d.preallocatedFor.Swap(size) != size {
		d.file.Reserve(0, size+headroom)
	}
}

func (d *db) StoreLogs(logs []*raft.Log) error {
	err := d.BoltStore.StoreLogs(logs)
	if err == nil {
		d.preallocate()
	}
	return err
}

func (d *db) Close() error {
	err := d.BoltStore.Close()
	if file := d.file; file != nil {
		d.file = nil
		err = errors.Join(err, file.Close())
	}
	return err
}

func (d *db) Get(key []byte) ([]byte, error) {
	value, err := d.BoltStore.Get(key)
	if errors.Is(err, raftboltdb.ErrKeyNotFound) {
		return nil, store.ErrKeyNotFound
	}
	return value, err
}
