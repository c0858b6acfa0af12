package stream

import (
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ikada-io/ikada/internal/testutil/golden"
	"github.com/ikada-io/ikada/metadata"
)

func TestMessagesRoundTripAtTheirStatedSize(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		hello := rapid.Make[Hello]().Draw(t, "hello")
		require.Len(t, hello.Append(nil), HelloSize)
		require.Equal(t, hello, ReadHello(hello.Append(nil)))
		request := rapid.Make[FetchPartition]().Draw(t, "request")
		require.Len(t, request.Append(nil), FetchPartitionSize)
		require.Equal(t, request, ReadFetchPartition(request.Append(nil)))
		response := rapid.Make[PartitionResponse]().Draw(t, "response")
		require.Len(t, response.Append(nil), PartitionResponseSize)
		require.Equal(t, response, ReadPartitionResponse(response.Append(nil)))
	})
}

func TestLevel1MessagesKeepTheirBytes(t *testing.T) {
	key := metadata.TopicIDPartition{Topic: metadata.TopicID{1}, Partition: 2}
	data := Hello{metadata.ISRMember{Broker: 1, BrokerEpoch: 2}, 3, 4, 5, 6}.Append(nil)
	for _, flags := range []Flags{Forget, EpochRecorded, BadChecksum, NeedsRepair} {
		data = (&FetchPartition{key, 3, flags, 4, 5, 6, 7}).Append(data)
	}
	for _, kind := range []Kind{Records, Diverged, Reset, Verified} {
		data = (&PartitionResponse{key, 3, kind, 4, 5, 6, 7, 8, 9, 10}).Append(data)
	}
	golden.Bytes(t, "level1", data)
}
