package segment

import (
	"errors"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/storage/internal/epochs"
)

// Replay adds the batches that the file holds beyond the known ones, up to fileSize. It stops at the
// first that is corrupt, or that accept refuses.
func (s *Segment) Replay(fileSize, now int64, accept func(batch.Batch) bool) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	scan, err := s.scanner(Info{Size: fileSize, Sparse: true}, &largeBuffers, epochs.Snapshot{})
	if err != nil {
		return err
	}
	defer scan.Close()
	known := s.info.Size
	for scan.at = (Cursor{known, s.info.NextOffset}); scan.More(); {
		b, err := scan.Batch()
		if _, failed := errors.AsType[*unreadable](err); failed {
			return err
		}
		if err != nil || !accept(b) {
			break
		}
		s.extend(b, rebuiltInterval, now)
		scan.Skip(b)
	}
	s.log.NoteUnsynced(known, s.info.Size)
	s.indexer.unsaved = true // The files may hold entries for batches that were lost.
	return s.indexer.writePending(true)
}

// FindCorruptRange describes the bytes that Replay could not read. They reach to the next sound batch,
// or else to end. An end.Offset of 0 means that it is not known.
func (s *Segment) FindCorruptRange(end Cursor, history epochs.Snapshot) (CorruptRange, error) {
	info := s.Info()
	// Only batches past a checkpoint are checked against a history, and they have no gaps.
	scan, err := s.scanner(Info{Size: end.Position, NextOffset: end.Offset, Sparse: history.End == 0}, &largeBuffers, history)
	if err != nil {
		return CorruptRange{}, err
	}
	defer scan.Close()
	return scan.resynchronize(Cursor{info.Size, info.NextOffset}), nil
}

// ExtendOverCorruption makes a result of FindCorruptRange part of the segment. Its bytes are then kept,
// a read of them reports corruption, and Replay goes on after them.
func (s *Segment) ExtendOverCorruption(r CorruptRange) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.info.Size, s.info.NextOffset = r.End.Position, max(r.End.Offset, s.info.NextOffset)
}

// SetLastWrite sets Info.LastWrite, for a segment whose latest batches cannot be read.
func (s *Segment) SetLastWrite(now int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.info.LastWrite = now
}

// FindTruncationPoint returns the place of the first batch that holds offset or a later one, and the
// log end offset after a truncation there. If it meets corruption first, it returns that error with
// the results for a truncation at the corruption.
func (s *Segment) FindTruncationPoint(offset int64, history epochs.Snapshot) (cut Cursor, end int64, err error) {
	scan, err := s.scanner(s.Info(), &smallBuffers, history)
	if err == nil {
		defer scan.Close()
		err = scan.seek(offset, true)
	}
	if corruption, ok := errors.AsType[*Corruption](err); ok {
		return corruption.At, corruption.At.Offset, err
	}
	if err != nil || !scan.More() {
		return scan.at, offset, err
	}
	header, err := scan.Header()
	if err != nil {
		return Cursor{}, 0, err
	}
	return scan.at, max(scan.at.Offset, min(offset, header.BaseOffset())), nil
}

// TruncateTo forgets the batches from a result of FindTruncationPoint on. The file keeps them until
// Trim.
func (s *Segment) TruncateTo(cut Cursor) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	offsets, times, err := s.loadIndexes()
	if err != nil {
		return err
	}
	x := &s.indexer
	var kept, keptTimes boundary
	offsets = offsets[:offsetEntrySize*x.offsets.narrow(&kept, offsets, func(e entry) bool { return e.position() < cut.Position })]
	times = times[:timeEntrySize*x.times.narrow(&keptTimes, times, func(e entry) bool {
		return kept.hasLast && e.timeEntryOffset() <= kept.last.offset()
	})]
	if s.info.Max, err = s.reindex(offsets, times, cut.Position); err != nil {
		return err
	}
	s.info.Size, s.info.NextOffset = cut.Position, cut.Offset
	return errors.Join(s.txnIndex.truncateTo(cut.Offset), x.writePending(true))
}
