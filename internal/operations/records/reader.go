package records

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/batch"
)

// reader reads one page. It merges the partitions by always taking the next record of the one that ranks lowest.
//
// A record's rank is its timestamp, inverted when reading backward, but no less than the rank of the record before it
// in its partition. So each partition stays in the order of its offsets. A partition whose next record has not been
// fetched takes part with a lower bound on its rank, and is fetched when that bound is the lowest. The order is therefore
// the same wherever a page ends, and a search gives its matches in the order that they have among all records.
type reader struct {
	topic
	cursor
	memory             *batch.MemoryLimit
	matcher            *Matcher
	limit, recordBytes int
	// continued is set if the cursor came from an earlier page.
	continued bool
	began     time.Time
	// budget is how long the reader may fetch and scan. The deadline holds only once it has progressed, and is extended at most once.
	budget               time.Duration
	deadline             time.Time
	progressed, extended bool
	// downloadsUntil is when the reader stops waiting for an object store. It is zero until the first wait.
	downloadsUntil time.Time
	// overQuota is set if the user's quota has ended the page.
	overQuota error

	partitions []*partition
	taken      []match
	// heldBytes is the size of all the matches that wait in partitions.
	heldBytes int
}

// partition is the reader's state for one partition.
type partition struct {
	index int32
	// place is how far the partition has been scanned, which is past the matches that wait in found.
	place
	found []match
	// failure is why the partition cannot be read any further on this page.
	failure error

	// located is set once the following are known. end is the last stable offset, and first is where the page began.
	located                          bool
	start, end, highWatermark, first int64
	// deleted counts the offsets that were deleted before the reading got to them.
	deleted int64

	sizing
}

// match is a record that the search has kept.
type match struct {
	offset, rank int64
	// size is what the record counts for against the limits on memory.
	size   int
	record *kgo.Record
	cut    *Cut
}

func (p *partition) nextRank() int64 {
	if len(p.found) > 0 {
		return p.found[0].rank
	}
	return p.rank
}

func (r *reader) compare(a, b *partition) int {
	byIndex := cmp.Compare(a.index, b.index)
	if r.backward {
		byIndex = -byIndex
	}
	return cmp.Or(cmp.Compare(a.nextRank(), b.nextRank()), byIndex)
}

func (r *reader) offsetsLeft(p *partition, at int64) int64 {
	if r.backward {
		return max(0, at-p.start)
	}
	return max(0, p.end-at)
}

func (r *reader) isFinished(p *partition) bool {
	return len(p.found) == 0 && (p.failure != nil || r.offsetsLeft(p, p.at) == 0)
}

// placeBefore is the place from which the record at an offset is the next to be read.
func (r *reader) placeBefore(offset int64) int64 {
	if r.backward {
		return offset + 1
	}
	return offset
}

// nextPlace is where the next page goes on in a partition.
func (r *reader) nextPlace(p *partition) place {
	switch {
	case len(p.found) > 0:
		return place{placed, r.placeBefore(p.found[0].offset), p.found[0].rank}
	case r.offsetsLeft(p, p.at) == 0: // Otherwise one timestamp in the future would hold back all later records.
		return place{placed, p.at, noRank}
	}
	return p.place
}

func (r *reader) outOfTime() bool { return r.progressed && !time.Now().Before(r.deadline) }

// read fills the page. It fails only if the user may not read, or if nothing at all could be done.
func (r *reader) read(ctx context.Context) error {
	if err := r.locate(ctx); err != nil {
		return err
	}
	return r.merge(ctx)
}

func (r *reader) merge(ctx context.Context) error {
	r.deadline = time.Now().Add(r.budget)
	queue := r.queueOf(slices.Clone(r.partitions))
	for takenBytes := 0; len(queue) > 0 && len(r.taken) < r.limit; {
		p := queue[0]
		if len(p.found) == 0 {
			if r.outOfTime() || r.overQuota != nil {
				break
			}
			if err := r.load(ctx, queue); err != nil {
				return err
			}
			queue = r.queueOf(queue)
			continue
		}
		next := p.found[0]
		if takenBytes += next.size; takenBytes > pageBytes && len(r.taken) > 0 {
			break
		}
		r.taken, r.heldBytes, p.found = append(r.taken, next), r.heldBytes-next.size, p.found[1:]
		if r.isFinished(p) {
			queue = queue[1:]
			continue
		}
		ahead, _ := slices.BinarySearchFunc(queue[1:], p, r.compare)
		copy(queue, queue[1:ahead+1])
		queue[ahead] = p
	}
	if !r.progressed {
		return r.overQuota
	}
	return nil
}

// queueOf drops the partitions that have nothing more to give, and sorts the others.
func (r *reader) queueOf(partitions []*partition) []*partition {
	partitions = slices.DeleteFunc(partitions, r.isFinished)
	slices.SortFunc(partitions, r.compare)
	return partitions
}
