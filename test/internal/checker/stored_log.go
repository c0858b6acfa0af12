package checker

import (
	"slices"

	"github.com/ikada-io/ikada/test/internal/history"
)

// storedLog is what is known of one process's log of one partition.
type storedLog struct {
	history.LogState
	// inUse is false once the process has ended or the log has gone offline.
	inUse bool
	// matched is the offset below which the log was found to have the committed records, while it was electable.
	matched int64
}

func (s *storedLog) update(state history.LogState) {
	if s.inUse = !state.Offline; state.Offline {
		return
	}
	if state.Start > s.Start {
		s.matched = min(s.matched, s.Start)
	}
	state.Entries = append(s.Entries[:s.position(state.From)], state.Entries...)
	unread := slices.DeleteFunc(s.Unread, func(r history.Range) bool { return r.From >= state.From })
	for i := range unread {
		unread[i].To = min(unread[i].To, state.From)
	}
	state.Unread = append(unread, state.Unread...)
	s.LogState, s.matched = state, min(s.matched, state.From)
}

// position returns the index of the first entry at or after an offset.
func (s *storedLog) position(offset int64) int {
	i, _ := slices.BinarySearchFunc(s.Entries, offset, func(e history.Entry, offset int64) int { return int(e.Offset - offset) })
	return i
}

// inDoubt reports whether an offset could not be read, or is one that the broker knows it cannot trust.
func (s *storedLog) inDoubt(offset int64) bool {
	return s.Corrupt && offset >= s.CorruptFrom ||
		slices.ContainsFunc(s.Unread, func(r history.Range) bool { return r.From <= offset && offset < r.To })
}

// expires reports whether a partition's oldest records may be deleted.
func (c *Checker) expires(p *partition) bool {
	return p.Expiring || c.cleanup[p.ID.Topic] == history.Expire
}

// owedFrom returns the offset from which a log must have the committed records.
func (c *Checker) owedFrom(p *partition, s *storedLog) (from int64) {
	if c.expires(p) {
		from = s.Start
	}
	if s.End <= p.StoredBelow { // After a restore or a loss, such a log starts afresh where the store ends.
		return max(from, p.StoredBelow)
	}
	return max(from, min(s.Start, p.StoredBelow))
}

// matches reports whether a log may have an entry where a record was committed.
func (p *partition) matches(entry history.Entry, want *committedRecord) bool {
	return entry == want.Entry || p.Compacted && isMovedMarker(entry, want.Entry) && p.committed.compactable(want)
}

// isMovedMarker reports whether an entry may be a marker that a repair has written at the offset of another. It
// does so where the other replicas have compacted both away.
func isMovedMarker(entry, other history.Entry) bool {
	return entry.Marker != "" && (other.Marker == "" || other.Producer != entry.Producer)
}

// firstLacking returns the first committed offset from a given one on at which a log has another record, or has
// none though no cleanup explains that. If there is no such offset, it returns the end of the committed records.
// An offset that is in doubt counts as lacking only if certain is set.
func (c *Checker) firstLacking(p *partition, s *storedLog, from int64, certain bool) int64 {
	from = max(from, c.owedFrom(p, s))
	entries := s.Entries[s.position(max(from, s.Start)):]
	for offset := from; offset < p.committed.end(); offset++ {
		want, has := p.committed.records[offset], false
		if len(entries) > 0 && entries[0].Offset == offset {
			if want != nil && !p.matches(entries[0], want) && (certain || !s.inDoubt(offset)) {
				return offset
			}
			has, entries = true, entries[1:]
		}
		switch {
		case has:
		case s.inDoubt(offset):
			if certain {
				return offset
			}
		case offset >= s.End, want != nil && (!p.Compacted || !p.committed.compactable(want)):
			return offset
		}
	}
	return p.committed.end()
}
