package storage

import (
	"cmp"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/storage/internal/epochs"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// This file finds what takes the place of a corrupt range, by asking the other replicas.

// newQuery tells the other replicas how far this log is compacted. The cleaned offset of a log that has
// lost its checkpoint is only an upper bound.
func (r *repair) newQuery() SoundBatchesQuery {
	query := SoundBatchesQuery{CleanedOffset: r.log.CleanedOffset(), CompactedOffset: r.view.progress.FirstDirtyOffset, NeedsTombstones: true}
	if !r.view.stateLost {
		query.CompactedOffset = max(query.CompactedOffset, query.CleanedOffset+1)
	} else if !r.log.config.Load().Compact {
		query.CleanedOffset = none
	}
	return query
}

// restore covers the offsets of a corrupt range, in order: with the batches that other replicas have,
// and with the ranges that none has. Such a range is superseded if compaction has emptied it on another
// replica and has passed it here. No record is lost there, but a marker that this log still needs may be.
func (r *repair) restore(s *segment.Segment, c segment.CorruptRange, restored func(batch.Batch) error, lost func(_ OffsetRange, superseded bool) error) error {
	if found, err := r.restoreExactly(s, c, restored); found || err != nil {
		return err
	}
	later, err := r.laterEpochs(c)
	if err != nil {
		return err
	}
	mayHaveHeld := r.mayHaveHeld(s, c)
	for at, end := c.At.Offset, c.End.Offset; at < end; {
		// Only a segment's first batch may start below its place.
		run, err := r.nextRun(OffsetRange{From: at, To: end}, at == c.At.Offset && c.At.Position == 0, later)
		next := end
		if len(run) > 0 {
			next = run[0].BaseOffset()
		}
		if err == nil && next > at && mayHaveHeld(OffsetRange{From: at, To: next}) {
			err = lost(OffsetRange{From: at, To: next}, false)
		}
		if at = next; err != nil {
			return err
		}
		for _, b := range run {
			switch offsets := (OffsetRange{From: max(at, c.At.Offset), To: b.LastOffset() + 1}); {
			case !mayHaveHeld(offsets):
			case b.Count() == 0 && b.ProducerID() < 0 && at < r.query.CompactedOffset:
				err = lost(offsets, true)
			default:
				err = restored(b)
			}
			if err != nil {
				return err
			}
			at = b.LastOffset() + 1
		}
	}
	return nil
}

// nextRun is earliestRun. Rather than give offsets up, it takes batches that are only likely to be this log's.
func (r *repair) nextRun(within OffsetRange, mayStraddle bool, later epochs.History) ([]batch.Batch, error) {
	bounds := r.boundsAt(max(within.From, r.view.logStart), later)
	run, err := r.earliestRun(within, mayStraddle, bounds)
	if err != nil || bounds == nil || !r.AcceptLoss {
		return run, err
	}
	if len(run) > 0 {
		within.To = run[0].BaseOffset()
	}
	bounds.Unproven = true
	likely, err := r.earliestRun(within, mayStraddle, bounds)
	if err != nil || len(likely) > 0 && (len(run) == 0 || likely[len(likely)-1].LeaderEpoch() <= run[0].LeaderEpoch()) {
		return likely, err
	}
	return run, nil
}

// earliestRun returns the consecutive batches that begin lowest within a range, among those of all
// other replicas. It fails if a replica that gave no answer might have earlier ones.
func (r *repair) earliestRun(within OffsetRange, mayStraddle bool, bounds *EpochBounds) (earliest []batch.Batch, unanswered error) {
	query := r.query
	query.From, query.To, query.Bounds = max(within.From, r.view.logStart), within.To, bounds
	if query.From >= query.To {
		return nil, nil
	}
	for _, ask := range r.Replicas {
		data, err := ask(query)
		if err = cmp.Or(err, checkCRCs(data)); err != nil {
			unanswered = cmp.Or(unanswered, err)
			continue
		}
		run := r.firstRun(data, within, mayStraddle, bounds)
		if len(run) > 0 && run[0].BaseOffset() <= query.From && (bounds == nil || !bounds.Unproven) {
			return run, nil
		}
		if len(run) > 0 && (earliest == nil || precedes(run, earliest)) {
			earliest = run
		}
	}
	if err := r.checkWanted(); err != nil || unanswered == nil {
		return earliest, err
	}
	return nil, kafkaerr.New(kerr.PolicyViolation, "offset %d is corrupt, and a replica that may hold it gave no answer: %v", query.From, unanswered)
}

// precedes orders runs by their first offset, and then as an election does: the newer leader epoch comes first.
func precedes(a, b []batch.Batch) bool {
	return cmp.Or(cmp.Compare(a[0].BaseOffset(), b[0].BaseOffset()), cmp.Compare(b[len(b)-1].LeaderEpoch(), a[len(a)-1].LeaderEpoch())) < 0
}

// firstRun returns the first consecutive batches of another replica that are this log's own. Only one
// broker leads in each epoch, so a batch with the same offsets and leader epoch is the same batch.
func (r *repair) firstRun(data []byte, within OffsetRange, mayStraddle bool, bounds *EpochBounds) (run []batch.Batch) {
	for len(data) > 0 {
		b := batch.Batch(slices.Clip(data[:batch.Batch(data).Size()]))
		data = data[len(b):]
		fits := (b.BaseOffset() >= within.From || mayStraddle) && b.LastOffset() >= within.From && b.LastOffset() < within.To
		same := fits && r.fitsEpoch(b, bounds)
		if len(run) > 0 && (!same || b.BaseOffset() != run[len(run)-1].LastOffset()+1) {
			break
		}
		if same {
			run = append(run, b)
		}
	}
	return run
}
