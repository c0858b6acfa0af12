package remote

import (
	"cmp"
	"math"
	"slices"
	"sort"
)

const (
	maxOffset = math.MaxInt64
	// keptSegments is how many segments stay in the manifest itself when it fills a page. They are the ones that
	// the next uploads may replace.
	keptSegments = 16
)

// editor makes the next manifest from the last. Its work follows the size of the change, not that of the history.
type editor struct {
	manifest
	load pageLoader
	// store writes a page, and returns its name.
	store func([]segment) (string, error)
	// unneeded lists the objects that the manifest no longer leads to.
	unneeded []string
	changed  bool
}

// replace removes the segments whose End is above from and at most to, and adds others whose End is in that range too.
// After an error the editor must not be used.
func (e *editor) replace(from, to int64, added ...segment) error {
	i := sort.Search(len(e.Pages), func(i int) bool { return e.Pages[i].End > from })
	j := sort.Search(len(e.Pages), func(i int) bool { return e.Pages[i].End >= to })
	reachesOwn := j == len(e.Pages)
	// The page that may go on beyond the range is rewritten too, unless it is full and loses nothing.
	if !reachesOwn && (e.Pages[j].Base < to || len(added) > 0 && e.Pages[j].Count < pageSegments) {
		j++
	}
	var segments []segment
	for _, p := range e.Pages[i:max(i, j)] {
		listed, err := e.load(p)
		if err != nil {
			return err
		}
		segments = append(segments, listed...)
	}
	if reachesOwn {
		segments = append(segments, e.Segments...)
	}
	before := len(segments)
	segments = slices.DeleteFunc(segments, func(s segment) bool {
		removed := from < s.End && s.End <= to
		if removed && !slices.ContainsFunc(added, func(other segment) bool { return other.Name == s.Name }) {
			e.unneeded = append(e.unneeded, s.Name)
		}
		return removed
	})
	if len(segments) == before && len(added) == 0 {
		return nil
	}
	segments = append(segments, added...)
	slices.SortFunc(segments, func(a, b segment) int { return cmp.Compare(a.End, b.End) })
	if reachesOwn {
		paged := max(0, len(segments)-keptSegments) / pageSegments * pageSegments
		segments, e.Segments = segments[:paged], segments[paged:]
	}
	e.changed = true
	return e.replacePages(i, max(i, j), segments)
}

func (e *editor) replacePages(i, j int, segments []segment) error {
	var pages []page
	// A page that is not full comes first, where retention and inherited segments change the list.
	for len(segments) > 0 {
		count := (len(segments)-1)%pageSegments + 1
		name, err := e.store(segments[:count:count])
		if err != nil {
			return err
		}
		pages, segments = append(pages, summarize(name, segments[:count])), segments[count:]
	}
	for _, p := range e.Pages[i:j] {
		e.unneeded = append(e.unneeded, p.Name)
	}
	e.Pages = slices.Concat(e.Pages[:i], pages, e.Pages[j:])
	return nil
}

// cutAt removes everything from offset on. A stable segment that reaches across it keeps its object, and ends there.
func (e *editor) cutAt(offset int64) error {
	var across []segment
	_, err := e.walk(e.load, walk{from: offset, to: offset, visit: func(s segment) bool {
		s.End = offset
		across = append(across, s)
		return false
	}})
	if err != nil {
		return err
	}
	if len(across) > 0 {
		offset--
	}
	return e.replace(offset, maxOffset, across...)
}

// mergeBase returns where the last small segments begin that are worth uploading again as one, or false. Like the digits
// of a binary counter, a segment is merged once those after it are as large, so that a trickle of records makes few
// objects and each byte is uploaded only a few times. None may begin below lowest.
func (m *manifest) mergeBase(lowest, maxBytes int64) (base int64, ok bool) {
	var total int64
	count := 0
	for _, s := range slices.Backward(m.Segments) {
		if s.Tail {
			continue
		}
		if s.Base < lowest || total+s.size() > maxBytes || count > 0 && s.size() > 2*total {
			break
		}
		base, total, count = s.Base, total+s.size(), count+1
	}
	return base, count > 1
}
