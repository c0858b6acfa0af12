//go:build compat

package links_test

import (
	"strings"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/test/compat/internal/testbed"
)

// One topic comes back shorter while the link runs, and one longer while it is paused. Without topic IDs, only their records tell.
func haltsForARecreatedTopic(p *pair) {
	remove := func(topic string) {
		_, err := p.kafka.Admin.DeleteTopic(p.t.Context(), topic)
		require.NoError(p.t, err)
	}
	shorter, longer := p.topic("shorter", 1), p.topic("longer", 1)
	p.write(shorter, "a", "b")
	p.write(longer, "a", "b")
	p.create()
	p.requireSame(shorter)
	p.requireSame(longer)

	remove(shorter)
	p.awaitProblem(shorter + "-0.*does not exist at the source any more")
	p.write(p.topic("shorter", 1), "x")
	p.awaitProblem(shorter + "-0.*created again")
	p.pause()
	remove(longer)
	p.write(p.topic("longer", 1), "x", "y")
	p.write(longer, "z")
	p.run("resume")
	p.awaitLink(func(c *assert.CollectT, link admin.Link) {
		for _, mirror := range link.Mirrors {
			assert.Equal(c, admin.MirrorHalted, mirror.Partitions[0].State)
			assert.Contains(c, mirror.Partitions[0].Problem, "created again")
		}
	})
	for _, topic := range []string{shorter, longer} {
		_, err := p.try("verify", "--topics", topic)
		require.ErrorContains(p.t, err, topic+"-0")
		assert.Equal(p.t, []string{"a", "b"}, p.read(topic, 2))
		_, err = p.ikada.Admin.DeleteTopic(p.t.Context(), topic)
		require.NoError(p.t, err)
	}
	p.requireSame(shorter)
	p.requireSame(longer)
	p.verify()
}

func outlastsAKill(p *pair) {
	topic, broker := p.topic("orders", 1, uncompacted), p.kafka.Broker(1)
	p.write(topic, "before")
	p.commit("outage", topic, 1)
	p.create()
	p.requireSame(topic)
	p.awaitOffset("outage", topic, 1)

	if p.kafka.isOldest() { // After a kill, it could not register until its session in ZooKeeper had expired.
		require.NoError(p.t, broker.Stop())
	} else {
		require.NoError(p.t, broker.Kill())
	}
	p.awaitProblem("does not answer")
	assert.Equal(p.t, []string{"before"}, p.read(topic, 1))
	require.NoError(p.t, broker.Start(p.t.Context()))
	testbed.Eventually(p.t, func(c *assert.CollectT) { assert.EqualValues(c, 1, p.bounds(c, p.kafka.Bed, topic)[0].End) })
	p.write(topic, "after")
	p.commit("outage", topic, 2)
	assert.Len(p.t, p.requireSame(topic), 2)
	p.awaitOffset("outage", topic, 2)
	p.verify()
}

// The topic has more than the quota allows in its whole window. Before Kafka 2.6, a fetch of it all never succeeds.
func copiesUnderAQuota(p *pair) {
	topic, producer := p.topic("orders", 1, uncompacted), p.producer(p.kafka.Bed, kgo.ProducerBatchCompression(kgo.NoCompression()))
	for range 25 {
		p.send(producer, topic, 0, strings.Repeat("x", 50_000))
	}
	p.kafka.limitFetches(p.t, "ikada-link-"+p.name, 1_000_000)
	p.create()
	p.requireSame(topic)
	p.verify()
}
