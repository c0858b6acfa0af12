package integration_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestRequestsLargerThanTheMemoryBudgetTakeTurns(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, "queued.max.request.bytes=100000")
	c.createTopic("t", 1)
	const connections, each = 20, 3
	request := produceRequest("t", 0, batchOf(strings.Repeat("v", 300<<10)))
	var conns []*rawConn
	for range connections {
		conn := c.dial(1)
		var frames []byte
		for range each {
			frames = append(frames, conn.frame(request)...)
		}
		go conn.Write(frames) //nolint:errcheck // the replies tell
		conns = append(conns, conn)
	}
	for _, conn := range conns {
		for range each {
			requireCode(t, nil, conn.produced(request).ErrorCode)
		}
	}
	require.EqualValues(t, connections*each, conns[0].listOffset(7, "t", -1).Offset)
}

func TestPipelinedRequestsOfManyPartitionsAreAllAnswered(t *testing.T) {
	t.Parallel()
	conn := newCluster(t, 1).dial(1)
	request := produceRequest("missing", 0, nil)
	request.Topics[0].Partitions = make([]kmsg.ProduceRequestTopicPartition, 10_001)
	conn.send(request, request)
	for range 2 {
		require.Len(t, receive[*kmsg.ProduceResponse](conn, request).Topics[0].Partitions, 10_001)
	}
}
