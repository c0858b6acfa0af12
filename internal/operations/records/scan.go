package records

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/batch"
)

const (
	// maxHeldBytes bounds the matches that wait for their turn, apart from those of the partition whose turn it is.
	maxHeldBytes = 8 << 20
	// matchOverhead is what a match counts for besides its record's bytes.
	matchOverhead = 200
)

// allowance is how much a partition may still keep of one fetch. The rest is fetched again if the page needs it.
type allowance struct {
	records, bytes int
	// urgent allows one record of any size.
	urgent bool
}

// allowanceOf shares out the page among the count partitions of a round. One that has used up its share gets more.
func (r *reader) allowanceOf(p *partition, position, count int) allowance {
	wanted := r.limit - len(r.taken)
	allowed := allowance{records: min(wanted, max(1, 2*wanted/count)<<min(2*p.scans, 10)), bytes: (maxHeldBytes - r.heldBytes) / (count - position)}
	if position == 0 {
		allowed.bytes, allowed.urgent = max(0, min(allowed.bytes, pageBytes)), true
	}
	return allowed
}

// fetchedBatch is a batch with whether a consumer of committed records sees it.
type fetchedBatch struct {
	batch.Batch
	visible bool
}

// intactBatches splits the data of a fetch, up to its first batch that is cut short or corrupt. It stops after the
// batch that reaches end.
func intactBatches(f *fetch, end int64) (batches []fetchedBatch) {
	aborted := slices.SortedFunc(slices.Values(f.aborted), func(a, b kmsg.FetchResponseTopicPartitionAbortedTransaction) int {
		return cmp.Compare(a.FirstOffset, b.FirstOffset)
	})
	aborting := map[int64]bool{}
	for data, reached := f.data, f.offset; reached < end; {
		b, rest, err := batch.Next(data)
		if err != nil || !b.ChecksumValid() || b.LastOffset() < reached {
			break
		}
		for ; len(aborted) > 0 && aborted[0].FirstOffset <= b.LastOffset(); aborted = aborted[1:] {
			aborting[aborted[0].ProducerID] = true
		}
		if b.Control() {
			delete(aborting, b.ProducerID())
		}
		batches = append(batches, fetchedBatch{b, !b.Control() && (!b.Transactional() || !aborting[b.ProducerID()])})
		data, reached = rest, b.LastOffset()+1
	}
	return batches
}

// scan goes through the data of a fetch, batch by batch in the reader's direction, for as long as there is time.
func (r *reader) scan(f *fetch, allowed allowance) {
	p, end := f.partition, f.end
	if r.backward {
		end = p.at
	}
	batches := intactBatches(f, end)
	if len(batches) == 0 {
		r.meetCorruption(f)
		return
	}
	if r.backward && !p.fitWindow(f.offset, batches) {
		return
	}
	if p.scans++; r.backward {
		slices.Reverse(batches)
	}
	for _, b := range batches {
		if r.outOfTime() || b.visible && !r.scanBatch(p, b.Batch, &allowed) {
			return
		}
		if r.backward {
			r.moveTo(p, min(p.at, max(p.start, b.BaseOffset())))
		} else {
			r.moveTo(p, min(p.end, b.LastOffset()+1))
		}
	}
	if r.backward { // Compaction may have left the beginning of the window empty.
		r.moveTo(p, min(p.at, f.offset))
	}
}

// fitWindow sizes the next window by the batches of the one from offset. It reports false if they do not reach the
// partition's place, as at the end of a segment. They are then of no use yet, and the next window is shorter.
func (p *partition) fitWindow(offset int64, batches []fetchedBatch) (reachesPlace bool) {
	first, reached, size := min(offset, batches[0].BaseOffset()), batches[len(batches)-1].LastOffset()+1, 0
	for _, b := range batches {
		size += len(b.Batch)
	}
	p.bytesPerOffset = float64(size) / float64(reached-first)
	if reached < p.at {
		p.window = min(p.at-reached, max(reached-offset, (p.at-offset)/4))
		return false
	}
	p.window = longer(p.at - first)
	return true
}

func (r *reader) moveTo(p *partition, at int64) {
	r.progressed, p.at = r.progressed || at != p.at, at
}

// scanBatch keeps the matches of a batch. It reports false if it had to stop, and then leaves the place before the
// first match that was not kept.
func (r *reader) scanBatch(p *partition, b batch.Batch, allowed *allowance) (whole bool) {
	matches, restRank, err := r.findMatches(p, b, allowed.records+1)
	rank, kept := p.rank, 0
	for i := range matches {
		rank = max(rank, matches[i].rank)
		matches[i].rank = rank
		if allowed.records == 0 || matches[i].size > allowed.bytes && !allowed.urgent {
			break
		}
		*allowed = allowance{records: allowed.records - 1, bytes: allowed.bytes - matches[i].size}
		kept++
	}
	if err == nil && kept > 0 {
		err = r.copyRecords(p, b, matches[:kept])
	}
	if err != nil {
		p.failure = stoppedAt{b.BaseOffset(), err}
		return false
	}
	for _, m := range matches[:kept] {
		p.found, r.heldBytes = append(p.found, m), r.heldBytes+m.size
	}
	if whole = kept == len(matches); whole {
		rank = max(rank, restRank)
	} else {
		r.moveTo(p, r.placeBefore(matches[kept].offset))
	}
	r.progressed, p.rank = r.progressed || rank != p.rank, rank
	return whole
}

// findMatches returns the first most matches of a batch in the reader's direction, without their records. Each has the
// highest rank since the match before it, and restRank is the highest after the last.
func (r *reader) findMatches(p *partition, b batch.Batch, most int) (matches []match, restRank int64, err error) {
	from, end := p.at, p.end
	if r.backward {
		from, end = p.start, p.at
	}
	restRank = noRank
	err = r.memory.Walk(b, func(record batch.Record) bool {
		if record.Offset < from || record.Offset >= end {
			return record.Offset < end
		}
		m, isMatch := match{offset: record.Offset}, r.matcher.matchesStored(record)
		if isMatch {
			m.size = min(sizesOf(record).total(), r.recordBytes) + matchOverhead
		}
		switch {
		case !r.backward && isMatch:
			m.rank, restRank = max(restRank, record.Timestamp), noRank
			matches = append(matches, m)
			return len(matches) < most
		case !r.backward:
			restRank = max(restRank, record.Timestamp)
		case isMatch:
			m.rank = ^record.Timestamp
			matches = append(matches[max(0, len(matches)+1-most):], m)
		case len(matches) > 0:
			last := &matches[len(matches)-1]
			last.rank = max(last.rank, ^record.Timestamp)
		default:
			restRank = max(restRank, ^record.Timestamp)
		}
		return true
	})
	if r.backward {
		slices.Reverse(matches)
	}
	return matches, restRank, err
}

// copyRecords gives matches their records. This second walk saves copying those that a later match displaces.
func (r *reader) copyRecords(p *partition, b batch.Batch, matches []match) error {
	next, step, left := 0, 1, len(matches)
	if r.backward {
		next, step = len(matches)-1, -1
	}
	return r.memory.Walk(b, func(record batch.Record) bool {
		if m := &matches[next]; m.offset == record.Offset {
			m.record, m.cut = copyOf(record, r.recordBytes)
			m.record.Partition = p.index
			next, left = next+step, left-1
		}
		return left > 0
	})
}
