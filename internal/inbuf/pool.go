package inbuf

import (
	"math/bits"
	"sync"
)

// Buffer sizes are powers of two between these bounds. Larger buffers are rare, and are not pooled.
const (
	smallestPooledBits = 12
	largestPooledBits  = 24
)

var pools [largestPooledBits + 1]sync.Pool

// capacityFor returns the length of the buffer that getBuffer returns for size.
func capacityFor(size int) int {
	if size > 1<<largestPooledBits {
		return size
	}
	return 1 << max(bits.Len(uint(size-1)), smallestPooledBits)
}

func getBuffer(size int) *[]byte {
	class := bits.Len(uint(capacityFor(size) - 1))
	if class > largestPooledBits {
		return new(make([]byte, size))
	}
	if buffer, ok := pools[class].Get().(*[]byte); ok {
		return buffer
	}
	return new(make([]byte, 1<<class))
}

func putBuffer(buffer *[]byte) {
	if class := bits.Len(uint(len(*buffer) - 1)); class <= largestPooledBits {
		pools[class].Put(buffer)
	}
}
