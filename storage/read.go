package storage

import (
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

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
