package wire

import (
	"encoding/binary"
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/zerocopy"
)

// responseHeader is what a response needs to know of its request.
type responseHeader struct {
	correlationID int32
	flexible      bool
}

// begin appends the start of a frame to m, and returns its position for endFrame. Frames may share a
// Message only if they are wholly in memory.
func (h responseHeader) begin(m *zerocopy.Message) int {
	start := len(m.Bytes)
	m.Bytes = kbin.AppendInt32(kbin.AppendInt32(m.Bytes, 0), h.correlationID)
	if h.flexible {
		m.Bytes = append(m.Bytes, 0)
	}
	return start
}

// endFrame fills in the length of the frame that begins at start and ends where m does.
func endFrame(m *zerocopy.Message, start int) {
	binary.BigEndian.PutUint32(m.Bytes[start:], uint32(m.Len()-start-lengthSize))
}

// AppendResponse appends the body of a response to reply. It fails for one that the codec cannot encode.
func AppendResponse(reply *zerocopy.Message, response kmsg.Response) error {
	encoded := response.AppendTo(reply.Bytes)
	if encoded == nil {
		return fmt.Errorf("the response to %s has a string of more than %d bytes", kmsg.NameForKey(response.Key()), maxStringBytes)
	}
	reply.Bytes = encoded
	return nil
}

// appendFrame is for responses whose only long strings come from their request, and which therefore always encode.
func (h responseHeader) appendFrame(m *zerocopy.Message, response kmsg.Response) {
	start := h.begin(m)
	m.Bytes = response.AppendTo(m.Bytes)
	endFrame(m, start)
}

// UnsupportedAPIVersions is the response to an ApiVersions request that is too new. It is in version 0,
// and tells the client which versions to try instead (KIP-511).
func UnsupportedAPIVersions(served Versions) kmsg.Response {
	return &kmsg.ApiVersionsResponse{
		ErrorCode: kerr.UnsupportedVersion.Code,
		ApiKeys:   []kmsg.ApiVersionsResponseApiKey{{ApiKey: int16(kmsg.ApiVersions), MinVersion: served.Min, MaxVersion: served.Max}},
	}
}
