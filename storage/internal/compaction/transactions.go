package compaction

import (
	"maps"
	"sort"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/storage/internal/producers"
)

// transactions is what a round knows about the transactions in its range, all of which have ended.
type transactions struct {
	// aborts holds the aborted transactions of each producer, in order.
	aborts map[int64][]producers.AbortedTxn
	// unmarked holds the producers for which the round has filtered a batch since their last marker.
	unmarked map[int64]bool
}

func newTransactions(aborts []producers.AbortedTxn) transactions {
	t := transactions{map[int64][]producers.AbortedTxn{}, map[int64]bool{}}
	for _, a := range aborts {
		t.aborts[a.ProducerID] = append(t.aborts[a.ProducerID], a)
	}
	return t
}

// AbortedTxn finds the aborted transaction that a batch or marker belongs to.
func (t *transactions) AbortedTxn(b batch.Batch) (producers.AbortedTxn, bool) {
	aborts := t.aborts[b.ProducerID()]
	i := sort.Search(len(aborts), func(i int) bool { return aborts[i].LastOffset >= b.LastOffset() })
	if !b.Transactional() || i == len(aborts) || aborts[i].FirstOffset > b.LastOffset() {
		return producers.AbortedTxn{}, false
	}
	return aborts[i], true
}

// bookmark lets the batches that follow be filtered twice. The caller calls rewind between the passes.
func (t *transactions) bookmark() (rewind func()) {
	saved := maps.Clone(t.unmarked)
	return func() { t.unmarked = saved }
}

// filterMarker treats a transaction marker like a tombstone once a round finds no batch of its
// transaction left. The delay lets a consumer that has read the transaction's records reach the
// marker.
func (r *Round) filterMarker(b batch.Batch) (result Filtered, err error) {
	result = Filtered{Batch: b, Tombstone: -1}
	// Markers are not removed in offset order, yet only a rise of the log's cleaned offset tells a
	// follower that it has missed one. So each removal raises that offset, though never to the round's
	// end, which the followers in sync have passed.
	cleaned := max(b.LastOffset(), r.cleaned+1)
	needed := r.unmarked[b.ProducerID()] || r.retainsEmpty(b) || cleaned >= r.to
	delete(r.unmarked, b.ProducerID())
	switch horizon, hasHorizon := b.DeleteHorizon(); {
	case needed:
	case !hasHorizon:
		r.dueBy(r.horizon)
		result.Changed = true
		result.Batch, err = r.decompression.Filter(b, r.horizon, func(batch.Record) bool { return true })
	case horizon <= r.expiry:
		result = Filtered{Changed: true, Tombstone: cleaned}
	default:
		r.dueBy(horizon)
	}
	return result, err
}
