package storage

import (
	"cmp"
	"maps"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

// Compaction removes a transaction's marker once it has removed all its batches. A less compacted replica
// still has those, and one that is restored without its marker would open a transaction that nothing ends.
// It is superseded, so an empty batch takes its place.
//
// If the marker of a later transaction of the same producer follows, the batch can stay. Only committed
// records are restored, and a superseded one changes no key, whether that marker shows it or hides it.

// unendedBatches lists by producer ID the last offsets of the restored transactional batches, up to the log's
// cleaned offset, that no marker has followed so far.
type unendedBatches map[int64][]int64

// trackMarkers takes the next batch of the repaired log.
func (r *repair) trackMarkers(b batch.Batch, restored bool) {
	if id := b.ProducerID(); b.Control() {
		delete(r.unended, id)
	} else if restored && b.Transactional() && b.LastOffset() <= r.query.CleanedOffset {
		r.unended[id] = append(r.unended[id], b.LastOffset())
	}
}

// findUnmarked sets unmarked at the end of the survey. A batch without a marker may also belong to an open
// transaction. It does not if this log's compaction has passed it, or if another replica has its marker.
func (r *repair) findUnmarked() error {
	r.unmarked = map[int64]bool{}
	from := int64(maxOffset)
	for id := range maps.Clone(r.unended) {
		if r.endBelow(id, r.view.progress.FirstDirtyOffset); len(r.unended[id]) > 0 {
			from = min(from, r.unended[id][0])
		}
	}
	var unanswered error
	for _, ask := range r.Replicas {
		unanswered = cmp.Or(r.scanMarkers(ask, from), unanswered)
	}
	if err := r.checkWanted(); err != nil || unanswered == nil || len(r.unended) == 0 {
		return err
	}
	return kafkaerr.New(kerr.PolicyViolation, "a replica that may know whether the transaction at offset %d has ended gave no answer: %v", from, unanswered)
}

// scanMarkers looks through a replica's batches for the markers that this log may have removed.
func (r *repair) scanMarkers(ask func(SoundBatchesQuery) ([]byte, error), from int64) error {
	query := SoundBatchesQuery{From: from, To: min(r.query.CleanedOffset+1, r.view.epochs.End), CleanedOffset: none}
	for query.From < query.To && len(r.unended) > 0 && r.Wanted() {
		data, err := ask(query)
		if err = cmp.Or(err, checkCRCs(data)); err != nil || len(data) == 0 {
			return err
		}
		for ; len(data) > 0; data = data[batch.Batch(data).Size():] {
			b := batch.Batch(data)
			if query.From = b.LastOffset() + 1; b.Control() && b.LeaderEpoch() == r.history.At(b.LastOffset()) {
				r.endBelow(b.ProducerID(), b.LastOffset())
			}
		}
	}
	return nil
}

// endBelow moves a producer's batches below an offset from unended to unmarked.
func (r *repair) endBelow(id, offset int64) {
	count, _ := slices.BinarySearch(r.unended[id], offset)
	for _, ended := range r.unended[id][:count] {
		r.unmarked[ended] = true
	}
	if r.unended[id] = r.unended[id][count:]; len(r.unended[id]) == 0 {
		delete(r.unended, id)
	}
}
