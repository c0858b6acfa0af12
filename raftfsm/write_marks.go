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

// writeMarks is the least that a store holds.
type writeMarks struct {
	File      string            `cbor:"1,keyasint"`
	Serials   map[string]uint64 `cbor:"2,keyasint"`
	LastEntry uint64            `cbor:"3,keyasint"`
	Snapshot  uint64            `cbor:"4,keyasint"`
}

// writeMarksFile notices what no checksum can: one flipped bit has bolt drop its last commit, a key or the
// end of a page, and what remains is valid. It is written after each commit and not flushed, so it
// may know too little, but never too much.
type writeMarksFile struct {
	mu   sync.Mutex
	file *os.File
	says writeMarks
}

// readWriteMarks takes a witness that is missing, damaged or of another file for one that knows nothing.
func readWriteMarks(dir, file string) writeMarks {
	var data []byte
	var heard writeMarks
	if f, err := os.Open(filepath.Join(dir, witnessFile)); err == nil {
		_ = errors.Join(frame.Read(f, maxWitnessBytes, &data), f.Close()) // no data does not unseal
	}
	if frame.Open(data, &heard) != nil || heard.File != file {
		return writeMarks{File: file, Serials: map[string]uint64{}}
	}
	return heard
}

func (s *checkedStore) openWriteMarks(dir string) error {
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
		s.marks = &writeMarksFile{file: file, says: readWriteMarks(dir, string(name))}
	}
	return err
}

// verifyAgainstMarks compares the store, whose newest snapshot ends at the given index, with its witness.
func (s *checkedStore) verifyAgainstMarks(dir string, snapshot uint64) error {
	name, err := s.Get(fileKey)
	if err != nil {
		return fmt.Errorf("it has no name: %w", err)
	}
	says := readWriteMarks(dir, string(name))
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

func (t writeMarks) checkSnapshot(newest uint64) error {
	if newest < t.Snapshot {
		return fmt.Errorf("it has lost its snapshot of entry %d", t.Snapshot)
	}
	return nil
}

func (w *writeMarksFile) checkSnapshot(newest uint64) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.says.checkSnapshot(newest)
}

func (w *writeMarksFile) note(change func(*writeMarks)) error {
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
func (w *writeMarksFile) forgetEntries(last uint64) error {
	lowered := false
	err := w.note(func(t *writeMarks) {
		if lowered = t.LastEntry <= last; lowered {
			t.LastEntry = 0
		}
	})
	if err != nil || !lowered {
		return err
	}
	return w.file.Sync()
}

func (w *writeMarksFile) close() error {
	if w == nil {
		return nil
	}
	return w.file.Close()
}
