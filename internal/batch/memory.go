package batch

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"sync"
)

// MaxDecompressedBytes bounds the records of one compressed batch.
const MaxDecompressedBytes = 128 << 20

// ErrTooLarge is the error for a batch that decompresses to more than MaxDecompressedBytes.
var ErrTooLarge = fmt.Errorf("the batch decompresses to more than the limit of %d MiB", MaxDecompressedBytes>>20)

// bufferSizes are the size classes of decompression buffers, and bufferPools holds the idle buffers of each.
var (
	bufferSizes = [...]int{256 << 10, 2 << 20, 16 << 20, MaxDecompressedBytes}
	bufferPools [len(bufferSizes)]sync.Pool
)

// MemoryLimit bounds the decompression buffers that one broker has in use. The larger the size class,
// the fewer buffers are allowed, so that a flood of highly compressible batches queues instead of
// exhausting memory. It is safe for concurrent use. A nil MemoryLimit bounds nothing.
type MemoryLimit struct {
	// slots has a token for each buffer in use, by size class. The smallest class is not limited.
	slots [len(bufferSizes)]chan struct{}
}

// NewMemoryLimit returns a limit that is in proportion to the number of cores.
func NewMemoryLimit() *MemoryLimit {
	cores := runtime.GOMAXPROCS(0)
	return &MemoryLimit{slots: [...]chan struct{}{nil, make(chan struct{}, 4*cores), make(chan struct{}, cores), make(chan struct{}, 1)}}
}

// A Meter bounds the work of decompressing. A batch may take several attempts, each with a larger buffer.
type Meter interface {
	// BeforeDecompressing precedes an attempt that could yield most bytes, and returns how many it may. If those
	// are fewer and too few, it is asked again. It may wait, and its error refuses the batch.
	BeforeDecompressing(most int) (allowed int, err error)
	// AfterDecompressing follows each attempt. One that failed counts as all that it was allowed.
	AfterDecompressing(bytes int)
}

type unmetered struct{}

func (unmetered) BeforeDecompressing(most int) (int, error) { return most, nil }
func (unmetered) AfterDecompressing(int)                    {}

// lease is the use of one buffer. The zero lease holds nothing.
type lease struct {
	class  int
	buffer *[]byte
	slots  chan struct{} // nil if the buffer counts against no limit
}

// acquire takes a buffer of a size class. It reports false if it has to wait and cancel is closed.
func (l *MemoryLimit) acquire(class int, cancel <-chan struct{}) (lease, bool) {
	taken := lease{class: class}
	if l != nil && l.slots[class] != nil {
		if taken.slots = l.slots[class]; !takeSlot(taken.slots, cancel) {
			return lease{}, false
		}
	}
	if taken.buffer, _ = bufferPools[class].Get().(*[]byte); taken.buffer == nil {
		taken.buffer = new(make([]byte, bufferSizes[class]))
	}
	return taken, true
}

// takeSlot puts a token in slots. It reports false if it has to wait and cancel is closed.
func takeSlot(slots chan<- struct{}, cancel <-chan struct{}) bool {
	select {
	case slots <- struct{}{}: // A free slot wins over a cancellation.
		return true
	default:
	}
	select {
	case slots <- struct{}{}:
		return true
	case <-cancel:
		return false
	}
}

// largest reports whether the buffer is of the class of which a broker has only one.
func (l lease) largest() bool { return l.class == len(bufferSizes)-1 }

func (l lease) release() {
	if l.buffer != nil {
		bufferPools[l.class].Put(l.buffer)
	}
	if l.slots != nil {
		<-l.slots
	}
}

// decompress replaces the iterator's data with its contents, which are valid until the iterator is
// released. The size is not known beforehand, so it tries ever larger buffers. They grow eightfold, which
// keeps the attempts together linear in the size of the output.
func (c *recordIterator) decompress(codec Codec, limit *MemoryLimit, cancel <-chan struct{}, meter Meter) error {
	if meter == nil {
		meter = unmetered{}
	}
	src, attempted := c.data, false
	for class := 0; class < len(bufferSizes); {
		size := bufferSizes[class]
		// One attempt is made whatever a frame declares, which finds the faults in its framing.
		if size < len(src) && size < MaxDecompressedBytes || attempted && declaresMore(codec, src, size) {
			class++
			continue
		}
		allowed, err := meter.BeforeDecompressing(size)
		if c.refused = err != nil; c.refused {
			return err
		}
		memory, acquired := limit.acquire(class, cancel)
		if !acquired {
			meter.AfterDecompressing(0)
			return context.Canceled
		}
		d, dst := decoders.Get().(*decoder), (*memory.buffer)[:allowed:allowed]
		if c.origin == produced {
			c.data, c.irregular, err = d.decodeProduced(codec, dst, src)
		} else {
			c.data, err = d.decode(codec, dst, src)
		}
		decoders.Put(d)
		if err == nil {
			meter.AfterDecompressing(len(c.data))
			c.memory = memory
			return nil
		}
		meter.AfterDecompressing(allowed)
		attempted = true
		memory.release()
		if !errors.Is(err, errBufferTooSmall) {
			return fmt.Errorf("%w: decompressing %s: %w", ErrBadRecords, codec, err)
		}
		if allowed == size {
			c.splitBlock = c.splitBlock || errors.Is(err, errSplitBlock)
			class++
		}
	}
	return ErrTooLarge
}
