package link

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ikada-io/ikada/internal/batch"
)

// maxUnexplained bounds the memory of a comparison to about 150 MB.
const maxUnexplained = 1_000_000

// side is one of the two logs of a comparison.
type side int

const mirrorSide, sourceSide side = 0, 1

func (s side) other() side { return 1 - s }

func (s side) String() string { return [...]string{"the mirror", "the source"}[s] }

// batchReader reads one side of a comparison, batch by batch.
type batchReader struct {
	next int64
	read func(offset int64) ([]byte, error)
	data []byte
}

// peek returns the next batch, or nil if there is none that begins below limit.
func (r *batchReader) peek(limit int64) (b batch.Batch, err error) {
	if len(r.data) == 0 && r.next < limit {
		if r.data, err = r.read(r.next); err != nil {
			return nil, fmt.Errorf("not compared from offset %d on: %w", r.next, err)
		}
	}
	if b, _, _ = batch.Next(r.data); b == nil || b.BaseOffset() >= limit {
		return nil, nil
	}
	return b, nil
}

func (r *batchReader) skip(b batch.Batch) { r.data, r.next = r.data[len(b):], b.LastOffset()+1 }

// comparison compares the offsets from one up to another. Each cluster compacts in its own time, so a compacted topic may
// have a record on one side only. That is no difference if compaction could have removed it from the other: if it is
// aborted or has no key, if a later committed record has its key, or if it is a tombstone or a marker and the other
// side has nothing left for which it stands.
type comparison struct {
	memory    *batch.MemoryLimit
	compacted bool
	from, to  int64
	// read returns a side's whole batches from an offset on, and latestEnd where the longer side ends by now.
	read      [2]func(offset int64) ([]byte, error)
	latestEnd func() int64

	records int64
	// unexplained has, by the digests of their keys, the records on one side only for which no such reason has been seen yet.
	unexplained map[uint64][]loneRecord
	open        map[int64]*transaction // by producer ID
	// held counts the entries of both.
	held int
}

type loneRecord struct {
	offset    int64
	side      side
	tombstone bool
	// in is nil for a record that is not transactional.
	in *transaction
}

func (l loneRecord) Error() string {
	return fmt.Sprintf("%s has a record at offset %d, which %s lacks", l.side, l.offset, l.side.other())
}

// transaction is one whose marker has not been seen yet.
type transaction struct {
	// hasRecords says on which sides it has any.
	hasRecords [2]bool
	// lastOffsets has its last record of each key that has unexplained ones.
	lastOffsets map[uint64]int64
}

// run returns the first difference.
func (c *comparison) run() error {
	c.unexplained, c.open = map[uint64][]loneRecord{}, map[int64]*transaction{}
	readers := [2]*batchReader{{next: c.from, read: c.read[mirrorSide]}, {next: c.from, read: c.read[sourceSide]}}
	if err := c.walk(readers, c.to, func() bool { return true }); err != nil || len(c.unexplained) == 0 {
		return err
	}
	// The record that has displaced one may lie beyond the range.
	if err := c.walk(readers, c.latestEnd(), func() bool { return len(c.unexplained) > 0 }); err != nil {
		return err
	}
	var first *loneRecord
	var lastTombstones [2]int64 // by the side that lacks them
	for _, records := range c.unexplained {
		for i, lone := range records {
			if lone.tombstone {
				lastTombstones[lone.side.other()] = max(lastTombstones[lone.side.other()], lone.offset)
			} else if first == nil || lone.offset < first.offset {
				first = &records[i]
			}
		}
	}
	if first != nil {
		return *first
	}
	return cmp.Or(c.findUndeleted(mirrorSide, lastTombstones[mirrorSide]), c.findUndeleted(sourceSide, lastTombstones[sourceSide]))
}

// walk compares the batches that begin below limit, for as long as that is wanted.
func (c *comparison) walk(readers [2]*batchReader, limit int64, wanted func() bool) error {
	for wanted() {
		a, oursErr := readers[mirrorSide].peek(limit)
		b, theirsErr := readers[sourceSide].peek(limit)
		switch {
		case oursErr != nil || theirsErr != nil || a == nil && b == nil:
			return cmp.Or(oursErr, theirsErr)
		case a != nil && b != nil && a.BaseOffset() < b.BaseOffset():
			b = nil
		case a != nil && b != nil && a.BaseOffset() > b.BaseOffset():
			a = nil
		}
		if err := c.compare(a, b); err != nil {
			return err
		}
		for s, taken := range []batch.Batch{a, b} {
			if taken != nil {
				readers[s].skip(taken)
			}
		}
	}
	return nil
}

// compare takes the batches that begin at one offset. Either may be nil.
func (c *comparison) compare(ours, theirs batch.Batch) error {
	either := ours
	if ours == nil || ours.Count() == 0 && theirs != nil {
		either = theirs
	}
	same, inRange := ours != nil && theirs != nil && identical(ours, theirs), either.BaseOffset() < c.to
	if inRange && !same && (!sameBatch(c.memory, ours, theirs) || theirs != nil && !theirs.ChecksumValid()) {
		return fmt.Errorf("the batch at offset %d differs from the source's", either.BaseOffset())
	}
	batches := [2]batch.Batch{ours, theirs}
	for s, b := range batches {
		switch {
		case b == nil || b.Count() == 0:
			batches[s] = nil
		case b.Transactional() && !b.Control():
			c.transactionOf(b).hasRecords[s] = true
		}
	}
	if err := c.compareMarkers(&batches, inRange); err != nil {
		return err
	}
	if inRange && !either.Control() {
		c.records += int64(either.Count())
	}
	if same && len(c.unexplained) == 0 {
		return nil
	}
	return c.compareRecords(batches)
}

// transactionOf returns nil for a batch that is not transactional.
func (c *comparison) transactionOf(b batch.Batch) *transaction {
	if !b.Transactional() {
		return nil
	}
	if c.open[b.ProducerID()] == nil {
		c.open[b.ProducerID()] = &transaction{lastOffsets: map[uint64]int64{}}
	}
	return c.open[b.ProducerID()]
}

// compareMarkers ends the transactions of the control batches, and sets those to nil.
func (c *comparison) compareMarkers(batches *[2]batch.Batch, inRange bool) error {
	onBoth := batches[mirrorSide] != nil && batches[sourceSide] != nil
	for i, b := range batches {
		if b == nil || !b.Control() {
			continue
		}
		s, ended := side(i), c.open[b.ProducerID()]
		if batches[s] = nil; inRange && !onBoth && (!c.compacted || ended != nil && ended.hasRecords[s.other()]) {
			return loneRecord{offset: b.BaseOffset(), side: s}
		}
		if marker, ok := b.Marker(); ok && ended != nil {
			for key, last := range ended.lastOffsets {
				c.explain(key, func(lone loneRecord) bool {
					return marker.Commit && lone.offset < last || !marker.Commit && lone.in == ended
				})
			}
			c.held -= len(ended.lastOffsets)
			delete(c.open, b.ProducerID())
		}
	}
	return nil
}

// explain drops those of a key's unexplained records for which a reason has been found.
func (c *comparison) explain(key uint64, explained func(loneRecord) bool) {
	before := len(c.unexplained[key])
	left := slices.DeleteFunc(c.unexplained[key], explained)
	if c.held -= before - len(left); len(left) == 0 {
		delete(c.unexplained, key)
	} else {
		c.unexplained[key] = left
	}
}

func (c *comparison) compareRecords(batches [2]batch.Batch) error {
	type sided struct {
		recordDigest
		side side
	}
	var all []sided
	for s, b := range batches {
		if b == nil {
			continue
		}
		digests, err := digestRecords(c.memory, b)
		if err != nil {
			return fmt.Errorf("the batch at offset %d cannot be read: %w", b.BaseOffset(), err)
		}
		for _, digest := range digests {
			all = append(all, sided{digest, side(s)})
		}
	}
	slices.SortStableFunc(all, func(a, b sided) int { return cmp.Compare(a.offset, b.offset) })
	for i, record := range all {
		onBoth := i > 0 && all[i-1].offset == record.offset || i+1 < len(all) && all[i+1].offset == record.offset
		lone := loneRecord{record.offset, record.side, record.tombstone, c.transactionOf(batches[record.side])}
		// A transactional record displaces those of other producers only once it is committed.
		c.explain(record.key, func(earlier loneRecord) bool { return lone.in == nil || earlier.in == lone.in })
		switch {
		case onBoth || record.offset < c.from || record.offset >= c.to || c.compacted && record.keyless:
		case !c.compacted:
			return lone
		default:
			c.unexplained[record.key], c.held = append(c.unexplained[record.key], lone), c.held+1
		}
		if lone.in != nil && c.unexplained[record.key] != nil {
			c.held -= len(lone.in.lastOffsets)
			lone.in.lastOffsets[record.key] = record.offset
			c.held += len(lone.in.lastOffsets)
		}
		if c.held > maxUnexplained {
			return fmt.Errorf("not compared from offset %d on, because one side has compacted over %d records that the other has not yet", record.offset, maxUnexplained)
		}
	}
	return nil
}

// findUndeleted reads a side again up to limit, for a record whose tombstone only the other side has. Compaction never
// removes a tombstone before the records that it deletes.
func (c *comparison) findUndeleted(s side, limit int64) error {
	for reader := (batchReader{next: c.from, read: c.read[s]}); ; {
		b, err := reader.peek(limit)
		if b == nil {
			return err
		}
		if reader.skip(b); b.Control() || b.Count() == 0 {
			continue
		}
		digests, err := digestRecords(c.memory, b)
		if err != nil {
			return fmt.Errorf("the batch at offset %d cannot be read: %w", b.BaseOffset(), err)
		}
		for _, record := range digests {
			for _, lone := range c.unexplained[record.key] {
				if lone.side != s && lone.offset > record.offset && record.offset >= c.from && !record.tombstone {
					return fmt.Errorf("%s still has the record at offset %d, which %s has deleted with a tombstone at %d", s, record.offset, lone.side, lone.offset)
				}
			}
		}
	}
}
