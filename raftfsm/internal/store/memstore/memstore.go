// Package memstore is a store.Backend for tests, which needs nothing but a vfs.FS. On an in-memory
// file system it lets a node run, crash and restart without touching the disk.
//
// The log and the values are held in maps. Each change is first appended to a journal, which is the
// database's file, and opening the database replays it. The journal is never compacted, and its
// format may change in any release.
package memstore

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/raftfsm/internal/store"
)

// Backend implements store.Backend.
type Backend struct{}

// change is one record of the journal. One of its fields is set.
type change struct {
	Append []entry
	// Delete is the first and the last index of a range.
	Delete *[2]uint64
	Set    map[string][]byte
}

// entry is a raft.Log whose time survives encoding.
type entry struct {
	Index, Term      uint64
	Type             raft.LogType
	Data, Extensions []byte
	// AppendedAt is in Unix nanoseconds, or 0 for the zero time.
	AppendedAt int64
}

// db implements store.DB.
type db struct {
	lock io.Closer

	// writing is held for the whole of a write, and guards journal and size.
	writing sync.Mutex
	journal vfs.File // nil if the db is read-only
	size    int64

	// mu guards the maps. It is not held during I/O, so a stalled write does not block reads.
	mu      sync.Mutex
	entries map[uint64]entry
	values  map[string][]byte
}

// Open implements store.Backend.
func (Backend) Open(files vfs.FS, path string, readOnly bool) (store.DB, error) {
	lock, err := files.Lock(path)
	if errors.Is(err, vfs.ErrLocked) {
		return nil, store.ErrInUse
	} else if err != nil {
		return nil, err
	}
	d := &db{lock: lock, entries: map[uint64]entry{}, values: map[string][]byte{}}
	if !readOnly {
		d.journal, err = files.Open(path, vfs.Ensure)
	}
	var last []byte
	if err == nil {
		last, err = d.replay(files, path)
	}
	if err == nil && !readOnly {
		err = d.settle(last)
	}
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	return d, nil
}

// Check implements store.Backend. Any file is safe to open.
func (Backend) Check(vfs.FS, string) error { return nil }

// replay applies the journal, and returns its last record. If the journal ends in one that is incomplete or
// corrupt, that is dropped, as bbolt falls back on its previous commit. After a crash it is a write which
// never returned, and in any other case the Store's write marks detect the loss. No crash harms an earlier record.
func (d *db) replay(files vfs.FS, path string) (last []byte, err error) {
	data, err := files.ReadAll(path)
	if err != nil {
		return nil, err
	}
	for c, size := readChange(data); size > 0; c, size = readChange(data) {
		d.apply(c)
		last, data, d.size = data[:size], data[size:], d.size+int64(size)
	}
	for at := range data {
		if _, size := readChange(data[at:]); size > 0 {
			return nil, store.AsCorruption(fmt.Errorf("the record at byte %d cannot be read", d.size))
		}
	}
	return last, nil
}

// readChange decodes the record with which data begins. The size is 0 if there is none.
func readChange(data []byte) (c change, size int) {
	var sealed []byte
	rest := bytes.NewReader(data)
	if frame.Read(rest, len(data), &sealed) != nil || frame.Open(sealed, &c) != nil {
		return change{}, 0
	}
	return c, len(data) - rest.Len()
}

// settle cuts off whatever follows the last record, and makes that record durable. Its writer may have
// been killed before the sync, or the sync may have failed, and later records must not outlast it.
func (d *db) settle(last []byte) error {
	if _, err := d.journal.WriteAt(last, d.size-int64(len(last))); err != nil {
		return err
	}
	return errors.Join(d.journal.Truncate(d.size), d.journal.Sync())
}

func (d *db) apply(c change) {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, e := range c.Append {
		d.entries[e.Index] = e
	}
	if c.Delete != nil {
		maps.DeleteFunc(d.entries, func(index uint64, _ entry) bool { return c.Delete[0] <= index && index <= c.Delete[1] })
	}
	maps.Copy(d.values, c.Set)
}

// commit makes a change durable, and then visible.
func (d *db) commit(c change) error {
	d.writing.Lock()
	defer d.writing.Unlock()
	if d.journal == nil {
		return fs.ErrPermission
	}
	var record bytes.Buffer
	if err := frame.Write(&record, frame.Seal(c)); err != nil {
		return err
	}
	if _, err := d.journal.WriteAt(record.Bytes(), d.size); err != nil {
		return err
	}
	if err := d.journal.Sync(); err != nil {
		return err
	}
	d.size += int64(record.Len())
	d.apply(c)
	return nil
}

func (d *db) StoreLog(log *raft.Log) error { return d.StoreLogs([]*raft.Log{log}) }

func (d *db) StoreLogs(logs []*raft.Log) error {
	entries := make([]entry, len(logs))
	for i, log := range logs {
		entries[i] = entry{Index: log.Index, Term: log.Term, Type: log.Type, Data: bytes.Clone(log.Data), Extensions: bytes.Clone(log.Extensions)}
		if !log.AppendedAt.IsZero() {
			entries[i].AppendedAt = log.AppendedAt.UnixNano()
		}
	}
	return d.commit(change{Append: entries})
}

func (d *db) DeleteRange(first, last uint64) error {
	return d.commit(change{Delete: &[2]uint64{first, last}})
}

func (d *db) Set(key, value []byte) error {
	return d.commit(change{Set: map[string][]byte{string(key): bytes.Clone(value)}})
}

func (d *db) GetLog(index uint64, log *raft.Log) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	e, found := d.entries[index]
	if !found {
		return raft.ErrLogNotFound
	}
	*log = raft.Log{Index: e.Index, Term: e.Term, Type: e.Type, Data: bytes.Clone(e.Data), Extensions: bytes.Clone(e.Extensions)}
	if e.AppendedAt != 0 {
		log.AppendedAt = time.Unix(0, e.AppendedAt)
	}
	return nil
}

func (d *db) FirstIndex() (uint64, error) { return d.pickIndex(slices.Min), nil }
func (d *db) LastIndex() (uint64, error)  { return d.pickIndex(slices.Max), nil }

// pickIndex returns 0 if the log is empty.
func (d *db) pickIndex(pick func([]uint64) uint64) uint64 {
	d.mu.Lock()
	defer d.mu.Unlock()
	if len(d.entries) == 0 {
		return 0
	}
	return pick(slices.Collect(maps.Keys(d.entries)))
}

func (d *db) Get(key []byte) ([]byte, error) {
	d.mu.Lock()
	defer d.mu.Unlock()
	value, found := d.values[string(key)]
	if !found {
		return nil, store.ErrKeyNotFound
	}
	return bytes.Clone(value), nil
}

func (d *db) Close() (err error) {
	if d.journal != nil {
		err = d.journal.Close()
	}
	return errors.Join(err, d.lock.Close())
}
