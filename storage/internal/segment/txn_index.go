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

// ErrTxnIndexCorrupt means that a transaction index is missing or corrupt, and must be rebuilt.
var ErrTxnIndexCorrupt = errors.New("the transaction index is missing or corrupt")

// txnEntrySize is the size of an entry in Kafka's format: a version and four numbers.
const txnEntrySize = 2 + 4*8

// TxnIndexSummary is what a checkpoint records of a transaction index, which has no checksum of its
// own.
type TxnIndexSummary struct {
	Size     int    `cbor:"1,keyasint,omitempty"`
	Checksum uint32 `cbor:"2,keyasint,omitempty"`
	// Earliest is the lowest first offset of a transaction, and Latest the highest offset of a marker.
	Earliest int64 `cbor:"3,keyasint,omitempty"`
	Latest   int64 `cbor:"4,keyasint,omitempty"`
}

// TxnIndex lists the aborted transactions whose markers are in one segment, in marker order. A segment
// without any has no file. It is safe for concurrent use.
type TxnIndex struct {
	segment *Segment

	mu sync.Mutex
	// stored summarizes the entries in the file, and all summarizes those and the pending ones.
	all, stored TxnIndexSummary
	pending     []byte
	changed     bool
	// cached holds the file's entries until the garbage collector drops them.
	cached weak.Pointer[[]byte]
}

func (x *TxnIndex) path() string { return x.segment.pathOf(TxnIndexSuffix) }

// Add appends an entry, which reaches the file with the next Save.
func (x *TxnIndex) Add(a producers.AbortedTxn) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.add(a)
}

func (x *TxnIndex) add(a producers.AbortedTxn) {
	x.pending = append(x.pending, 0, 0)
	for _, number := range [...]int64{a.ProducerID, a.FirstOffset, a.LastOffset, a.LastStableOffset} {
		x.pending = binary.BigEndian.AppendUint64(x.pending, uint64(number))
	}
	if x.all.Size == 0 || a.FirstOffset < x.all.Earliest {
		x.all.Earliest = a.FirstOffset
	}
	x.all.Checksum = crc32.Update(x.all.Checksum, crc32.IEEETable, x.pending[len(x.pending)-txnEntrySize:])
	x.all.Size, x.all.Latest, x.changed = x.all.Size+txnEntrySize, a.LastOffset, true
}

// PendingBytes returns the size of the entries that the next Save writes.
func (x *TxnIndex) PendingBytes() int64 {
	x.mu.Lock()
	defer x.mu.Unlock()
	return int64(len(x.pending))
}

// Replace makes aborts the only entries.
func (x *TxnIndex) Replace(aborts []producers.AbortedTxn) {
	x.mu.Lock()
	defer x.mu.Unlock()
	x.changed = x.changed || x.all.Size > 0
	x.all, x.stored, x.pending = TxnIndexSummary{}, TxnIndexSummary{}, nil
	for _, a := range aborts {
		x.add(a)
	}
}

// MarkIncomplete makes the index count as corrupt, because it may lack transactions that lie between
// two offsets. It can be rebuilt once all batches of its segment can be read.
func (x *TxnIndex) MarkIncomplete(earliest, latest int64) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if x.all.Size > 0 {
		earliest = min(earliest, x.all.Earliest)
	}
	x.all = TxnIndexSummary{Size: x.all.Size + txnEntrySize, Checksum: ^x.all.Checksum, Earliest: earliest, Latest: latest}
	x.stored, x.pending, x.cached = x.all, nil, weak.Pointer[[]byte]{}
}

// Summary describes all entries, even if the file is corrupt.
func (x *TxnIndex) Summary() TxnIndexSummary {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.all
}

// Overlapping appends to found the transactions that have an offset in [from, to).
func (x *TxnIndex) Overlapping(found []producers.AbortedTxn, from, to int64) ([]producers.AbortedTxn, error) {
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

func (s TxnIndexSummary) overlaps(from, to int64) bool {
	return s.Size > 0 && s.Latest >= from && s.Earliest < to
}

func overlapping(found []producers.AbortedTxn, entries []byte, from, to int64) []producers.AbortedTxn {
	at := func(i int) producers.AbortedTxn {
		number := func(n int) int64 { return int64(binary.BigEndian.Uint64(entries[i*txnEntrySize+2+8*n:])) }
		return producers.AbortedTxn{ProducerID: number(0), FirstOffset: number(1), LastOffset: number(2), LastStableOffset: number(3)}
	}
	count := len(entries) / txnEntrySize
	for i := sort.Search(count, func(i int) bool { return at(i).LastOffset >= from }); i < count; i++ {
		a := at(i)
		if a.FirstOffset < to {
			found = append(found, a)
		}
		if a.LastStableOffset >= to {
			break
		}
	}
	return found
}

func (x *TxnIndex) load() ([]byte, error) {
	if cached := x.cached.Value(); cached != nil {
		return *cached, nil
	}
	data, err := vfs.ReadFile(x.segment.shared.Files, x.path())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	data = slices.Clip(data[:min(len(data), x.stored.Size)])
	if len(data) < x.stored.Size || crc32.ChecksumIEEE(data) != x.stored.Checksum {
		return nil, ErrTxnIndexCorrupt
	}
	x.cached = weak.Make(&data)
	return data, nil
}

// truncateTo drops the entries whose markers are at or beyond offset. A corrupt index stays corrupt.
func (x *TxnIndex) truncateTo(offset int64) error {
	all, err := x.Overlapping(nil, 0, 1<<62)
	if kept := slices.DeleteFunc(slices.Clone(all), func(a producers.AbortedTxn) bool { return a.LastOffset >= offset }); len(kept) < len(all) {
		x.Replace(kept)
	}
	if errors.Is(err, ErrTxnIndexCorrupt) {
		return nil
	}
	return err
}

// save writes what is pending, and reports whether there was any change.
func (x *TxnIndex) save() (summary TxnIndexSummary, changed bool, err error) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if !x.changed {
		return x.all, false, nil
	}
	err = vfs.With(x.segment.shared.Files, x.path(), vfs.Ensure, func(f vfs.File) error {
		_, err := f.WriteAt(x.pending, int64(x.stored.Size))
		return errors.Join(err, f.Truncate(int64(x.all.Size)))
	})
	if err == nil {
		x.stored, x.pending, x.changed, x.cached = x.all, nil, false, weak.Pointer[[]byte]{}
	}
	return x.all, true, err
}

func (x *TxnIndex) exists() bool {
	x.mu.Lock()
	defer x.mu.Unlock()
	return x.stored.Size > 0
}
