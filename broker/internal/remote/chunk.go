package remote

import (
	"context"
	"fmt"
	"hash/crc32"
	"sync"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/storage"
)

const (
	// chunkBytes is the most batches in a chunk, unless it has a single larger one.
	chunkBytes = 2 << 20
	// bufferBytes leaves room for a usual list of aborted transactions.
	bufferBytes = chunkBytes + 16<<10
)

var buffers = sync.Pool{New: func() any { return new([bufferBytes]byte) }}

// memoryFor returns the capacity of newBuffer's result.
func memoryFor(size int64) int64 {
	if size > bufferBytes/2 && size < bufferBytes {
		return bufferBytes
	}
	return size
}

func newBuffer(size int64) []byte {
	if memoryFor(size) == bufferBytes {
		return buffers.Get().(*[bufferBytes]byte)[:size]
	}
	return make([]byte, size)
}

func recycleBuffer(buffer []byte) {
	if cap(buffer) == bufferBytes {
		buffers.Put((*[bufferBytes]byte)(buffer[:bufferBytes]))
	}
}

// contents is a chunk that has been downloaded and checked.
type contents struct {
	// all is the whole chunk, of which batches is the first part.
	all, batches []byte
	aborted      []storage.AbortedRange
}

// downloadChunk returns a segment's chunk. The caller recycles its buffer.
func (s *Service) downloadChunk(ctx context.Context, at place, seg segment, index int) (contents, error) {
	store, err := s.storeOf(at.store)
	if err != nil {
		return contents{}, err
	}
	c := seg.Chunks[index]
	path, position, data := at.path(seg.Name), seg.position(index), newBuffer(c.size())
	checked, err := DownloadChecked(fmt.Sprintf("%s, at byte %d", path, position),
		func() ([]byte, error) {
			if err := waitFor(ctx, s.fetchRate, c.size()); err != nil {
				return nil, err
			}
			return data, store.ReadAt(ctx, path, data, position)
		},
		func(data []byte) (contents, error) {
			s.counters.downloaded.Add(c.size())
			return decodeChunk(c, data)
		})
	if err != nil {
		recycleBuffer(data)
	}
	return checked, err
}

// decodeChunk checks that data is the chunk that c describes, and consists of whole batches in order.
func decodeChunk(c chunk, data []byte) (contents, error) {
	if crc32.Checksum(data, frame.Castagnoli) != c.CRC {
		return contents{}, fmt.Errorf("%w: its checksum does not match", ErrDamaged)
	}
	checked := contents{all: data, batches: data[:c.BatchBytes]}
	var end int64
	for rest := checked.batches; len(rest) > 0; {
		b, after, err := batch.Next(rest)
		if err != nil || b.BaseOffset() < end || b.LastOffset() < b.BaseOffset() || b.LastOffset() >= c.End {
			return contents{}, fmt.Errorf("%w: the batch after offset %d is not valid", ErrDamaged, end-1)
		}
		rest, end = after, b.LastOffset()+1
	}
	if c.AbortedSize > 0 {
		if err := frame.Unmarshal(data[c.BatchBytes:], &checked.aborted); err != nil {
			return contents{}, fmt.Errorf("%w: %w", ErrDamaged, err)
		}
	}
	return checked, nil
}

// span is some of a chunk's batches: those from one position to another, which end at the offset next.
type span struct {
	from, to int
	next     int64
}

// locate finds the batches from the one that holds offset on, as far as they end below limit and take accepts them.
// It passes over the leading ones that skip accepts.
func (c contents) locate(offset, limit int64, skip func(batch.Batch) bool, take func(b batch.Batch, taken int) bool) (found span) {
	for found.to < len(c.batches) {
		b := batch.Batch(c.batches[found.to:])
		switch {
		case b.LastOffset() >= limit:
			return found
		case found.from == found.to && (b.LastOffset() < offset || skip != nil && skip(b)):
			found.from += b.Size()
		case take != nil && !take(b, found.to-found.from):
			return found
		default:
			found.next = b.LastOffset() + 1
		}
		found.to += b.Size()
	}
	return found
}
