package metadata

import "slices"

// maxTerms is the number of controller terms that an Image remembers. Every broker must forget the same
// ones, so it cannot change within a cluster level.
const maxTerms = 128

// ControllerTerm marks where one controller began to write to the metadata log. Raft's own term and
// index are not enough to identify an entry: if a majority of the voters is restored from a backup,
// Raft uses the same numbers again for different entries.
type ControllerTerm struct {
	// ID is random.
	ID uint64 `cbor:"1,keyasint"`
	// Start is the lowest version that this controller can have written.
	Start uint64 `cbor:"2,keyasint"`
	// Recovery marks a term that a quorum recovery began. Whatever the lost quorum had written from Start
	// on was dropped on purpose.
	Recovery bool `cbor:"3,keyasint,omitempty"`
}

// History identifies the sequence of proposals that led to an Image, much as a partition's leader epochs
// identify its records (KIP-101). It is recorded from version.LevelMetadataHistory on.
type History struct {
	// Terms has the latest terms, oldest first.
	Terms   []ControllerTerm `cbor:"1,keyasint,omitempty"`
	Version uint64           `cbor:"2,keyasint,omitempty"`
}

// History returns the Image's version with its latest controller terms.
func (m *Image) History() History { return History{m.terms, m.version} }

func (m *Image) applyControllerTerm(term ControllerTerm) {
	m.terms = append(slices.Clip(m.terms[max(0, len(m.terms)+1-maxTerms):]), term)
}

// DivergesFrom reports whether the two histories committed different proposals at the same version. A
// history that only lags does not diverge, and neither does one whose end a quorum recovery dropped.
func (h History) DivergesFrom(other History) bool {
	if len(h.Terms) == 0 || len(other.Terms) == 0 {
		return false
	}
	// Only the versions that both have applied, and still remember the terms of, can be compared.
	from, to := max(h.Terms[0].Start, other.Terms[0].Start), min(h.Version, other.Version)
	if h.cutBefore(from) || other.cutBefore(from) {
		return false
	}
	a, b := h.between(from, to), other.between(from, to)
	for len(a) > 0 && len(b) > 0 && a[0] == b[0] {
		a, b = a[1:], b[1:]
	}
	forks := slices.Concat(a[:min(len(a), 1)], b[:min(len(b), 1)])
	if len(forks) == 0 {
		return false
	}
	first := min(forks[0].Start, forks[len(forks)-1].Start)
	return !slices.ContainsFunc(forks, func(t ControllerTerm) bool { return t.Start == first && t.Recovery })
}

// cutBefore reports whether the term that covers a version is a quorum recovery that began before it.
// The recovery then dropped what another history may have at that version.
func (h History) cutBefore(version uint64) bool {
	terms := h.between(0, version)
	last := terms[len(terms)-1]
	return last.Recovery && last.Start < version
}

// between returns the terms that start in the range from to to, inclusive.
func (h History) between(from, to uint64) []ControllerTerm {
	return slices.DeleteFunc(slices.Clone(h.Terms), func(t ControllerTerm) bool { return t.Start < from || t.Start > to })
}
