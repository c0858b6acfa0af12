package raftfsm

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"time"

	"github.com/hashicorp/go-hclog"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"
	"go.etcd.io/bbolt"
	bolterrors "go.etcd.io/bbolt/errors"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/metadata"
)

const (
	storeFile    = "raft.db"
	snapshotsDir = "snapshots" // named by the Raft library
	lockTimeout  = 200 * time.Millisecond
)

var (
	identityKey  = []byte("ikada.identity")
	addressesKey = []byte("ikada.addresses")
)

// Identity is who a data directory is. It shares a file with the Raft log and votes, so that
// none of them can be lost without the others.
type Identity struct {
	Node metadata.NodeID `cbor:"1,keyasint"`
	// Cluster and Level are zero until the node founds or joins a cluster.
	Cluster string `cbor:"2,keyasint,omitempty"`
	Level   int32  `cbor:"3,keyasint,omitempty"`
	// Founders is 0 except on the node that founded the cluster. See metadata.Cluster.
	Founders int32 `cbor:"4,keyasint,omitempty"`
	// Broker is metadata.NoBroker until the first registration.
	Broker       int32                 `cbor:"5,keyasint"`
	ClusterEpoch metadata.ClusterEpoch `cbor:"6,keyasint,omitzero"`
}

// Store is a node's durable state: its identity, its peers' addresses, and Raft's log and votes.
type Store struct {
	dir  string
	bolt *checkedStore
	// replacingSnapshot is held while a new snapshot takes the place of the old.
	replacingSnapshot sync.Mutex

	mu        sync.Mutex
	identity  Identity
	nodeState NodeState
}

// OpenStore opens or creates the store in dir. Beyond finishing a recovery that a crash interrupted,
// it changes nothing in one that is damaged or beyond this binary's levels.
func OpenStore(dir string) (*Store, error) {
	s := &Store{dir: dir}
	if err := s.open(); err != nil {
		return nil, fmt.Errorf("cannot open the metadata store in %s: %w", dir, explainLock(err))
	}
	return s, nil
}

func explainLock(err error) error {
	if errors.Is(err, bolterrors.ErrTimeout) {
		return errors.New("another process is using it")
	}
	return err
}

func (s *Store) open() error {
	if _, err := installReplacement(s.dir); err != nil {
		return err
	}
	path := filepath.Join(s.dir, storeFile)
	_, err := os.Stat(path)
	if errors.Is(err, fs.ErrNotExist) {
		err = s.create(path)
	}
	if err == nil {
		err = s.inspect(path)
	}
	if err != nil {
		return err
	}
	return s.openBolt(path, false)
}

func newNodeID() metadata.NodeID { return metadata.NodeID(strings.ToLower(rand.Text()[:16])) }

// create builds the file aside, so that one without an identity never exists.
func (s *Store) create(path string) error {
	node, draft := newNodeID(), path+".new"
	if err := errors.Join(os.MkdirAll(s.dir, 0o700), os.RemoveAll(draft)); err != nil {
		return err
	}
	// Snapshots that outlived their store are another node's.
	snapshots := filepath.Join(s.dir, snapshotsDir)
	if err := os.Rename(snapshots, snapshots+"-"+string(node)+"-stray"); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	if err := s.openBolt(draft, false); err != nil {
		return err
	}
	if err := errors.Join(s.set(identityKey, Identity{Node: node, Broker: metadata.NoBroker}), s.Close()); err != nil {
		return err
	}
	return errors.Join(os.Rename(draft, path), vfs.OS{}.SyncDir(s.dir), vfs.OS{}.SyncDir(filepath.Dir(s.dir)))
}

func (s *Store) openBolt(path string, readOnly bool) error {
	bolt, err := raftboltdb.New(raftboltdb.Options{
		Path: path,
		BoltOptions: &bbolt.Options{
			ReadOnly: readOnly, Timeout: lockTimeout, NoFreelistSync: true, FreelistType: bbolt.FreelistMapType,
		},
	})
	if err != nil {
		return err
	}
	if s.bolt = (&checkedStore{BoltStore: bolt}); readOnly {
		return nil
	}
	if err := s.bolt.openWriteMarks(s.dir); err != nil {
		return errors.Join(err, s.Close())
	}
	return nil
}

// inspect reads the identity and checks the whole log, without writing.
func (s *Store) inspect(path string) (err error) {
	defer func() {
		if cause := recover(); cause != nil { // a bucket is missing, or a key is cut short
			err = fmt.Errorf("%w: %v", ErrCorrupt, cause)
		}
	}()
	if err := checkPages(path); err != nil {
		return err
	}
	if err := s.openBolt(path, true); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()
	if err := errors.Join(s.get(identityKey, &s.identity), s.get(nodeStateKey, &s.nodeState)); err != nil {
		return asCorruption(err)
	}
	if s.identity.Node == "" {
		return asCorruption(errors.New("it holds no identity"))
	}
	if s.identity.Cluster == "" {
		return nil
	}
	if err := version.CheckLevel(s.identity.Level); err != nil {
		return err
	}
	return s.verify()
}

func (s *Store) bounds() (first, last uint64, err error) {
	first, firstErr := s.bolt.FirstIndex()
	last, lastErr := s.bolt.LastIndex()
	return first, last, errors.Join(firstErr, lastErr)
}

// LastIndex is where the log ends, or its snapshot if that is later.
func (s *Store) LastIndex() (uint64, error) {
	snapshots, err := s.snapshots(hclog.NewNullLogger())
	if err != nil {
		return 0, err
	}
	newest, listErr := snapshots.newest()
	_, last, boundsErr := s.bounds()
	return max(last, newest.Index), errors.Join(listErr, boundsErr)
}

// Identity is the identity as last stored.
func (s *Store) Identity() Identity {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.identity
}

// UpdateIdentity changes the identity, durably.
func (s *Store) UpdateIdentity(change func(*Identity)) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	next := s.identity
	change(&next)
	if next == s.identity {
		return nil
	}
	if err := s.set(identityKey, next); err != nil {
		return err
	}
	s.identity = next
	return nil
}

// Addresses returns what SaveAddresses last stored.
func (s *Store) Addresses() (map[metadata.NodeID]string, error) {
	var addresses map[metadata.NodeID]string
	if err := s.get(addressesKey, &addresses); err != nil {
		return nil, fmt.Errorf("cannot read the saved addresses in %s: %w", s.dir, err)
	}
	return addresses, nil
}

// SaveAddresses keeps the peers' addresses for the next start.
func (s *Store) SaveAddresses(addresses map[metadata.NodeID]string) error {
	return s.set(addressesKey, addresses)
}

// Close must follow the Close of the Log that uses the store.
func (s *Store) Close() error { return s.bolt.Close() }

// get leaves value alone if the key was never set.
func (s *Store) get(key []byte, value any) error {
	data, err := s.bolt.Get(key)
	if errors.Is(err, raftboltdb.ErrKeyNotFound) {
		return nil
	}
	if err != nil {
		return err
	}
	return frame.Open(data, value)
}

func (s *Store) set(key []byte, value any) error {
	if err := s.bolt.Set(key, frame.Seal(value)); err != nil {
		return s.writeFailed(err)
	}
	return nil
}

func (s *Store) writeFailed(cause error) error {
	return fmt.Errorf("cannot write to the metadata store in %s: %w", s.dir, cause)
}
