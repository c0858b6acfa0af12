package remote

import (
	"slices"
	"sort"
)

// pageLoader returns the segments that a page lists.
type pageLoader func(page) ([]segment, error)

// walk describes a pass over the segments that have an offset from one to another.
type walk struct {
	from, to int64
	// tails includes the tail segments.
	tails bool
	// wholePage, unless it is nil, is called for each page that lies within the range. If it returns true, the page's
	// segments are not visited.
	wholePage func(page) bool
	// visit ends the walk by returning false.
	visit func(segment) bool
}

// walk visits segments in order, and reports whether it got to the end of the range.
func (m *manifest) walk(load pageLoader, w walk) (finished bool, err error) {
	first := sort.Search(len(m.Pages), func(i int) bool { return m.Pages[i].End > w.from })
	for _, p := range m.Pages[first:] {
		if p.Base >= w.to || w.wholePage != nil && p.Base >= w.from && p.End <= w.to && w.wholePage(p) {
			continue
		}
		segments, err := load(p)
		if err != nil || !w.over(segments) {
			return false, err
		}
	}
	return w.over(m.Segments), nil
}

func (w walk) over(segments []segment) bool {
	for _, s := range segments {
		if s.End > w.from && s.Base < w.to && (w.tails || !s.Tail) && !w.visit(s) {
			return false
		}
	}
	return true
}

// lastBefore returns the last stable segments that begin below offset, in order. There are none only if the manifest
// has none.
func (m *manifest) lastBefore(load pageLoader, offset int64) (found []segment, err error) {
	keep := func(segments []segment) []segment {
		return slices.DeleteFunc(slices.Clone(segments), func(s segment) bool { return s.Tail || s.Base >= offset })
	}
	found = keep(m.Segments)
	for _, p := range slices.Backward(m.Pages) {
		if len(found) > 0 {
			break
		}
		if p.Base < offset {
			segments, err := load(p)
			if err != nil {
				return nil, err
			}
			found = keep(segments)
		}
	}
	return found, nil
}

// reachable adds the names of the manifest and of all that it needs to names.
func (m *manifest) reachable(load pageLoader, names map[string]bool) error {
	names[m.Name] = true
	for _, p := range m.Pages {
		names[p.Name] = true
	}
	_, err := m.walk(load, walk{to: maxOffset, tails: true, visit: func(s segment) bool {
		names[s.Name] = true
		return true
	}})
	return err
}
