package batch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"testing"

	"github.com/pierrec/lz4/v4"
	"github.com/stretchr/testify/require"
)

func TestLZ4ChecksumsAgreeWithTheLibrary(t *testing.T) {
	data := make([]byte, 100)
	_, _ = rand.NewChaCha8([32]byte{}).Read(data)
	for size := range len(data) {
		var frame bytes.Buffer
		w := lz4.NewWriter(&frame)
		_, err := w.Write(data[:size])
		require.NoError(t, errors.Join(err, w.Close()))
		require.Equal(t, binary.LittleEndian.Uint32(frame.Bytes()[frame.Len()-4:]), xxh32(data[:size]), "%d bytes", size)
	}
}

// randomLZ4Block returns a block that may end in any way, and the size to which it decompresses.
func randomLZ4Block(random *rand.Rand) (block []byte, size int) {
	extend := func(length int) {
		if length >= 15 {
			block = append(append(block, bytes.Repeat([]byte{255}, (length-15)/255)...), byte((length-15)%255))
		}
	}
	lengths := []int{0, 0, 1, 2, 3, 4, 5, 6, 7, 8, 15, 16, 15 + 255, 15 + 254, 600}
	for left := 1 + random.IntN(4); left > 0; left-- {
		literals, match := lengths[random.IntN(len(lengths))], lengths[random.IntN(len(lengths))]
		if size == 0 {
			literals++
		}
		token := len(block)
		block = append(block, byte(min(literals, 15)<<4))
		extend(literals)
		for range literals {
			block = append(block, []byte{0, 1, 0x10, 0x40, 255, 'a'}[random.IntN(6)])
		}
		if size += literals; left > 1 || random.IntN(4) == 0 {
			block[token] |= byte(min(match, 15))
			block = binary.LittleEndian.AppendUint16(block, uint16(1+random.IntN(size)))
			extend(match)
			size += lz4MinMatch + match
		}
	}
	return block, size
}

func TestAnLZ4BlockIsJudgedAsIfItWereAlwaysMeasured(t *testing.T) {
	random, dst, refused := rand.New(rand.NewPCG(1, 2)), make([]byte, 8<<10), 0
	const blocks = 50_000
	for range blocks {
		block, size := randomLZ4Block(random)
		maxSize := size + random.IntN(10)
		wantSize, want := measureLZ4Block(block, maxSize)
		if gotSize, got := decodeLZ4Block(dst, block, maxSize); gotSize != wantSize || !errors.Is(got, want) {
			t.Fatalf("block %x within %d bytes gives %d and %v, not %d and %v", block, maxSize, gotSize, got, wantSize, want)
		}
		if want != nil {
			refused++
		}
	}
	require.InDelta(t, blocks/2, refused, blocks/4, "both outcomes are common")
}

func TestAnLZ4MatchWithTheOffsetZeroIsRefused(t *testing.T) {
	_, err := decodeLZ4Block(make([]byte, 100), []byte("\x10a\x00\x00\x10b"), 100)
	require.ErrorIs(t, err, errLZ4Block)
}
