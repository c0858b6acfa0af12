package batch

import (
	"bytes"
	"context"
	"io"
	"runtime"
	"slices"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// defaultLevel stands for each codec's default. Any other level is in the terms of Kafka's compression.*.level.
const defaultLevel = 0

type streamEncoder interface {
	io.WriteCloser
	Reset(io.Writer)
}

// maxEffort is the highest result of effortFor.
const maxEffort = 9

// encoders keeps idle encoders by codec and effort.
var encoders [Zstd + 1][maxEffort + 1]sync.Pool

// bestZstdSlots bounds the zstd encoders of the highest effort that are in use, because each takes tens of megabytes.
var bestZstdSlots = make(chan struct{}, runtime.GOMAXPROCS(0))

// effortFor converts a level into the nearest that the codec's library has. For gzip and lz4, 0 is the default.
func effortFor(codec Codec, level int) int {
	const kafkaFastLZ4 = 9
	switch {
	case codec == Zstd && level == defaultLevel:
		return int(zstd.SpeedDefault)
	case codec == Zstd:
		// The library's efforts above this one are many times slower again, and would hold up the request for too long.
		return int(min(zstd.EncoderLevelFromZstd(level), zstd.SpeedBestCompression))
	case codec == LZ4 && level == kafkaFastLZ4:
		return 0
	}
	return min(max(level, 0), maxEffort)
}

// newEncoder ignores the libraries' errors, which are only for options that effortFor never gives.
func newEncoder(codec Codec, effort int) streamEncoder {
	switch codec {
	case Gzip:
		if effort == 0 {
			effort = gzip.DefaultCompression
		}
		w, _ := gzip.NewWriterLevel(nil, effort)
		return w
	case LZ4:
		levels := [...]lz4.CompressionLevel{lz4.Fast, lz4.Level1, lz4.Level2, lz4.Level3, lz4.Level4, lz4.Level5, lz4.Level6, lz4.Level7, lz4.Level8, lz4.Level9}
		w := lz4.NewWriter(nil)
		// This is the frame that Kafka's own clients write.
		_ = w.Apply(lz4.BlockSizeOption(lz4.Block64Kb), lz4.ChecksumOption(false), lz4.CompressionLevelOption(levels[effort]))
		return w
	default:
		w, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.EncoderLevel(effort)), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20))
		return w
	}
}

// compression says how to compress records.
type compression struct {
	codec Codec
	level int
	// cancel may be nil. Closing it ends a wait for an encoder, and the work on more than compressStep bytes.
	cancel <-chan struct{}
}

// compressStep is how many bytes are compressed between two looks at compression.cancel.
const compressStep = 1 << 20

// quick returns c with the default level, if its own is slower.
func (c compression) quick() compression {
	slowest := [...]int{Gzip: 5, Zstd: int(zstd.SpeedDefault)} // the efforts of the libraries' defaults
	if effortFor(c.codec, c.level) > slowest[c.codec] {
		c.level = defaultLevel
	}
	return c
}

// compress appends the compressed form of src to dst. If it is cancelled, the error is context.Canceled.
func (c compression) compress(dst, src []byte) ([]byte, error) {
	switch c.codec {
	case None:
		return append(dst, src...), nil
	case Snappy:
		return append(dst, xerial.Encode(nil, src)...), nil
	}
	effort := effortFor(c.codec, c.level)
	if c.codec == Zstd && effort == int(zstd.SpeedBestCompression) {
		if !takeSlot(bestZstdSlots, c.cancel) {
			return nil, context.Canceled
		}
		defer func() { <-bestZstdSlots }()
	}
	encoder, pooled := encoders[c.codec][effort].Get().(streamEncoder)
	if !pooled {
		encoder = newEncoder(c.codec, effort)
	}
	defer encoders[c.codec][effort].Put(encoder)
	out := bytes.NewBuffer(dst)
	if sized, ok := encoder.(*zstd.Encoder); ok {
		// The releases before cluster level 3 can read a large frame only if it gives its size.
		sized.ResetContentSize(out, int64(len(src)))
	} else {
		encoder.Reset(out)
	}
	for part := range slices.Chunk(src, compressStep) {
		if len(src) > compressStep && closed(c.cancel) {
			return nil, context.Canceled
		}
		if _, err := encoder.Write(part); err != nil {
			return nil, err
		}
	}
	if err := encoder.Close(); err != nil {
		return nil, err
	}
	return out.Bytes(), nil
}

func closed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
