package wire

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestAProduceRequestOfTooManyPartitionsIsNotDecoded(t *testing.T) {
	for _, version := range []int16{3, 9, 13} {
		t.Run(fmt.Sprint(version), func(t *testing.T) {
			inBubble(t, func(o *Options) { o.Versions[kmsg.Produce] = Versions{3, 13} }, func(t *testing.T, s *testServer) {
				c := s.connect("10.0.0.1", Authenticated)
				request := &kmsg.ProduceRequest{Version: version, Acks: 1, TimeoutMillis: 1}
				request.Topics = []kmsg.ProduceRequestTopic{{Topic: plain, Partitions: make([]kmsg.ProduceRequestTopicPartition, maxProduceEntries-1)}}
				c.send(frameOf(1, request))
				c.expectResponses(1)
				request.Topics = append(request.Topics, kmsg.ProduceRequestTopic{})
				c.send(frameOf(2, request))
				require.False(t, c.isOpen())
			})
		})
	}
}
