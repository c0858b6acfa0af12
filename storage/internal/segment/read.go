package segment

import (
	"cmp"
	"math"
	"sync"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/storage/internal/epochs"
)

// Query asks for whole batches, from the one that holds Offset or follows it.
type Query struct {
	Offset     int64
	Limit      int64 // every batch ends below it
	MaxBytes   int64
	AtLeastOne bool // the first batch may exceed MaxBytes
}

// Extent is a run of whole batches in the file.
type Extent struct {
	From, To   int64
	NextOffset int64 // the offset after the last
}

// Locate answers a query with bytes that this process has written or checksummed. found is false if
// the segment has no batch at or after the offset. If it meets corruption, it returns that error
// together with the intact batches next to it, if any.
func (s *Segment) Locate(q Query, history epochs.Snapshot) (extent Extent, found bool, err error) {
	info := s.Info()
	if q.Offset >= info.NextOffset || info.Size == 0 {
		return Extent{}, false, nil
	}
	scan, err := s.scanner(info, &smallBuffers, history)
	if err != nil {
		return Extent{}, false, err
	}
	defer scan.Close()
	passed := scan.seek(q.Offset, false)
	if passed != nil && !scan.resumeAt(q.Offset, passed) {
		return Extent{}, false, passed
	}
	from := scan.at.Position
	err = cmp.Or(passed, scan.take(q))
	return Extent{from, scan.at.Position, scan.at.Offset}, true, err
}

// ScanFrom is Scan from the batch that holds offset or follows it. It uses the index.
func (s *Segment) ScanFrom(offset int64, history epochs.Snapshot) (Scanner, error) {
	scan, err := s.scanner(s.Info(), &smallBuffers, history)
	if err != nil {
		return Scanner{}, err
	}
	if err := scan.seek(offset, false); err != nil {
		scan.Close()
		return Scanner{}, err
	}
	return scan, nil
}

// SkipEmpty returns the offset after the empty batches from offset on, without one that reaches limit.
func (s *Segment) SkipEmpty(offset, limit int64, history epochs.Snapshot) (int64, error) {
	if info := s.Info(); !info.Sparse || offset >= info.NextOffset {
		return offset, nil
	}
	scan, err := s.ScanFrom(offset, history)
	if err != nil {
		return offset, err
	}
	defer scan.Close()
	for scan.More() {
		b, err := scan.verifiedHeader()
		if err != nil || b.Count() > 0 || b.LastOffset()+1 >= limit {
			return offset, err
		}
		offset = b.LastOffset() + 1
		scan.Skip(b)
	}
	return offset, nil
}

// ResetVerified has every batch checksummed again before it is next served.
func (s *Segment) ResetVerified() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.verified = nil
}

// verifiedUntil returns the position up to which the bytes from the cursor on are verified.
func (c *Scanner) verifiedUntil() int64 {
	c.segment.mu.Lock()
	defer c.segment.mu.Unlock()
	return c.segment.verified.reach(c.at.Position)
}

// verifiedHeader returns at least the header of the next batch, which it checksums unless this process
// has done so before.
func (c *Scanner) verifiedHeader() (batch.Batch, error) {
	if c.verifiedUntil() > c.at.Position {
		return c.Header()
	}
	b, err := c.Batch()
	if err != nil {
		return nil, err
	}
	c.segment.mu.Lock()
	defer c.segment.mu.Unlock()
	c.segment.verified.add(c.at.Position, c.at.Position+int64(len(b)))
	return b, nil
}

// seek moves to the first batch that holds offset or a later one. With recheck, it checksums even the
// batches that were verified before.
func (c *Scanner) seek(offset int64, recheck bool) error {
	if err := c.jump(offset, math.MaxInt64, recheck); err != nil {
		return err
	}
	for c.More() {
		b, err := c.next(recheck)
		if err != nil || b.LastOffset() >= offset {
			return err
		}
		c.Skip(b)
	}
	return nil
}

func (c *Scanner) next(recheck bool) (batch.Batch, error) {
	if recheck {
		return c.Batch()
	}
	return c.verifiedHeader()
}

// jump uses the offset index to move forward, past the last indexed batch that ends below offset and
// no later than position. It follows an entry only if the batch is where the entry says, so a wrong
// index costs time and nothing else.
func (c *Scanner) jump(offset, position int64, recheck bool) error {
	s, origin := c.segment, c.at
	position = min(position, c.info.Size)
	before, retreat := position, int64(1)
	for offset > origin.Offset {
		found, err := s.search(&s.indexer.offsets, func(e entry) bool {
			return s.base+e.offset() < offset && e.position() < before
		})
		if err != nil || !found.hasLast || found.last.position() < origin.Position {
			return err
		}
		offset, c.at.Position = s.base+found.last.offset(), found.last.position()
		if b := c.indexedHeader(offset, recheck); b == nil {
			if retreat == 1 {
				s.markIndexesUnchecked()
			}
			// The steps back grow, because a long part of the file may be corrupt.
			before, retreat = c.at.Position-retreat+1, 2*retreat
		} else if c.Skip(b); c.at.Position <= position {
			return nil
		}
		c.at = origin
	}
	return nil
}

// indexedHeader returns the header at the cursor if its batch ends at lastOffset, as an index entry
// claims, and otherwise nil.
func (c *Scanner) indexedHeader(lastOffset int64, recheck bool) batch.Batch {
	data, err := c.peek(batch.HeaderSize)
	if err != nil {
		return nil
	}
	b, err := batch.Header(data)
	if err != nil || b.LastOffset() != lastOffset || int64(b.Size()) > c.info.Size-c.at.Position {
		return nil
	}
	if recheck {
		c.at.Offset = b.BaseOffset()
		b, _ = c.Batch()
	}
	return b
}

// take moves past the batches that answer the query. It stops between two empty batches, which
// some clients cannot read in a row.
func (c *Scanner) take(q Query) error {
	from := c.at.Position
	end := from + q.MaxBytes
	if !c.info.Sparse && q.MaxBytes > pageSize {
		if err := c.jump(q.Limit, min(end, c.verifiedUntil()), false); err != nil {
			return err
		}
	}
	if q.MaxBytes >= 1<<18 && c.verifiedUntil() < min(end, c.info.Size) {
		c.readAhead(&largeBuffers)
	}
	for wasEmpty := false; c.More(); {
		b, err := c.verifiedHeader()
		if err != nil {
			return err
		}
		fits := c.at.Position+int64(b.Size()) <= end || q.AtLeastOne && c.at.Position == from
		if !fits || b.LastOffset() >= q.Limit || wasEmpty && b.Count() == 0 {
			break
		}
		wasEmpty = b.Count() == 0
		c.Skip(b)
	}
	return nil
}

// readAhead switches to a buffer from another pool, and so to reads of another size.
func (c *Scanner) readAhead(pool *sync.Pool) {
	c.pool.Put(c.buffer)
	c.pool, c.buffer, c.window = pool, pool.Get().(*[]byte), nil
}
