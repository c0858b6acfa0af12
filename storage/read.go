package storage

import (
	"errors"
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/storage/internal/epochs"
	"github.com/ikada-io/ikada/storage/internal/filecache"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// Slice refers to consecutive whole batches in one segment file, like a slice of Kafka's
// FileRecords. It stays readable until Release, even if its log is deleted or compacted meanwhile.
// The zero Slice is empty.
type Slice struct {
	log    *Log
	file   *filecache.Handle
	offset int64 // the offset that the read asked for
	extent segment.Extent
	// segment and history say what offsets and leader epochs the batches can have.
	segment *segment.Segment
	history *epochs.History
	// memory takes the place of all of those but extent in a result of SliceOf.
	memory Memory
}

// newSlice pins the segment's file, unless the extent is empty.
func newSlice(l *Log, s *segment.Segment, offset int64, extent segment.Extent) Slice {
	if extent.From == extent.To {
		return Slice{offset: offset}
	}
	s.File().Pin()
	return Slice{log: l, file: s.File(), offset: offset, extent: extent, segment: s, history: l.local.epochs.current.Load()}
}

// Len returns the size in bytes.
func (s Slice) Len() int { return int(s.extent.To - s.extent.From) }

// HasNoRecords reports whether the slice is a batch that compaction has emptied. Since a read never
// returns two of those in a row, every other slice that has any bytes has records.
func (s Slice) HasNoRecords() bool { return s.Len() == batch.HeaderSize }

// Next returns the offset after the last batch. For an empty result of Read it is the offset that
// was asked for.
func (s Slice) Next() int64 { return max(s.offset, s.extent.NextOffset) }

// ReadInto copies the batches to the first Len bytes of dst, and checksums them. It is for a caller that acts
// on the records itself, since the file may have changed since the log verified it.
func (s Slice) ReadInto(dst []byte) error {
	if err := s.ReadPart(dst[:s.Len()], 0); err != nil || s.memory != nil {
		return err
	}
	if err := checkCRCs(dst[:s.Len()]); err != nil {
		return s.failRead(errors.New("a batch fails its CRC check"))
	}
	return nil
}

// ReadPart fills dst with the slice's bytes from the given position on. If that fails, the log is
// checked for corruption there, and its directory fails if the file cannot even be opened.
//
// A read of the whole slice also checks the headers. The receiver can verify the checksums, but those
// cover neither the offsets nor the leader epochs.
func (s Slice) ReadPart(dst []byte, from int) error {
	if s.memory != nil {
		copy(dst, s.InMemory()[from:])
	}
	if s.file == nil {
		return nil
	}
	f, err := s.file.Acquire()
	if err == nil {
		_, err = f.ReadAt(dst, s.extent.From+int64(from))
		s.file.Release()
	}
	if err == nil && len(dst) == s.Len() {
		err = s.segment.CheckHeaders(dst, s.extent.NextOffset, *s.history)
	}
	if err != nil {
		return s.failRead(err)
	}
	return nil
}

func (s Slice) failRead(err error) error {
	s.onReadError(err)
	return kafkaerr.New(kerr.KafkaStorageError, "reading %s: %v", s.file.Path(), err)
}

// Descriptor returns the file descriptor and the position of the batches, for sendfile. They are
// valid until Release. It reports false if the batches must be copied instead.
func (s Slice) Descriptor() (fd int, position int64, ok bool) {
	if s.file != nil && !s.log.LogDir().reads.noSendfile.Load() {
		fd, ok = s.file.Descriptor()
	}
	return fd, s.extent.From, ok
}

// Release must be called exactly once. It may be left out for an empty slice.
func (s Slice) Release() {
	if s.file != nil {
		s.file.Unpin()
	} else if s.memory != nil {
		s.memory.Release()
	}
}

// Read returns whole batches of one segment, starting with the batch that holds offset or else the
// next one. They all end below limit. Together they take at most maxBytes, except that with
// atLeastOne the first batch may be larger (KIP-74).
//
// Read returns only bytes that this process has written or checksummed. It never returns two empty
// batches in a row, which make kafka-go panic.
func (l *Log) Read(offset, limit int64, maxBytes int, atLeastOne bool) (Slice, error) {
	q := newQuery(offset, limit, maxBytes, atLeastOne)
	l.mu.Lock()
	slice, answered, err := l.readTail(q)
	l.mu.Unlock()
	if answered {
		return slice, err
	}
	err = l.readDisk(func(v view) error {
		if offset < v.logStart {
			return l.outOfRange(offset)
		}
		s, extent, err := v.locate(q)
		slice = newSlice(l, s, offset, extent)
		return err
	})
	if slice.Len() > 0 {
		return slice, nil // Corruption next to the batches is marked, and fails only a read that needs it.
	}
	return slice, err
}

// SkipEmptyBatches returns the offset after the run of empty batches that begins at offset, as far as its segment
// goes. It leaves a batch that reaches limit, and whatever it cannot read, to the next Read.
func (l *Log) SkipEmptyBatches(offset, limit int64) int64 {
	_ = l.readDisk(func(v view) (err error) {
		if segments := v.segments.From(offset); len(segments) > 0 {
			offset, err = segments[0].SkipEmpty(offset, limit, v.epochs)
		}
		return err
	})
	return offset
}

// TryReadTail is Read with atLeastOne, for a caller that must not wait. It reports false if the log
// is locked, if finding the batches needs the disk, or if Read would fail.
func (l *Log) TryReadTail(offset, limit int64, maxBytes int) (Slice, bool) {
	if !l.mu.TryLock() {
		return Slice{}, false
	}
	defer l.mu.Unlock()
	slice, answered, err := l.readTail(newQuery(offset, limit, maxBytes, true))
	return slice, answered && err == nil
}

func newQuery(offset, limit int64, maxBytes int, atLeastOne bool) segment.Query {
	return segment.Query{Offset: offset, Limit: limit, MaxBytes: int64(min(maxBytes, math.MaxInt32)), AtLeastOne: atLeastOne}
}

// readTail answers a query from memory, if it can. The caller holds mu.
func (l *Log) readTail(q segment.Query) (slice Slice, answered bool, err error) {
	switch end := l.LogEndOffset(); {
	case l.closed.Load():
		return Slice{}, true, errClosed
	case q.Offset < l.LogStartOffset() || q.Offset > end:
		return Slice{}, true, l.outOfRange(q.Offset)
	case q.Offset >= min(q.Limit, end) || q.MaxBytes <= 0 && !q.AtLeastOne:
		return Slice{offset: q.Offset}, true, nil
	}
	extent, found := l.local.segments.tail.Locate(q)
	return newSlice(l, l.local.segments.active(), q.Offset, extent), found, nil
}

// locate answers a query from the first segment that has a batch at or after its offset.
func (v view) locate(q segment.Query) (*segment.Segment, segment.Extent, error) {
	for _, s := range v.segments.From(q.Offset) {
		if extent, found, err := s.Locate(q, v.epochs); found || err != nil {
			return s, extent, err
		}
		if err := v.checkContinuesAfter(s); err != nil {
			return nil, segment.Extent{}, err
		}
	}
	return nil, segment.Extent{}, nil
}

func (l *Log) outOfRange(offset int64) error {
	return kafkaerr.New(kerr.OffsetOutOfRange, "offset %d is outside the log, which runs from %d to %d", offset, l.LogStartOffset(), l.LogEndOffset())
}

// readDisk runs a read of the segments' files. Appends go on meanwhile, but no segment is truncated,
// replaced or removed. It marks the corruption that the read finds, and gives its error a Kafka code.
func (l *Log) readDisk(read func(view) error) error {
	l.layoutMu.RLock()
	v := l.view()
	var err error = errClosed
	if !l.closed.Load() {
		err = read(v)
	}
	l.layoutMu.RUnlock()
	switch {
	case err == nil:
		return nil
	case l.reportCorruption(v, err):
		return kafkaerr.New(kerr.CorruptMessage, "%v", err)
	case kafkaerr.Code(err) == kerr.UnknownServerError.Code:
		return fmt.Errorf("%w: %w", kerr.KafkaStorageError, err)
	default:
		return err
	}
}
