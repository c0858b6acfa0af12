package load

import (
	"math"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/batch"
)

// storedBatches returns a consumer, and the first three batches that it expects.
func storedBatches(t *testing.T, codec batch.Codec) (*prebuiltConsumer, []batch.Batch) {
	source, err := newProducerPartition(7, 0, Spec{Prebuilt: true, RecordBytes: 100, BatchBytes: 16 << 10, Codec: codec})
	require.NoError(t, err)
	var batches []batch.Batch
	for i := range 3 {
		due := time.Duration(i) * time.Second
		batches, source.due = append(batches, slices.Clone(source.next(due))), append(source.due, due)
	}
	return newPrebuiltConsumer("t", nil, []*producerPartition{source}), batches
}

// logOf gives batches consecutive offsets, as a broker would.
func logOf(batches ...batch.Batch) (log []byte) {
	for i, b := range batches {
		b.AssignOffsets(int64(i)*int64(b.Count()), 0)
		log = append(log, b...)
	}
	return log
}

func TestPrebuiltBatchesAreValidAndTextCompresses(t *testing.T) {
	for codec, within := range map[batch.Codec][2]int{batch.None: {15_000, 16 << 10}, batch.LZ4: {4000, 8000}, batch.Zstd: {2000, 6000}} {
		_, batches := storedBatches(t, codec)
		_, err := batch.Validate(batches[1], batch.Rules{MaxBytes: within[1], AllowZstd: true, Now: time.Now(), MaxBeforeMs: time.Hour.Milliseconds(), MaxAfterMs: math.MaxInt64})
		require.NoError(t, err, codec)
		assert.Greater(t, len(batches[1]), within[0], codec)
	}
}

func TestPrebuiltConsumerFindsBatchesOutOfPlace(t *testing.T) {
	for problem, stored := range map[string]func(b []batch.Batch) []byte{
		"record 292 of producer 7, want record 146": func(b []batch.Batch) []byte { return logOf(b[0], b[2]) },
		"record 0 of producer 7, want record 146":   func(b []batch.Batch) []byte { return logOf(b[0], b[0]) },
		"producer 7 at offset 0":                    func(b []batch.Batch) []byte { return slices.Concat(b[0], b[1]) },
		"checksum":                                  func(b []batch.Batch) []byte { b[0][maxTimestampAt]++; return b[0] },
		"differ from those sent":                    func(b []batch.Batch) []byte { b[0][500]++; b[0].SetProducer(7, 0, 0); return b[0] },
		"producer 8":                                func(b []batch.Batch) []byte { b[0].SetProducer(8, 0, 0); return b[0] },
	} {
		c, batches := storedBatches(t, batch.None)
		assert.ErrorContains(t, c.acceptBatches(0, stored(batches), 0), problem)
	}
}

func TestAuditCountsBatchesThatAreGoneOrMoved(t *testing.T) {
	c, batches := storedBatches(t, batch.None)
	source := c.producerPartitions[producerPartitionKey{7, 0}]
	n := int64(source.count)
	require.NoError(t, c.acceptBatches(0, batchesBefore(logOf(batches...), 2*n), 0))
	source.acknowledgedAt = []int64{0, n, 2 * n}
	var loss Loss
	loss.add(source, []int64{0, 5 * n})
	assert.Equal(t, Loss{Acknowledged: 3 * n, AcknowledgedLost: n, Consumed: 2 * n, ConsumedLost: n}, loss)
}

func TestPrebuiltLatencyCoversWholeBatchesFromWhenTheyWereDue(t *testing.T) {
	c, batches := storedBatches(t, batch.None)
	log := logOf(batches...)
	require.NoError(t, c.acceptBatches(0, log[:len(log)-1], 5*time.Second))
	var result Result
	c.collect(&result)
	assert.Equal(t, Latencies{5 * time.Second, 4 * time.Second}, result.Delivered)
}
