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
	c = &offsetChecker{base: s.base, handle: x.file(), written: int(x.written.Size / offsetEntrySize), pending: slices.Clone(x.pending)}
	if c.written > 0 {
		if c.file, err = x.file().Acquire(); err != nil {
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
	if e, found := c.firstFrom(at.Position); found && e.position() == at.Position {
		return c.base+e.offset() == b.LastOffset()
	}
	return b.BaseOffset() == at.Offset
}

// firstFrom returns the first entry at or after a position.
func (c *offsetChecker) firstFrom(position int64) (e entry, found bool) {
	count := c.written + len(c.pending)/offsetEntrySize
	reaches := func(i int) bool { return i >= count || c.entry(i).position() >= position }
	if !reaches(c.next) {
		c.next++
	}
	if !reaches(c.next) || c.next > 0 && reaches(c.next-1) {
		c.next = sort.Search(count, reaches)
	}
	if c.next == count {
		return e, false
	}
	return c.entry(c.next), true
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
