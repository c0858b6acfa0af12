package compaction

import (
	"maps"
	"sort"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/storage/internal/producers"
)

// transactions is what a round knows of the transactions in its range, all of which have ended.
type transactions struct {
	// aborts holds each producer's, in order.
	aborts map[int64][]producers.Abort
	// unmarked holds the producers with a batch since their last marker, as far as the round has sifted.
	unmarked map[int64]bool
}

func newTransactions(aborts []producers.Abort) transactions {
	t := transactions{map[int64][]producers.Abort{}, map[int64]bool{}}
	for _, a := range aborts {
		t.aborts[a.ProducerID] = append(t.aborts[a.ProducerID], a)
	}
	return t
}

// Abort finds the aborted transaction that a batch or marker belongs to.
func (t *transactions) Abort(b batch.Batch) (producers.Abort, bool) {
	aborts := t.aborts[b.ProducerID()]
	i := sort.Search(len(aborts), func(i int) bool { return aborts[i].Last >= b.LastOffset() })
	if !b.Transactional() || i == len(aborts) || aborts[i].First > b.LastOffset() {
		return producers.Abort{}, false
	}
	return aborts[i], true
}

// Bookmark lets the batches that follow be sifted twice, with a call of the result in between.
func (t *transactions) Bookmark() (rewind func()) {
	saved := maps.Clone(t.unmarked)
	return func() { t.unmarked = saved }
}

// siftMarker treats a marker as a tombstone once a round finds none of its transaction left:
// a reader that has the transaction's records needs time to get as far as the marker.
func (r *Round) siftMarker(b batch.Batch) (result Sifted, err error) {
	result = Sifted{Batch: b, Tombstone: -1}
	// Markers do not expire in order, yet only a rise of the cleaned offset tells a follower that
	// it has missed one. That offset stays below the round's end, which those in sync have passed.
	cleaned := max(b.LastOffset(), r.cleaned+1)
	needed := r.unmarked[b.ProducerID()] || r.stays(b) || cleaned >= r.to
	delete(r.unmarked, b.ProducerID())
	switch horizon, dated := b.DeleteHorizon(); {
	case needed:
	case !dated:
		r.dueBy(r.horizon)
		result.Changed = true
		result.Batch, err = b.Filter(r.horizon, func(batch.Record) bool { return true })
	case horizon <= r.expiry:
		result = Sifted{Changed: true, Tombstone: cleaned}
	default:
		r.dueBy(horizon)
	}
	return result, err
}
