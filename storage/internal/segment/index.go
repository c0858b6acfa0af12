package segment

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"sort"
	"sync/atomic"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage/internal/filecache"
)

// Kafka's index entries, big-endian, with offsets relative to the segment's base:
//
//	.index      last offset of a batch (4)    its position (4)
//	.timeindex  largest timestamp so far (8)  last offset of the batch that has it (4)
//
// A time entry is written only together with an offset entry, and only if the timestamp has risen.
const (
	offsetEntrySize = 8
	timeEntrySize   = 12
	// pageSize is how many bytes of entries are written or read at a time.
	pageSize = 4096
	// alwaysIndex is an index interval that gives a batch an entry wherever it is.
	alwaysIndex = -1
)

// entry is an entry of either index, passed by value so that searches do not allocate.
type entry [timeEntrySize]byte

func (e entry) offset() int64          { return int64(binary.BigEndian.Uint32(e[0:])) }
func (e entry) position() int64        { return int64(binary.BigEndian.Uint32(e[4:])) }
func (e entry) timestamp() int64       { return int64(binary.BigEndian.Uint64(e[0:])) }
func (e entry) timeEntryOffset() int64 { return int64(binary.BigEndian.Uint32(e[8:])) }

// Indexes is what a checkpoint records of the offset and time indexes. Kafka's formats have no
// checksums, so they are kept here.
type Indexes struct {
	Offsets       Digest `cbor:"1,keyasint"`
	Times         Digest `cbor:"2,keyasint"`
	LastPosition  int64  `cbor:"3,keyasint"`
	LastTimestamp int64  `cbor:"4,keyasint"`
}

// Digest identifies the contents of an index file.
type Digest struct {
	Size     int64  `cbor:"1,keyasint"`
	Checksum uint32 `cbor:"2,keyasint"`
}

// index is one index: the entries in its file, and the pending ones that are still in memory.
type index struct {
	segment *Segment
	// handle is made by the first call of file, since most segments never need it.
	handle  atomic.Pointer[filecache.Handle]
	width   int
	written Digest
	pending []byte
}

func (x *index) path() string {
	if x.width == offsetEntrySize {
		return x.segment.pathOf(IndexSuffix)
	}
	return x.segment.pathOf(TimeIndexSuffix)
}

func (x *index) file() *filecache.Handle {
	if shared := x.segment.shared; x.handle.Load() == nil {
		x.handle.CompareAndSwap(nil, shared.Files.Handle(x.path(), vfs.Ensure, shared.Fail))
	}
	return x.handle.Load()
}

func (x *index) writePending() error {
	if len(x.pending) == 0 {
		return nil
	}
	err := x.file().Use(func(f vfs.File) error {
		_, err := f.WriteAt(x.pending, x.written.Size)
		return err
	})
	x.written = Digest{x.written.Size + int64(len(x.pending)), crc32.Update(x.written.Checksum, frame.Castagnoli, x.pending)}
	x.pending = x.pending[:0]
	return err
}

// fitFile creates the file if it is missing, and cuts off whatever follows the written entries.
func (x *index) fitFile() error {
	return x.file().Use(func(f vfs.File) error { return f.Truncate(x.written.Size) })
}

// load returns all entries, and whether the file still holds what was written to it.
func (x *index) load() (entries []byte, intact bool, err error) {
	entries = make([]byte, x.written.Size, int(x.written.Size)+len(x.pending))
	if len(entries) > 0 {
		f, err := x.file().Acquire()
		if err != nil {
			return nil, false, err
		}
		defer x.file().Release()
		if _, err := f.ReadAt(entries, 0); err != nil {
			return nil, false, nil
		}
	}
	return append(entries, x.pending...), crc32.Checksum(entries, frame.Castagnoli) == x.written.Checksum, nil
}

// intact is load for a caller that needs no entries, and so little memory.
func (x *index) intact() (bool, error) {
	if x.written.Size == 0 {
		return true, nil
	}
	f, err := x.file().Acquire()
	if err != nil {
		return false, err
	}
	defer x.file().Release()
	buffer, sum := largeBuffers.Get().(*[]byte), crc32.New(frame.Castagnoli)
	defer largeBuffers.Put(buffer)
	size, _ := io.CopyBuffer(sum, io.NewSectionReader(f, 0, x.written.Size), *buffer) // After an error the size is short.
	return Digest{size, sum.Sum32()} == x.written, nil
}

// restart makes the given entries the whole index.
func (x *index) restart(entries []byte) { x.written, x.pending = Digest{}, entries }

func (x *index) at(entries []byte, i int) (e entry) {
	copy(e[:x.width], entries[i*x.width:])
	return e
}

// boundary is the result of a search: the last entry for which a condition holds, and the next one.
type boundary struct {
	last, next       entry
	hasLast, hasNext bool
}

// narrow searches the given entries, updates b with what it finds there, and returns for how many of
// them the condition holds.
func (x *index) narrow(b *boundary, entries []byte, holds func(entry) bool) int {
	count := len(entries) / x.width
	i := sort.Search(count, func(i int) bool { return !holds(x.at(entries, i)) })
	if i > 0 {
		b.last, b.hasLast = x.at(entries, i-1), true
	}
	if i < count {
		b.next, b.hasNext = x.at(entries, i), true
	}
	return i
}

// searchFile bisects the first size bytes of the file a page at a time.
func (x *index) searchFile(b *boundary, size int64, holds func(entry) bool) error {
	f, err := x.file().Acquire()
	if err != nil {
		return err
	}
	defer x.file().Release()
	buffer := smallBuffers.Get().(*[]byte)
	defer smallBuffers.Put(buffer)

	for low, high := 0, int(size)/x.width; low < high; {
		count := min(high-low, pageSize/x.width)
		first := low + (high-low-count)/2
		page := (*buffer)[:count*x.width]
		if _, err := f.ReadAt(page, int64(first*x.width)); err != nil {
			return errors.Join(io.ErrUnexpectedEOF, err)
		}
		switch x.narrow(b, page, holds) {
		case 0:
			high = first
		case count:
			low = first + count
		default:
			return nil
		}
	}
	return nil
}

// indexer holds a segment's offset and time indexes, and decides which batches get entries.
type indexer struct {
	offsets, times index
	lastPosition   int64
	lastTimestamp  int64
	checked        bool // the files are known to match their digests
	unsaved        bool // the indexes have changed since the last Save
}

func (x *indexer) init(s *Segment, saved Indexes) {
	*x = indexer{
		offsets:      index{segment: s, width: offsetEntrySize, written: saved.Offsets},
		times:        index{segment: s, width: timeEntrySize, written: saved.Times},
		lastPosition: saved.LastPosition, lastTimestamp: saved.LastTimestamp,
		checked: saved.Offsets.Size == 0,
	}
}

func (x *indexer) describe() Indexes {
	return Indexes{x.offsets.written, x.times.written, x.lastPosition, x.lastTimestamp}
}

// add accounts for the batch at position, and raises largest if the batch has a later timestamp.
func (x *indexer) add(b batch.Batch, base, position, interval int64, largest *MaxTimestampOffset) {
	x.unsaved = true
	if b.Count() > 0 && b.MaxTimestamp() > largest.Timestamp {
		*largest = MaxTimestampOffset{b.MaxTimestamp(), b.LastOffset()}
	}
	if position-x.lastPosition <= interval {
		return
	}
	x.lastPosition = position
	x.offsets.pending = binary.BigEndian.AppendUint32(x.offsets.pending, uint32(b.LastOffset()-base))
	x.offsets.pending = binary.BigEndian.AppendUint32(x.offsets.pending, uint32(position))
	if largest.Timestamp > x.lastTimestamp {
		x.lastTimestamp = largest.Timestamp
		x.times.pending = binary.BigEndian.AppendUint64(x.times.pending, uint64(largest.Timestamp))
		x.times.pending = binary.BigEndian.AppendUint32(x.times.pending, uint32(largest.Offset-base))
	}
}

func (x *indexer) writePendingIfFull() error {
	if len(x.offsets.pending) < pageSize {
		return nil
	}
	return x.writePending(false)
}

func (x *indexer) writePending(freeBuffers bool) error {
	err := errors.Join(x.offsets.writePending(), x.times.writePending())
	if freeBuffers {
		x.offsets.pending, x.times.pending = nil, nil
	}
	return err
}

// isEmpty reports whether neither index has an entry. A time entry needs an offset entry.
func (x *indexer) isEmpty() bool { return x.offsets.written.Size == 0 && len(x.offsets.pending) == 0 }

// needsFiles is false for empty indexes that have no files yet, which spares a small log two of its inodes.
func (x *indexer) needsFiles() bool {
	if !x.isEmpty() {
		return true
	}
	_, err := x.offsets.segment.shared.Files.Size(x.offsets.path())
	return !errors.Is(err, fs.ErrNotExist)
}

// fitFiles makes both files exist, with nothing after their entries.
func (x *indexer) fitFiles() error { return errors.Join(x.offsets.fitFile(), x.times.fitFile()) }
