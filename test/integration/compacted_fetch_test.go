package integration_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
)

func TestAFetchSkipsEmptiedBatchesUnlessTheyEndTheLog(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1, "log.cleaner.backoff.ms=20", "log.retention.check.interval.ms=20")
	c.createTopic("t", 1, "cleanup.policy=compact", "segment.ms=50", "min.cleanable.dirty.ratio=0", "delete.retention.ms=0")
	// Each write has a producer of its own, whose newest batch compaction keeps even when it is empty.
	for _, write := range [][2]string{{"a", "0"}, {"k", "1"}, {"k", "2"}, {"k", "3"}, {"k", "4"}, {"z", "5"}, {"z", ""}} {
		record := &kgo.Record{Topic: "t", Key: []byte(write[0])}
		if write[1] != "" {
			record.Value = []byte(write[1])
		}
		require.NoError(t, c.client().ProduceSync(testContext(t), record).FirstErr())
		time.Sleep(30 * time.Millisecond) // The batches then fall into several segments.
	}
	conn := c.dial(1)
	fetch := func(version int16, sessionEpoch int32, offset int64) []byte {
		request := fetchRequest("t", offset)
		request.Version, request.SessionEpoch = version, sessionEpoch
		p := conn.fetch(request)[0]
		requireCode(t, nil, p.ErrorCode)
		return p.RecordBatches
	}
	eventually.True(t, "the tombstone is gone", func() bool { return len(valuesIn(t, fetch(12, -1, 5))) == 0 })

	for _, version := range []int16{4, 10, 12} {
		for offset := int64(1); offset <= 4; offset++ {
			require.Equal(t, []string{"4"}, valuesIn(t, fetch(version, -1, offset)), "version %d from %d", version, offset)
		}
	}
	for _, last := range [][]byte{fetch(4, -1, 5), fetch(10, 0, 5), fetch(11, -1, 5), fetch(12, -1, 6)} {
		require.Len(t, last, batch.HeaderSize)
		require.EqualValues(t, 6, batch.Batch(last).LastOffset(), "this batch takes a consumer to the end of the log")
	}
	require.Empty(t, fetch(10, -1, 5), "it would take kafka-go back to offset 1")
}
