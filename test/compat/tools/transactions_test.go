//go:build compat

package tools_test

import (
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
)

func transactions(s *shell) {
	const tool, id = "kafka-transactions", "transfers"
	topic := s.Topic(s.t, 1, nil)
	s.place(topic, 1)
	s.place(topic, 1, 2)
	s.fill(topic, 2)
	client := s.Client(s.t, kgo.TransactionalID(id), kgo.TransactionTimeout(15*time.Minute))
	require.NoError(s.t, client.BeginTransaction())
	s.write(client, topic, 3)
	producer, epoch, err := client.ProducerID(s.t.Context())
	require.NoError(s.t, err)

	s.run(tool, "list").has("transfers [123] %d Ongoing", producer)
	s.run(tool, "describe", "--transactional-id", id).has(`[123] transfers %d %d Ongoing 900000 \d+ \d+ %s-0`, producer, epoch, topic)
	s.run(tool, "describe-producers", "--topic", topic, "--partition", "0").
		has(`%d %d -1 2 %d 2`, producer, epoch, filledAt.Add(2*time.Second).UnixMilli())
	// The records are an hour old, so the tool suspects the follower's copy, until it finds that the coordinator knows of them.
	suspects := s.run(tool, "find-hanging", "--topic", topic, "--broker-id", "2").has("Topic Partition ProducerId .*")
	assert.Len(s.t, suspects.lines, 1)

	stableEnd := func() int64 {
		ends, err := s.Admin.ListCommittedOffsets(s.t.Context(), topic)
		require.NoError(s.t, err)
		require.NoError(s.t, ends.Error())
		return ends[topic][0].Offset
	}
	assert.EqualValues(s.t, 2, stableEnd())
	s.run(tool, "abort", "--topic", topic, "--partition", "0", "--start-offset", "2").is()
	assert.EqualValues(s.t, 6, stableEnd())
	s.fill(topic, 1)
	s.run("kafka-console-consumer", "--topic", topic, "--partition", "0", "--offset", "1", "--max-messages", "2",
		"--isolation-level", "read_committed").is("record-1", "record-0")
}
