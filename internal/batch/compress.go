package batch

import (
	"bytes"
	"errors"
	"io"
	"runtime"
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
		return int(zstd.EncoderLevelFromZstd(level))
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

// compress appends the compressed form of src to dst.
func compress(codec Codec, level int, dst, src []byte) ([]byte, error) {
	switch codec {
	case None:
		return append(dst, src...), nil
	case Snappy:
		return append(dst, xerial.Encode(nil, src)...), nil
	}
	effort := effortFor(codec, level)
	if codec == Zstd && effort == int(zstd.SpeedBestCompression) {
		bestZstdSlots <- struct{}{}
		defer func() { <-bestZstdSlots }()
	}
	encoder, pooled := encoders[codec][effort].Get().(streamEncoder)
	if !pooled {
		encoder = newEncoder(codec, effort)
	}
	defer encoders[codec][effort].Put(encoder)
	out := bytes.NewBuffer(dst)
	encoder.Reset(out)
	_, err := encoder.Write(src)
	err = errors.Join(err, encoder.Close())
	return out.Bytes(), err
}
