package storage

import (
	"fmt"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/storage/internal/epochs"
	"github.com/ikada-io/ikada/storage/internal/segment"
)

// A log that has lost its checkpoint may have lost whole segments too, and its corruption mark is stateLost.
// While it is, every gap between two segments counts as a corrupt range. What the log cannot tell from the
// work of retention or compaction, the other replicas can: they may have the offsets of such a gap, or those
// before its first segment.

const causeMissingSegments = "the log has lost its " + stateFile + ", and has no segment for these offsets"

// HasUnprovenGaps reports whether the log has lost its checkpoint, and skips offsets within a segment. A batch
// whose base offset is corrupt looks like that too, and Repair cannot tell it from the work of compaction.
func (l *Log) HasUnprovenGaps() bool {
	v := l.view()
	return v.stateLost && slices.ContainsFunc(v.segments, func(s *segment.Segment) bool { return s.Info().Sparse })
}

// missingAfter returns the offsets after a segment for which the log may have lost another, if there are any.
func (v view) missingAfter(s *segment.Segment) (missing segment.CorruptRange, found bool) {
	if !v.stateLost {
		return missing, false
	}
	info, later := s.Info(), v.segments.From(s.BaseOffset())[1:]
	if len(later) == 0 || later[0].BaseOffset() <= info.NextOffset {
		return missing, false
	}
	return segment.CorruptRange{
		Corruption: &segment.Corruption{Path: s.File().Path(), At: segment.Cursor{Position: info.Size, Offset: info.NextOffset}, Cause: causeMissingSegments},
		End:        segment.Cursor{Position: info.Size, Offset: later[0].BaseOffset()},
	}, true
}

// checkContinuesAfter fails a read that would go on from a segment to the next, if one may be missing between them.
func (v view) checkContinuesAfter(s *segment.Segment) error {
	if missing, found := v.missingAfter(s); found {
		return kafkaerr.New(kerr.CorruptMessage, "offsets %d to %d of %s cannot be read: %s",
			missing.At.Offset, missing.End.Offset-1, v.location.path, missing.Cause)
	}
	return nil
}

// mayLackSegmentFrom reports whether a segment may be missing after the one with the given index, or a later one.
func (v view) mayLackSegmentFrom(index int) bool {
	return slices.ContainsFunc(v.segments[index:], func(s *segment.Segment) bool {
		_, found := v.missingAfter(s)
		return found
	})
}

// visitSegment is Segment.Visit, with a corrupt range of no bytes for any segments that may be missing after s.
func (v view) visitSegment(s *segment.Segment, info segment.Info, from int64, history epochs.Snapshot, visitor segment.Visitor) error {
	err := s.Visit(info, from, history, visitor)
	if missing, found := v.missingAfter(s); found && err == nil {
		return visitor.Corrupt(missing)
	}
	return err
}

// AcceptCompactionGaps is for a partition's only replica, which has nobody to ask what it has lost with its
// checkpoint. If its topic is compacted, it takes the gaps between its segments for the work of compaction.
// The log stays marked from its start until its batches have been verified.
func (l *Log) AcceptCompactionGaps() error {
	if !l.local.corruption.isStateLost() || !l.config.Load().Compact {
		return nil
	}
	return l.updateAndCheckpoint(func() {
		l.local.corruption.offset.CompareAndSwap(stateLost, l.local.segments.list[0].BaseOffset())
	})
}

// checkHasStart fails if the log may have lost segments before its first that had some of the offsets.
func (l *Log) checkHasStart(offsets OffsetRange) error {
	v := l.view()
	if to := min(v.segments[0].BaseOffset(), offsets.To); v.stateLost && offsets.From < to {
		return fmt.Errorf("the log has lost its %s, and may have lost offsets %d to %d", stateFile, offsets.From, to-1)
	}
	return nil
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
