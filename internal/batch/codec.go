package batch

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/snappy/xerial"
	"github.com/klauspost/compress/zstd"
	"github.com/pierrec/lz4/v4"
)

// Codec is a batch's compression, numbered as on the wire.
type Codec int8

// The codecs Kafka defines.
const (
	None Codec = iota
	Gzip
	Snappy
	LZ4
	Zstd
)

// codecNames are the values of compression.type.
var codecNames = [...]string{"uncompressed", "gzip", "snappy", "lz4", "zstd"}

func (c Codec) String() string {
	if c < None || c > Zstd {
		return fmt.Sprintf("codec %d", int8(c))
	}
	return codecNames[c]
}

// errBufferTooSmall means that decompression must be repeated with a larger buffer.
var errBufferTooSmall = errors.New("the output does not fit")

// errSplitBlock is errBufferTooSmall for zstd that did not say so beforehand, so that the buffer may end within a block.
// The releases before cluster level 3 take that for corruption, and may be unable to read a batch that gives this error.
var errSplitBlock = fmt.Errorf("%w: the buffer may end within a block", errBufferTooSmall)

// decoder keeps each library's state between batches: making it anew costs more than decoding.
type decoder struct {
	source bytes.Reader
	gzip   gzip.Reader
	flate  io.Reader
	lz4    *lz4.Reader
	zstd   *zstd.Decoder
}

var decoders = sync.Pool{New: func() any { return new(decoder) }}

// decode decompresses src into dst, which it never grows, and returns the part that it filled. It is for
// stored batches, so it must go on reading all that any release has accepted from a producer.
func (d *decoder) decode(codec Codec, dst, src []byte) ([]byte, error) {
	d.source.Reset(src)
	defer d.source.Reset(nil)
	switch codec {
	case Gzip:
		if err := d.gzip.Reset(&d.source); err != nil {
			return nil, err
		}
		return readAll(dst, &d.gzip)
	case Snappy:
		out, err := xerial.DecodeCapped(dst[:0], src) // takes raw blocks too
		return out, mapTooSmall(err, xerial.ErrDstTooSmall)
	case LZ4:
		if d.lz4 == nil {
			d.lz4 = lz4.NewReader(nil)
		}
		d.lz4.Reset(&d.source)
		return readAll(dst, d.lz4)
	case Zstd:
		return d.decodeZstd(dst, src)
	default:
		return nil, errors.New("no such compression exists")
	}
}

func (d *decoder) decodeZstd(dst, src []byte) (out []byte, err error) {
	if d.zstd == nil {
		// DecodeAll uses its output as the window, so a large one takes no memory.
		d.zstd, err = zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecodeAllCapLimit(true), zstd.WithDecoderMaxWindow(zstdMaxWindow))
		if err != nil {
			return nil, err
		}
	}
	out, err = d.zstd.DecodeAll(src, dst[:0])
	switch {
	case errors.Is(err, zstd.ErrDecoderSizeExceeded) && declaresMore(Zstd, src, len(dst)):
		return nil, errBufferTooSmall
	// Some versions of the library report a block that does not fit as corrupt.
	case errors.Is(err, zstd.ErrDecoderSizeExceeded), err != nil && len(dst)-len(out) < zstdMaxBlockSize:
		return nil, errSplitBlock
	}
	return out, err
}

// declaresMore reports whether src begins by saying that it holds more than size bytes. Only zstd can.
func declaresMore(codec Codec, src []byte, size int) bool {
	var header zstd.Header
	return codec == Zstd && header.Decode(src) == nil && header.HasFCS && header.FrameContentSize > uint64(size)
}

// mapTooSmall replaces a library's own error for a full buffer with errBufferTooSmall.
func mapTooSmall(err, tooSmall error) error {
	if errors.Is(err, tooSmall) {
		return errBufferTooSmall
	}
	return err
}

// readAll reads r to its end into dst. Unlike io.ReadFull, it tells a finished stream from a truncated one.
// With an error of r it returns what it has read.
func readAll(dst []byte, r io.Reader) ([]byte, error) {
	for filled := 0; filled < len(dst); {
		n, err := r.Read(dst[filled:])
		filled += n
		if err == io.EOF {
			return dst[:filled], nil
		}
		if err != nil {
			return dst[:filled], err
		}
	}
	return nil, errBufferTooSmall
}
