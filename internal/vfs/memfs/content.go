package memfs

import (
	"bytes"
	"slices"
)

const pageSize = 4096

var zeroPage [pageSize]byte

// content is the bytes of a file. Copies share their pages until one is written, and zeros take no memory, so
// that a crash or a preallocated file costs little.
type content struct {
	size  int
	pages []page
}

// page is the start of a block of the file. The rest of the block is zeros.
type page struct {
	data   []byte
	shared bool
}

func (c *content) clone() content {
	for i := range c.pages {
		c.pages[i].shared = true
	}
	return content{c.size, slices.Clone(c.pages)}
}

func (c *content) readAt(dst []byte, at int) (n int) {
	for end := min(at+len(dst), c.size); at < end; {
		part, data := dst[n:n+min(end-at, pageSize-at%pageSize)], c.pages[at/pageSize].data
		clear(part[copy(part, data[min(at%pageSize, len(data)):]):])
		n, at = n+len(part), at+len(part)
	}
	return n
}

func (c *content) writeAt(data []byte, at int) {
	c.resize(max(c.size, at+len(data)))
	for len(data) > 0 {
		p, within := &c.pages[at/pageSize], at%pageSize
		part := data[:min(len(data), pageSize-within)]
		if within < len(p.data) || !isZero(part) {
			if p.shared {
				*p = page{data: slices.Clone(p.data)}
			}
			p.data = append(p.data, zeroPage[:max(0, within+len(part)-len(p.data))]...)
			copy(p.data[within:], part)
		}
		data, at = data[len(part):], at+len(part)
	}
}

func (c *content) resize(size int) {
	count := (size + pageSize - 1) / pageSize
	c.size, c.pages = size, append(c.pages, make([]page, max(0, count-len(c.pages)))...)[:count]
	if rest := size % pageSize; rest > 0 {
		last := &c.pages[count-1]
		last.data = last.data[:min(rest, len(last.data))]
	}
}

func isZero(data []byte) bool {
	for part := range slices.Chunk(data, pageSize) {
		if !bytes.Equal(part, zeroPage[:len(part)]) {
			return false
		}
	}
	return true
}

// zeros is kept in place of the data of a write of zeros. Nothing changes it.
var zeros [1 << 20]byte

// keep returns a copy of data that must not be changed.
func keep(data []byte) []byte {
	if len(data) <= len(zeros) && isZero(data) {
		return zeros[:len(data)]
	}
	return slices.Clone(data)
}
