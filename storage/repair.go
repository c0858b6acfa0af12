package storage

import (
	"cmp"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/storage/internal/filecache"
	"github.com/ikada-io/ikada/storage/internal/placeholders"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// errRepairInterrupted is retriable: the next attempt starts from the log as it then is.
var errRepairInterrupted = kafkaerr.New(kerr.NotLeaderForPartition, "the log or its leader changed during the repair")

// RepairOptions say how a leader's log may be repaired.
type RepairOptions struct {
	// Replicas calls SoundBatches on each of the partition's other replicas.
	Replicas []func(SoundBatchesQuery) ([]byte, error)
	// AcceptLoss allows giving up the batches that are sound on no replica.
	AcceptLoss bool
	// Wanted reports whether the repair should go on. It is called often.
	Wanted func() bool
}

// OffsetRange is the offsets from From up to, but not including, To.
type OffsetRange = placeholders.Range

// LostRange is a run of offsets whose batches are sound on no replica.
type LostRange struct {
	OffsetRange
	Cause string
	// SavedAs is the file that keeps the corrupt bytes. It is empty until the repair is applied, and if
	// none could be read.
	SavedAs string
}

// RepairResult describes a repair.
type RepairResult struct {
	Restored []OffsetRange
	Lost     []LostRange
	// InDoubt lists the producers that have a transaction aborted, because its marker may be among the
	// lost batches and the transaction index is lost too.
	InDoubt []int64
	// Applied means that the corrupt batches have been replaced. Otherwise nothing has changed, except
	// that any corruption is marked.
	Applied bool
}

// Repair checksums the whole log, and replaces its corrupt batches. It restores each that is sound on
// another replica. The others are given up for placeholders, which needs AcceptLoss and an answer from
// every replica. No sound batch is dropped, and no offset changes. A crash leaves the whole repair or
// none of it.
//
// Appends and reads go on meanwhile. An error with a retriable code means that the log has changed.
func (l *Log) Repair(options RepairOptions) (RepairResult, error) {
	r := &repair{RepairOptions: options, log: l}
	err := r.survey()
	if err == nil && (len(r.result.Lost) == 0 || r.AcceptLoss) {
		err = r.apply()
	}
	if !r.result.Applied && len(r.corrupt) > 0 {
		l.reportCorruption(r.view, r.corrupt[0].ranges[0].Corruption)
	}
	if errors.Is(err, filecache.ErrRetired) || errors.Is(err, errStale) || errors.Is(err, segment.ErrTxnIndexCorrupt) || l.reportCorruption(r.view, err) {
		err = errRepairInterrupted
	}
	return r.result, err
}

// repair is one call of Log.Repair. It first surveys the log, which changes nothing, and then
// rewrites the corrupt segments.
type repair struct {
	RepairOptions
	log *Log

	// view and known describe the log as the survey began.
	view  view
	known placeholders.Known

	planner *placeholders.Planner
	corrupt []*corruptSegment
	result  RepairResult
}

// corruptSegment is a segment in which the survey has found corruption.
type corruptSegment struct {
	*segment.Segment
	ranges []segment.CorruptRange
	lost   []OffsetRange
}

// survey finds the corrupt ranges, and decides what takes their place.
func (r *repair) survey() error {
	infos, err := r.snapshot()
	if err != nil {
		return err
	}
	r.planner = placeholders.NewPlanner(r.known)
	for i, s := range r.view.segments {
		err := r.surveySegment(s, infos[i])
		if errors.Is(err, filecache.ErrRetired) && s.BaseOffset() < r.log.view().segments[0].BaseOffset() {
			// Retention has deleted the segment, and so all before it.
			r.planner, r.corrupt, r.result = placeholders.NewPlanner(r.known), nil, RepairResult{}
		} else if err != nil {
			return err
		}
	}
	if r.result.InDoubt, err = r.planner.Finish(r.view.epochs.End); err != nil {
		return kafkaerr.New(kerr.PolicyViolation, "a transaction index is lost too, and %v; "+
			"to keep aborted records hidden, only deleting the records up to there can remove the corruption", err)
	}
	return nil
}

// snapshot sets view and known, and returns the segments' state at the same moment.
func (r *repair) snapshot() (infos []segment.Info, err error) {
	l := r.log
	r.view = l.view()
	l.mu.Lock()
	r.view.segments, r.view.epochs = l.local.segments.list, l.local.epochSnapshot()
	infos = r.view.segments.Infos()
	r.known = placeholders.Known{History: r.view.epochs.History, Producers: l.local.producers.SnapshotBelow(r.view.epochs.End)}
	err = l.writable()
	l.mu.Unlock()
	if err != nil {
		return nil, err
	}
	for _, s := range r.view.segments {
		aborts, err := s.TxnIndex().Overlapping(r.known.Aborts, 0, maxOffset)
		switch summary := s.TxnIndex().Summary(); {
		case errors.Is(err, segment.ErrTxnIndexCorrupt):
			markers := OffsetRange{From: s.BaseOffset(), To: summary.Latest + 1}
			r.known.LostIndexes = append(r.known.LostIndexes, placeholders.LostIndex{Earliest: summary.Earliest, Markers: markers})
		case err != nil:
			return nil, err
		default:
			r.known.Aborts = aborts
		}
	}
	return infos, nil
}

func (r *repair) surveySegment(s *segment.Segment, info segment.Info) error {
	found := &corruptSegment{Segment: s}
	sound := func(b batch.Batch) error {
		r.planner.Sound(b)
		return r.checkWanted()
	}
	corrupt := func(c segment.CorruptRange) error {
		if found.ranges = append(found.ranges, c); len(found.ranges) == 1 {
			r.corrupt = append(r.corrupt, found)
		}
		restored := func(b batch.Batch) error {
			r.result.Restored = extend(r.result.Restored, OffsetRange{From: b.BaseOffset(), To: b.LastOffset() + 1})
			return sound(b)
		}
		return r.restore(c, restored, func(lost OffsetRange) error {
			r.planner.Lost(lost, c.NoMarker)
			found.lost = append(found.lost, lost)
			if lost.From = max(lost.From, r.view.logStart); lost.From < lost.To {
				r.result.Lost = append(r.result.Lost, LostRange{OffsetRange: lost, Cause: c.Cause})
			}
			return nil
		})
	}
	return s.Visit(info, 0, r.view.epochs, segment.Visitor{Sound: sound, Corrupt: corrupt})
}

// extend appends next to ranges, or joins it to the last.
func extend(ranges []OffsetRange, next OffsetRange) []OffsetRange {
	if n := len(ranges); n > 0 && ranges[n-1].To == next.From {
		ranges[n-1].To = next.To
		return ranges
	}
	return append(ranges, next)
}

func (r *repair) checkWanted() error {
	if !r.Wanted() {
		return errRepairInterrupted
	}
	return nil
}

// restore covers the offsets of a corrupt range, in order: with the batches that other replicas have,
// and with the ranges that none has.
func (r *repair) restore(c segment.CorruptRange, restored func(batch.Batch) error, lost func(OffsetRange) error) error {
	for at, end := c.At.Offset, c.End.Offset; at < end; {
		// Only a segment's first batch may start below its place.
		run, err := r.earliestRun(OffsetRange{From: at, To: end}, at == c.At.Offset && c.At.Position == 0)
		next := end
		if len(run) > 0 {
			next = run[0].BaseOffset()
		}
		if err == nil && next > at {
			err = lost(OffsetRange{From: at, To: next})
		}
		if at = next; err != nil {
			return err
		}
		for _, b := range run {
			if err := restored(b); err != nil {
				return err
			}
			at = b.LastOffset() + 1
		}
	}
	return nil
}

// earliestRun returns the consecutive batches that begin lowest within a range, among those of all
// other replicas. It fails if a replica that gave no answer might have earlier ones.
func (r *repair) earliestRun(within OffsetRange, mayStraddle bool) (earliest []batch.Batch, unanswered error) {
	query := SoundBatchesQuery{From: max(within.From, r.view.logStart), To: within.To, CleanedOffset: r.log.CleanedOffset()}
	if query.From >= query.To {
		return nil, nil
	}
	for _, ask := range r.Replicas {
		data, err := ask(query)
		if err = cmp.Or(err, checkCRCs(data)); err != nil {
			unanswered = cmp.Or(unanswered, err)
			continue
		}
		run := r.firstRun(data, within, mayStraddle)
		if len(run) > 0 && run[0].BaseOffset() <= query.From {
			return run, nil
		}
		if len(run) > 0 && (earliest == nil || run[0].BaseOffset() < earliest[0].BaseOffset()) {
			earliest = run
		}
	}
	if err := r.checkWanted(); err != nil || unanswered == nil {
		return earliest, err
	}
	return nil, kafkaerr.New(kerr.PolicyViolation, "offset %d is corrupt on the leader, and a replica that may hold it gave no answer: %v", query.From, unanswered)
}

// firstRun returns the first consecutive batches of another replica that are this log's own. Only one
// broker leads in each epoch, so a batch with the same offsets and leader epoch is the same batch.
func (r *repair) firstRun(data []byte, within OffsetRange, mayStraddle bool) (run []batch.Batch) {
	for len(data) > 0 {
		b := batch.Batch(slices.Clip(data[:batch.Batch(data).Size()]))
		data = data[len(b):]
		fits := (b.BaseOffset() >= within.From || mayStraddle) && b.LastOffset() >= within.From && b.LastOffset() < within.To
		same := fits && b.LeaderEpoch() == r.view.epochs.At(b.LastOffset())
		if len(run) > 0 && (!same || b.BaseOffset() != run[len(run)-1].LastOffset()+1) {
			break
		}
		if same {
			run = append(run, b)
		}
	}
	return run
}
