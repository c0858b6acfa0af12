package storage

import (
	"errors"
	"fmt"
	"slices"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/storage/internal/epochs"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// A log that has lost its checkpoint is marked as corrupt from its first segment on, because whole
// segments may be missing too. What it cannot tell from the work of retention or compaction, the other
// replicas can: they may have the offsets before its first segment, or between two others.

const causeMissingSegments = "the log has lost its " + stateFile + ", and has no segment for these offsets"

// markedFromStart reports whether the log may lack whole segments.
func (l *Log) markedFromStart(v view) bool {
	return l.local.corruption.covers(v.segments[0].BaseOffset())
}

// checkHasSegments fails if the log may have lost a segment with some of the offsets.
func (l *Log) checkHasSegments(offsets OffsetRange) error {
	v, end := l.view(), int64(0)
	if !l.markedFromStart(v) {
		return nil
	}
	for _, s := range v.segments.Infos() {
		if from, to := max(end, offsets.From), min(s.BaseOffset, offsets.To); from < to {
			return fmt.Errorf("the log is corrupt from its start, and may have lost offsets %d to %d", from, to-1)
		}
		end = s.NextOffset
	}
	return nil
}

// suspectsMissingSegments decides whether the repair looks for missing segments. A corrupt first batch
// explains the mark without them.
func (r *repair) suspectsMissingSegments(first segment.Info) bool {
	if len(r.Replicas) == 0 || !r.log.markedFromStart(r.view) {
		return false
	}
	err := r.view.segments[0].Visit(first, 0, r.view.epochs, segment.Visitor{
		Sound:   func(batch.Batch) error { return errEnough },
		Corrupt: func(c segment.CorruptRange) error { return c.Corruption },
	})
	return err == nil || errors.Is(err, errEnough)
}

// visit is Segment.Visit, with a corrupt range of no bytes for any segments that may be missing after s.
func (r *repair) visit(s *segment.Segment, info segment.Info, history epochs.Snapshot, v segment.Visitor) error {
	err := s.Visit(info, 0, history, v)
	later := r.view.segments[slices.Index(r.view.segments, s)+1:]
	if err != nil || !r.mayLackSegments || len(later) == 0 || later[0].BaseOffset() <= info.NextOffset {
		return err
	}
	return v.Corrupt(segment.CorruptRange{
		Corruption: &segment.Corruption{Path: s.File().Path(), At: segment.Cursor{Position: info.Size, Offset: info.NextOffset}, Cause: causeMissingSegments},
		End:        segment.Cursor{Position: info.Size, Offset: later[0].BaseOffset()},
	})
}

// surveyBeforeStart asks whether any replica has batches below the log's first segment. A log cannot grow
// at its start. So if another replica reaches up to there, or may, this log stays marked until it has been
// copied from that one. If the others end earlier, no replica can have both parts.
func (r *repair) surveyBeforeStart() {
	start := r.view.segments[0].BaseOffset()
	if start == 0 {
		return
	}
	lowest := func(from int64) int64 {
		found := start
		for _, ask := range r.Replicas {
			data, err := ask(SoundBatchesQuery{From: from, To: start, CleanedOffset: none})
			if err != nil || checkCRCs(data) != nil {
				r.keepsMark = true
			} else if len(data) > 0 {
				found = min(found, batch.Batch(data).BaseOffset())
			}
		}
		return found
	}
	if lowest(start-1) < start || r.keepsMark {
		r.keepsMark = true
	} else if from := lowest(0); from < start && !r.keepsMark {
		r.result.Lost = slices.Insert(r.result.Lost, 0, LostRange{OffsetRange: OffsetRange{From: from, To: start}, Cause: causeMissingSegments})
	}
}
