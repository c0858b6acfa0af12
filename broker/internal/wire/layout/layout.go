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

// Measurement describes a request's body.
type Measurement struct {
	// Size is the memory that the body would decode to.
	Size int64
	// Elements counts the elements of all arrays.
	Elements int
	// LongestString is in bytes. It leaves out the strings in tagged fields.
	LongestString int
	// Whole means that no field runs past the body's end.
	Whole bool
}

// Measure goes through a body, and stops once the size passes limit.
func (l *Layout) Measure(body []byte, limit int64) Measurement {
	w := scanner{Reader: kbin.Reader{Src: body}, flexible: l.flexible, limit: limit}
	w.skip(&l.body)
	return Measurement{Size: w.size, Elements: w.elements, LongestString: w.longestString, Whole: w.Ok()}
}

// scanner skips over a body and adds up what it would decode to.
type scanner struct {
	kbin.Reader
	flexible      bool
	size, limit   int64
	elements      int
	longestString int
}

func (s *scanner) canContinue() bool { return s.Ok() && s.size <= s.limit }

func (s *scanner) skip(f *field) {
	switch f.form {
	case fixed:
		s.Span(f.size)
	case text:
		length := len(s.Span(s.length(f.form)))
		s.size, s.longestString = s.size+int64(length), max(s.longestString, length)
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
