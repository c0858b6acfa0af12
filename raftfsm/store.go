package raftfsm

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"sync"

	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/ids"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm/internal/store"
)

const storeFile = "raft.db"

// ErrCorrupt means that a Store no longer holds what was written to it. Its node must not vote again.
var ErrCorrupt = store.ErrCorrupt

// StoreOptions says where a Store is and what it runs on. Every field is required.
type StoreOptions struct {
	Dir     string
	Env     env.Env
	Backend Backend
}

func (o StoreOptions) path() string { return filepath.Join(o.Dir, storeFile) }

// missing reports whether it is certain that no store exists.
func (o StoreOptions) missing() bool {
	_, err := o.Env.FS.Size(o.path())
	return errors.Is(err, fs.ErrNotExist)
}

// Store is a node's durable state: its identity, its peers' addresses, and Raft's log and vote.
type Store struct {
	options StoreOptions
	db      *store.Store

	// writeMu is held while a value is written. The copies of the stored values change under both locks, so
	// that a reader never waits for the disk.
	writeMu   sync.Mutex
	mu        sync.Mutex
	identity  Identity
	nodeState NodeState
}

// OpenStore opens the store, or creates one with a new node ID. If the store is corrupt or at a cluster
// level that this binary does not support, OpenStore fails and changes nothing, except that it first
// finishes a replacement that a crash interrupted.
func OpenStore(options StoreOptions) (*Store, error) {
	s := &Store{options: options}
	if err := s.open(); err != nil {
		return nil, fmt.Errorf("cannot open the metadata store in %s: %w", options.Dir, err)
	}
	return s, nil
}

// StoreExists reports whether dir holds a store, or is about to get one that replaces it. It fails if the
// disk cannot say.
func StoreExists(files vfs.FS, dir string) (bool, error) {
	for _, path := range []string{filepath.Join(dir, storeFile), dir + nextSuffix} {
		if _, err := files.Size(path); !errors.Is(err, fs.ErrNotExist) {
			return err == nil, err
		}
	}
	return false, nil
}

// HasCluster reports whether the store belongs to a cluster, without writing to it. A store that
// cannot be read, or that is about to be replaced, counts as one that does.
func HasCluster(options StoreOptions) bool {
	if _, err := options.Env.FS.Size(options.Dir + nextSuffix); !errors.Is(err, fs.ErrNotExist) {
		return true
	}
	if options.missing() {
		return false
	}
	s := &Store{options: options}
	return s.openReadOnly() != nil || s.Close() != nil || s.identity.Cluster != ""
}

func (s *Store) open() error {
	_, err := installReplacement(s.options)
	if err == nil {
		if _, err = s.options.Env.FS.Size(s.options.path()); errors.Is(err, fs.ErrNotExist) {
			err = s.create()
		}
	}
	if err == nil {
		err = s.openReadOnly()
	}
	if err == nil {
		err = s.Close()
	}
	// Whichever process gave the store its name may have been killed before it synced that.
	if files, dir := s.options.Env.FS, s.options.Dir; err == nil {
		err = errors.Join(files.SyncDir(dir), files.SyncDir(filepath.Dir(dir)))
	}
	if err == nil {
		s.db, err = store.Open(store.Options(s.options), storeFile)
	}
	return err
}

// create writes the database under a temporary name, so that one without an identity never exists.
func (s *Store) create() (err error) {
	const suffix = ".new"
	files, dir, path := s.options.Env.FS, s.options.Dir, s.options.path()
	node := ids.NewNodeID(s.options.Env.Rand)
	if err := errors.Join(vfs.EnsureDir(files, dir), files.Remove(path+suffix)); err != nil {
		return err
	}
	// Snapshots that have outlived their database belong to another node ID.
	snapshots := filepath.Join(dir, store.SnapshotsDir)
	if err := files.Rename(snapshots, snapshots+"-"+string(node)+"-stray"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	draft := &Store{options: s.options}
	if draft.db, err = store.Open(store.Options(s.options), storeFile+suffix); err != nil {
		return err
	}
	if err := errors.Join(draft.set(identityKey, Identity{Node: node, Broker: metadata.NoBroker}), draft.Close()); err != nil {
		return err
	}
	return files.Rename(path+suffix, path)
}

// openReadOnly opens the database, loads the identity and verifies the whole log. After an error the
// database is closed again.
func (s *Store) openReadOnly() (err error) {
	defer func() {
		if cause := recover(); cause != nil { // raft-boltdb panics if a bucket is missing or a key is cut short.
			err = fmt.Errorf("%w: %v", ErrCorrupt, cause)
		}
		if err != nil && s.db != nil {
			err = errors.Join(err, s.Close())
		}
	}()
	if s.db, err = store.OpenReadOnly(store.Options(s.options), storeFile); err != nil {
		return err
	}
	if err := errors.Join(s.get(identityKey, &s.identity), s.get(nodeStateKey, &s.nodeState)); err != nil {
		return store.AsCorruption(err)
	}
	if s.identity.Node == "" {
		return store.AsCorruption(errors.New("it holds no identity"))
	}
	if s.identity.Cluster == "" {
		return nil
	}
	if err := version.CheckLevel(s.identity.Level); err != nil {
		return err
	}
	return s.db.Verify()
}

// LastIndex returns the index of the last entry in the log, or in the snapshot if that is later.
func (s *Store) LastIndex() (uint64, error) {
	snapshots, err := s.db.Snapshots()
	if err != nil {
		return 0, err
	}
	newest, listErr := snapshots.Newest()
	last, lastErr := s.db.LastIndex()
	return max(last, newest.Index), errors.Join(listErr, lastErr)
}

// Close closes the Store. The Log that runs on it must be closed first.
func (s *Store) Close() error { return s.db.Close() }

// get decodes the value of a key. It leaves value unchanged if the key was never set.
func (s *Store) get(key []byte, value any) error {
	data, err := s.db.Get(key)
	if errors.Is(err, store.ErrKeyNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	return frame.Open(data, value)
}

func (s *Store) set(key []byte, value any) error {
	if err := s.db.Set(key, frame.Seal(value)); err != nil {
		return s.writeFailed(err)
	}
	return nil
}

func (s *Store) writeFailed(cause error) error {
	return fmt.Errorf("cannot write to the metadata store in %s: %w", s.options.Dir, cause)
}
