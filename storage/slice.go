package storage

import (
	"errors"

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

// Memory holds whole batches that have been checked, such as a part of a remote segment.
type Memory interface {
	// Bytes must stay the same until Release.
	Bytes() []byte
	Release()
}

// SliceOf returns a Slice of the bytes from one position to another, which are the batches below the offset next.
// The Slice releases memory, and so must not be empty.
func SliceOf(memory Memory, from, to int, next int64) Slice {
	return Slice{memory: memory, extent: segment.Extent{From: int64(from), To: int64(to), NextOffset: next}}
}

// InMemory returns the batches if they are not in a file, and nil otherwise. They are valid until Release.
func (s Slice) InMemory() []byte {
	if s.memory == nil {
		return nil
	}
	return s.memory.Bytes()[s.extent.From:s.extent.To]
}
