// Package boltstore is the store.Backend that brokers run on: raft-boltdb for the log and the values,
// and hashicorp/raft's file store for snapshots.
//
// Both libraries call package os themselves, and bbolt maps its file into memory. So this package
// works only where the vfs.FS that it is given is the machine's own file system.
package boltstore

import (
	"errors"
	"time"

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
	return db{bolt}, nil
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
