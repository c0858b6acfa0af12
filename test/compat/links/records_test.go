//go:build compat

package links_test

import (
	"fmt"
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/batch"
	"github.com/ikada-io/ikada/test/compat/internal/testbed"
)

// One topic keeps the producer's batches. For each of the others Kafka compresses them again, with Java's own libraries.
func copiesEveryCodec(p *pair) {
	long, kept := strings.Repeat("compressible ", 10_000), p.topic("kept", 2, uncompacted)
	writeAll := func(partition int32) {
		for _, codec := range []kgo.CompressionCodec{kgo.NoCompression(), kgo.GzipCompression(), kgo.SnappyCompression(), kgo.Lz4Compression(), kgo.ZstdCompression()} {
			p.sendRecords(p.producer(p.kafka.Bed, kgo.ProducerBatchCompression(codec)),
				&kgo.Record{Topic: kept, Partition: partition, Value: []byte(long), Headers: []kgo.RecordHeader{{Key: "h", Value: []byte("v")}, {Key: "null"}}},
				&kgo.Record{Topic: kept, Partition: partition, Key: []byte("without a value")})
		}
	}
	writeAll(0)
	recompressed := map[string]string{}
	for _, codec := range testbed.Codecs[1:] {
		recompressed[codec] = p.topic(codec, 1, uncompacted, "compression.type="+codec, "message.timestamp.type=LogAppendTime")
		producer := p.producer(p.kafka.Bed, kgo.ProducerBatchCompression(kgo.NoCompression()))
		p.send(producer, recompressed[codec], 0, long, "short")
	}
	p.create()
	writeAll(1)

	codecs := map[string]int{}
	for _, b := range p.requireSame(kept) {
		codecs[testbed.Codecs[b.Codec()]] += int(b.Count())
	}
	assert.Len(p.t, codecs, len(testbed.Codecs))
	for codec, topic := range recompressed {
		first := p.requireSame(topic)[0]
		assert.Equal(p.t, codec, testbed.Codecs[first.Codec()])
		assert.True(p.t, first.LogAppendTime())
		assert.Equal(p.t, []string{long, "short"}, p.read(topic, 2))
	}
	p.verify()
}

func copiesTransactions(p *pair) {
	topic := p.topic("orders", 1, uncompacted)
	begin := func(bed *testbed.Bed, id, value string) (end func(kgo.TransactionEndTry)) {
		producer := p.producer(bed, kgo.TransactionalID(id), kgo.TransactionTimeout(5*testbed.Timeout))
		require.NoError(p.t, producer.BeginTransaction())
		p.send(producer, topic, 0, value)
		return func(try kgo.TransactionEndTry) { require.NoError(p.t, producer.EndTransaction(p.t.Context(), try)) }
	}
	awaitMarkers := func(want bounds) {
		testbed.Eventually(p.t, func(c *assert.CollectT) { assert.Equal(c, want, p.bounds(c, p.kafka.Bed, topic)[0]) })
	}
	begin(p.kafka.Bed, "first", "committed")(kgo.TryCommit)
	begin(p.kafka.Bed, "second", "aborted")(kgo.TryAbort)
	awaitMarkers(bounds{0, 4, 4})
	endLate := begin(p.kafka.Bed, "third", "late")
	p.write(topic, "plain")
	p.create()
	p.requireSame(topic)
	assert.Equal(p.t, bounds{0, 4, 6}, p.bounds(p.t, p.ikada, topic)[0])
	assert.Equal(p.t, []string{"committed"}, p.read(topic, 1))
	p.verify()
	_, err := p.try("promote", "--wait", "1ms")
	require.ErrorContains(p.t, err, "a transaction is open at the source")

	endLate(kgo.TryCommit)
	endNever := begin(p.kafka.Bed, "fourth", "undecided")
	testbed.Eventually(p.t, func(c *assert.CollectT) { assert.EqualValues(c, 8, p.bounds(c, p.kafka.Bed, topic)[0].End) })
	p.requireSame(topic)
	assert.Regexp(p.t, `"aborted_transactions": ?1`, string(p.run("failover")))
	endNever(kgo.TryAbort)
	begin(p.ikada, "first", "new")(kgo.TryCommit)
	assert.Equal(p.t, []string{"committed", "late", "plain", "new"}, p.read(topic, 4))
}

func followsTheLogStart(p *pair) {
	deleteBefore := func(topic string, offset int64) {
		deleted, err := p.kafka.Admin.DeleteRecords(p.t.Context(), at(topic, offset))
		require.NoError(p.t, err)
		require.NoError(p.t, deleted.Error())
	}
	middle, emptied := p.topic("middle", 1, uncompacted), p.topic("emptied", 1, uncompacted)
	for _, topic := range []string{middle, emptied} {
		p.write(topic, "0", "1", "2")
		p.write(topic, "3", "4", "5")
	}
	deleteBefore(middle, 4)
	deleteBefore(emptied, 6)
	p.create()
	require.EqualValues(p.t, 3, p.requireSame(middle)[0].BaseOffset(), "the log starts within this batch")
	assert.Equal(p.t, []string{"4", "5"}, p.read(middle, 2))
	assert.Empty(p.t, p.requireSame(emptied))
	p.verify()

	deleteBefore(middle, 5)
	assert.Equal(p.t, bounds{5, 6, 6}, p.awaitBounds(middle)[0])
	p.pause()
	p.write(middle, "6", "7", "8")
	deleteBefore(middle, 7)
	p.run("resume")
	p.requireSame(middle)
	assert.Equal(p.t, []string{"7", "8"}, p.read(middle, 2))
	deleteBefore(middle, 9)
	assert.Empty(p.t, p.requireSame(middle))
	p.verify()

	p.run("promote")
	for topic, next := range map[string]int64{middle: 9, emptied: 6} {
		p.send(p.producer(p.ikada), topic, 0, "new")
		assert.Equal(p.t, bounds{next, next + 1, next + 1}, p.bounds(p.t, p.ikada, topic)[0])
	}
}

// Kafka compacts the topic before the link exists, and again after the mirror has copied the newer records.
func keepsGaps(p *pair) {
	topic, producer := p.topic("table", 1, "min.cleanable.dirty.ratio=0", "segment.ms=1"), p.producer(p.kafka.Bed)
	stored := func(c require.TestingT, bed *testbed.Bed) []batch.Batch {
		return p.batches(c, bed, topic, 0, p.bounds(c, bed, topic)[0])
	}
	// compactTo writes further records until the cleaner has left only a number of them below an offset.
	compactTo := func(count int32, end int64) {
		testbed.Eventually(p.t, func(c *assert.CollectT) {
			var left int32
			for _, b := range stored(c, p.kafka.Bed) {
				if b.BaseOffset() < end {
					left += b.Count()
				}
			}
			if !assert.Equal(c, count, left) {
				p.send(producer, topic, 0, fmt.Sprint("filler ", p.bounds(c, p.kafka.Bed, topic)[0].End))
			}
		})
	}
	p.send(producer, topic, 0, "a", "b")
	p.send(producer, topic, 0, "a", "kept", "b")
	p.send(producer, topic, 0, "a", "b")
	p.send(producer, topic, 0, "a", "b")
	compactTo(3, 9)
	p.create()
	first := p.requireSame(topic)[0]
	assert.Equal(p.t, []int64{2, 4, 1}, []int64{first.BaseOffset(), first.LastOffset(), int64(first.Count())})
	assert.Equal(p.t, []string{"kept", "a", "b"}, p.read(topic, 3)[:3])
	p.verify()

	p.send(producer, topic, 0, "kept", "a")
	compactTo(1, 9)
	p.pause()
	p.run("resume")
	p.send(producer, topic, 0, "last")
	p.awaitBounds(topic)
	p.verify()
}
