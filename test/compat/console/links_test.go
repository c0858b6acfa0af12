//go:build compat

package console_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/test/compat/internal/testbed"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// oneBroker is a cluster for the tests that need no more.
func oneBroker(t *testing.T, settings map[string]string) *testbed.Bed {
	bed := &testbed.Bed{Cluster: harness.Run(t, harness.Options{System: harness.Ikada, Brokers: 1, Settings: settings})}
	bed.Admin = kadm.NewClient(bed.Client(t))
	return bed
}

// writeOne waits until a topic has taken a record.
func writeOne(t *testing.T, bed *testbed.Bed, topic string) {
	client := bed.Client(t)
	testbed.Eventually(t, func(c *assert.CollectT) {
		assert.NoError(c, client.ProduceSync(t.Context(), &kgo.Record{Topic: topic, Value: []byte("12 planks")}).FirstErr())
	})
}

func TestALinkFromItsCreationToItsDeletion(t *testing.T) {
	parallel(t)
	source, bed := oneBroker(t, nil), oneBroker(t, map[string]string{"cluster.link.sync.interval.ms": "100"})
	_, err := source.Admin.CreateTopics(t.Context(), 3, 1, nil, "orders", "payments.eu", "scratch")
	require.NoError(t, err)
	writeOne(t, source, "orders")
	writeOne(t, source, "payments.eu")
	testbed.Eventually(t, func(c *assert.CollectT) {
		assert.NoError(c, source.Admin.CommitAllOffsets(t.Context(), markup, kadm.Offsets{"orders": {0: {Topic: "orders", LeaderEpoch: -1}}}))
	})
	b := newBrowser(t, bed.Broker(1).HTTPAddr)
	b.open("link")
	b.await(`The address names no link`)
	b.open("links")
	b.await(`No links\.`)
	b.look("links-empty")

	b.click("Create link")
	b.fill("name", "move")
	b.fill("source", source.Bootstrap())
	b.fill("topics", "orders|payments.*")
	b.fill("groups", "billing")
	b.fill("protocol", "SASL_SSL")
	b.fill("certified", "on")
	b.look("link-create")
	b.fill("protocol", "PLAINTEXT")
	b.click("Preview")
	b.await(`will copy 2 topics.* orders 3 1 .*Left out.*planted`)
	b.look("link-plan")
	b.click("Start to mirror")
	b.await(`Link move .* orders copying 3 0 0 B 0 s payments\.eu copying 3 0 0 B 0 s`)
	assert.Len(t, bed.Stored(t, "orders"), 1)
	b.look("link")

	b.click("Change")
	b.fill("throttle", "2 MiB")
	b.click("Save")
	b.await(`Throttle 2 MiB/s for each broker`)
	b.click("Verify")
	b.click("Start")
	b.await(`No difference in 6 partitions with 2 records`)
	b.click("Pause")
	b.click("Pause")
	b.await(`orders paused 3 unknown`)
	b.click("Resume")
	b.click("Resume")
	b.await(`orders copying 3 0`)

	b.click("orders")
	b.await(`Partitions of orders .* 2 copying broker 1`)
	b.look("link-partitions")
	b.click("Promote")
	b.click("Preview")
	b.await(`orders copying`)
	b.look("link-promote")
	b.click("Promote")
	b.await(`The promotion .* 2 promoted broker 1 stopped at \d none`)
	writeOne(t, bed, "orders")

	require.NoError(t, source.Broker(1).Kill())
	b.click("Links")
	b.await(`move active \d+ problems? \S+ 2 unknown unknown`)
	b.look("links")
	b.click("move")
	b.await(`does not answer.* payments\.eu waiting 3 unknown unknown`)
	b.look("link-waiting")
	b.click("Fail over")
	b.click("Preview")
	b.await(`An unknown number of records may be lost\. The source of 3 partitions has not been seen lately\. The writes of up to the last`)
	b.look("link-failover")
	b.fill("confirmation", "move")
	b.click("Fail over")
	b.await(`State ended.* topic payments\.eu was last known to be complete.* payments\.eu failed-over 3 none.* ikada link reverse move`)
	b.look("link-ended")
	writeOne(t, bed, "payments.eu")

	b.click("Delete")
	b.fill("confirmation", "move")
	b.click("Delete")
	b.await(`No links\.`)
	b.open("backup")
	b.await(`This cluster has no backup`)
	b.look("backup-none")
}
