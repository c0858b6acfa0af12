package segment

import "sort"

// List is a log's segments in order of base offset. Each covers the offsets up to the base offset
// of the next, and the last is the active segment.
type List []*Segment

// Active returns the segment that takes appends.
func (l List) Active() *Segment { return l[len(l)-1] }

// IndexFor returns the index of the segment that covers offset, or 0 if offset is below them all.
func (l List) IndexFor(offset int64) int {
	return max(0, sort.Search(len(l), func(i int) bool { return l[i].base > offset })-1)
}

// For returns the segment at IndexFor.
func (l List) For(offset int64) *Segment { return l[l.IndexFor(offset)] }

// From returns the segment that covers offset and all later ones.
func (l List) From(offset int64) List { return l[l.IndexFor(offset):] }

// Infos describes each segment as it is now.
func (l List) Infos() []Info {
	infos := make([]Info, len(l))
	for i, s := range l {
		infos[i] = s.Info()
	}
	return infos
}

// Size returns the bytes of batches in all segments.
func (l List) Size() (size int64) {
	for _, s := range l {
		size += s.Info().Size
	}
	return size
}
