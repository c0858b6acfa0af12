package raftfsm

import (
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"sync"

	raftboltdb "github.com/hashicorp/raft-boltdb/v2"

	"github.com/ikada-io/ikada/internal/frame"
)

const (
	witnessFile     = "raft.witness"
	maxWitnessBytes = 4096
)

// fileKey holds a random name of the bolt file, so that a witness never speaks against its successor.
var fileKey = []byte("ikada.file")

// testimony is the least that a store holds.
type testimony struct {
	File      string            `cbor:"1,keyasint"`
	Serials   map[string]uint64 `cbor:"2,keyasint"`
	LastEntry uint64            `cbor:"3,keyasint"`
	Snapshot  uint64            `cbor:"4,keyasint"`
}

// witness notices what no checksum can: one flipped bit has bolt drop its last commit, a key or the
// end of a page, and what remains is valid. It is written after each commit and not flushed, so it
// may know too little, but never too much.
type witness struct {
	mu   sync.Mutex
	file *os.File
	says testimony
}

// hearWitness takes a witness that is missing, damaged or of another file for one that knows nothing.
func hearWitness(dir, file string) testimony {
	var data []byte
	var heard testimony
	if f, err := os.Open(filepath.Join(dir, witnessFile)); err == nil {
		_ = errors.Join(frame.Read(f, maxWitnessBytes, &data), f.Close()) // no data does not unseal
	}
	if frame.Open(data, &heard) != nil || heard.File != file {
		return testimony{File: file, Serials: map[string]uint64{}}
	}
	return heard
}

func (s *checkedStore) callWitness(dir string) error {
	name, err := s.Get(fileKey)
	if errors.Is(err, raftboltdb.ErrKeyNotFound) {
		name = []byte(rand.Text())
		err = s.Set(fileKey, name)
	}
	if err != nil {
		return err
	}
	file, err := os.OpenFile(filepath.Join(dir, witnessFile), os.O_WRONLY|os.O_CREATE, 0o600)
	if err == nil {
		s.witness = &witness{file: file, says: hearWitness(dir, string(name))}
	}
	return err
}

// confront compares the store, whose newest snapshot ends at the given index, with its witness.
func (s *checkedStore) confront(dir string, snapshot uint64) error {
	name, err := s.Get(fileKey)
	if err != nil {
		return fmt.Errorf("it has no name: %w", err)
	}
	says := hearWitness(dir, string(name))
	for key, serial := range says.Serials {
		stored, err := s.load([]byte(key))
		if err != nil && !errors.Is(err, raftboltdb.ErrKeyNotFound) {
			return err
		}
		if stored.Serial < serial {
			return fmt.Errorf("it has lost the last write of %s", key)
		}
	}
	last, err := s.LastIndex()
	switch {
	case err != nil:
		return err
	case last < says.LastEntry:
		return fmt.Errorf("its log ends at entry %d, but had reached %d", last, says.LastEntry)
	}
	return says.checkSnapshot(snapshot)
}

func (t testimony) checkSnapshot(newest uint64) error {
	if newest < t.Snapshot {
		return fmt.Errorf("it has lost its snapshot of entry %d", t.Snapshot)
	}
	return nil
}

func (w *witness) checkSnapshot(newest uint64) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.says.checkSnapshot(newest)
}

func (w *witness) note(change func(*testimony)) error {
	if w == nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	change(&w.says)
	return frame.Write(io.NewOffsetWriter(w.file, 0), frame.Seal(w.says))
}

// forgetEntries precedes a deletion of the entries up to last. Only this lowers what the witness
// knows, so only this is flushed.
func (w *witness) forgetEntries(last uint64) error {
	lowered := false
	err := w.note(func(t *testimony) {
		if lowered = t.LastEntry <= last; lowered {
			t.LastEntry = 0
		}
	})
	if err != nil || !lowered {
		return err
	}
	return w.file.Sync()
}

func (w *witness) close() error {
	if w == nil {
		return nil
	}
	return w.file.Close()
}
