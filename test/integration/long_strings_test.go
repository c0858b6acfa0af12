package integration_test

import (
	"bytes"
	"encoding/binary"
	"math"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// sendWithString sends a request of a flexible version, with text in place of the string "placeholder". The codec
// itself encodes no string of more than 32,767 bytes.
func (c *rawConn) sendWithString(request kmsg.Request, text string) {
	c.t.Helper()
	frame := bytes.Replace(c.frame(request), kbin.AppendCompactString(nil, "placeholder"), kbin.AppendCompactBytes(nil, []byte(text)), 1)
	binary.BigEndian.PutUint32(frame, uint32(len(frame)-4))
	c.write(frame)
}

func TestAStringThatNoResponseCouldRepeatClosesOnlyItsConnection(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	longest, conn := strings.Repeat("x", math.MaxInt16), c.dial(1)
	lookup := &kmsg.MetadataRequest{Version: 9, Topics: []kmsg.MetadataRequestTopic{{Topic: new("placeholder")}}}
	conn.sendWithString(lookup, longest)
	require.Equal(t, longest, *receive[*kmsg.MetadataResponse](conn, lookup).Topics[0].Topic)

	produce, fetch := produceRequest("placeholder", 0, batchOf("value")), fetchRequest("placeholder", 0)
	produce.Version, fetch.Version = 9, 12
	for _, request := range []kmsg.Request{lookup, produce, fetch} {
		conn := c.dial(1)
		conn.sendWithString(request, longest+"x")
		conn.requireClosed()
	}
	require.True(t, conn.answers(&kmsg.ApiVersionsRequest{}))
}
