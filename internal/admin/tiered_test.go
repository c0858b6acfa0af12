package admin

import (
	"context"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// localStart is a leader that answers every ListOffsets request alike.
type localStart struct {
	version, code int16
	offset        int64
}

func (l localStart) Request(context.Context, kmsg.Request) (kmsg.Response, error) {
	partitions := []kmsg.ListOffsetsResponseTopicPartition{{ErrorCode: l.code, Offset: l.offset}}
	return &kmsg.ListOffsetsResponse{Version: l.version, Topics: []kmsg.ListOffsetsResponseTopic{{Partitions: partitions}}}, nil
}

func TestAnEmptyFetchIsTheEndOnlyInTheLocalLog(t *testing.T) {
	for i, c := range []struct {
		leader         localStart
		fetchErr, want error
	}{
		{localStart{8, 0, 5}, nil, nil},
		{localStart{7, 0, 6}, nil, nil},
		{localStart{8, 0, 6}, nil, ErrNotDownloaded},
		{localStart{8, 0, 6}, kerr.KafkaStorageError, ErrDownloadFailed},
		{localStart{8, 0, 5}, kerr.KafkaStorageError, kerr.KafkaStorageError},
		{localStart{8, 0, 6}, kerr.CorruptMessage, kerr.CorruptMessage},
		{localStart{8, kerr.NotLeaderForPartition.Code, -1}, nil, kerr.NotLeaderForPartition},
	} {
		_, err := FetchPosition{Leader: c.leader, Offset: 5}.Await(t.Context(), time.Time{}, func() (kmsg.FetchResponseTopicPartition, error) {
			return kmsg.FetchResponseTopicPartition{HighWatermark: 9}, c.fetchErr
		})
		require.ErrorIs(t, err, c.want, "case %d", i)
	}
}

func TestAwaitOutlastsADownload(t *testing.T) {
	at, fetches := FetchPosition{Leader: localStart{8, 0, 6}, Offset: 5}, 0
	fetched, err := at.Await(t.Context(), time.Now().Add(time.Hour), func() (p kmsg.FetchResponseTopicPartition, _ error) {
		if fetches++; fetches == 3 {
			p.RecordBatches = []byte{1}
		}
		p.HighWatermark = 9
		return p, nil
	})
	require.NoError(t, err)
	require.NotEmpty(t, fetched.RecordBatches)
}
