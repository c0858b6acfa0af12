// Package layout says how much memory a request would decode to, without decoding it. The codec
// allocates an array as soon as it has read the length, and an element that takes one byte on the
// wire may take a hundred in memory.
package layout

import (
	"github.com/twmb/franz-go/pkg/kbin"
)

const (
	// leastElement stands for an element's share of the response, where the element itself is smaller.
	leastElement = 48
	// tagBytes is a map with one tagged field in it.
	tagBytes = 384
	// perTaggedByte is for a tagged field that is a structure, with tagged fields of its own.
	perTaggedByte = 64
	// MostPerByte bounds what one byte of a request can decode to.
	MostPerByte = 256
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
	w := walk{Reader: kbin.Reader{Src: body}, flexible: l.flexible, limit: limit}
	w.over(&l.body)
	return w.size, w.elements, w.Ok()
}

type walk struct {
	kbin.Reader
	flexible    bool
	size, limit int64
	elements    int
}

func (w *walk) goesOn() bool { return w.Ok() && w.size <= w.limit }

func (w *walk) over(f *field) {
	switch f.form {
	case fixed:
		w.Span(f.size)
	case text:
		w.size += int64(len(w.Span(w.length(f.form))))
	case blob:
		w.Span(w.length(f.form))
	case array:
		count := w.length(f.form)
		if count > len(w.Src) {
			w.Span(count) // which fails, as the codec would
			return
		}
		w.elements += count
		for w.size += int64(count) * int64(max(f.size, leastElement)); count > 0 && w.goesOn(); count-- {
			w.over(f.element)
		}
	case structure:
		for i := range f.fields {
			w.over(&f.fields[i])
		}
		if w.flexible {
			w.overTags()
		}
	}
}

func (w *walk) overTags() {
	for count := w.Uvarint(); count > 0 && w.goesOn(); count-- {
		w.Uvarint()
		w.size += tagBytes + perTaggedByte*int64(len(w.Span(int(w.Uvarint()))))
	}
}

// length is 0 for null.
func (w *walk) length(of form) int {
	switch {
	case w.flexible:
		return max(0, int(w.Uvarint())-1)
	case of == text:
		return max(0, int(w.Int16()))
	}
	return max(0, int(w.Int32()))
}
