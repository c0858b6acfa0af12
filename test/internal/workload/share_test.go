package workload

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/test/internal/history"
)

type recorded []history.Event

func (r *recorded) Add(e history.Event) { *r = append(*r, e) }

// shareFetched returns the one event that an answer to a share fetch leaves in the history.
func shareFetched(t *testing.T, answer kmsg.ShareFetchResponseTopicPartition, wantErr error) history.Event {
	t.Helper()
	var events recorded
	a := &actor{load: &Load{Options: Options{History: &events}}}
	_, _, err := a.recordAcquired(history.Event{}, &kmsg.ShareFetchResponse{
		Topics: []kmsg.ShareFetchResponseTopic{{Partitions: []kmsg.ShareFetchResponseTopicPartition{answer}}},
	})
	require.ErrorIs(t, err, wantErr)
	require.Len(t, events, 1)
	return events[0]
}

func TestABadChecksumInAShareFetchIsAProblem(t *testing.T) {
	answer := kmsg.ShareFetchResponseTopicPartition{Records: batchOf([]string{"a", "b"}), AcquiredRecords: []acquiredRange{{FirstOffset: 1, LastOffset: 1}}}
	require.Equal(t, history.Event{Kind: history.Acquired, Records: []history.Record{{Offset: 1, Value: "b"}}}, shareFetched(t, answer, nil))

	answer.Records[len(answer.Records)-1] ^= 1
	problem := shareFetched(t, answer, nil)
	require.Equal(t, history.Problem, problem.Kind)
	require.Contains(t, problem.Detail, "calculated crc", "the simulation knows the problem by these words")
}

func TestARefusedShareFetchCountsAsAnswered(t *testing.T) {
	refusal := kmsg.ShareFetchResponseTopicPartition{ErrorCode: kerr.NotLeaderForPartition.Code}
	require.Equal(t, history.Event{Kind: history.Acquired}, shareFetched(t, refusal, kerr.NotLeaderForPartition))
}
