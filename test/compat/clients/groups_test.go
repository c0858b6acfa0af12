//go:build compat

package clients_test

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/test/compat/drivers"
	"github.com/ikada-io/ikada/test/compat/internal/testbed"
)

var allPartitions = []int32{0, 1, 2, 3}

const waveSize = 60

// wave produces the nth series of records by key, and returns them as stored.
func (c client) wave(t *testing.T, topic string, n int) []drivers.Record {
	sent := series(n*waveSize, waveSize)
	c.produce(t, c.job(topic), sent)
	stored := slices.DeleteFunc(c.stored(t, topic), func(record drivers.Record) bool {
		return !slices.ContainsFunc(sent, func(s drivers.Record) bool { return *s.Key == *record.Key })
	})
	require.ElementsMatch(t, sent, contents(stored))
	return stored
}

func within(records []drivers.Record, partitions []int32) []drivers.Record {
	return slices.DeleteFunc(slices.Clone(records), func(r drivers.Record) bool { return !slices.Contains(partitions, r.Partition) })
}

// assertCommitted checks that the topic's group has committed the end of every partition.
func (c client) assertCommitted(t *testing.T, check require.TestingT, topic string) {
	ends, err := c.bed.Ends(t.Context(), topic)
	require.NoError(check, err)
	committed, err := c.bed.Admin.FetchOffsets(t.Context(), topic)
	require.NoError(check, err)
	for partition, end := range ends {
		assert.Equal(check, end, committed[topic][partition].At, "offset committed for partition %d", partition)
	}
}

func (c client) awaitCommitted(t *testing.T, topic string) {
	testbed.Eventually(t, func(check *assert.CollectT) { c.assertCommitted(t, check, topic) })
}

func (m *consumer) awaitAllPartitions(t *testing.T) {
	t.Helper()
	m.until(t, func(check *assert.CollectT) { assert.ElementsMatch(check, allPartitions, m.partitions()) })
}

// rebalances changes the membership only when all is committed, so each record must arrive exactly once.
func (c client) rebalances(t *testing.T) {
	topic := c.bed.Topic(t, int32(len(allPartitions)), nil)
	first := c.consume(t, c.groupJob(topic))
	first.awaitAllPartitions(t)
	c.requireProtocol(t, topic)
	forFirst := c.wave(t, topic, 0)
	first.expect(t, forFirst)
	c.awaitCommitted(t, topic)

	second := c.consume(t, c.groupJob(topic))
	var kept, moved []int32
	second.until(t, func(check *assert.CollectT) {
		kept, moved = first.partitions(), second.partitions()
		assert.Len(check, moved, len(allPartitions)/2)
		assert.ElementsMatch(check, allPartitions, slices.Concat(kept, moved))
	})
	shared := c.wave(t, topic, 1)
	require.NotEmpty(t, within(shared, moved))
	forFirst = append(forFirst, within(shared, kept)...)
	first.expect(t, forFirst)
	second.expect(t, within(shared, moved))
	c.awaitCommitted(t, topic)

	second.stop(t)
	first.awaitAllPartitions(t)
	first.expect(t, append(forFirst, c.wave(t, topic, 2)...))
}

// requireProtocol guards against a client that quietly falls back to the classic protocol.
func (c client) requireProtocol(t *testing.T, group string) {
	listed, err := c.bed.Admin.ListGroupsByType(t.Context(), []string{c.protocol})
	require.NoError(t, err)
	require.Contains(t, listed.Groups(), group, "groups of type %s", c.protocol)
}

func (c client) commitsAndResumes(t *testing.T) {
	topic := c.bed.Topic(t, int32(len(allPartitions)), nil)
	for n := range 2 {
		unread := c.wave(t, topic, n)
		member := c.consume(t, c.groupJob(topic))
		member.expect(t, unread)
		member.stop(t)
		c.assertCommitted(t, t, topic)
	}
}
