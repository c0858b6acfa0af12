//go:build compat

package clients_test

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/test/compat/drivers"
	"github.com/ikada-io/ikada/test/compat/internal/testbed"
)

// roundTrip checks both directions against an independent reader, so that faults cannot cancel out.
func (c client) roundTrip(t *testing.T, codec string, records []drivers.Record) {
	job := c.job(c.bed.Topic(t, 1, nil))
	job.Codec = codec
	c.produce(t, job, records)
	var stored []drivers.Record
	for offset, record := range c.bed.Stored(t, job.Topic) {
		require.EqualValues(t, offset, record.Offset)
		require.Equal(t, codec, testbed.CodecOf(record), "codec of the batch that holds offset %d", offset)
		stored = append(stored, drivers.FromFranz(record))
	}
	require.Equal(t, records, contents(stored))
	c.consume(t, job).expect(t, stored)
}

func (c client) producesAndConsumes(t *testing.T) {
	large := drivers.Record{Key: new("large"), Value: new(strings.Repeat("0123456789", 50_000))}
	c.roundTrip(t, "none", append(series(0, 200), large))
}

func (c client) compresses(t *testing.T, codec string) { c.roundTrip(t, codec, series(0, 50)) }

func (c client) keepsHeaders(t *testing.T) {
	records := series(0, 3)
	records[0].Headers = []drivers.Header{{Key: "trace", Value: "abc"}, {Key: "名前", Value: "筏"}, {Key: "empty"}}
	records[2].Headers = []drivers.Header{{Key: "hop", Value: "1"}, {Key: "hop", Value: "2"}}
	c.roundTrip(t, "none", records)
}

func (c client) tellsNullFromEmpty(t *testing.T) {
	c.roundTrip(t, "none", []drivers.Record{
		{Value: new("null key")},
		{Key: new("null value")},
		{Key: new(""), Value: new("empty key")},
		{Key: new("empty value"), Value: new("")},
	})
}

// seeksByTime aims between two records in the middle of a compressed batch.
func (c client) seeksByTime(t *testing.T) {
	const count, perBatch, wanted = 30, 10, 14
	job := c.job(c.bed.Topic(t, 1, nil))
	first := time.Now().Add(-time.Hour)
	writer := c.bed.Client(t, kgo.DefaultProduceTopic(job.Topic), kgo.ProducerBatchCompression(kgo.GzipCompression()))
	var batch []*kgo.Record
	for n := range count {
		value := []byte(*numbered(n).Value)
		batch = append(batch, &kgo.Record{Value: value, Timestamp: first.Add(time.Duration(n) * time.Second)})
		if len(batch) == perBatch {
			require.NoError(t, writer.ProduceSync(t.Context(), batch...).FirstErr())
			batch = nil
		}
	}
	stored := c.stored(t, job.Topic)
	job.FromTime = stored[wanted].Timestamp - 500
	c.consume(t, job).expect(t, stored[wanted:])
}
