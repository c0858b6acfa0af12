// Package epochs records the offset at which each leader epoch starts in a log. Replicas compare these
// histories to find where their logs diverge (KIP-101, KIP-279).
package epochs

import (
	"slices"
	"sort"
)

// None stands for no epoch.
const None = -1

// Entry is a leader epoch and its first offset. The epoch is empty as long as the log ends there.
type Entry struct {
	Epoch       int32 `cbor:"1,keyasint"`
	StartOffset int64 `cbor:"2,keyasint"`
}

// History lists a log's leader epochs, strictly rising in both epoch and start offset. It is
// immutable: a change returns a new History.
type History []Entry

// Last returns the newest epoch, or None.
func (h History) Last() int32 {
	if len(h) == 0 {
		return None
	}
	return h[len(h)-1].Epoch
}

// Assign adds an epoch that starts at start, and drops the epochs that start there or later. It
// ignores an epoch that is not newer than the last.
func (h History) Assign(epoch int32, start int64) History {
	if epoch <= h.Last() {
		return h
	}
	return append(slices.Clip(h.Before(start)), Entry{epoch, start})
}

// Observe accounts for a batch that is appended at base to a log that ended at end. It drops the empty
// epochs that the batch contradicts. It reports false if the log already holds records of a newer
// epoch.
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

// Insert says that an epoch starts no later than the entry does. The entry must lie between its neighbours in
// both epoch and start offset.
func (h History) Insert(e Entry) History {
	earlier := h.Before(e.StartOffset)
	if earlier.Last() >= e.Epoch {
		return h
	}
	later := h[sort.Search(len(h), func(i int) bool { return h[i].Epoch > e.Epoch }):]
	return slices.Concat(earlier, History{e}, later)
}

// SharesEpoch reports whether any epoch is in both histories.
func (h History) SharesEpoch(other History) bool {
	return slices.ContainsFunc(other, func(e Entry) bool {
		i := sort.Search(len(h), func(i int) bool { return h[i].Epoch >= e.Epoch })
		return i < len(h) && h[i].Epoch == e.Epoch
	})
}

// Before keeps the epochs that start below offset.
func (h History) Before(offset int64) History {
	return h[:sort.Search(len(h), func(i int) bool { return h[i].StartOffset >= offset })]
}

// From drops the epochs that a log that starts at offset no longer needs. It keeps the epoch of the
// offset just before, so that a log emptied by retention still knows the epoch of its last batch.
func (h History) From(offset int64) History {
	return h[max(0, len(h.Before(offset))-1):]
}

// At returns the newest epoch that starts at or below offset, or None.
func (h History) At(offset int64) int32 {
	return h[:sort.Search(len(h), func(i int) bool { return h[i].StartOffset > offset })].Last()
}

// EndOffsetFor returns the largest epoch that is not above the given one, and the offset at which it
// ends in a log that ends at end.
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

// Snapshot is a History as it was when its log ended at End. The zero Snapshot knows no epoch.
type Snapshot struct {
	History History
	End     int64
}

// At returns the epoch of offset, or None if the log had not reached that offset.
func (s Snapshot) At(offset int64) int32 {
	if offset >= s.End {
		return None
	}
	return s.History.At(offset)
}
