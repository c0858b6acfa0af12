// Package segment is one stretch of a log: a file of batches with its offset and time indexes.
//
// The owner serializes the methods that change a segment. Reads may run beside Append, Seal and
// the syncs, but not beside Cut or Retire.
package segment

import (
	"errors"
	"path/filepath"
	"sync"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage/internal/filecache"
)

// Shared is what all segments of a store share.
type Shared struct {
	Files  *filecache.Cache
	Logger *zap.Logger
	// Fail reports a failed write made on behalf of a read, and returns the error for the reader.
	Fail func(error) error
}

// Info describes a segment well enough to use it without opening its files. Times are Unix
// milliseconds.
type Info struct {
	BaseOffset int64              `cbor:"1,keyasint"`
	NextOffset int64              `cbor:"2,keyasint"` // one past the last batch, or Base
	Size       int64              `cbor:"3,keyasint"`
	Max        MaxTimestampOffset `cbor:"4,keyasint"`
	// FirstWrite and LastWrite are by the broker's clock.
	FirstWrite int64 `cbor:"5,keyasint"`
	LastWrite  int64 `cbor:"6,keyasint"`
	// Sparse means that offsets may be missing between batches, and that batches may be empty.
	Sparse bool `cbor:"7,keyasint,omitempty"`
	// Straddles means that the first batch starts below Base.
	Straddles bool `cbor:"8,keyasint,omitempty"`
	// Rewrites counts the compactions that rewrote the segment.
	Rewrites int64 `cbor:"9,keyasint,omitempty"`
	// HasProducers means that there was producer state at Base, and so a file that holds it.
	HasProducers bool `cbor:"10,keyasint,omitempty"`
}

// MaxTimestampOffset is the largest timestamp so far, or -1, and the last offset of the first batch to reach it.
type MaxTimestampOffset struct {
	Timestamp int64 `cbor:"1,keyasint"`
	Offset    int64 `cbor:"2,keyasint"`
}

var noMaxTimestamp = MaxTimestampOffset{-1, -1}

// MaxTimestamp is the time by which the segment ages.
func (i Info) LargestTimestamp() int64 {
	if i.Max.Timestamp < 0 {
		return i.LastWrite
	}
	return i.Max.Timestamp
}

// Checkpoint is a segment as a checkpoint records it.
type Checkpoint struct {
	Info     Info            `cbor:"1,keyasint"`
	Indexes  Indexes         `cbor:"2,keyasint"`
	TxnIndex TxnIndexSummary `cbor:"3,keyasint"`
}

// Empty describes a segment that holds nothing yet.
func Empty(base int64) Checkpoint {
	return Checkpoint{Info: Info{BaseOffset: base, NextOffset: base, Max: noMaxTimestamp}, Indexes: Indexes{LastTimestamp: -1}}
}

// Segment is described by the package comment.
type Segment struct {
	shared   *Shared
	base     int64
	log      *filecache.Handle
	txnIndex TxnIndex

	// Only the owner uses these.
	written  int64 // bytes appended by this process since the last Trim
	reserved int64 // where preallocated space ends

	mu       sync.Mutex
	info     Info
	indexer  indexer
	verified spans // the bytes that this process has written or checksummed
}

// Open touches no file.
func Open(shared *Shared, dir string, saved Checkpoint) *Segment { return open(shared, dir, saved, "") }

func open(shared *Shared, dir string, saved Checkpoint, cleaned string) *Segment {
	handle := func(suffix string, mode vfs.Mode) *filecache.Handle {
		return shared.Files.Handle(filepath.Join(dir, Name(saved.Info.BaseOffset, suffix+cleaned)), mode)
	}
	return &Segment{
		shared: shared, base: saved.Info.BaseOffset, info: saved.Info, log: handle(LogSuffix, vfs.Existing),
		indexer:  newIndexer(saved.Indexes, handle(IndexSuffix, vfs.Ensure), handle(TimeIndexSuffix, vfs.Ensure)),
		txnIndex: TxnIndex{files: shared.Files, path: filepath.Join(dir, Name(saved.Info.BaseOffset, TxnIndexSuffix+cleaned)), all: saved.TxnIndex, stored: saved.TxnIndex},
	}
}

// CreateFile gives a blank segment its log file. The indexes get theirs when first written.
func (s *Segment) CreateFile() error { return vfs.WriteFile(s.shared.Files, s.log.Path(), nil) }

// BaseOffset is the offset in the segment's name.
func (s *Segment) BaseOffset() int64 { return s.base }

// File is the file of batches.
func (s *Segment) File() *filecache.Handle { return s.log }

// TxnIndex is the segment's transaction index.
func (s *Segment) TxnIndex() *TxnIndex { return &s.txnIndex }

// Info describes the segment as it is now.
func (s *Segment) Info() Info {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.info
}

// Append writes whole batches, already checked, with one system call.
func (s *Segment) Append(data []byte, indexInterval, now int64) error {
	size := s.Info().Size
	err := s.log.Use(func(f vfs.File) error {
		_, err := f.WriteAt(data, size)
		return err
	})
	if err != nil {
		return err
	}
	s.written += int64(len(data))

	s.mu.Lock()
	defer s.mu.Unlock()
	for len(data) > 0 {
		b := batch.Batch(data)
		s.extend(b, indexInterval, now)
		data = data[b.Size():]
	}
	return s.indexer.writePendingIfFull()
}

// extend accounts for a trustworthy batch that follows the known ones in the file.
func (s *Segment) extend(b batch.Batch, indexInterval, now int64) {
	info := &s.info
	if info.Size == 0 {
		info.FirstWrite, info.Straddles = now, b.BaseOffset() < s.base
	}
	info.Sparse = info.Sparse || b.BaseOffset() != info.NextOffset || b.Count() == 0
	s.indexer.add(b, s.base, info.Size, indexInterval, &info.Max)
	s.verified.add(info.Size, info.Size+int64(b.Size()))
	info.Size += int64(b.Size())
	info.NextOffset, info.LastWrite = b.LastOffset()+1, now
}

// A segment preallocates once it has proved busy, and then in proportion, so that thousands of
// quiet logs waste nothing.
const (
	busyBytes       = 4 << 20
	maxPreallocated = 16 << 20
)

// PreallocationNeeded is how much to preallocate before appending size bytes; usually nothing.
func (s *Segment) PreallocationNeeded(size int) int64 {
	if s.written < busyBytes || s.Info().Size+int64(size) <= s.reserved {
		return 0
	}
	return int64(size) + min(s.written/4, maxPreallocated)
}

// Preallocate reserves space past the end of the file, which makes appends cheaper.
func (s *Segment) Preallocate(length int64) error {
	size := s.Info().Size
	s.reserved = size + length
	return s.log.Use(func(f vfs.File) error {
		f.Reserve(size, length)
		return nil
	})
}

// ReleaseBuffers gives back the space and memory kept for appends. More may still follow.
func (s *Segment) ReleaseBuffers() error {
	if s.reserved > 0 {
		if err := s.Trim(); err != nil {
			return err
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.indexer.writePending(true)
}

// Trim removes whatever the file holds or reserves beyond the segment's size.
func (s *Segment) Trim() error {
	s.written, s.reserved = 0, 0
	size := s.Info().Size
	return s.log.Use(func(f vfs.File) error { return f.Truncate(size) })
}

// Sync makes the batches durable.
func (s *Segment) Sync() error { return s.log.Use(vfs.File.Sync) }

// Unsaved reports whether the indexes have changed since the last Save.
func (s *Segment) Unsaved() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.indexer.unsaved
}

// Save writes out the indexes and describes the segment. If they changed, SyncIndexes should follow.
func (s *Segment) Save() (saved Checkpoint, changed bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	changed, s.indexer.unsaved = s.indexer.unsaved, false
	err = s.indexer.writePending(false)
	if err == nil && changed {
		err = s.indexer.fitFiles()
	}
	aborts, abortsChanged, abortsErr := s.txnIndex.save()
	return Checkpoint{s.info, s.indexer.describe(), aborts}, changed || abortsChanged, errors.Join(err, abortsErr)
}

// SyncIndexes spares a rebuild after a power cut. Nothing else depends on it.
func (s *Segment) SyncIndexes(saved Indexes) error {
	if s.txnIndex.exists() {
		if err := vfs.With(s.shared.Files, s.txnIndex.path, vfs.Ensure, vfs.File.Sync); err != nil {
			return err
		}
	}
	if saved.Offsets.Size == 0 {
		return nil
	}
	return errors.Join(s.indexer.offsets.file.Use(vfs.File.Sync), s.indexer.times.file.Use(vfs.File.Sync))
}

func (s *Segment) handles() [len(dataSuffixes)]*filecache.Handle {
	return [...]*filecache.Handle{s.log, s.indexer.offsets.file, s.indexer.times.file}
}

// Retire ends the use of the files, except through pins.
func (s *Segment) Retire() {
	for _, h := range s.handles() {
		h.Retire()
	}
}

// Remove retires the segment and deletes its batches and indexes.
func (s *Segment) Remove() error {
	s.Retire()
	err := s.shared.Files.Remove(s.txnIndex.path)
	for _, h := range s.handles() {
		err = errors.Join(err, s.shared.Files.Remove(h.Path()))
	}
	return err
}
