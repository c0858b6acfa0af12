package batch

import (
	"bytes"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"

	"github.com/klauspost/compress/flate"
)

// These are the parts of a gzip member (RFC 1952).
const (
	gzipMagic       = "\x1f\x8b\x08"
	gzipHeaderSize  = 10
	gzipTrailerSize = 8

	gzipHasHeaderChecksum = 0x02
	gzipHasExtra          = 0x04
	gzipHasName           = 0x08
	gzipHasComment        = 0x10
	gzipReservedFlags     = 0xe0

	// gzipLongestText is the longest name or comment that Go's gzip readers take.
	gzipLongestText = 511
	// gzipLongestIgnored is the most bytes after a member that Java 17 ignores, whatever they are.
	gzipLongestIgnored = 18
)

// decodeProducedGzip reads one or more members. Like Java, it ignores whatever follows a member and
// is too short to be another, or does not begin with a valid header.
func (d *decoder) decodeProducedGzip(dst, src []byte) (out []byte, irregular bool, err error) {
	defer d.source.Reset(nil)
	filled := 0
	for first := true; first || len(src) > 0; first = false {
		body, unusual, valid := skipGzipHeader(src)
		if !valid && first {
			return nil, false, errors.New("the header is invalid")
		} else if !valid || !first && len(src) <= gzipLongestIgnored {
			return dst[:filled], true, nil
		}
		var member []byte
		if member, src, err = d.inflateMember(dst[filled:], body); err != nil {
			return nil, false, err
		}
		filled += len(member)
		// Java calls itself to pass each empty member, so thousands of them overflow a consumer's stack.
		irregular = irregular || unusual || len(member) == 0
	}
	return dst[:filled], irregular, nil
}

// skipGzipHeader returns what follows the header at the start of src. An unusual header is one that
// Java reads and Go does not.
func skipGzipHeader(src []byte) (body []byte, unusual, valid bool) {
	if len(src) < gzipHeaderSize || !bytes.HasPrefix(src, []byte(gzipMagic)) {
		return nil, false, false
	}
	flags, body := src[len(gzipMagic)], src[gzipHeaderSize:]
	unusual = flags&gzipReservedFlags != 0
	if flags&gzipHasExtra != 0 {
		if len(body) < 2 || len(body)-2 < int(binary.LittleEndian.Uint16(body)) {
			return nil, false, false
		}
		body = body[2+int(binary.LittleEndian.Uint16(body)):]
	}
	for _, flag := range [...]byte{gzipHasName, gzipHasComment} {
		if flags&flag != 0 {
			text, rest, ended := bytes.Cut(body, []byte{0})
			if !ended {
				return nil, false, false
			}
			body, unusual = rest, unusual || len(text) > gzipLongestText
		}
	}
	if flags&gzipHasHeaderChecksum != 0 {
		if len(body) < 2 || binary.LittleEndian.Uint16(body) != uint16(crc32.ChecksumIEEE(src[:len(src)-len(body)])) {
			return nil, false, false
		}
		body = body[2:]
	}
	return body, unusual, true
}

// inflateMember decompresses the body of a member into dst, checks its trailer, and returns what follows that.
func (d *decoder) inflateMember(dst, body []byte) (member, rest []byte, err error) {
	d.source.Reset(body)
	if d.flate == nil {
		d.flate = flate.NewReader(&d.source)
	} else if err := d.flate.(flate.Resetter).Reset(&d.source, nil); err != nil {
		return nil, nil, err
	}
	if member, err = readAll(dst, d.flate); err != nil {
		return nil, nil, err
	}
	trailer := body[len(body)-d.source.Len():]
	if len(trailer) < gzipTrailerSize {
		return nil, nil, io.ErrUnexpectedEOF
	}
	if binary.LittleEndian.Uint32(trailer) != crc32.ChecksumIEEE(member) || binary.LittleEndian.Uint32(trailer[4:]) != uint32(len(member)) {
		return nil, nil, errors.New("a member's checksum or size is wrong")
	}
	return member, trailer[gzipTrailerSize:], nil
}
