//go:build compat

package console_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/test/compat/internal/testbed"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// createPlaced creates a topic with a partition for each list of replicas, and writes 2 MB to the first.
func createPlaced(t *testing.T, bed *testbed.Bed, name string, assignment ...[]int32) {
	topic := kmsg.CreateTopicsRequestTopic{Topic: name, NumPartitions: -1, ReplicationFactor: -1}
	for i, replicas := range assignment {
		topic.ReplicaAssignment = append(topic.ReplicaAssignment, kmsg.CreateTopicsRequestTopicReplicaAssignment{Partition: int32(i), Replicas: replicas})
	}
	client := bed.Client(t, kgo.RecordPartitioner(kgo.ManualPartitioner()), kgo.ProducerBatchCompression(kgo.NoCompression()))
	response, err := (&kmsg.CreateTopicsRequest{Topics: []kmsg.CreateTopicsRequestTopic{topic}, TimeoutMillis: 60_000}).RequestWith(t.Context(), client)
	require.NoError(t, err)
	require.NoError(t, kerr.ErrorForCode(response.Topics[0].ErrorCode))
	for range 20 {
		require.NoError(t, client.ProduceSync(t.Context(), &kgo.Record{Topic: name, Value: make([]byte, 100_000)}).FirstErr())
	}
}

// awaitPlacement waits until partition 0 of a topic has this leader and these replicas.
func awaitPlacement(t *testing.T, bed *testbed.Bed, topic string, leader int32, replicas ...int32) {
	t.Helper()
	testbed.Eventually(t, func(c *assert.CollectT) {
		topics, err := bed.Admin.ListTopics(t.Context(), topic)
		require.NoError(c, err)
		assert.Equal(c, leader, topics[topic].Partitions[0].Leader)
		assert.Equal(c, replicas, topics[topic].Partitions[0].Replicas)
	})
}

func TestAnOperatorMovesReplicasAndRetiresBrokers(t *testing.T) {
	parallel(t)
	bed := &testbed.Bed{Cluster: harness.Run(t, harness.Options{Brokers: 5, Settings: map[string]string{
		"auto.leader.rebalance.enable": "false", "replica.fetch.max.bytes": "150000", "min.insync.replicas": "1", "cluster.voters": "5", "broker.rack": markup,
	}})}
	bed.Admin = kadm.NewClient(bed.Client(t))
	createPlaced(t, bed, "orders", []int32{4, 5})
	b := newBrowser(t, bed.Broker(1).HTTPAddr)
	b.open("")
	b.await(`Healthy All 5 brokers answer.* Offline 0 .*(Broker \d live (voter|controller) .*){5}`)
	b.look("overview")
	b.click("Broker 4")
	b.await(`State live .*onerror=alert.* Log directories .* online 1 1.9 MiB .* free of .* PLAINTEXT 127.0.0.1:`)
	b.look("broker")
	b.open("broker?broker=4&view=settings")
	b.fill("filter", "replica.fetch.max")
	b.await(`Source replica.fetch.max.bytes 150 kB set at start`)
	b.look("broker-settings")

	moveSlowly := func() {
		b.open("partitions?topic=orders")
		b.click("Move")
		b.fill("replicas", "4, 2")
		b.fill("throttle", "1")
		b.click("Preview")
		b.await(`Added 2 Removed 5 Leader 4 To copy 1.9 MiB`)
		b.click("Move")
		b.await(`orders 0 reassigning 4 4 leader 2 being added 5 being removed`)
		b.look("partitions")
		b.click("Reassignments")
		b.await(`orders 0 4, 5 → 4, 2 .* of 1.9 MiB 1 B/s`)
	}
	moveSlowly()
	b.look("moves")
	b.click("Overview")
	b.await(`Healthy .* Under-replicated 0 Reassigning 1`)
	b.click("Reassignments")
	b.clickInRow("orders", "Cancel")
	b.click("Go back")
	awaitPlacement(t, bed, "orders", 4, 4, 5)
	moveSlowly()
	b.click("Throttle all")
	b.fill("throttle", "none")
	b.click("Change")
	awaitPlacement(t, bed, "orders", 4, 4, 2)

	// Broker 2 misses the end of the partition's life, and so may lead only after an unclean election.
	require.NoError(t, bed.Broker(2).Stop())
	b.click("Overview")
	b.await(`Not healthy .*Broker 2 is down.* 1 partition with a replica out of sync.* Broker 2 down .* unknown`)
	require.NoError(t, bed.Broker(4).Stop())
	require.NoError(t, bed.Broker(2).Start(t.Context()))
	b.await(`Offline 1 .* Broker 2 live`)
	b.look("overview-offline")
	b.click("Offline")
	b.await(`orders 0 offline none 4 down 2 out of sync`)
	b.click("Unclean election")
	b.await(`lost for good.* orders 0`)
	b.fill("confirmation", "unclean")
	b.look("unclean-election")
	b.click("Elect and accept")
	awaitPlacement(t, bed, "orders", 2, 4, 2)
	require.NoError(t, bed.Broker(4).Start(t.Context()))
	b.open("")
	b.await(`Healthy`)
	b.click("Elect preferred leaders")
	b.await(`orders 0 4 2 leader`)
	b.click("Elect")
	awaitPlacement(t, bed, "orders", 4, 4, 2)

	decommission := func(throttle string) {
		b.open("broker?broker=4")
		b.click("Decommission")
		b.fill("throttle", throttle)
		b.click("Preview")
		b.await(`Partitions 1 To copy 1.9 MiB`)
		b.fill("confirmation", "broker 4")
		b.look("decommission")
		b.click("Decommission")
		b.await(`Broker 4 is being decommissioned\. 1 replica is left.* orders 0`)
	}
	decommission("1")
	b.look("moves-draining")
	b.click("Cancel the decommission")
	b.click("Keep the broker")
	b.await(`No reassignment is in progress`)
	awaitPlacement(t, bed, "orders", 4, 4, 2)
	decommission("1")
	b.click("Throttle the drain")
	b.click("Change")
	b.await(`new throttle`)
	b.click("Overview")
	b.await(`All 4 brokers answer`)
	code, err := bed.Broker(4).WaitExit(b.ctx)
	require.NoError(t, err)
	require.Zero(t, code)

	createPlaced(t, bed, "skewed", slices.Repeat([][]int32{{1, 2}}, 7)...)
	b.click("Rebalance")
	b.click("Preview")
	b.await(`Partitions \d+ To copy .* → `)
	b.look("rebalance")
	b.click("Start")
	b.await(`No reassignment is in progress`)
	b.click("Overview")
	b.await(`(Broker \d live [^B]* 4 2 [\d.]+ \w+ ){4}`)

	require.NoError(t, bed.Broker(5).Kill())
	b.open("broker?broker=5")
	b.await(`Broker 5 is down`)
	b.look("broker-down")
	b.click("Remove")
	b.fill("confirmation", "broker 5")
	b.click("Remove")
	b.await(`Broker 5 is removed. It had replicas of 4 partitions`)
	b.click("Overview")
	b.await(`Healthy All 3 brokers answer`)
}

func TestTheOverviewOfTwoFrozenBrokersClaimsNothing(t *testing.T) {
	parallel(t)
	// The long session keeps either broker from being fenced before the other is frozen.
	bed := testbed.Start(t, map[string]string{"broker.session.timeout.ms": "600000"})
	createPlaced(t, bed, "orders", []int32{1, 2, 3}, []int32{2, 3, 1}, []int32{3, 1, 2})
	b := newBrowser(t, bed.Broker(1).HTTPAddr)
	b.open("")
	b.await(`Healthy.*(Broker \d live (voter|controller) .*){3}`)
	for _, frozen := range bed.Brokers()[1:] {
		require.NoError(t, frozen.Pause())
		defer func() { require.NoError(t, frozen.Resume()) }()
	}
	text := b.await(`Not healthy .*has no controller.* Offline unknown last known: 0 .* Written, without brokers 2, 3`)
	for id := 2; id <= 3; id++ {
		require.Regexp(t, fmt.Sprintf(`Broker %d not answering [^B]* was 1 unknown`, id), text)
	}
	b.look("overview-no-quorum")
	b.click("2 of 3 partition")
	b.await(`2 partitions .* orders 1 leader not answering 2 2 not answering 3 not answering 1 .* orders 2 leader not answering`)
	b.look("partitions-no-quorum")
}

func TestTheOverviewsCountOfTopicsLeadsToInternalTopicsToo(t *testing.T) {
	parallel(t)
	b := newBrowser(t, testbed.Start(t, nil).Broker(1).HTTPAddr)
	b.open("")
	b.await(`Healthy.* Topics \d`)
	b.settled("find the link to every topic", `() => document.querySelector('main a[href="./topics?internal=true"]') !== null`)
}
