package storage

import (
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/storage/internal/filecache"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// Slice is a run of whole batches in one file. It stays readable until Release, even if its log is
// deleted or compacted meanwhile. The zero Slice is empty.
type Slice struct {
	log    *Log
	file   *filecache.Handle
	offset int64 // as asked for
	extent segment.Extent
}

// Len is the size in bytes.
func (s Slice) Len() int { return int(s.extent.To - s.extent.From) }

// Next is the offset after the last batch. For an empty result of Read it is the offset asked for.
func (s Slice) Next() int64 { return max(s.offset, s.extent.NextOffset) }

// ReadInto copies the batches to the first Len bytes of dst.
func (s Slice) ReadInto(dst []byte) error { return s.ReadPart(dst[:s.Len()], 0) }

// ReadPart fills dst with the bytes from a position within the batches.
func (s Slice) ReadPart(dst []byte, from int) error {
	if s.file == nil {
		return nil
	}
	f, err := s.file.Acquire()
	if err == nil {
		_, err = f.ReadAt(dst, s.extent.From+int64(from))
		s.file.Release()
	}
	if err != nil {
		s.log.VerifyAt(s.offset)
		return kafkaerr.New(kerr.KafkaStorageError, "reading %s: %v", s.file.Path(), err)
	}
	return nil
}

// Descriptor says where the batches are, for sendfile. It is valid until Release.
func (s Slice) Descriptor() (fd int, position int64, ok bool) {
	if s.file != nil {
		fd, ok = s.file.Descriptor()
	}
	return fd, s.extent.From, ok
}

// Release must be called once, unless the slice is empty.
func (s Slice) Release() {
	if s.file != nil {
		s.file.Unpin()
	}
}

// Read returns whole batches of one segment, from the one that holds offset or else follows it.
// All end below limit, and together they are at most maxBytes, unless atLeastOne and the first is
// larger. It returns only bytes that this process has written or checksummed, and never two empty
// batches in a row.
func (l *Log) Read(offset, limit int64, maxBytes int, atLeastOne bool) (Slice, error) {
	q := segment.Query{Offset: offset, Limit: limit, MaxBytes: int64(min(maxBytes, math.MaxInt32)), AtLeastOne: atLeastOne}
	slice, answered, err := l.readTail(q)
	if answered {
		return slice, err
	}
	err = l.withLayout(func(v view) (err error) {
		slice, err = l.readSegments(v, q)
		return err
	})
	if slice.Len() > 0 {
		return slice, nil // damage beside it has been noted, and fails only the read that meets it
	}
	return slice, err
}

// TryReadTail is Read with atLeastOne, but reports false instead of waiting for a lock or the disk.
func (l *Log) TryReadTail(offset, limit int64, maxBytes int) (Slice, bool) {
	if !l.mu.TryLock() {
		return Slice{}, false
	}
	defer l.mu.Unlock()
	slice, answered, err := l.readTailLocked(segment.Query{Offset: offset, Limit: limit, MaxBytes: int64(min(maxBytes, math.MaxInt32)), AtLeastOne: true})
	return slice, answered && err == nil
}

// readTail answers from memory if it can.
func (l *Log) readTail(q segment.Query) (slice Slice, answered bool, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.readTailLocked(q)
}

func (l *Log) readTailLocked(q segment.Query) (slice Slice, answered bool, err error) {
	switch {
	case l.closed:
		return Slice{}, true, errClosed
	case q.Offset < l.LogStartOffset() || q.Offset > l.LogEndOffset():
		return Slice{}, true, l.outOfRange(q.Offset)
	case q.Offset >= min(q.Limit, l.LogEndOffset()) || q.MaxBytes <= 0 && !q.AtLeastOne:
		return Slice{offset: q.Offset}, true, nil
	}
	extent, found := l.tail.Locate(q)
	return l.pin(l.active(), q, extent), found, nil
}

func (l *Log) readSegments(v view, q segment.Query) (Slice, error) {
	if q.Offset < v.start {
		return Slice{}, l.outOfRange(q.Offset)
	}
	for _, s := range v.segments[segmentIndexFor(v.segments, q.Offset):] {
		if extent, found, err := s.Locate(q, v.history); found || err != nil {
			return l.pin(s, q, extent), err
		}
	}
	return Slice{offset: q.Offset}, nil
}

func (l *Log) pin(s *segment.Segment, q segment.Query, extent segment.Extent) Slice {
	if extent.From == extent.To {
		return Slice{offset: q.Offset}
	}
	s.File().Pin()
	return Slice{l, s.File(), q.Offset, extent}
}

func (l *Log) outOfRange(offset int64) error {
	return kafkaerr.New(kerr.OffsetOutOfRange, "offset %d is outside the log, which runs from %d to %d", offset, l.LogStartOffset(), l.LogEndOffset())
}

// withLayout reads from the disk while appends go on and the segments stay in place.
func (l *Log) withLayout(read func(view) error) error {
	l.layoutMu.RLock()
	v := l.view()
	var err error = errClosed
	if !v.closed {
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
