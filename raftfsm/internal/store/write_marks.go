package store

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"sync"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/vfs"
)

const (
	writeMarksName     = "raft.witness"
	maxWriteMarksBytes = 4096
)

// databaseIDKey is the key of the database's random ID. The write marks repeat the ID, so that those
// of an earlier database in the same directory are not held against a new one.
var databaseIDKey = []byte("ikada.file")

// WriteMarks is a lower bound on what a Store contains, kept in a file beside the database.
//
// It detects the corruption that checksums cannot. One flipped bit can make bbolt drop its last
// commit, a key or the end of a page, and what remains is valid. The marks are written after each
// commit and are not synced, so they may be behind the database but never ahead of it.
type WriteMarks struct {
	DatabaseID string `cbor:"1,keyasint"`
	// Serials has the Value.Serial of each key's last write.
	Serials map[string]uint64 `cbor:"2,keyasint"`
	// LastEntry is an index that the log has reached, and Snapshot that of the newest snapshot.
	LastEntry uint64 `cbor:"3,keyasint"`
	Snapshot  uint64 `cbor:"4,keyasint"`
}

func (m WriteMarks) checkSnapshot(newest uint64) error {
	if newest < m.Snapshot {
		return fmt.Errorf("it has lost its snapshot of entry %d", m.Snapshot)
	}
	return nil
}

func (s *Store) writeMarksPath() string { return filepath.Join(s.options.Dir, writeMarksName) }

// readWriteMarks returns empty marks if the file is missing, corrupt or of another database.
func (s *Store) readWriteMarks(databaseID string) WriteMarks {
	var sealed []byte
	var marks WriteMarks
	data, _ := s.options.Env.FS.ReadAll(s.writeMarksPath())
	if frame.Read(bytes.NewReader(data), maxWriteMarksBytes, &sealed) != nil || frame.Open(sealed, &marks) != nil || marks.DatabaseID != databaseID {
		return WriteMarks{DatabaseID: databaseID, Serials: map[string]uint64{}}
	}
	return marks
}

// openWriteMarks opens the file for writing, and gives a new database its ID.
func (s *Store) openWriteMarks() error {
	id, err := s.Get(databaseIDKey)
	if errors.Is(err, ErrKeyNotFound) {
		id = []byte(s.options.Env.Rand.Text())
		err = s.Set(databaseIDKey, id)
	}
	if err != nil {
		return err
	}
	file, err := s.options.Env.FS.Open(s.writeMarksPath(), vfs.Ensure)
	if err == nil {
		s.marks = &writeMarksFile{file: file, marks: s.readWriteMarks(string(id))}
	}
	return err
}

// verifyAgainstMarks fails if the Store, whose newest snapshot has the given index, holds less than
// its write marks say.
func (s *Store) verifyAgainstMarks(snapshot uint64) error {
	id, err := s.Get(databaseIDKey)
	if err != nil {
		return fmt.Errorf("cannot read its ID: %w", err)
	}
	marks := s.readWriteMarks(string(id))
	for key, serial := range marks.Serials {
		stored, err := s.load([]byte(key))
		if err != nil && !errors.Is(err, ErrKeyNotFound) {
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
	case last < marks.LastEntry:
		return fmt.Errorf("its log ends at entry %d, but had reached %d", last, marks.LastEntry)
	}
	return marks.checkSnapshot(snapshot)
}

// writeMarksFile is the open file of a Store's WriteMarks. A nil one ignores updates.
type writeMarksFile struct {
	mu    sync.Mutex
	file  vfs.File
	marks WriteMarks
}

func (w *writeMarksFile) checkSnapshot(newest uint64) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.marks.checkSnapshot(newest)
}

// update changes the marks and overwrites the file in place, without syncing it.
func (w *writeMarksFile) update(change func(*WriteMarks)) error {
	if w == nil {
		return nil
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	change(&w.marks)
	return frame.Write(io.NewOffsetWriter(w.file, 0), frame.Seal(w.marks))
}

// forgetEntries must be called before the entries up to last are deleted. It is the only update that
// lowers a mark, and so the only one that must be synced.
func (w *writeMarksFile) forgetEntries(last uint64) error {
	lowered := false
	err := w.update(func(m *WriteMarks) {
		if lowered = m.LastEntry <= last; lowered {
			m.LastEntry = 0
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
