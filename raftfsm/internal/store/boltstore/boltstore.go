// Package boltstore is the store.Backend that brokers run on: raft-boltdb for the log and the values,
// and hashicorp/raft's file store for snapshots.
//
// Both libraries call package os themselves, and bbolt maps its file into memory. So this package
// ignores the vfs.FS that it is given, and works only where that is the machine's own file system.
package boltstore

import (
	"errors"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/raftfsm/internal/store"
)

// lockTimeout is how long to wait for the file's lock. bbolt's default is to wait for ever.
const lockTimeout = 200 * time.Millisecond

// Backend implements store.Backend.
type Backend struct{}

// Open implements store.Backend.
func (Backend) Open(_ vfs.FS, path string, readOnly bool) (store.DB, error) {
	bolt, err := raftboltdb.New(raftboltdb.Options{
		Path: path,
		BoltOptions: &bbolt.Options{
			ReadOnly: readOnly, Timeout: lockTimeout, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType,
		},
	})
	if err != nil {
		return nil, explainLock(err)
	}
	return db{bolt}, nil
}

// Snapshots implements store.Backend.
func (Backend) Snapshots(_ vfs.FS, dir string, logger hclog.Logger) (raft.SnapshotStore, error) {
	return raft.NewFileSnapshotStoreWithLogger(dir, 1, logger)
}

func explainLock(err error) error {
	if errors.Is(err, bolterrors.ErrTimeout) {
		return store.ErrInUse
	}
	return err
}

// db adapts raft-boltdb's errors to store.DB.
type db struct{ *raftboltdb.BoltStore }

func (d db) Get(key []byte) ([]byte, error) {
	value, err := d.BoltStore.Get(key)
	if errors.Is(err, raftboltdb.ErrKeyNotFound) {
		return nil, store.ErrKeyNotFound
	}
	return value, err
}
