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
