package segment

import "github.com/ikada-io/ikada/internal/batch"

// Slots tells which batches a corrupt range had, in a segment that has no gaps or has Info.GapsIndexed. It
// is known where each run of consecutive batches begins, so the right ones fill the range's bytes exactly.
type Slots struct {
	index   *offsetChecker
	at, end Cursor
}

// SlotsOf returns nil if the segment has gaps that no intact index lists. Otherwise the caller must close
// the result.
func (s *Segment) SlotsOf(c CorruptRange) *Slots {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.info.Sparse {
		return &Slots{new(offsetChecker), c.At, c.End}
	}
	if !s.info.GapsIndexed {
		return nil
	}
	if intact, _ := s.indexer.offsets.intact(); !intact { // The next search reports an error.
		return nil
	}
	index, err := s.newOffsetChecker()
	if err != nil {
		return nil
	}
	return &Slots{index, c.At, c.End}
}

// Close releases the index file.
func (s *Slots) Close() { s.index.close() }

// Full reports whether the batches so far fill the range.
func (s *Slots) Full() bool { return s.at.Position == s.end.Position }

// Next returns an offset that the next batch holds.
func (s *Slots) Next() int64 {
	if e, found := s.index.firstFrom(s.at.Position); found && e.position() == s.at.Position {
		return s.index.base + e.offset()
	}
	return s.at.Offset
}

// Fill takes b as the next batch, if it has the right offsets and ends before the next one that is known.
func (s *Slots) Fill(b batch.Batch) bool {
	next := Cursor{s.at.Position + int64(len(b)), b.LastOffset() + 1}
	if !s.index.agrees(s.at, b) || b.BaseOffset() < s.at.Offset && s.at.Position > 0 || next.Position > s.end.Position {
		return false
	}
	if e, found := s.index.firstFrom(s.at.Position + 1); found && e.position() < next.Position {
		return false
	}
	s.at = next
	return true
}
