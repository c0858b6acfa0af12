package segment

import (
	"slices"
	"sort"
)

// maxSpans limits the memory that scattered reads can take. A span that is dropped is checksummed
// again.
const maxSpans = 64

type span struct{ from, to int64 }

// spans is a set of file positions: sorted ranges that do not touch.
type spans []span

func (s *spans) add(from, to int64) {
	all := *s
	first := sort.Search(len(all), func(i int) bool { return all[i].to >= from })
	last := first
	for ; last < len(all) && all[last].from <= to; last++ {
		from, to = min(from, all[last].from), max(to, all[last].to)
	}
	all = slices.Replace(all, first, last, span{from, to})
	if len(all) > maxSpans {
		all = slices.Delete(all, 0, 1)
	}
	*s = all
}

// reach returns how far the set extends from position without a break.
func (s spans) reach(position int64) int64 {
	i := sort.Search(len(s), func(i int) bool { return s[i].to > position })
	if i == len(s) || s[i].from > position {
		return position
	}
	return s[i].to
}
