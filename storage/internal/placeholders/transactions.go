package placeholders

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sort"

	"github.com/ikada-io/ikada/internal/batch"
)

// The offset of a lost abort marker is in the transaction index, and that of a producer's last marker
// in its state. Any other lost marker is a commit, and shows only in that a transaction has no end. It
// is written again at some lost offset before the producer's next transaction, unless that one commits
// too, and its marker can serve both.
//
// If a transaction index is lost as well, a lost marker may have been an abort. Every transaction that
// it may have ended is then aborted, because aborted records must never become visible.

// unplacedMarker is a marker that belongs at any free offset in a range.
type unplacedMarker struct {
	producerID int64
	epoch      int16
	commit     bool
	within     Range
}

// firstOffsetOfTxn returns where the producer's transaction that includes offset begins. That is known
// for an aborted one, the last one that ended, and an open one.
func (p *Planner) firstOffsetOfTxn(id, offset int64) (first int64, known bool) {
	aborts := p.aborts[id]
	i := sort.Search(len(aborts), func(i int) bool { return aborts[i].LastOffset >= offset })
	switch state := p.states[id]; {
	case i < len(aborts) && aborts[i].FirstOffset <= offset:
		return aborts[i].FirstOffset, true
	case state == nil:
	case state.CurrentTxnFirstOffset != nil && *state.CurrentTxnFirstOffset <= offset:
		return *state.CurrentTxnFirstOffset, true
	case state.Marker != nil && state.Marker.FirstOffset <= offset && offset <= state.Marker.Offset:
		return state.Marker.FirstOffset, true
	}
	return 0, false
}

// mayBeAborted reports whether a lost index may have listed a transaction with a record and a marker
// at these offsets.
func (p *Planner) mayBeAborted(record, marker int64) bool {
	return slices.ContainsFunc(p.known.LostIndexes, func(x LostIndex) bool { return x.Earliest <= record && x.Markers.contains(marker) })
}

// checkContinues handles a producer's next batch, given that offsets were lost since its last, which
// was in a transaction.
func (p *Planner) checkContinues(id int64, last writer, next batch.Batch) {
	marker, isMarker := next.Marker()
	aborts := isMarker && !marker.Commit
	first, known := p.firstOffsetOfTxn(id, next.BaseOffset())
	switch {
	case aborts && (known && first <= last.offset || p.mayBeAborted(last.offset, next.BaseOffset())):
	case p.abortIfInDoubt(id, last, next.BaseOffset()):
	case known:
		p.needMarker(id, last, true, Range{last.offset + 1, first})

	case aborts, !next.Transactional(), !isMarker && next.ProducerEpoch() != last.epoch:
		p.needMarker(id, last, true, Range{last.offset + 1, next.BaseOffset()})
	}
}

// abortIfInDoubt asks for an abort marker if one that a lost index listed may have been lost between
// the producer's last batch and before.
func (p *Planner) abortIfInDoubt(id int64, last writer, before int64) bool {
	return slices.ContainsFunc(p.known.LostIndexes, func(x LostIndex) bool {
		return x.Earliest <= last.offset && p.needMarker(id, last, false, Range{max(last.offset+1, x.Markers.From), min(before, x.Markers.To)})
	})
}

// needMarker asks for a marker within a range, if any offset there is lost.
func (p *Planner) needMarker(id int64, last writer, commit bool, within Range) bool {
	needed := p.anyLost(within)
	if needed {
		p.unplaced = append(p.unplaced, unplacedMarker{id, last.epoch, commit, within})
	}
	return needed
}

// Finish places the remaining markers, in a log that ends at end. It returns the producers that have a
// transaction aborted only because its outcome is lost.
func (p *Planner) Finish(end int64) (inDoubt []int64, err error) {
	for _, id := range slices.Sorted(maps.Keys(p.writers)) {
		last, before := p.writers[id], end
		if state := p.states[id]; state != nil && state.CurrentTxnFirstOffset != nil {
			before = *state.CurrentTxnFirstOffset
		}
		if last.inTxn && !p.abortIfInDoubt(id, last, end) {
			p.needMarker(id, last, true, Range{last.offset + 1, before})
		}
	}
	// The markers that were lost fitted, so these fit too if the one that is due first chooses first.
	slices.SortStableFunc(p.unplaced, func(a, b unplacedMarker) int { return cmp.Compare(a.within.To, b.within.To) })
	for _, m := range p.unplaced {
		offset, found := p.firstFree(m.within)
		if !found {
			return nil, fmt.Errorf("it cannot be told which transactions ended between offsets %d and %d", m.within.From, m.within.To-1)
		}
		p.placed[offset] = p.markerAt(offset, batch.Marker{ProducerID: m.producerID, ProducerEpoch: m.epoch, Commit: m.commit, Timestamp: -1})
		if !m.commit {
			inDoubt = append(inDoubt, m.producerID)
		}
	}
	for id, state := range p.states {
		if m := state.Marker; m != nil && m.FirstOffset < m.Offset && p.placed[m.Offset] != nil && p.mayBeAborted(m.FirstOffset, m.Offset) {
			inDoubt = append(inDoubt, id)
		}
	}
	slices.Sort(inDoubt)
	return slices.Compact(inDoubt), nil
}

// firstFree returns the lowest lost offset within a range that no placed batch covers.
func (p *Planner) firstFree(within Range) (offset int64, found bool) {
	for _, r := range p.lostFrom(within.From) {
		for offset = max(r.From, within.From); offset < min(r.To, within.To); {
			if b := p.placedAt(offset); b != nil {
				offset = b.LastOffset() + 1
			} else {
				return offset, true
			}
		}
	}
	return 0, false
}

// placedAt returns the placed batch that covers offset, or nil.
func (p *Planner) placedAt(offset int64) batch.Batch {
	if b := p.placed[offset]; b != nil {
		return b
	}
	for base, b := range p.placed {
		if base < offset && offset <= b.LastOffset() {
			return b
		}
	}
	return nil
}

// marker returns a marker for a known offset. A producer's last marker gets its timestamp back, by
// which a late copy of it is recognized. Any other gets none, so that no later marker passes for a copy.
func (p *Planner) marker(id, offset int64, commit bool) batch.Batch {
	m := batch.Marker{ProducerID: id, ProducerEpoch: p.writers[id].epoch, Commit: commit, Timestamp: -1}
	if state := p.states[id]; state != nil && state.Marker != nil && state.Marker.Offset == offset {
		m.ProducerEpoch, m.CoordinatorEpoch, m.Timestamp = state.Epoch, state.Marker.CoordinatorEpoch, state.Marker.Timestamp
	}
	return p.markerAt(offset, m)
}

func (p *Planner) markerAt(offset int64, m batch.Marker) batch.Batch {
	b := m.Batch()
	b.AssignOffsets(offset, p.known.History.At(offset))
	return b
}
