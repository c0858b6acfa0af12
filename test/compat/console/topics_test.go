//go:build compat

package console_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/test/compat/internal/testbed"
)

func TestATopicIsCreatedChangedTrimmedAndDeleted(t *testing.T) {
	parallel(t)
	bed, ctx := testbed.Start(t, nil), t.Context()
	b := newBrowser(t, bed.Broker(1).HTTPAddr)
	awaitSetting := func(name, want string) {
		t.Helper()
		testbed.Eventually(t, func(c *assert.CollectT) {
			described, err := bed.Admin.DescribeTopicConfigs(ctx, "orders")
			require.NoError(c, err)
			values := map[string]string{}
			for _, config := range described[0].Configs {
				values[config.Key] = config.MaybeValue()
			}
			assert.Equal(c, want, values[name])
		})
	}
	cannotSubmit := func() bool { return evaluate[bool](b, `() => root.querySelector("footer button:last-child").disabled`) }

	b.open("topic")
	b.await(`The address names no topic`)
	b.open("topics")
	b.await(`There are no topics yet`)
	b.click("Create topic")
	b.fill("name", markup)
	b.click("Create")
	b.await(`Cannot create topic .*planted`)
	for name, value := range map[string]string{"name": "orders", "partitions": "2", "replication_factor": "2", "retention": "30 d", "settings": "segment.bytes=64 MiB"} {
		b.fill(name, value)
	}
	b.look("topic-create")
	b.click("Create")
	b.await(`Partitions 2 Replication factor 2 Records 0 .* State healthy`)
	awaitSetting("segment.bytes", "67108864")

	producer := bed.Client(t, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	produce := func(count int) {
		for range count {
			require.NoError(t, producer.ProduceSync(ctx, &kgo.Record{Topic: "orders", Value: []byte("v")}).FirstErr())
		}
	}
	produce(5)
	b.click("Add partitions")
	b.fill("partitions", "3")
	b.click("Add partitions")
	b.await(`Partitions 3 Replication factor 2 Records 5 `)
	b.click("Replication")
	b.fill("replication_factor", "1")
	b.click("Preview")
	b.await(`Replicas will be deleted`)
	require.True(t, cannotSubmit())
	b.fill("replication_factor", "3")
	b.click("Preview")
	b.await(`3 partitions will change`)
	b.look("topic-replicas")
	b.click("Start")
	b.await(`Replication factor 3 .* State healthy`)
	b.look("topic")

	b.click("Trim")
	b.fill("what", "end")
	b.click("Preview")
	b.await(`Up to 5 records will be deleted`)
	require.True(t, cannotSubmit())
	produce(2) // These were not in the preview.
	b.fill("confirmation", "orders")
	b.look("topic-trim")
	b.click("Delete records")
	b.await(`Records 2 .* Deleted 5 records`)

	b.click("Settings")
	b.await(`retention.ms .* 30 d 2592000000 this topic default: 7 d`)
	b.look("topic-settings")
	b.clickInRow("30 d", "Edit")
	b.fill("value", "6m")
	b.click("Preview")
	b.await(`m may mean minutes or months`)
	b.fill("value", "forever")
	b.click("Preview")
	require.NotContains(t, b.await(`30 d 2592000000 forever -1`), "deleted")
	b.click("Apply")
	awaitSetting("retention.ms", "-1")
	b.clickInRow("forever", "Reset")
	b.await(`Records older than 7 d will be deleted`)
	require.True(t, cannotSubmit())
	b.fill("confirmation", "orders")
	b.look("topic-settings-loss")
	b.click("Apply")
	awaitSetting("retention.ms", "604800000")
	b.click("Set several")
	b.fill("settings", "max.message.bytes=2 MB\ncompression.type=zstd")
	b.click("Preview")
	b.click("Apply")
	awaitSetting("max.message.bytes", "2000000")

	// The dialog stays open while the topic is replaced by another of its name.
	b.open("topic?topic=orders")
	b.await(`Replication factor 3`)
	b.click("Delete")
	b.fill("confirmation", "orders")
	_, err := bed.Admin.DeleteTopic(ctx, "orders")
	require.NoError(t, err)
	replaced, err := bed.Admin.CreateTopic(ctx, 3, 1, nil, "orders")
	require.NoError(t, err)
	b.settled("see the new topic", `() => document.querySelector("main").innerText.replace(/\s+/g, " ").includes("Replication factor 1")`)
	b.click("Delete topic")
	b.await(`deleted and created again`)

	require.NoError(t, bed.Broker(3).Stop())
	b.open("topics")
	b.await(`orders 1 offline 3 1 unknown unknown delete`)
	b.look("topics")
	b.click("orders")
	b.await(`Records unknown Size unknown`)
	b.look("topic-offline")
	b.click("Delete")
	b.fill("confirmation", replaced.Topic)
	b.click("Delete topic")
	b.await(`There are no topics yet.*Deleted topic orders`)

	b.open("acls")
	b.await(`ACLs are off .* authorizer.class.name=standard`)
	b.look("acls-off")
}
