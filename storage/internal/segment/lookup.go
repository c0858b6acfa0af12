package segment

import (
	"errors"
	"io"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/storage/internal/epochs"
)

// rebuiltInterval is the bytes of batches between the entries of a rebuilt index.
const rebuiltInterval = 4096

// search finds where a condition that holds for a prefix of the index stops holding. If the file turns
// out to be too short, it has the index rebuilt and searches again.
func (s *Segment) search(x *index, holds func(entry) bool) (boundary, error) {
	b, err := s.searchOnce(x, holds)
	if errors.Is(err, io.ErrUnexpectedEOF) {
		s.markIndexesUnchecked()
		return s.searchOnce(x, holds)
	}
	return b, err
}

func (s *Segment) searchOnce(x *index, holds func(entry) bool) (b boundary, err error) {
	s.mu.Lock()
	if !s.indexer.checked {
		err = s.checkIndexes()
	}
	x.narrow(&b, x.pending, holds)
	size := x.written.Size
	s.mu.Unlock()
	if err == nil && !b.hasLast && size > 0 {
		err = x.searchFile(&b, size, holds)
	}
	return b, err
}

// markIndexesUnchecked makes the next search compare the index files with their digests.
func (s *Segment) markIndexesUnchecked() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.indexer.checked = false
}

// CheckIndexes compares the index files with their digests now, and rebuilds them if they differ.
func (s *Segment) CheckIndexes() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.checkIndexes()
}

// HasIndexEntries reports whether the segment needs index files.
func (s *Segment) HasIndexEntries() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return !s.indexer.isEmpty()
}

// RestoreIndexes is CheckIndexes for a segment that lacks an index file, even an empty one.
func (s *Segment) RestoreIndexes() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.checkIndexes(); err != nil {
		return err
	}
	return s.indexer.fitFiles()
}

func (s *Segment) checkIndexes() error {
	x := &s.indexer
	intact, err := x.offsets.intact()
	if intact {
		intact, err = x.times.intact()
	}
	if err == nil && !intact {
		s.shared.Logger.Warn("rebuilding a segment's missing or corrupt indexes", zap.String("file", s.log.Path()))
		err = s.rebuildIndexes()
	}
	x.checked = err == nil
	return err
}

func (s *Segment) rebuildIndexes() error {
	if _, err := s.reindex(nil, nil, s.info.Size); err != nil {
		return err
	}
	if err := errors.Join(s.indexer.writePending(true), s.indexer.fitFiles()); err != nil {
		return s.shared.Fail(err)
	}
	return nil
}

// loadIndexes returns the entries of both indexes, or none if either is corrupt.
func (s *Segment) loadIndexes() (offsets, times []byte, err error) {
	offsets, offsetsIntact, err := s.indexer.offsets.load()
	if err != nil {
		return nil, nil, err
	}
	times, timesIntact, err := s.indexer.times.load()
	if !offsetsIntact || !timesIntact {
		return nil, nil, err
	}
	return offsets, times, nil
}

// reindex keeps the given leading entries, and rebuilds the rest from the batch headers below size. It
// stops at corruption, which it leaves for a reader to report.
func (s *Segment) reindex(offsets, times []byte, size int64) (MaxTimestampOffset, error) {
	var x indexer
	x.init(s, Indexes{})
	x.offsets.restart(offsets)
	x.times.restart(times)
	largest := noMaxTimestamp
	if len(offsets) > 0 {
		x.lastPosition = x.offsets.at(offsets, len(offsets)/offsetEntrySize-1).position()
	}
	if len(times) > 0 {
		last := x.times.at(times, len(times)/timeEntrySize-1)
		largest = MaxTimestampOffset{last.timestamp(), s.base + last.timeEntryOffset()}
	}
	x.lastTimestamp = largest.Timestamp

	scan, err := s.scanner(Info{Size: size, Sparse: true}, &largeBuffers, epochs.Snapshot{})
	if err != nil {
		return MaxTimestampOffset{}, err
	}
	defer scan.Close()
	indexGaps := s.info.GapsIndexed || len(offsets) == 0 && s.info.Sparse && s.shared.IndexGaps.Load()
	scan.at.Position = x.lastPosition
	for indexed := len(offsets) > 0; scan.More(); indexed = false {
		header, err := scan.Header()
		if err != nil {
			break
		}
		interval := int64(rebuiltInterval)
		if indexGaps && !indexed && header.BaseOffset() != scan.at.Offset {
			interval = alwaysIndex
		}
		x.add(header, s.base, scan.at.Position, interval, &largest)
		scan.Skip(header)
	}
	s.info.GapsIndexed = indexGaps && !scan.More()
	// Searches read the indexes' handles and widths without the lock, so x is not copied back whole.
	s.indexer.offsets.restart(x.offsets.pending)
	s.indexer.times.restart(x.times.pending)
	s.indexer.lastPosition, s.indexer.lastTimestamp, s.indexer.unsaved = x.lastPosition, x.lastTimestamp, true
	return largest, nil
}

// SkipForTime returns an offset below which no record has a timestamp at or after the given one.
func (s *Segment) SkipForTime(timestamp int64) (int64, error) {
	reached := s.Info().NextOffset // Read before the search, which does not cover later batches.
	b, err := s.search(&s.indexer.times, func(e entry) bool { return e.timestamp() < timestamp })
	if err != nil {
		return 0, err
	}
	if b.hasNext {
		reached = s.base + b.next.timeEntryOffset()
	}
	return s.indexedBelow(reached)
}

// MaxTimestampBelow returns the largest timestamp of the batches that end below covered. That offset
// is at most limit, and within one index interval of it.
func (s *Segment) MaxTimestampBelow(limit int64) (largest MaxTimestampOffset, covered int64, err error) {
	if info := s.Info(); info.NextOffset <= limit {
		return info.Max, info.NextOffset, nil
	}
	if covered, err = s.indexedBelow(limit); err != nil {
		return MaxTimestampOffset{}, 0, err
	}
	b, err := s.search(&s.indexer.times, func(e entry) bool { return s.base+e.timeEntryOffset() < covered })
	if !b.hasLast {
		return noMaxTimestamp, covered, err
	}
	return MaxTimestampOffset{b.last.timestamp(), s.base + b.last.timeEntryOffset()}, covered, err
}

// indexedBelow returns the offset after the last batch that ends below offset and has an index entry.
func (s *Segment) indexedBelow(offset int64) (int64, error) {
	b, err := s.search(&s.indexer.offsets, func(e entry) bool { return s.base+e.offset() < offset })
	if !b.hasLast {
		return s.base, err
	}
	return s.base + b.last.offset() + 1, err
}
