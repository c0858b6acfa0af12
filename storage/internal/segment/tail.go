package segment

import (
	"slices"
	"sort"

	"github.com/ikada-io/ikada/internal/batch"
)

// tailLength is how many batches a reader may lag behind and still be located without the disk.
const tailLength = 1024

// Tail holds the boundaries of the newest batches of the active segment. The zero Tail is empty.
type Tail struct{ cursors []Cursor }

// Add accounts for a batch appended at a cursor.
func (t *Tail) Add(at Cursor, b batch.Batch) {
	if b.Count() == 0 {
		t.Clear() // Only Segment.Locate applies the rule about empty batches.
		return
	}
	switch len(t.cursors) {
	case 0:
		t.cursors = append(t.cursors, at)
	case tailLength:
		t.cursors = slices.Delete(t.cursors, 0, tailLength/4)
	}
	t.cursors = append(t.cursors, Cursor{at.Position + int64(b.Size()), b.LastOffset() + 1})
}

// Clear forgets the batches and keeps the memory.
func (t *Tail) Clear() { t.cursors = t.cursors[:0] }

// Locate is Segment.Locate, if the tail reaches back to the query's offset.
func (t *Tail) Locate(q Query) (extent Extent, found bool) {
	first := sort.Search(len(t.cursors), func(i int) bool { return t.cursors[i].Offset > q.Offset })
	if first == 0 || first == len(t.cursors) {
		return Extent{}, false
	}
	from, ends := t.cursors[first-1].Position, t.cursors[first:]
	count := sort.Search(len(ends), func(i int) bool {
		return ends[i].Offset > q.Limit || ends[i].Position-from > q.MaxBytes && (i > 0 || !q.AtLeastOne)
	})
	if count == 0 {
		return Extent{}, true
	}
	return Extent{from, ends[count-1].Position, ends[count-1].Offset}, true
}
