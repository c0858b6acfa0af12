package decide

import (
	"bytes"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/metadata"
)

func TestARegistrationNamesEachFlushedPartitionInAboutAByte(t *testing.T) {
	const partitions = 20_000
	var registration, received Registration
	for i := range int32(partitions) {
		key := metadata.TopicIDPartition{Topic: metadata.TopicID{byte(i % 7)}, Partition: partitions - i}
		registration.FlushedAll = append(registration.FlushedAll, key)
	}
	require.Empty(t, registration.ForLevel(2).FlushedAllByTopic, "an older controller would refuse the field")
	var wire bytes.Buffer
	require.NoError(t, frame.Write(&wire, registration.ForLevel(3)))
	require.Less(t, wire.Len(), partitions+1000)
	require.NoError(t, frame.Read(&wire, frame.MaxBytes, &received))
	require.Equal(t, keySet(registration.FlushedAll), received.flushedAll())
}
