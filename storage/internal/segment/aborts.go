package segment

import (
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io/fs"
	"slices"
	"sort"
	"sync"
	"weak"

	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/storage/internal/producers"
)

// ErrAbortsLost means that a transaction index is missing or damaged, and must be rebuilt.
var ErrAbortsLost = errors.New("the transaction index is missing or damaged")

// abortSize is that of an entry in Kafka's format: a version and four numbers.
const abortSize = 2 + 4*8

// AbortSummary vouches for a transaction index, which has no checksum of its own.
type AbortSummary struct {
	Size     int    `cbor:"1,keyasint,omitempty"`
	Checksum uint32 `cbor:"2,keyasint,omitempty"`
	// Earliest is the lowest first offset, and Latest the highest marker.
	Earliest int64 `cbor:"3,keyasint,omitempty"`
	Latest   int64 `cbor:"4,keyasint,omitempty"`
}

// AbortIndex lists the aborted transactions whose markers are in one segment, in that order. A
// segment without any has no file. It is safe for concurrent use.
type AbortIndex struct {
	files vfs.FS
	path  string

	mu sync.Mutex
	// all covers the entries that stored describes, which are in the file, and then pending.
	all, stored AbortSummary
	pending     []byte
	changed     bool
	// cached holds the stored entries for as long as the collector sees no reason to drop them.
	cached weak.Pointer[[]byte]
}

// Add appends an entry, which reaches the file with the next Save.
func (x *AbortIndex) Add(a producers.Abort) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.add(a)
}

func (x *AbortIndex) add(a producers.Abort) {
	x.pending = append(x.pending, 0, 0)
	for _, number := range [...]int64{a.ProducerID, a.First, a.Last, a.Stable} {
		x.pending = binary.BigEndian.AppendUint64(x.pending, uint64(number))
	}
	if x.all.Size == 0 || a.First < x.all.Earliest {
		x.all.Earliest = a.First
	}
	x.all.Checksum = crc32.Update(x.all.Checksum, crc32.IEEETable, x.pending[len(x.pending)-abortSize:])
	x.all.Size, x.all.Latest, x.changed = x.all.Size+abortSize, a.Last, true
}

// Replace makes aborts the only entries.
func (x *AbortIndex) Replace(aborts []producers.Abort) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.changed = x.changed || x.all.Size > 0
	x.all, x.stored, x.pending = AbortSummary{}, AbortSummary{}, nil
	for _, a := range aborts {
		x.add(a)
	}
}

// Overlapping appends to found the transactions that have an offset from from and below to.
func (x *AbortIndex) Overlapping(found []producers.Abort, from, to int64) ([]producers.Abort, error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.stored.overlaps(from, to) {
		stored, err := x.load()
		if err != nil {
			return nil, err
		}
		found = overlapping(found, stored, from, to)
	}
	return overlapping(found, x.pending, from, to), nil
}

func (s AbortSummary) overlaps(from, to int64) bool {
	return s.Size > 0 && s.Latest >= from && s.Earliest < to
}

func overlapping(found []producers.Abort, entries []byte, from, to int64) []producers.Abort {
	at := func(i int) producers.Abort {
		number := func(n int) int64 { return int64(binary.BigEndian.Uint64(entries[i*abortSize+2+8*n:])) }
		return producers.Abort{ProducerID: number(0), First: number(1), Last: number(2), Stable: number(3)}
	}
	count := len(entries) / abortSize
	for i := sort.Search(count, func(i int) bool { return at(i).Last >= from }); i < count; i++ {
		a := at(i)
		if a.First < to {
			found = append(found, a)
		}
		if a.Stable >= to {
			break
		}
	}
	return found
}

func (x *AbortIndex) load() ([]byte, error) {
	if cached := x.cached.Value(); cached != nil {
		return *cached, nil
	}
	data, err := vfs.ReadFile(x.files, x.path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	data = slices.Clip(data[:min(len(data), x.stored.Size)])
	if len(data) < x.stored.Size || crc32.ChecksumIEEE(data) != x.stored.Checksum {
		return nil, ErrAbortsLost
	}
	x.cached = weak.Make(&data)
	return data, nil
}

// cut drops the entries whose markers are at or past offset. A lost index stays lost.
func (x *AbortIndex) cut(offset int64) error {
	all, err := x.Overlapping(nil, 0, 1<<62)
	if kept := slices.DeleteFunc(slices.Clone(all), func(a producers.Abort) bool { return a.Last >= offset }); len(kept) < len(all) {
		x.Replace(kept)
	}
	if errors.Is(err, ErrAbortsLost) {
		return nil
	}
	return err
}

// save writes what is pending, and reports whether there was any change.
func (x *AbortIndex) save() (summary AbortSummary, changed bool, err error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if !x.changed {
		return x.all, false, nil
	}
	err = vfs.With(x.files, x.path, vfs.Ensure, func(f vfs.File) error {
		_, err := f.WriteAt(x.pending, int64(x.stored.Size))
		return errors.Join(err, f.Truncate(int64(x.all.Size)))
	})
	if err == nil {
		x.stored, x.pending, x.changed, x.cached = x.all, nil, false, weak.Pointer[[]byte]{}
	}
	return x.all, true, err
}

func (x *AbortIndex) exists() bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.stored.Size > 0
}
