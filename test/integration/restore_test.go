package integration_test

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/metadata"
)

func TestASmallerClusterGetsEverythingBackAndLeavesTheStoreAsItWas(t *testing.T) {
	t.Parallel()
	store := newBackupDir(t)
	old := newSecureCluster(t, 3, "SASL_PLAINTEXT", store.settings("log.retention.ms=-1")...).adminClient()
	old.createTopic("orders", 2, "max.message.bytes=5000", "leader.replication.throttled.replicas=0:3")
	old.createTopic("table", 1, "cleanup.policy=compact")
	old.createTopic("scratch", 1, "remote.backup.enable=false")
	old.writeValues("orders", "gone", "a", "b")
	require.NoError(t, old.deleteBefore("orders", 1))
	old.beginWriting("open", "orders", "undecided")
	old.writeValues("table", "k=1", "l=2")
	old.writeValues("scratch", "lost")
	old.commitOffset("readers", "orders", 2)
	old.commitOffset("readers", "scratch", 1)
	old.addUsers("alice")
	old.allow("alice", onTopic(kmsg.ACLOperationRead, "table"))
	require.NoError(t, old.alterBrokers("message.max.bytes=70000"))
	entity := kadm.ClientQuotaEntity{{Type: "user", Name: new("alice")}}
	_, err := old.kafka.AlterClientQuotas(testContext(t), []kadm.AlterClientQuotaEntry{{Entity: entity, Ops: []kadm.AlterClientQuotaOp{{Key: "producer_byte_rate", Value: 1e6}}}})
	require.NoError(t, err)
	jobs := old.newQueue("jobs", 1).configure("share.delivery.count.limit=3")
	old.writeValues("jobs", "1", "2", "3")
	jobs.reset(2)
	old.backUp()
	require.Equal(t, []string{"scratch"}, old.backupStatus().OptedOut)
	for id := range int32(3) {
		old.kill(id + 1)
	}
	before := store.objects()

	c := newSecureCluster(t, 1, "SASL_PLAINTEXT", store.keySetting()).adminClient()
	planned := c.restoreBackup(admin.RestoreRequest{URL: store.url(), DryRun: true})
	require.Nil(t, c.status().BackupProblems)
	listed, err := c.kafka.ListTopics(testContext(t))
	require.NoError(t, err)
	require.Empty(t, listed)
	report := c.restoreBackup(admin.RestoreRequest{URL: store.url()})
	require.Equal(t, planned, report)
	require.Equal(t, [4]int{2, 2, 1, 1}, [4]int{report.Groups, report.Users, report.ACLs, report.Quotas})
	require.Equal(t, []string{`these users exist already, and keep their present passwords: "admin"`}, report.Notes)
	require.Equal(t, []admin.RestoredPartition{{First: 1, Last: 3}, {Partition: 1, Last: -1}}, report.Topics[1].Partitions)
	require.True(t, report.Topics[2].OptedOut)

	require.Equal(t, map[string]string{"max.message.bytes": "5000", "retention.ms": "-1"}, c.overrides("orders"))
	require.Equal(t, map[string]string{"cleanup.policy": "compact", "retention.ms": "-1"}, c.overrides("table"), "the cluster's own defaults came back")
	c.writeValues("orders", "c")
	require.Equal(t, []string{"a", "b", "c"}, c.committedValues("orders", 3))
	require.Equal(t, "of readers", c.awaitOffset("readers", "orders", 2).Metadata)
	require.EqualValues(t, -1, c.awaitOffset("readers", "scratch", 0).LeaderEpoch)
	(&queue{cluster: c.cluster, name: "jobs"}).awaitProgress("start 2 lag 1")
	alice := *c.cluster
	alice.login = c.as("alice")
	require.Equal(t, []string{"1", "2"}, alice.committedValues("table", 2))
	quotas, err := c.kafka.DescribeClientQuotas(testContext(t), false, nil)
	require.NoError(t, err)
	require.Equal(t, kadm.DescribedClientQuotas{{Entity: entity, Values: kadm.ClientQuotaValues{{Key: "producer_byte_rate", Value: 1e6}}}}, quotas)
	settings := c.mustRequest(&kmsg.DescribeConfigsRequest{Resources: []kmsg.DescribeConfigsRequestResource{
		{ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: "jobs", ConfigNames: []string{"share.delivery.count.limit"}},
	}})
	require.Equal(t, "3", *settings.(*kmsg.DescribeConfigsResponse).Resources[0].Configs[0].Value)
	id, _, err := c.client().ProducerID(testContext(t))
	require.NoError(t, err)
	require.GreaterOrEqual(t, id, metadata.LinkedProducerIDs)

	require.Equal(t, store.url(), c.backupStatus().OtherStores[0].Store)
	c.dropTopic("orders")
	c.stop(1)
	require.Equal(t, before, store.objects())
}

func TestALargerClusterTakesTheHistoryIntoItsOwnStore(t *testing.T) {
	t.Parallel()
	first, second := newBackupDir(t), newBackupDir(t)
	second.keyFile = first.keyFile
	old := first.owner(1)
	old.createTopic("orders", 1)
	old.writeValues("orders", "a", "b")
	old.backUp()
	old.kill(1)

	c := second.owner(3, quickBackups)
	c.restoreBackup(admin.RestoreRequest{URL: first.url()})
	require.Len(t, c.partitions("orders")[0].Replicas, 3, "the topic had been waiting for more brokers")
	c.writeValues("orders", "c")
	c.awaitBackup("the first store is no longer needed", func(s admin.BackupStatus) bool { return len(s.OtherStores) == 0 })
	c.backUp()
	require.NoError(t, os.RemoveAll(first.dir))
	require.Empty(t, c.backupFaults())

	third := second.reader(1)
	require.Empty(t, third.restoreBackup(admin.RestoreRequest{URL: second.url()}).Notes)
	require.Equal(t, []string{"a", "b", "c"}, third.committedValues("orders", 3))
}

func TestADeletedTopicComesBackWithItsOffsets(t *testing.T) {
	t.Parallel()
	store := newBackupDir(t)
	c := store.owner(1)
	c.createTopic("orders", 1)
	c.writeValues("orders", "old", "older")
	c.commitOffset("readers", "orders", 1)
	c.backUp()
	c.dropTopic("orders")
	c.createTopic("orders", 1)
	c.writeValues("orders", "new")
	c.backUp()
	c.stop(1)
	c.start(1)
	c.backUp()
	deleted := c.backupStatus().Deleted
	require.Len(t, deleted, 1)
	require.Equal(t, (7 * 24 * time.Hour).Milliseconds(), deleted[0].Until-deleted[0].DeletedAt)

	for want, request := range map[string]admin.RestoreRequest{
		"only into a cluster without topics": {URL: store.url()},
		"has the topic orders already":       {URL: store.url(), Topics: "orders", Deleted: true},
		"they need --topics":                 {URL: store.url(), Suffix: "x"},
		"the backup has no topic":            {URL: store.url(), Topics: "order"},
		"looks like a wildcard":              {URL: store.url(), Topics: "order*"},
		`"orders/"`:                          {URL: store.url(), Topics: "orders", Suffix: "/"},
		"holds no backup":                    {URL: "file://" + t.TempDir()},
		"URL is invalid":                     {URL: "ftp://host"},
	} {
		require.ErrorContains(t, c.restoreError(request), want)
	}
	require.True(t, c.restoreBackup(admin.RestoreRequest{URL: store.url(), Topics: "orders", Deleted: true, Suffix: "-deleted"}).Topics[0].Deleted)
	require.Equal(t, []string{"old", "older"}, c.committedValues("orders-deleted", 2))
	c.awaitOffset("readers", "orders-deleted", 1)
	c.restoreBackup(admin.RestoreRequest{URL: store.url(), Topics: "orders", Suffix: "-live"})
	require.Equal(t, []string{"new"}, c.committedValues("orders-live", 1))
}

// offsetFetchWatch signals when a client has had an answer to OffsetFetch.
type offsetFetchWatch chan struct{}

func (w offsetFetchWatch) OnBrokerRead(_ kgo.BrokerMetadata, key int16, _ int, _, _ time.Duration, _ error) {
	if key == kmsg.OffsetFetch.Int16() {
		select {
		case w <- struct{}{}:
		default:
		}
	}
}

func TestAnInterruptedRestoreKeepsConsumersWaitingUntilItIsRunAgain(t *testing.T) {
	t.Parallel()
	store := newBackupDir(t)
	old := store.owner(1)
	old.createTopic("orders", 1)
	old.writeValues("orders", "a", "b", "c")
	// With two partitions of __consumer_offsets, these groups have different coordinators.
	old.commitOffset("group-1", "orders", 2)
	old.commitOffset("group-2", "orders", 2)
	old.backUp()
	old.kill(1)

	c := store.reader(3, "offsets.topic.num.partitions=2", "offsets.topic.replication.factor=1", "group.initial.rebalance.delay.ms=0")
	coordinators := c.kafka.FindGroupCoordinators(testContext(t), "group-1", "group-2")
	require.NoError(t, coordinators.Error())
	down, up := coordinators["group-1"].NodeID, coordinators["group-2"].NodeID
	require.NotEqual(t, down, up)
	c.stop(down)
	request := admin.RestoreRequest{URL: store.url()}
	eventually.NoError(t, func(ctx context.Context) error {
		ctx, cancel := context.WithTimeout(ctx, testTimeout/40)
		defer cancel()
		_, err := c.ikada.At(up).Restore(ctx, request)
		if require.Error(t, err); !strings.Contains(err.Error(), "the offsets of 1 group(s) cannot be stored") {
			return err
		}
		return nil
	})
	c.start(down)
	require.Contains(t, fmt.Sprint(c.status().Problems()), "1 topic(s) are being restored")

	fetched := make(offsetFetchWatch, 1)
	consumer := c.client(kgo.ConsumerGroup("group-1"), kgo.ConsumeTopics("orders"), kgo.WithHooks(fetched))
	select {
	case <-fetched:
	case <-testContext(t).Done():
		t.Fatal("the consumer has not asked for its offsets")
	}
	fetch := &kmsg.OffsetFetchRequest{Version: 5, Group: "group-2", Topics: []kmsg.OffsetFetchRequestTopic{{Topic: "orders", Partitions: []int32{0}}}}
	requireCode(t, kerr.CoordinatorLoadInProgress, call[*kmsg.OffsetFetchResponse](c.dial(up), fetch).ErrorCode)

	require.True(t, c.restoreBackup(request).Topics[0].Earlier)
	records := consumer.PollFetches(testContext(t))
	require.NoError(t, records.Err())
	require.Equal(t, "c", string(records.Records()[0].Value))
	c.awaitOffset("group-2", "orders", 2)

	c.commitOffset("group-2", "orders", 1)
	c.restoreBackup(request)
	c.awaitOffset("group-2", "orders", 1)
}
