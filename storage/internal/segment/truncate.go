package segment

import (
	"errors"

	"github.com/ikada-io/ikada/storage/internal/epochs"
)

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
