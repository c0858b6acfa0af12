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

// ErrTooLarge refuses a batch past MaxDecompressedBytes.
var ErrTooLarge = fmt.Errorf("the batch decompresses to more than the limit of %d MiB", MaxDecompressedBytes>>20)

// sizeClass is one size of decompression buffer. The larger the size, the fewer are in use at once, so
// that a flood of highly compressible batches queues instead of exhausting memory.
type sizeClass struct {
	size    int
	slots   chan struct{} // nil: not rationed
	buffers sync.Pool
}

var sizeClasses = [...]sizeClass{
	{size: 256 << 10},
	{size: 2 << 20, slots: make(chan struct{}, 4*runtime.GOMAXPROCS(0))},
	{size: 16 << 20, slots: make(chan struct{}, runtime.GOMAXPROCS(0))},
	{size: MaxDecompressedBytes, slots: make(chan struct{}, 1)},
}

// lease is the use of one buffer. The zero lease holds nothing.
type lease struct {
	tier   *sizeClass
	buffer *[]byte
}

// take returns the zero lease if abandoned is closed first.
func (t *sizeClass) take(cancel <-chan struct{}) lease {
	if t.slots != nil {
		select {
		case t.slots <- struct{}{}:
		case <-cancel:
			return lease{}
		}
	}
	buffer, ok := t.buffers.Get().(*[]byte)
	if !ok {
		buffer = new(make([]byte, t.size))
	}
	return lease{t, buffer}
}

func (l lease) release() {
	if l.tier == nil {
		return
	}
	l.tier.buffers.Put(l.buffer)
	if l.tier.slots != nil {
		<-l.tier.slots
	}
}

// decompress tries ever larger buffers. They grow eightfold, so the attempts together stay linear
// in the size of the output.
func decompress(codec Codec, src []byte, cancel <-chan struct{}) ([]byte, lease, error) {
	for i := range sizeClasses {
		if sizeClasses[i].size < len(src) && i < len(sizeClasses)-1 {
			continue
		}
		memory := sizeClasses[i].take(cancel)
		if memory.tier == nil {
			return nil, lease{}, context.Canceled
		}
		d := decoders.Get().(*decoder)
		out, err := d.decode(codec, *memory.buffer, src)
		decoders.Put(d)
		if err == nil {
			return out, memory, nil
		}
		memory.release()
		if !errors.Is(err, errBufferTooSmall) {
			return nil, lease{}, fmt.Errorf("%w: decompressing %s: %w", ErrBadRecords, codec, err)
		}
	}
	return nil, lease{}, ErrTooLarge
}
