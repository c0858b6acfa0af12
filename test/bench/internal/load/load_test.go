package load

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

func fetchOf(sequences ...uint64) kgo.Fetches {
	var partition kgo.FetchPartition
	for offset, sequence := range sequences {
		record := &kgo.Record{Offset: int64(offset), Value: make([]byte, stampBytes)}
		stamp{sequence: sequence, due: time.Second}.write(record.Value)
		partition.Records = append(partition.Records, record)
	}
	return kgo.Fetches{{Topics: []kgo.FetchTopic{{Partitions: []kgo.FetchPartition{partition}}}}}
}

func pacedConsumer() *clientConsumer {
	return &clientConsumer{spec: Spec{Partitions: 1, Producers: 1, RecordBytes: stampBytes, Rate: 1}, expected: make([]uint64, 1)}
}

func TestConsumerFindsRecordsOutOfPlace(t *testing.T) {
	for problem, sequences := range map[string][]uint64{
		"offset 1: record 2 of producer 0, want record 1": {0, 2},
		"offset 2: record 1 of producer 0, want record 2": {0, 1, 1},
		"offset 0: record 1 of producer 0, want record 0": {1, 0},
	} {
		assert.ErrorContains(t, pacedConsumer().accept(fetchOf(sequences...), 0), problem)
	}
}

func TestLatencyStartsAtTheIntendedSendTime(t *testing.T) {
	c := pacedConsumer()
	require.NoError(t, c.accept(fetchOf(0, 1), 3*time.Second))
	assert.Equal(t, Latencies{2 * time.Second, 2 * time.Second}, c.latencies)

	late, err := newSchedule(100, 2, 1, 2)
	require.NoError(t, err)
	defer late.close()
	due, ok := late.await(-time.Hour, 0, 3)
	assert.True(t, ok)
	assert.Equal(t, -time.Hour+70*time.Millisecond, due)
}

func TestPercentilesAreSamples(t *testing.T) {
	var samples Latencies
	for i := range time.Duration(1000) {
		samples = append(samples, i+1)
	}
	for p, want := range map[float64]time.Duration{0: 1, 50: 500, 99: 990, 99.9: 999, 100: 1000} {
		assert.Equal(t, want, samples.Percentile(p), "p%v", p)
	}
}

func TestCountdownEndsWhicheverSideFinishesLast(t *testing.T) {
	calls := 0
	readersAhead := newCountdown(func() { calls++ })
	readersAhead.subtract(5)
	require.Equal(t, 0, calls)
	readersAhead.expect(5)
	require.Equal(t, 1, calls)

	readersBehind := newCountdown(func() { calls++ })
	readersBehind.expect(5)
	readersBehind.subtract(4)
	require.Equal(t, 1, calls)
	readersBehind.subtract(1)
	require.Equal(t, 2, calls)
}

func TestLongestGapIsThatOfOnePartition(t *testing.T) {
	p := &clientProducer{lastAck: make([]time.Duration, 2)}
	for at, partition := range []int32{0, 1, 0, 0, 0, 0, 1, 0} {
		p.acknowledged(&chunk{partition: partition}, time.Duration(at))
	}
	var result Result
	p.collect(&result)
	assert.Equal(t, time.Duration(5), result.LongestGap)
}
