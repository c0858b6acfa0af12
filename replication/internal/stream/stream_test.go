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
		for _, v := range []Version{V2, V1} {
			require.Len(t, request.Append(nil, v), v.FetchPartitionSize())
			require.Equal(t, request, ReadFetchPartition(request.Append(nil, v), v))
			request.DurableOffset = request.FetchOffset
		}
		acknowledgement := rapid.Make[Acknowledgement]().Draw(t, "acknowledgement")
		require.Len(t, acknowledgement.Append(nil), AcknowledgementSize)
		require.Equal(t, acknowledgement, ReadAcknowledgement(acknowledgement.Append(nil)))
		response := rapid.Make[PartitionResponse]().Draw(t, "response")
		response.Kind %= Piece + 1
		require.Len(t, response.Append(nil), PartitionResponseSize)
		require.Equal(t, response, ReadPartitionResponse(response.Append(nil)))
	})
}

func TestLevel1MessagesKeepTheirBytes(t *testing.T) {
	key := metadata.TopicIDPartition{Topic: metadata.TopicID{1}, Partition: 2}
	data := Hello{metadata.ISRMember{Broker: 1, BrokerEpoch: 2}, 3, 4, 5, 6}.Append(nil)
	for _, flags := range []Flags{Forget, EpochRecorded, BadChecksum, NeedsRepair} {
		data = (&FetchPartition{key, 3, flags, 4, 5, 6, 7, 8}).Append(data, V1)
	}
	for _, kind := range []Kind{Records, Diverged, Reset, Verified} {
		data = (&PartitionResponse{key, 3, kind, 4, 5, 6, 7, 8, 9, 10, false}).Append(data)
	}
	golden.Bytes(t, "level1", data)
}

func TestLevel3MessagesKeepTheirBytes(t *testing.T) {
	key := metadata.TopicIDPartition{Topic: metadata.TopicID{1}, Partition: 2}
	data := (&FetchPartition{key, 3, EpochRecorded, 4, 5, 6, 7, 8}).Append(nil, V2)
	data = Acknowledgement{key, 3, 4}.Append(data)
	data = (&PartitionResponse{key, 3, Piece, 4, 5, 6, 7, 8, 9, 10, true}).Append(data)
	golden.Bytes(t, "level3", data)
}
