package metadata

import (
	"bytes"
	"cmp"

	"github.com/klauspost/compress/zstd"

	"github.com/ikada-io/ikada/internal/frame"
)

// These bound the results that an Image remembers. The oldest go first. Every broker must forget the same
// ones, so the limits cannot change within a cluster level.
const (
	maxAdminResults     = 4096
	maxAdminResultBytes = 4 << 20
)

// maxAdminResultBodyBytes limits the Body that the controller writes, so that one request neither makes a
// large Raft entry nor displaces all other results.
const maxAdminResultBodyBytes = 256 << 10

// AdminResult is the controller's answer to an admin request that changed the metadata. It is committed
// together with the changes, so that a broker that never got the answer and repeats the request gets the
// same one from any controller, and the request takes effect only once.
type AdminResult struct {
	// Request is the random ID that the forwarding broker gave the request.
	Request uint64 `cbor:"1,keyasint"`
	// Body is the encoded answer, compressed as one zstd frame. It is empty if that would be too large.
	Body []byte `cbor:"2,keyasint"`
}

// NewAdminResult returns the result of a request. It leaves the answer out if that is too large.
func NewAdminResult(request uint64, answer []byte) *AdminResult {
	result := &AdminResult{Request: request}
	// The library fails only for options that are not valid.
	encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(64<<10), zstd.WithZeroFrames(true))
	if body := encoder.EncodeAll(answer, nil); len(body) <= maxAdminResultBodyBytes {
		result.Body = bytes.Clone(body) // The encoder's buffer is as large as the answer.
	}
	return result
}

// Answer returns the encoded answer, or false if the result holds none.
func (r *AdminResult) Answer() ([]byte, bool) {
	if len(r.Body) == 0 {
		return nil, false
	}
	decoder, _ := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(frame.MaxBytes))
	defer decoder.Close()
	answer, err := decoder.DecodeAll(r.Body, nil)
	return answer, err == nil
}

// adminResults holds the latest results, numbered from oldest to next-1 in the order of their arrival.
type adminResults struct {
	inOrder      table[uint64, AdminResult]
	byRequest    table[uint64, AdminResult]
	oldest, next uint64
	bytes        int
}

func newAdminResults() adminResults {
	return adminResults{inOrder: newTable[uint64, AdminResult](cmp.Compare), byRequest: newTable[uint64, AdminResult](cmp.Compare)}
}

func (r adminResults) fork() adminResults {
	r.inOrder, r.byRequest = r.inOrder.fork(), r.byRequest.fork()
	return r
}

func (r *adminResults) add(result *AdminResult) {
	r.inOrder.set(r.next, result)
	r.byRequest.set(result.Request, result)
	r.next, r.bytes = r.next+1, r.bytes+len(result.Body)
	for r.next-r.oldest > maxAdminResults || r.bytes > maxAdminResultBytes {
		forgotten := r.inOrder.get(r.oldest)
		r.inOrder.remove(r.oldest)
		r.byRequest.remove(forgotten.Request)
		r.oldest, r.bytes = r.oldest+1, r.bytes-len(forgotten.Body)
	}
}

// AdminResult finds the result of a recent admin request that changed the metadata.
func (m *Image) AdminResult(request uint64) *AdminResult { return m.results.byRequest.get(request) }
