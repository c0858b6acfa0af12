package raftfsm

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/hashicorp/raft"
	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/ikada-io/ikada/internal/frame"
)

// checkedStore adds to bolt the checksums that it lacks: over all of each entry, and over each
// value, the term and the vote among them.
type checkedStore struct {
	*raftboltdb.BoltStore
	// marks is nil while the file is only read.
	marks *writeMarksFile
}

type storedValue struct {
	Key string `cbor:"1,keyasint"`
	// Serial counts the writes of the key.
	Serial uint64 `cbor:"2,keyasint"`
	Value  []byte `cbor:"3,keyasint"`
}

func entryChecksum(log *raft.Log) []byte {
	head := binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64([]byte{byte(log.Type)}, log.Index), log.Term)
	return binary.BigEndian.AppendUint32(nil, crc32.Update(crc32.Checksum(head, frame.Castagnoli), frame.Castagnoli, log.Data))
}

func (s *checkedStore) GetLog(index uint64, log *raft.Log) error {
	err := s.BoltStore.GetLog(index, log)
	if errors.Is(err, raft.ErrLogNotFound) {
		return err
	}
	if err == nil && (log.Index != index || !bytes.Equal(log.Extensions, entryChecksum(log))) {
		err = frame.ErrCorrupt
	}
	if err != nil {
		return unreadable(index, err)
	}
	log.Extensions = nil
	return nil
}

func (s *checkedStore) StoreLog(log *raft.Log) error { return s.StoreLogs([]*raft.Log{log}) }

// StoreLogs keeps the checksum in Extensions, which nothing else uses.
func (s *checkedStore) StoreLogs(logs []*raft.Log) error {
	logs = slices.Clone(logs)
	var last uint64
	for i, log := range logs {
		summed := *log
		summed.Extensions = entryChecksum(log)
		logs[i], last = &summed, log.Index
	}
	if err := s.BoltStore.StoreLogs(logs); err != nil {
		return err
	}
	return s.marks.note(func(t *writeMarks) { t.LastEntry = max(t.LastEntry, last) })
}

func (s *checkedStore) DeleteRange(first, last uint64) error {
	if err := s.marks.forgetEntries(last); err != nil {
		return err
	}
	return s.BoltStore.DeleteRange(first, last)
}

func (s *checkedStore) load(key []byte) (stored storedValue, err error) {
	data, err := s.BoltStore.Get(key)
	if err != nil {
		return stored, err // Raft knows a missing key by the text of this error
	}
	if err = frame.Open(data, &stored); err == nil && stored.Key != string(key) {
		err = frame.ErrCorrupt
	}
	if err != nil {
		return stored, fmt.Errorf("cannot read the stored %s: %w", key, err)
	}
	return stored, nil
}

func (s *checkedStore) Get(key []byte) ([]byte, error) {
	stored, err := s.load(key)
	return stored.Value, err
}

// Set is not safe to call twice at once for one key.
func (s *checkedStore) Set(key, value []byte) error {
	old, err := s.load(key)
	if err != nil && !errors.Is(err, raftboltdb.ErrKeyNotFound) {
		return err
	}
	if err := s.BoltStore.Set(key, frame.Seal(storedValue{string(key), old.Serial + 1, value})); err != nil {
		return err
	}
	return s.marks.note(func(t *writeMarks) { t.Serials[string(key)] = old.Serial + 1 })
}

func (s *checkedStore) GetUint64(key []byte) (uint64, error) {
	value, err := s.Get(key)
	if err != nil {
		return 0, err
	}
	return binary.BigEndian.Uint64(value), nil
}

func (s *checkedStore) SetUint64(key []byte, value uint64) error {
	return s.Set(key, binary.BigEndian.AppendUint64(nil, value))
}

func (s *checkedStore) Close() error { return errors.Join(s.BoltStore.Close(), s.marks.close()) }
