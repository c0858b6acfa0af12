package segment

import (
	"slices"
	"sort"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage/internal/filecache"
)

// A batch's checksum does not cover its base offset. Where offsets are consecutive, the batch before
// says what it must be. Where compaction has left gaps, the offset index does: in a segment with
// Info.GapsIndexed, every batch that follows a gap has an entry. The index stays in Kafka's format, and
// the log's checkpoint has its checksum.

// LacksIndexedGaps reports whether IndexGaps has something to do.
func (s *Segment) LacksIndexedGaps() bool {
	info := s.Info()
	return info.Sparse && !info.GapsIndexed && s.shared.IndexGaps.Load()
}

// IndexGaps rebuilds the indexes, which sets Info.GapsIndexed. It takes the batches' offsets as they are,
// so the caller first checks all that can be checked. No search of the indexes may run beside it.
func (s *Segment) IndexGaps() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.rebuildIndexes()
}

// offsetChecker compares batches with the offset index as it was at one moment. It is quickest when it
// is given them in order.
type offsetChecker struct {
	base    int64
	handle  *filecache.Handle
	file    vfs.File // nil if no entry is written
	written int      // how many entries are in the file
	pending []byte

	// page holds the file's entries from the one numbered pageAt.
	page   []byte
	pageAt int
	buffer *[]byte
	// next is the result of the last search.
	next int
}

// newOffsetChecker returns nil unless the segment has Info.GapsIndexed. The caller holds mu.
func (s *Segment) newOffsetChecker() (c *offsetChecker, err error) {
	if !s.info.GapsIndexed {
		return nil, nil
	}
	x := &s.indexer.offsets
	c = &offsetChecker{base: s.base, handle: x.file, written: int(x.written.Size / offsetEntrySize), pending: slices.Clone(x.pending)}
	if c.written > 0 {
		if c.file, err = x.file.Acquire(); err != nil {
			return nil, err
		}
		c.buffer = smallBuffers.Get().(*[]byte)
	}
	return c, nil
}

func (c *offsetChecker) close() {
	if c != nil && c.file != nil {
		smallBuffers.Put(c.buffer)
		c.handle.Release()
	}
}

// agrees reports whether a batch at a cursor has the offsets that it was written with.
func (c *offsetChecker) agrees(at Cursor, b batch.Batch) bool {
	count := c.written + len(c.pending)/offsetEntrySize
	reaches := func(i int) bool { return i >= count || c.entry(i).position() >= at.Position }
	if !reaches(c.next) {
		c.next++
	}
	if !reaches(c.next) || c.next > 0 && reaches(c.next-1) {
		c.next = sort.Search(count, reaches)
	}
	if c.next < count && c.entry(c.next).position() == at.Position {
		return c.base+c.entry(c.next).offset() == b.LastOffset()
	}
	return b.BaseOffset() == at.Offset
}

// entry returns the zero entry for one that cannot be read.
func (c *offsetChecker) entry(i int) (e entry) {
	if i >= c.written {
		copy(e[:offsetEntrySize], c.pending[(i-c.written)*offsetEntrySize:])
		return e
	}
	if i < c.pageAt || i >= c.pageAt+len(c.page)/offsetEntrySize {
		c.pageAt = max(0, i-2) // A search also looks at the entries just before its result.
		c.page = (*c.buffer)[:min(pageSize, (c.written-c.pageAt)*offsetEntrySize)]
		if n, _ := c.file.ReadAt(c.page, int64(c.pageAt*offsetEntrySize)); n < len(c.page) {
			clear(c.page)
		}
	}
	copy(e[:offsetEntrySize], c.page[(i-c.pageAt)*offsetEntrySize:])
	return e
}

// moved reports whether the batch at the cursor has other offsets than it was written with. If it is
// the index that is wrong, the scan goes on without it, and the next search rebuilds it.
func (c *Scanner) moved(b batch.Batch) bool {
	if c.offsets == nil || c.offsets.agrees(c.at, b) {
		return false
	}
	c.offsets.close()
	c.offsets = nil
	s := c.segment
	s.mu.Lock()
	defer s.mu.Unlock()
	if intact, _ := s.indexer.offsets.intact(); !intact { // The next search reports an error.
		s.indexer.checked = false
		return false
	}
	// The index may have been rebuilt since the scan began.
	c.offsets, _ = s.newOffsetChecker()
	return c.offsets != nil && !c.offsets.agrees(c.at, b)
}

// Run describes consecutive batches that another replica has for a corrupt range.
type Run struct {
	FirstLast int64 // the last offset of the first batch
	From, To  int64
	Bytes     int64
}

// Add extends the run by a batch, or starts it again there if the batch follows a gap.
func (r *Run) Add(b batch.Batch) {
	if b.BaseOffset() != r.To {
		*r = Run{FirstLast: b.LastOffset(), From: b.BaseOffset()}
	}
	r.To, r.Bytes = b.LastOffset()+1, r.Bytes+int64(len(b))
}

// HadGap reports whether the segment is known to have had no batch from the end of run up to the offset
// to, within a corrupt range. That is so if the run's bytes reach exactly to the next batch that it did
// have, or to its end. An empty run is at the start of the range.
func (s *Segment) HadGap(c CorruptRange, run Run, to int64) bool {
	firstFrom := func(offset int64) (boundary, bool) {
		b, err := s.search(&s.indexer.offsets, func(e entry) bool { return s.base+e.offset() < offset })
		return b, err == nil && s.Info().GapsIndexed
	}
	if !s.Info().GapsIndexed {
		return false
	}
	start := c.At.Position
	if run.From > c.At.Offset {
		b, found := firstFrom(run.FirstLast)
		if start = b.next.position(); !found || !b.hasNext || s.base+b.next.offset() != run.FirstLast {
			return false
		}
	}
	b, found := firstFrom(run.To)
	if !b.hasNext {
		return found && run.Bytes > 0 && start+run.Bytes == s.Info().Size
	}
	return found && s.base+b.next.offset() >= to && b.next.position() == start+run.Bytes
}
