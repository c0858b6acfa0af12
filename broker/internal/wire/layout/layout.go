// Package layout says how much memory a request would decode to, without decoding it. The codec
// allocates an array as soon as it has read the length, and an element that takes one byte on the
// wire may take a hundred in memory.
package layout

import (
	"github.com/twmb/franz-go/pkg/kbin"
)

const (
	// minElementBytes stands for an element's share of the response, where the element itself is smaller.
	minElementBytes = 48
	// tagBytes is a map with one tagged field in it.
	tagBytes = 384
	// perTaggedByte is for a tagged field that is a structure, with tagged fields of its own.
	perTaggedByte = 64
	// MaxExpansion bounds what one byte of a request can decode to.
	MaxExpansion = 256
)

type form int8

const (
	fixed     form = iota // size bytes
	text                  // a string, which is copied
	blob                  // bytes, which stay in the frame
	array                 // of element, each taking size bytes of memory
	structure             // the fields, and in flexible versions then the tagged ones
)

type field struct {
	form    form
	size    int
	element *field
	fields  []field
}

// Layout is one version of one request.
type Layout struct {
	body     field
	flexible bool
}

// Measure stops once the size passes limit. A body is whole if no field runs past its end.
func (l *Layout) Measure(body []byte, limit int64) (size int64, elements int, whole bool) {
	w := scanner{Reader: kbin.Reader{Src: body}, flexible: l.flexible, limit: limit}
	w.skip(&l.body)
	return w.size, w.elements, w.Ok()
}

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
			s.Span(count) // which fails, as the codec would
			return
		}
		s.elements += count
		for s.size += int64(count) * int64(max(f.size, minElementBytes)); count > 0 && s.canContinue(); count-- {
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

// length is 0 for null.
func (s *scanner) length(of form) int {
	switch {
	case s.flexible:
		return max(0, int(s.Uvarint())-1)
	case of == text:
		return max(0, int(s.Int16()))
	}
	return max(0, int(s.Int32()))
}
