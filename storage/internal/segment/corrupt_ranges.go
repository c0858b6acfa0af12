package segment

import (
	"bytes"
	"errors"
	"math"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/storage/internal/epochs"
)

// sectorSize is the unit in which a disk fails to read.
const sectorSize = 512

// CorruptRange is a part of a segment that holds no sound batch. It starts at the Corruption, and
// ends at the next sound batch or at the end of the segment.
type CorruptRange struct {
	*Corruption
	End Cursor // its Offset is the first one after the range
	// NoMarker means that the range is known to be one batch of records, and no transaction marker.
	NoMarker bool
	// OneBatch means that the range is known to be one batch of any kind.
	OneBatch bool
}

// Visitor receives a segment's sound batches and the corrupt ranges between them, in order. An
// error of either function ends the visit.
type Visitor struct {
	Sound   func(batch.Batch) error
	Corrupt func(CorruptRange) error
}

// Visit reads the segment as far as info describes it, and goes on after corruption. It may use the
// index to leave out batches that end below from.
func (s *Segment) Visit(info Info, from int64, history epochs.Snapshot, v Visitor) error {
	if info.Size == 0 {
		return nil
	}
	scan, err := s.scanner(info, &largeBuffers, history)
	if missing, ok := errors.AsType[*Corruption](err); ok {
		return v.Corrupt(CorruptRange{Corruption: missing, End: Cursor{info.Size, info.NextOffset}})
	} else if err != nil {
		return err
	}
	defer scan.Close()
	if scan.jump(from, math.MaxInt64, true) != nil {
		scan.at = Cursor{0, s.base} // The index only saves time.
	}
	return scan.Visit(v)
}

// Visit is Each, but goes on after corruption.
func (c *Scanner) Visit(v Visitor) error {
	for c.More() {
		at := c.at
		b, err := c.Batch()
		corruption, corrupt := errors.AsType[*Corruption](err)
		if corrupt && c.info.Sparse && c.offsets == nil {
			// After a gap, Batch also refuses a sound batch whose successor is corrupt.
			if sound, ok := c.soundAt(at.Position, at.Offset); ok && c.belongs(sound, at.Offset) {
				c.at = sound
				b, err = c.Batch()
				corrupt = false
			}
		}
		switch {
		case corrupt:
			r := c.resynchronize(at)
			c.at, r.Corruption = r.End, corruption
			err = v.Corrupt(r)
		case err == nil:
			c.Skip(b)
			err = v.Sound(b)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// resynchronize finds the end of the range that starts with a corrupt batch.
func (c *Scanner) resynchronize(corrupt Cursor) CorruptRange {
	lowest := corrupt.Offset + 1
	end := c.endOfCorrupt(corrupt)
	for from := end.Position; ; {
		next, found := c.search(from, lowest)
		misplaced := next.Position == end.Position && end.Offset > 0 && next != end
		if !found || next == end || !misplaced && c.belongs(next, lowest) {
			one := next.Position == end.Position
			return CorruptRange{End: next, OneBatch: one, NoMarker: one && c.holdsRecords(corrupt, end.Position)}
		}
		from = next.Position + 1
	}
}

// holdsRecords reports whether a corrupt batch that ends at a position cannot have been a transaction
// marker. Either its size says so, or two fields of its header do.
func (c *Scanner) holdsRecords(corrupt Cursor, end int64) bool {
	const maxMarkerSize = 96
	c.at = corrupt
	data, err := c.peek(batch.HeaderSize)
	if err != nil {
		return false
	}
	b := batch.Batch(data)
	whole := int64(b.Size()) == end-corrupt.Position && b.Count() > 0
	return end-corrupt.Position > maxMarkerSize && (whole || b.Count() > 1) || whole && !b.Control() && (b.ProducerID() == -1 || b.BaseSequence() > 0)
}

// endOfCorrupt returns where a corrupt batch ends, so that nothing in its records is taken for a
// batch. If only the start of its header is wrong, its checksum tells. If only its records are, its
// length does. Otherwise the result is the batch's second byte. The result's Offset is 0 unless two
// fields of the header agree on it.
func (c *Scanner) endOfCorrupt(corrupt Cursor) (end Cursor) {
	unknown := Cursor{Position: corrupt.Position + 1}
	c.at, c.window = corrupt, nil
	data, err := c.peek(batch.HeaderSize)
	if err != nil {
		return unknown
	}
	header := batch.Batch(data)
	if count := int64(header.Count()); !c.info.Sparse && count == header.LastOffset()-header.BaseOffset()+1 {
		end.Offset = corrupt.Offset + count
	}
	if size, found := batch.SizeByChecksum(c.window); found {
		return Cursor{corrupt.Position + int64(size), end.Offset}
	}
	if end.Position = corrupt.Position + int64(header.Size()); header.Size() < batch.HeaderSize {
		return unknown
	}
	if _, sound := c.soundAt(end.Position, corrupt.Offset+1); !sound && end.Position != c.info.Size {
		return unknown
	}
	return end
}

// search finds the first position, starting at from, at which soundAt holds. It returns the
// segment's end if there is none.
func (c *Scanner) search(from, lowest int64) (next Cursor, found bool) {
	const magicAt, magic = 16, 2
	for position := from; position+batch.HeaderSize <= c.info.Size; {
		c.at.Position = position
		if _, err := c.peek(batch.HeaderSize); err != nil {
			if _, failed := errors.AsType[*unreadable](err); !failed {
				break // The file ends too early.
			}
			position += sectorSize - position%sectorSize
			continue
		}
		rest := c.window[position-c.windowAt+magicAt:]
		switch skipped := bytes.IndexByte(rest, magic); {
		case skipped < 0:
			position += int64(len(rest))
		case skipped > 0:
			position += int64(skipped)
		default:
			if next, found = c.soundAt(position, lowest); found {
				return next, true
			}
			position++
		}
	}
	return Cursor{c.info.Size, c.info.NextOffset}, false
}

// soundAt reports whether a batch at position passes its checksum, and has offsets from lowest on and
// a leader epoch that the segment could hold. It returns the batch's place, and leaves the cursor
// after it.
func (c *Scanner) soundAt(position, lowest int64) (at Cursor, sound bool) {
	c.at.Position = position
	data, err := c.peek(batch.HeaderSize)
	if err != nil {
		return at, false
	}
	if header, err := batch.Header(data); err != nil || header.BaseOffset() < lowest {
		return at, false
	}
	at = Cursor{position, batch.Batch(data).BaseOffset()}
	c.at = at
	b, err := c.Batch()
	if err == nil {
		c.Skip(b)
	}
	return at, err == nil
}

// belongs reports whether a batch that soundAt has accepted agrees with what follows it. That rules
// out a batch whose base offset is corrupt, which the checksum does not cover, and a copy of a batch
// inside a record.
func (c *Scanner) belongs(first Cursor, lowest int64) bool {
	end, count := first, 0 // the run of consecutive sound batches that starts at first
	for ; end.Position < c.info.Size; count++ {
		if count > 1 && end.Position-first.Position > resumeBytes {
			return true
		}
		if at, sound := c.soundAt(end.Position, end.Offset); !sound || !c.info.Sparse && at != end {
			break
		}
		end = c.at
	}
	if end.Position == c.info.Size {
		return count > 1 || c.info.NextOffset == 0 || end.Offset == c.info.NextOffset
	}
	next, found := c.search(end.Position, lowest)
	if !found || next.Position > end.Position {
		return !found || next.Offset > end.Offset
	}
	// Two neighbours disagree about their offsets. The first is right if the second would fit between
	// it and the third.
	fitted := Cursor{c.at.Position, end.Offset + c.at.Offset - next.Offset}
	third, sound := c.soundAt(fitted.Position, lowest)
	return count > 1 || sound && third == fitted || fitted == Cursor{c.info.Size, c.info.NextOffset}
}

// CopyRange passes the bytes of a corrupt range to write, with their positions in the range. It leaves
// out what cannot be read.
func (s *Segment) CopyRange(r CorruptRange, write func(data []byte, position int64) error) error {
	scan, err := s.scanner(Info{Size: r.End.Position}, &largeBuffers, epochs.Snapshot{})
	if _, missing := errors.AsType[*Corruption](err); missing {
		return nil
	} else if err != nil {
		return err
	}
	defer scan.Close()
	for scan.at = r.At; scan.More(); {
		_, err := scan.peek(1)
		if _, failed := errors.AsType[*unreadable](err); failed {
			scan.at.Position += sectorSize - scan.at.Position%sectorSize
			continue
		} else if err != nil {
			break // The file ends too early.
		}
		if err := write(scan.window, scan.at.Position-r.At.Position); err != nil {
			return err
		}
		scan.at.Position += int64(len(scan.window))
	}
	return nil
}
