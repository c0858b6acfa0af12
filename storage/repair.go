package storage

import (
	"errors"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/storage/internal/epochs"
	"github.com/ikada-io/ikada/storage/internal/filecache"
	"github.com/ikada-io/ikada/storage/internal/placeholders"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// errRepairInterrupted is retriable: the next attempt starts from the log as it then is.
var errRepairInterrupted = kafkaerr.New(kerr.NotLeaderForPartition, "the log or its leader changed during the repair")

// RepairOptions say how a log may be repaired.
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
	if err == nil && (len(r.result.Lost)+len(r.result.InDoubt) == 0 || r.AcceptLoss) {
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

	// These describe the log as the survey began. query has all but the offsets to ask for.
	view   view
	known  placeholders.Known
	marked int64
	query  SoundBatchesQuery

	// history is the view's, with the epochs that have been learned from restored batches.
	history epochs.History
	learned []epochs.Entry
	// unmarked holds the last offsets of the batches that are not restored, because their markers are gone.
	unmarked map[int64]bool
	unended  unendedBatches

	// keepsMark means that another replica may have batches below the log's first segment.
	keepsMark bool
	// restoresProducers means that a restored batch has a producer. The log may never have seen it, or
	// have seen another in its place, so the producers' state and the transaction indexes are derived again.
	restoresProducers bool
	// supersededEnd is the end of the last superseded range, or 0.
	supersededEnd int64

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
	if len(r.Replicas) == 0 {
		if err := r.log.AcceptCompactionGaps(); err != nil {
			return err
		}
	}
	infos, err := r.snapshot()
	if err != nil {
		return err
	}
	r.query = r.newQuery()
	r.beginSurvey()
	for i, s := range r.view.segments {
		err := r.surveySegment(s, infos[i])
		if errors.Is(err, filecache.ErrRetired) && s.BaseOffset() < r.log.view().segments[0].BaseOffset() {
			r.beginSurvey() // Retention has deleted the segment, and so all before it.
		} else if err != nil {
			return err
		}
	}
	if r.view.stateLost {
		r.surveyBeforeStart()
	}
	if err := r.findUnmarked(); err != nil {
		return err
	}
	if r.result.InDoubt, err = r.planner.Finish(r.view.epochs.End); err != nil {
		return kafkaerr.New(kerr.PolicyViolation, "a transaction index is lost too, and %v; "+
			"to keep aborted records hidden, only deleting the records up to there can remove the corruption", err)
	}
	return nil
}

func (r *repair) beginSurvey() {
	r.planner, r.corrupt, r.result = placeholders.NewPlanner(r.known), nil, RepairResult{}
	r.history, r.learned, r.unended = r.known.History, nil, unendedBatches{}
}

// snapshot sets view, known and marked, and returns the segments' state at the same moment.
func (r *repair) snapshot() (infos []segment.Info, err error) {
	l := r.log
	r.view = l.view()
	l.mu.Lock()
	r.marked, r.view.stateLost = l.local.corruption.offset.Load(), l.local.corruption.isStateLost()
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
		r.trackMarkers(b, false)
		return r.checkWanted()
	}
	corrupt := func(c segment.CorruptRange) error {
		if found.ranges = append(found.ranges, c); len(found.ranges) == 1 {
			r.corrupt = append(r.corrupt, found)
		}
		restored := func(b batch.Batch) error {
			r.result.Restored = extend(r.result.Restored, OffsetRange{From: b.BaseOffset(), To: b.LastOffset() + 1})
			r.restoresProducers = r.restoresProducers || b.ProducerID() >= 0
			r.learnEpoch(b, c)
			r.trackMarkers(b, true)
			return sound(b)
		}
		return r.restore(s, c, restored, func(lost OffsetRange, superseded bool) error {
			if r.planner.Lost(lost, c.NoMarker); !c.NoMarker {
				clear(r.unended) // The planner ends their transactions here, unless a later marker does.
			}
			found.lost = append(found.lost, lost)
			if superseded {
				r.result.Restored, r.supersededEnd = extend(r.result.Restored, lost), lost.To
			} else if lost.From = max(lost.From, r.view.logStart); lost.From < lost.To {
				r.result.Lost = append(r.result.Lost, LostRange{OffsetRange: lost, Cause: c.Cause})
			}
			return nil
		})
	}
	return r.view.visitSegment(s, info, 0, r.view.epochs, segment.Visitor{Sound: sound, Corrupt: corrupt})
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
