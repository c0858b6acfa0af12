// Package epochs records where each leader epoch starts in a log.
package epochs

import (
	"slices"
	"sort"
)

// None stands for no epoch.
const None = -1

// Entry is the first offset of an epoch. The epoch is empty while the log ends there.
type Entry struct {
	Epoch       int32 `cbor:"1,keyasint"`
	StartOffset int64 `cbor:"2,keyasint"`
}

// History rises strictly in both epoch and start. It is immutable: a change returns a new one.
type History []Entry

// Last is the newest epoch.
func (h History) Last() int32 {
	if len(h) == 0 {
		return None
	}
	return h[len(h)-1].Epoch
}

// Assign adds an epoch newer than the last, in place of any that start no earlier.
func (h History) Assign(epoch int32, start int64) History {
	if epoch <= h.Last() {
		return h
	}
	return append(slices.Clip(h.Before(start)), Entry{epoch, start})
}

// Observe accounts for a batch appended at base to a log that ended at end. Empty epochs that the
// batch contradicts are dropped. It fails if the log already holds data of a newer epoch.
func (h History) Observe(epoch int32, base, end int64) (History, bool) {
	base = max(base, end)
	for len(h) > 0 {
		last := h[len(h)-1]
		if last.Epoch <= epoch && last.StartOffset <= base {
			break
		}
		if last.StartOffset < end {
			return nil, false
		}
		h = h[:len(h)-1]
	}
	return h.Assign(epoch, base), true
}

// Before keeps the epochs that start below offset.
func (h History) Before(offset int64) History {
	return h[:sort.Search(len(h), func(i int) bool { return h[i].StartOffset >= offset })]
}

// From drops the epochs that a log starting at offset no longer needs. The epoch of the offset
// just before stays, so that a log emptied by retention still knows its last batch's.
func (h History) From(offset int64) History {
	return h[max(0, len(h.Before(offset))-1):]
}

// At is the newest epoch that starts at or below offset.
func (h History) At(offset int64) int32 {
	return h[:sort.Search(len(h), func(i int) bool { return h[i].StartOffset > offset })].Last()
}

// EndOffsetFor finds the largest epoch not above the given one, and where it ends in a log that ends at end.
func (h History) EndOffsetFor(epoch int32, end int64) (int32, int64) {
	next := sort.Search(len(h), func(i int) bool { return h[i].Epoch > epoch })
	switch {
	case len(h) == 0:
		return None, -1
	case next == len(h):
		return h.Last(), end
	case next == 0:
		return epoch, min(h[0].StartOffset, end)
	default:
		return h[next-1].Epoch, min(h[next].StartOffset, end)
	}
}

// Snapshot is a history as it stood when its log ended at End. The zero Known knows nothing.
type Snapshot struct {
	History History
	End     int64
}

// At is the epoch of offset, or None if that was not settled yet.
func (s Snapshot) At(offset int64) int32 {
	if offset >= s.End {
		return None
	}
	return s.History.At(offset)
}
