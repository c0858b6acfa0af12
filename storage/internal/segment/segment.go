// Package segment reads and writes one segment of a log: a .log file of record batches with its
// offset, time and transaction indexes, all in Kafka's formats.
//
// A [Segment] is opened from its [Checkpoint] without touching a file. A [Scanner] reads its batches,
// and returns a [Corruption] where the file does not hold what it should. Kafka's indexes have no
// checksums, so the Checkpoint holds them, and an index that does not match is rebuilt. A [Tail] finds
// the newest batches without the disk, and a [List] is a log's segments in order.
//
// The log that owns a segment serializes the methods that change it. Reads may run beside Append,
// ReleaseBuffers and the syncs, but not beside TruncateTo or Retire. Segment.mu is taken before the
// lock of its TxnIndex.
package segment

import (
	"errors"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage/internal/filecache"
)

// Shared is what all segments of one log directory share.
type Shared struct {
	Files  *filecache.Cache
	Logger *zap.Logger
	// Fail reports the failure of a write that no writer waits for, such as the rebuilding of an index
	// or the closing of a file. It returns the error for the caller. It is nil if nothing is written.
	Fail func(error) error
	// IndexGaps allows segments to get Info.GapsIndexed.
	IndexGaps atomic.Bool
}

// Info describes a segment well enough to use it without opening its files. Times are Unix
// milliseconds.
type Info struct {
	BaseOffset int64              `cbor:"1,keyasint"`
	NextOffset int64              `cbor:"2,keyasint"` // one past the last batch, or BaseOffset
	Size       int64              `cbor:"3,keyasint"`
	Max        MaxTimestampOffset `cbor:"4,keyasint"`
	// FirstWrite and LastWrite are the times of the first and last append, by the broker's clock.
	FirstWrite int64 `cbor:"5,keyasint"`
	LastWrite  int64 `cbor:"6,keyasint"`
	// Sparse means that offsets may be missing between batches, and that batches may be empty.
	Sparse bool `cbor:"7,keyasint,omitempty"`
	// Straddles means that the first batch starts below BaseOffset. A follower gets such a batch when
	// its log ends in the middle of one of the leader's.
	Straddles bool `cbor:"8,keyasint,omitempty"`
	// Rewrites counts the compactions that rewrote the segment.
	Rewrites int64 `cbor:"9,keyasint,omitempty"`
	// HasProducers means that there was producer state at BaseOffset, and so a .producers file.
	HasProducers bool `cbor:"10,keyasint,omitempty"`
	// GapsIndexed means that the segment is sparse, and that each batch that does not start where the one
	// before ends has an entry in the offset index. It needs version.LevelJournal.
	GapsIndexed bool `cbor:"11,keyasint,omitempty"`
}

// MaxTimestampOffset is the largest timestamp so far, or -1, and the last offset of the first batch to reach it.
type MaxTimestampOffset struct {
	Timestamp int64 `cbor:"1,keyasint"`
	Offset    int64 `cbor:"2,keyasint"`
}

var noMaxTimestamp = MaxTimestampOffset{-1, -1}

// LargestTimestamp returns the time from which retention counts the segment's age: the largest
// timestamp of its records or, if they have none, the time of the last append.
func (i Info) LargestTimestamp() int64 {
	if i.Max.Timestamp < 0 {
		return i.LastWrite
	}
	return i.Max.Timestamp
}

// Checkpoint describes a segment in its log's checkpoint.
type Checkpoint struct {
	Info     Info            `cbor:"1,keyasint"`
	Indexes  Indexes         `cbor:"2,keyasint"`
	TxnIndex TxnIndexSummary `cbor:"3,keyasint"`
}

// Empty describes a segment that holds nothing yet.
func Empty(base int64) Checkpoint {
	return Checkpoint{Info: Info{BaseOffset: base, NextOffset: base, Max: noMaxTimestamp}, Indexes: Indexes{LastTimestamp: -1}}
}

// Segment is one segment of a log.
type Segment struct {
	shared   *Shared
	base     int64
	log      *filecache.Handle
	txnIndex TxnIndex

	// Only the methods that change the segment use these two, so they need no lock.
	written  int64 // bytes appended by this process since the last Trim
	reserved int64 // where preallocated space ends

	mu       sync.Mutex
	info     Info
	indexer  indexer
	verified spans // the bytes that this process has written or checksummed, and may serve
}

// Open returns the segment that saved describes. It touches no file.
func Open(shared *Shared, dir string, saved Checkpoint) *Segment { return open(shared, dir, saved, "") }

// open adds cleaned, which is empty or a CleanedSuffix, to the names of the segment's files.
func open(shared *Shared, dir string, saved Checkpoint, cleaned string) *Segment {
	path := filepath.Join(dir, Name(saved.Info.BaseOffset, LogSuffix+cleaned))
	s := &Segment{shared: shared, base: saved.Info.BaseOffset, info: saved.Info, log: shared.Files.Handle(path, vfs.Existing, shared.Fail)}
	s.indexer.init(s, saved.Indexes)
	s.txnIndex.segment, s.txnIndex.all, s.txnIndex.stored = s, saved.TxnIndex, saved.TxnIndex
	return s
}

// pathOf returns the path of the segment's file with that suffix. It is worked out each time, because most
// segments are idle.
func (s *Segment) pathOf(suffix string) string {
	dir, name := filepath.Split(s.log.Path())
	return dir + strings.Replace(name, LogSuffix, suffix, 1)
}

// CreateFile creates an empty .log file. The index files are created when they are first written.
func (s *Segment) CreateFile() error { return vfs.WriteFile(s.shared.Files, s.log.Path(), nil) }

// BaseOffset returns the offset in the segment's name.
func (s *Segment) BaseOffset() int64 { return s.base }

// File returns the .log file.
func (s *Segment) File() *filecache.Handle { return s.log }

// TxnIndex returns the segment's transaction index.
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
	if err := s.log.Append(data, size); err != nil {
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

// extend accounts for a verified batch that follows the known ones in the file. The caller holds mu.
func (s *Segment) extend(b batch.Batch, indexInterval, now int64) {
	info := &s.info
	if info.Size == 0 {
		info.FirstWrite, info.Straddles = now, b.BaseOffset() < s.base
	}
	followsGap := b.BaseOffset() != info.NextOffset
	if !info.Sparse && (followsGap || b.Count() == 0) {
		info.Sparse, info.GapsIndexed = true, s.shared.IndexGaps.Load()
	}
	if followsGap && info.GapsIndexed {
		indexInterval = alwaysIndex
	}
	s.indexer.add(b, s.base, info.Size, indexInterval, &info.Max)
	s.verified.add(info.Size, info.Size+int64(b.Size()))
	info.Size += int64(b.Size())
	info.NextOffset, info.LastWrite = b.LastOffset()+1, now
}

// A segment preallocates only after busyBytes have been appended, and then in proportion to what has
// been appended, so that thousands of quiet logs waste no space.
const (
	busyBytes       = 4 << 20
	maxPreallocated = 16 << 20
)

// PreallocationNeeded returns how much to preallocate before appending size bytes, which is usually 0.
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

// ReleaseBuffers gives back the disk space and the memory that are kept for appends. More appends may
// still follow.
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
func (s *Segment) Sync() error { return s.log.Sync(s.readBack) }

// ConfirmSynced takes the place of Sync and SyncIndexes once the whole file system has been synced, which began
// when the segment had at least that size.
func (s *Segment) ConfirmSynced(size int64) error { return s.log.ConfirmSynced(size, s.readBack) }

// Unsaved reports whether the indexes have changed since the last Save.
func (s *Segment) Unsaved() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.indexer.unsaved
}

// Save writes out the indexes, and describes the segment for a checkpoint. If the indexes have
// changed, SyncIndexes should follow.
func (s *Segment) Save() (saved Checkpoint, changed bool, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	changed, s.indexer.unsaved = s.indexer.unsaved, false
	err = s.indexer.writePending(false)
	if err == nil && changed && s.indexer.needsFiles() {
		err = s.indexer.fitFiles()
	}
	aborts, abortsChanged, abortsErr := s.txnIndex.save()
	return Checkpoint{s.info, s.indexer.describe(), aborts}, changed || abortsChanged, errors.Join(err, abortsErr)
}

// SyncIndexes makes the indexes durable. It only spares a rebuild after a power cut.
func (s *Segment) SyncIndexes(saved Indexes) error {
	if s.txnIndex.exists() {
		if err := vfs.With(s.shared.Files, s.txnIndex.path(), vfs.Ensure, vfs.File.Sync); err != nil {
			return err
		}
	}
	if saved.Offsets.Size == 0 {
		return nil
	}
	return errors.Join(s.indexer.offsets.file().Use(vfs.File.Sync), s.indexer.times.file().Use(vfs.File.Sync))
}

func (s *Segment) handles() [len(dataSuffixes)]*filecache.Handle {
	return [...]*filecache.Handle{s.log, s.indexer.offsets.file(), s.indexer.times.file()}
}

// Retire ends the use of the segment's files, except by readers that have pinned them.
func (s *Segment) Retire() {
	for _, h := range s.handles() {
		h.Retire()
	}
}

// Remove retires the segment and deletes its batches and indexes.
func (s *Segment) Remove() error {
	s.Retire()
	err := s.shared.Files.Remove(s.txnIndex.path())
	for _, h := range s.handles() {
		err = errors.Join(err, s.shared.Files.Remove(h.Path()))
	}
	return err
}
