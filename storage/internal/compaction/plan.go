package compaction

import (
	"math"

	"github.com/ikada-io/ikada/storage/internal/segment"
)

// Policy is a topic's compaction settings.
type Policy struct {
	MinDirtyRatio      float64
	MinLagMs, MaxLagMs int64
}

// Progress is what one round of compaction leaves for the next. It is part of the log's checkpoint.
type Progress struct {
	// FirstDirtyOffset is the offset below which each key has at most one record.
	FirstDirtyOffset int64 `cbor:"1,keyasint"`
	// TombstonesDue is the earliest time at which a tombstone below FirstDirtyOffset may be removed,
	// or 0 if there is none.
	TombstonesDue int64 `cbor:"2,keyasint"`
	// Unfinished means that the last round ran out of memory for keys, so the next is due at once.
	Unfinished bool `cbor:"3,keyasint,omitempty"`
}

// Plan is a round that is due.
type Plan struct {
	Segments   int // how many segments it covers, from the first
	DirtyRatio float64
}

// Due plans a round over a log's segments, and reports whether it should run now. A round never covers
// the active segment, which is the last, or offsets from the last stable offset on.
func (p Policy) Due(segments []segment.Info, progress Progress, lastStable, now int64) (Plan, bool) {
	var plan Plan
	var total, dirty int64
	overdue := false
	for i, s := range segments[:len(segments)-1] {
		end := segments[i+1].BaseOffset
		isDirty := end > progress.FirstDirtyOffset
		if end > lastStable || isDirty && p.MinLagMs > 0 && now-s.LargestTimestamp() < p.MinLagMs {
			break
		}
		plan.Segments++
		total += s.Size
		if isDirty {
			dirty += s.Size
			overdue = overdue || p.Overdue(s, now)
		}
	}
	if total == 0 {
		return Plan{}, false
	}
	plan.DirtyRatio = float64(dirty) / float64(total)
	tombstonesDue := progress.TombstonesDue != 0 && progress.TombstonesDue <= now
	return plan, tombstonesDue || dirty > 0 && (overdue || progress.Unfinished || plan.DirtyRatio >= p.MinDirtyRatio)
}

// Overdue reports whether a segment is older than max.compaction.lag.ms (KIP-354).
func (p Policy) Overdue(s segment.Info, now int64) bool {
	return s.Size > 0 && p.MaxLagMs > 0 && now-s.FirstWrite >= p.MaxLagMs
}

// mergeable returns how many of the leading segments fit into one.
func mergeable(segments []segment.Info, maxBytes int64) int {
	size := segments[0].Size
	for i, s := range segments[1:] {
		size += s.Size
		if size > maxBytes || s.NextOffset-segments[0].BaseOffset > math.MaxInt32 || s.Straddles {
			return i + 1
		}
	}
	return len(segments)
}
