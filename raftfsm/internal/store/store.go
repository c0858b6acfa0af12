package store

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/hashicorp/raft"

	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/frame"
)

// Options says where a Store is and what it runs on. Every field is required.
type Options struct {
	Dir     string
	Env     env.Env
	Backend Backend
}

// Store is a DB with a checksum over each entry and each value, together with the snapshots in the
// same directory. It implements raft.LogStore and raft.StableStore.
type Store struct {
	DB
	options Options
	// marks is nil if the Store is read-only.
	marks *writeMarksFile
	// replacingSnapshot is held while a new snapshot takes the place of the old one.
	replacingSnapshot sync.Mutex
	snapshotEnd       atomic.Pointer[EntryID]
}

// Value is the stored form of a value. It repeats its key, so that the checksum covers that too.
type Value struct {
	Key string `cbor:"1,keyasint"`
	// Serial counts the writes of the key.
	Serial uint64 `cbor:"2,keyasint"`
	Value  []byte `cbor:"3,keyasint"`
}

// Open opens or creates the database with the given file name, for reading and writing.
func Open(options Options, name string) (*Store, error) {
	s, err := open(options, name, false)
	if err != nil {
		return nil, err
	}
	if err := s.openWriteMarks(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

// OpenReadOnly opens an existing database, after the Backend has checked that this is safe.
func OpenReadOnly(options Options, name string) (*Store, error) {
	if err := options.Backend.Check(options.Env.FS, filepath.Join(options.Dir, name)); err != nil {
		return nil, err
	}
	return open(options, name, true)
}

func open(options Options, name string, readOnly bool) (*Store, error) {
	db, err := options.Backend.Open(options.Env.FS, filepath.Join(options.Dir, name), readOnly)
	if err != nil {
		return nil, err
	}
	return &Store{DB: watchedDB{db, options}, options: options}, nil
}

// watchedDB shows a DB's writes to the watcher of the disk, since a Backend need not use the vfs.FS.
type watchedDB struct {
	DB
	options Options
}

func (w watchedDB) StoreLogs(logs []*raft.Log) error {
	return w.options.Env.Disks.Track(w.options.Dir, func() error { return w.DB.StoreLogs(logs) })
}

func (w watchedDB) DeleteRange(first, last uint64) error {
	return w.options.Env.Disks.Track(w.options.Dir, func() error { return w.DB.DeleteRange(first, last) })
}

func (w watchedDB) Set(key, value []byte) error {
	return w.options.Env.Disks.Track(w.options.Dir, func() error { return w.DB.Set(key, value) })
}

// Close closes the database and the write marks.
func (s *Store) Close() error { return errors.Join(s.DB.Close(), s.marks.close()) }

func entryChecksum(log *raft.Log) []byte {
	head := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64([]byte{byte(log.Type)}, log.Index), log.Term)
	return binary.BigEndian.AppendUint32(nil, crc32.Update(crc32.Checksum(head, frame.Castagnoli), frame.Castagnoli, log.Data))
}

// GetLog reads an entry and verifies its checksum.
func (s *Store) GetLog(index uint64, log *raft.Log) error {
	err := s.DB.GetLog(index, log)
	if errors.Is(err, raft.ErrLogNotFound) {
		return err
	}
	if err == nil && (log.Index != index || !bytes.Equal(log.Extensions, entryChecksum(log))) {
		err = frame.ErrCorrupt
	}
	if err != nil {
		return EntryError(index, err)
	}
	log.Extensions = nil
	return nil
}

// StoreLog is StoreLogs for one entry.
func (s *Store) StoreLog(log *raft.Log) error { return s.StoreLogs([]*raft.Log{log}) }

// StoreLogs stores entries. It keeps the checksum of each in its Extensions, which nothing else uses.
func (s *Store) StoreLogs(logs []*raft.Log) error {
	logs = slices.Clone(logs)
	var last uint64
	for i, log := range logs {
		summed := *log
		summed.Extensions = entryChecksum(log)
		logs[i], last = &summed, log.Index
	}
	if err := s.DB.StoreLogs(logs); err != nil {
		return err
	}
	return s.marks.update(func(m *WriteMarks) { m.LastEntry = max(m.LastEntry, last) })
}

// DeleteRange deletes the entries from first to last, inclusive.
func (s *Store) DeleteRange(first, last uint64) error {
	if err := s.marks.forgetEntries(last); err != nil {
		return err
	}
	return s.DB.DeleteRange(first, last)
}

func (s *Store) load(key []byte) (stored Value, err error) {
	data, err := s.DB.Get(key)
	if err != nil {
		return stored, err // It is not wrapped, because Raft compares the text of ErrKeyNotFound.
	}
	if err = frame.Open(data, &stored); err == nil && stored.Key != string(key) {
		err = frame.ErrCorrupt
	}
	if err != nil {
		return stored, fmt.Errorf("cannot read the stored %s: %w", key, err)
	}
	return stored, nil
}

// Get reads a value and verifies its checksum.
func (s *Store) Get(key []byte) ([]byte, error) {
	stored, err := s.load(key)
	return stored.Value, err
}

// Set stores a value. It must not be called concurrently for the same key.
func (s *Store) Set(key, value []byte) error {
	old, err := s.load(key)
	if err != nil && !errors.Is(err, ErrKeyNotFound) {
		return err
	}
	if err := s.DB.Set(key, frame.Seal(Value{string(key), old.Serial + 1, value})); err != nil {
		return err
	}
	return s.marks.update(func(m *WriteMarks) { m.Serials[string(key)] = old.Serial + 1 })
}

// GetUint64 is Get for a number.
func (s *Store) GetUint64(key []byte) (uint64, error) {
	value, err := s.Get(key)
	if err != nil {
		return 0, err
	}
	return binary.BigEndian.Uint64(value), nil
}

// SetUint64 is Set for a number.
func (s *Store) SetUint64(key []byte, value uint64) error {
	return s.Set(key, binary.BigEndian.AppendUint64(nil, value))
}
