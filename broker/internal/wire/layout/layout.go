// Package layout says how much memory a request would decode to, without decoding it. The codec
// allocates an array as soon as it has read the length, and an element that takes one byte on the
// wire may take a hundred in memory.
package layout

import (
	"github.com/twmb/franz-go/pkg/kbin"
)

const (
	// minElementBytes is the least that an array element counts for, since it also gets a part of the response.
	minElementBytes = 48
	// tagBytes is what one tagged field counts for: the size of a map with one entry.
	tagBytes = 384
	// perTaggedByte is what each byte of a tagged field counts for, as it may hold structures with their own tags.
	perTaggedByte = 64
	// MaxExpansion is the most memory that one byte of a request can decode to.
	MaxExpansion = 256
)

// form is the way in which a field is encoded.
type form int8

const (
	fixed     form = iota // size bytes
	text                  // a string, which is copied
	blob                  // bytes, which stay in the frame
	array                 // of element, each taking size bytes of memory
	nullable              // a byte that is -1 for null, or else is followed by element
	structure             // the fields, and in flexible versions then the tagged ones
)

// field describes one field of a request. Its form says which of the other members apply.
type field struct {
	form    form
	size    int
	element *field
	fields  []field
}

// Layout describes the encoding of one version of one request.
type Layout struct {
	body     field
	flexible bool
}

// Measure returns the memory that body would decode to, and the number of its array elements. It stops
// once the size passes limit. The body is whole if no field runs past its end.
func (l *Layout) Measure(body []byte, limit int64) (size int64, elements int, whole bool) {
	w := scanner{Reader: kbin.Reader{Src: body}, flexible: l.flexible, limit: limit}
	w.skip(&l.body)
	return w.size, w.elements, w.Ok()
}

// scanner skips over a body and adds up what it would decode to.
type scanner struct {
	kbin.Reader
	flexible    bool
	size, limit int64
	elements    int
}

func (s *scanner) canContinue() bool { return s.Ok() && s.size <= s.limit }

func (s *scanner) skip(f *field) {
	switch f.form {
	case fixed:
		s.Span(f.size)
	case text:
		s.size += int64(len(s.Span(s.length(f.form))))
	case blob:
		s.Span(s.length(f.form))
	case array:
		count := s.length(f.form)
		if count > len(s.Src) {
			s.Span(count) // This fails, as decoding would.
			return
		}
		s.elements += count
		for s.size += int64(count) * int64(max(f.size, minElementBytes)); count > 0 && s.canContinue(); count-- {
			s.skip(f.element)
		}
	case nullable:
		if s.Int8() != -1 {
			s.skip(f.element)
		}
	case structure:
		for i := range f.fields {
			s.skip(&f.fields[i])
		}
		if s.flexible {
			s.skipTags()
		}
	}
}

func (s *scanner) skipTags() {
	for count := s.Uvarint(); count > 0 && s.canContinue(); count-- {
		s.Uvarint()
		s.size += tagBytes + perTaggedByte*int64(len(s.Span(int(s.Uvarint()))))
	}
}

// length reads the length that precedes a string, bytes or an array. Null counts as 0.
func (s *scanner) length(of form) int {
	switch {
	case s.flexible:
		return max(0, int(s.Uvarint())-1)
	case of == text:
		return max(0, int(s.Int16()))
	}
	return max(0, int(s.Int32()))
}
