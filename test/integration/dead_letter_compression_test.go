package integration_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/batch"
)

func TestDeadLettersAreCompressedAtTheirTopicsLevel(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	// A gzip header has a byte that says whether the fastest level or the best one was used (RFC 1952).
	const extraFlags = batch.HeaderSize + 8
	for level, want := range map[string]byte{"1": 4, "9": 2} {
		topic := "dlq." + level
		c.createTopic(topic, 1, "errors.deadletterqueue.group.enable=true", "compression.type=gzip", "compression.gzip.level="+level)
		q := c.newQueue("q"+level, 1).reset(0).configure("errors.deadletterqueue.topic.name=" + topic).fill(1)
		a := q.member("a")
		a.requireFetch(1, "0-0#1")
		a.ack(0, 0, ackReject)
		q.awaitProgress("start 1 lag 0")
		require.Equal(t, want, c.dial(1).fetch(fetchRequest(topic, 0))[0].RecordBatches[extraFlags])
	}
}
