// Package placeholders decides what stands in a log for the batches that a repair gives up. It does
// no I/O.
//
// Every lost offset is covered, so that the log's end stays where it is and readers get past. Most
// are covered by batches without records, like those that compaction leaves. But a replica that copies
// the log derives its leader epochs, its producers' sequences and the outcome of each transaction from
// the batches alone. So the placeholders also repeat what the log still knows of these, and a lost
// transaction marker is written again.
package placeholders

import (
	"cmp"
	"maps"
	"slices"
	"sort"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/storage/internal/epochs"
	"github.com/ikada-io/ikada/storage/internal/producers"
)

// Range is the offsets from From up to, but not including, To.
type Range struct{ From, To int64 }

func (r Range) contains(offset int64) bool { return r.From <= offset && offset < r.To }

// Known is what a log knows apart from its batches.
type Known struct {
	History   epochs.History
	Producers []producers.Producer
	// Aborts are the entries of the intact transaction indexes, in order of marker offset.
	Aborts []producers.AbortedTxn
	// LostIndexes describes the other transaction indexes.
	LostIndexes []LostIndex
}

// LostIndex says where the aborted transactions of a lost transaction index lie.
type LostIndex struct {
	// Earliest is the lowest offset at which one may begin, and Markers is where they end.
	Earliest int64
	Markers  Range
}

// Planner is given a whole log in order, through Sound and Lost. After Finish, Fill returns the
// placeholders.
type Planner struct {
	known   Known
	states  map[int64]*producers.Producer    // Known.Producers by ID
	aborts  map[int64][]producers.AbortedTxn // Known.Aborts by producer ID
	writers map[int64]writer                 // by producer ID

	lost []Range // those that may have held a marker
	// placed holds the placeholders that belong to a producer, by base offset.
	placed map[int64]batch.Batch
	// unplaced holds the markers that are needed, but whose offsets are not known.
	unplaced []unplacedMarker
}

// writer describes the last batch of a producer that the Planner has been given.
type writer struct {
	offset int64
	epoch  int16
	inTxn  bool
}

// NewPlanner returns a Planner that has seen no batch.
func NewPlanner(known Known) *Planner {
	p := &Planner{
		known: known, states: map[int64]*producers.Producer{}, aborts: map[int64][]producers.AbortedTxn{},
		writers: map[int64]writer{}, placed: map[int64]batch.Batch{},
	}
	for _, state := range known.Producers {
		p.states[state.ID] = &state
	}
	for _, txn := range known.Aborts {
		p.aborts[txn.ProducerID] = append(p.aborts[txn.ProducerID], txn)
	}
	return p
}

// SetHistory replaces Known.History with one that differs only from the next batch on.
func (p *Planner) SetHistory(history epochs.History) { p.known.History = history }

// Sound takes the next batch of the log.
func (p *Planner) Sound(b batch.Batch) {
	id := b.ProducerID()
	if id < 0 {
		return
	}
	if last := p.writers[id]; last.inTxn && p.anyLost(Range{last.offset + 1, b.BaseOffset()}) {
		p.checkContinues(id, last, b)
	}
	p.writers[id] = writer{b.LastOffset(), b.ProducerEpoch(), b.Transactional() && !b.Control()}
}

// Lost takes the next offsets of the log that are given up. noMarker means that they are known to have
// held no transaction marker.
func (p *Planner) Lost(r Range, noMarker bool) {
	if !noMarker {
		p.lost = append(p.lost, r)
	}
	// A placeholder depends on those before it, so each is made when its turn comes.
	makers := map[int64]func() batch.Batch{}
	for _, state := range p.states {
		for _, recent := range state.Batches {
			if r.contains(recent.BaseOffset) && r.contains(recent.LastOffset) {
				makers[recent.BaseOffset] = func() batch.Batch { return p.recentBatch(state, recent) }
			}
		}
		if m := state.Marker; m != nil && r.contains(m.Offset) {
			makers[m.Offset] = func() batch.Batch {
				return p.marker(state.ID, m.Offset, m.FirstOffset == m.Offset || !p.mayBeAborted(m.FirstOffset, m.Offset))
			}
		}
	}
	for _, txn := range p.known.Aborts {
		if r.contains(txn.LastOffset) {
			makers[txn.LastOffset] = func() batch.Batch { return p.marker(txn.ProducerID, txn.LastOffset, false) }
		}
	}
	for _, offset := range slices.Sorted(maps.Keys(makers)) {
		p.placed[offset] = makers[offset]()
		p.Sound(p.placed[offset])
	}
}

// recentBatch returns an empty batch with the sequence numbers of one of a producer's last batches.
// Without it, a replica that copies the log and then leads would refuse the producer's next batch.
func (p *Planner) recentBatch(state *producers.Producer, recent producers.BatchMetadata) batch.Batch {
	b := batch.Empty(recent.BaseOffset, recent.LastOffset, p.known.History.At(recent.LastOffset), recent.Timestamp)
	if _, known := p.firstOffsetOfTxn(state.ID, recent.BaseOffset); known || p.writers[state.ID].inTxn {
		b.SetTransaction(state.ID, state.Epoch, recent.BaseSequence)
	} else {
		b.SetProducer(state.ID, state.Epoch, recent.BaseSequence)
	}
	return b
}

// lostFrom returns the lost ranges that end after offset.
func (p *Planner) lostFrom(offset int64) []Range {
	return p.lost[sort.Search(len(p.lost), func(i int) bool { return p.lost[i].To > offset }):]
}

func (p *Planner) anyLost(within Range) bool {
	lost := p.lostFrom(within.From)
	return within.From < within.To && len(lost) > 0 && lost[0].From < within.To
}

// Fill returns batches that cover a range that Lost was given.
func (p *Planner) Fill(r Range) (filled []batch.Batch) {
	var placed []batch.Batch
	for offset, b := range p.placed {
		if r.contains(offset) {
			placed = append(placed, b)
		}
	}
	slices.SortFunc(placed, func(a, b batch.Batch) int { return cmp.Compare(a.BaseOffset(), b.BaseOffset()) })
	for _, b := range placed {
		filled = append(append(filled, Empty(Range{r.From, b.BaseOffset()}, p.known.History)...), b)
		r.From = b.LastOffset() + 1
	}
	return append(filled, Empty(r, p.known.History)...)
}

// Empty covers a range with batches that have no records and no producer, one for each leader epoch.
func Empty(r Range, history epochs.History) (batches []batch.Batch) {
	for r.From < r.To {
		end := r.To
		if later := history[len(history.Before(r.From+1)):]; len(later) > 0 {
			end = min(end, later[0].StartOffset)
		}
		batches = append(batches, batch.Empty(r.From, end-1, history.At(r.From), -1))
		r.From = end
	}
	return batches
}
