package integration_test

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/audit"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/internal/testutil/testrequest"
)

// trail returns the events of some kinds, or of all, once all of them can be read.
func (o adminClient) trail(filter audit.Filter, kinds ...audit.Kind) []audit.Event {
	o.t.Helper()
	if kinds == nil {
		kinds, _ = audit.ParseKinds("all")
	}
	var trail admin.AuditTrail
	eventually.True(o.t, "the whole trail can be read", func() bool {
		var err error
		trail, err = o.ikada.Audit(testContext(o.t), filter, kinds, 0)
		return err == nil && len(trail.Problems) == 0
	})
	return trail.Events
}

func summarize(events []audit.Event) string {
	var text strings.Builder
	for _, e := range events {
		fmt.Fprintf(&text, "%s %s %s %s: %s\n", e.User, e.Action, e.Resource, e.Outcome, strings.Join(e.FirstDetails(99), "; "))
	}
	return text.String()
}

func (o adminClient) seek(group, topic string, offset int64) {
	o.t.Helper()
	require.NoError(o.t, o.kafka.CommitAllOffsets(testContext(o.t), group, kadm.Offsets{topic: {0: {Topic: topic, At: offset, LeaderEpoch: -1}}}))
}

func TestTheAuditTrailSaysWhoChangedWhat(t *testing.T) {
	t.Parallel()
	c := newSecureCluster(t, 1, "SASL_PLAINTEXT")
	o, ctx := c.adminClient(), testContext(t)
	c.addUsers("alice")
	c.allow("alice", onTopic(everything, "orders"))
	c.createTopic("orders", 1, "retention.ms=86400000")
	c.write(numbered("orders", 1, 10)...)
	o.seek("billing", "orders", 3)
	o.seek("billing", "orders", 5) // This is how a consumer makes progress.
	o.seek("billing", "orders", 1)
	c.mustRequest(&kmsg.OffsetDeleteRequest{Group: "billing", Topics: []kmsg.OffsetDeleteRequestTopic{{Topic: "orders", Partitions: make([]kmsg.OffsetDeleteRequestTopicPartition, 1)}}})
	o.seek("old", "orders", 2)
	c.mustRequest(&kmsg.DeleteGroupsRequest{Groups: []string{"old"}})
	c.mustRequest(&kmsg.AlterShareGroupOffsetsRequest{GroupID: "queue", Topics: []kmsg.AlterShareGroupOffsetsRequestTopic{
		{Topic: "orders", Partitions: []kmsg.AlterShareGroupOffsetsRequestTopicPartition{{StartOffset: 7}}},
	}})
	c.mustRequest(&kmsg.DeleteShareGroupOffsetsRequest{GroupID: "queue", Topics: []kmsg.DeleteShareGroupOffsetsRequestTopic{{Topic: "orders"}}})
	for _, offset := range []int64{4, 99} {
		_, err := o.kafka.DeleteRecords(ctx, kadm.Offsets{"orders": {0: {Topic: "orders", At: offset}}})
		require.NoError(t, err)
	}
	require.NoError(t, c.setQuota("user", "alice", fetchRate, 1000).Err)
	require.NoError(t, o.alterBrokers("message.max.bytes=2000000"))
	require.Error(t, o.alterBrokers("ssl.key.password=hunter2", 1))
	c.mustRequest(&kmsg.AlterReplicaLogDirsRequest{Dirs: []kmsg.AlterReplicaLogDirsRequestDir{
		{Dir: c.settings[1]["log.dirs"], Topics: []kmsg.AlterReplicaLogDirsRequestDirTopic{{Topic: "orders", Partitions: []int32{0}}}},
	}})
	requireCode(t, nil, call[*kmsg.IncrementalAlterConfigsResponse](c.dial(1).as("admin"), &kmsg.IncrementalAlterConfigsRequest{Resources: []kmsg.IncrementalAlterConfigsRequestResource{{
		ResourceType: kmsg.ConfigResourceTypeBrokerLogger, ResourceName: "1", Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "root", Value: new("OFF")}},
	}}}).Resources[0].ErrorCode)
	_, err := o.ikada.Backup(ctx)
	require.NoError(t, err)
	require.Error(t, o.ikada.Remove(ctx, admin.RemoveBrokerRequest{Broker: 1}))
	c.mustRequest(&kmsg.MetadataRequest{Topics: []kmsg.MetadataRequestTopic{{Topic: new("automatic")}}, AllowAutoTopicCreation: true})

	alice := kadm.NewClient(c.clientWith(append(c.as("alice"), kgo.ClientID("laptop"))...))
	require.NoError(t, o.altered(alice.ValidateAlterTopicConfigs(ctx, configChanges("retention.ms=2"), "orders")))
	require.NoError(t, o.altered(alice.AlterTopicConfigs(ctx, configChanges("retention.ms=1"), "orders")))
	_, err = alice.DeleteTopic(ctx, "orders")
	require.NoError(t, err)
	_, err = alice.DeleteTopic(ctx, "automatic")
	require.ErrorIs(t, err, kerr.TopicAuthorizationFailed)
	c.dial(1).tryLogin("\x00alice\x00hunter2")
	c.dial(1).tryLogin("\x00hunter2\x00alice")
	c.get(1, "/metrics", "alice", "hunter2")
	c.get(1, "/metrics", "alice", passwordOf("alice"))

	events := o.trail(audit.Filter{})
	summary := summarize(events)
	for _, line := range []string{
		"ikada register broker:1 succeeded: created",
		"ikada create-first-user user:admin succeeded: created; SCRAM-SHA-256=(secret)",
		"User:admin AlterUserSCRAMCredentials user:alice succeeded: created; SCRAM-SHA-256=(secret); SCRAM-SHA-512=(secret)\n",
		"User:admin CreateACLs topic:orders succeeded: acl=allow ALL from * to User:alice\n",
		"partitions=1; replication_factor=1; retention.ms=86400000\n",
		"User:admin OffsetCommit group:billing succeeded: offset of orders-0=3\n",
		"User:admin OffsetCommit group:billing succeeded: offset of orders-0=1 (was 5)\n",
		"User:admin OffsetDelete group:billing succeeded: offset of orders-0 removed (was 1)\n",
		"User:admin DeleteGroups group:old succeeded: deleted; offset of orders-0 removed (was 2)\n",
		"User:admin AlterShareGroupOffsets group:queue succeeded: offset of orders-0=7\n",
		"User:admin DeleteShareGroupOffsets group:queue succeeded: offset of orders-0 removed (was 7)\n",
		"User:admin DeleteRecords topic:orders succeeded: partition 0 log start offset=4 (was 0)\n",
		"User:admin DeleteRecords topic:orders failed: partition 0 log start offset=99 (was 4); OFFSET_OUT_OF_RANGE\n",
		"User:admin AlterClientQuotas quota:user=alice succeeded: created; consumer_byte_rate=1000\n",
		"User:admin IncrementalAlterConfigs cluster succeeded: message.max.bytes=2000000\n",
		"User:admin IncrementalAlterConfigs broker:1 failed: INVALID_",
		"User:admin AlterReplicaLogDirs topic:orders succeeded: partition 0 directory=",
		"User:admin IncrementalAlterConfigs logger:1 succeeded: root=OFF (was INFO)\n",
		"User:admin backup backup succeeded: \n",
		"User:admin remove broker:1 failed: ",
		"User:admin Metadata topic:automatic succeeded: created",
		"User:alice IncrementalAlterConfigs topic:orders succeeded: retention.ms=1 (was 86400000)\n",
		"User:alice DeleteTopics topic:orders succeeded: deleted",
		"User:alice DeleteTopics topic:automatic denied: needs DELETE\n",
		"User:alice login  failed: the user name or password is wrong\n",
		"unknown login  failed: the user name or password is wrong\n",
		"User:alice GET /metrics cluster denied: needs DESCRIBE\n",
	} {
		assert.Contains(t, summary, line)
	}
	assert.NotRegexp(t, `orders-0=5|retention.ms=2|started`, summary)

	own := o.trail(audit.Filter{User: "alice", Resource: "topic:orders"})
	require.Len(t, own, 2)
	assert.Regexp(t, `^\{User:alice 127\.0\.0\.1:\d+ PLAINTEXT laptop 1 DeleteTopics\}$`, fmt.Sprint(own[1].Actor))
	assert.Empty(t, o.trail(audit.Filter{Since: audit.At(time.Now().Add(time.Hour))}))
	c.awaitLog(`changed .*action:DeleteTopics .*resource:orders .*user:User:alice`) // Although the root logger is off.
	encoded, err := json.Marshal(events)
	require.NoError(t, err)
	assert.NotRegexp(t, "hunter2|password of", string(encoded)+c.logged())

	latest, err := o.ikada.Audit(ctx, audit.Filter{}, []audit.Kind{audit.Offsets}, 2)
	require.NoError(t, err)
	offsets := o.trail(audit.Filter{}, audit.Offsets)
	assert.Equal(t, admin.AuditTrail{Events: offsets[len(offsets)-2:], More: true, Problems: []string{}}, latest)
}

func TestEveryDenialIsInTheAuditTrail(t *testing.T) {
	t.Parallel()
	c := newSecureCluster(t, 1, "SASL_PLAINTEXT")
	c.addUsers("nobody")
	conn, names := c.dial(1).as("nobody"), testrequest.Names{Topic: hiddenTopic, TopicID: c.createTopic(hiddenTopic, 1).ID, Group: hiddenGroup, Transaction: hiddenTransaction}
	var denied []string
	for key, versions := range advertised(c.dial(1)) {
		if len(permissionsFor(key, versions.MaxVersion)) > 0 {
			call[kmsg.Response](conn, testrequest.New(key, versions.MaxVersion, names))
			denied = append(denied, key.Name())
		}
	}
	var recorded []string
	for _, event := range c.adminClient().trail(audit.Filter{User: "nobody"}) {
		require.Equal(t, audit.Denied, event.Outcome)
		recorded = append(recorded, event.Action)
	}
	require.ElementsMatch(t, denied, slices.Compact(slices.Sorted(slices.Values(recorded))))
	c.awaitLog(`denied .*action:Produce address:127.0.0.1:.*error:needs WRITE .*resource:hidden-topic resource_type:topic user:User:nobody`)
}

func TestAFloodOfDenialsTakesFewEvents(t *testing.T) {
	t.Parallel()
	c := newSecureCluster(t, 1, "SASL_PLAINTEXT")
	c.addUsers("eve")
	var names []string
	for i := range 5000 {
		names = append(names, fmt.Sprint("topic-", i))
	}
	call[*kmsg.MetadataResponse](c.dial(1).as("eve"), metadataRequest(12, names...))
	var total int64
	events := c.adminClient().trail(audit.Filter{User: "eve"})
	for _, event := range events {
		total += event.Count
	}
	require.EqualValues(t, len(names), total)
	require.Less(t, len(events), 250)
	require.Equal(t, len(events), c.logs.FilterMessage("denied").Len())
}

func TestARefusedCertificateIsAFailedLogin(t *testing.T) {
	t.Parallel()
	c := newSecureCluster(t, 1, "SSL", "ssl.client.auth=required", "super.users=User:CN=admin")
	conn := tls.Client(c.dial(1).Conn, authority.Client())
	_, err := conn.Read(make([]byte, 1))
	require.Error(t, err)
	o := c.adminClient()
	eventually.True(t, "the trail has the login", func() bool {
		return strings.Contains(summarize(o.trail(audit.Filter{}, audit.Refusals)), "unknown login  failed: tls: client didn't provide a certificate")
	})
}

func TestOnlyAnACLForExactlyItsTopicOpensTheAuditTrail(t *testing.T) {
	t.Parallel()
	c := newSecureCluster(t, 1, "SASL_PLAINTEXT", "allow.everyone.if.no.acl.found=true")
	c.addUsers("eve", "auditor")
	eve, ctx := c.clientWith(slices.Concat(c.as("eve"), admin.ClientOptions())...), testContext(t)
	require.Len(t, c.dial(1).as("admin").topic(internaltopic.Audit).Partitions, int(audit.Kinds))
	requireClosed := func() {
		t.Helper()
		_, err := admin.NewClient(eve).Audit(ctx, audit.Filter{}, []audit.Kind{audit.Changes}, 0)
		require.ErrorIs(t, err, kerr.TopicAuthorizationFailed)
		requireCode(t, kerr.TopicAuthorizationFailed, c.dial(1).as("eve").fetch(fetchRequest(internaltopic.Audit, 0))[0].ErrorCode)
		listed, err := kadm.NewClient(eve).ListTopicsWithInternal(ctx)
		require.NoError(t, err)
		require.NotContains(t, listed, internaltopic.Audit)
		c.api(1, "eve", passwordOf("eve")).refused(http.StatusForbidden, "GET /audit", "")
	}
	requireClosed()
	c.allow("eve", onTopic(everything, "*"), onCluster(everything))
	requireClosed()

	c.allow("auditor", onTopic(read, internaltopic.Audit))
	hostile := "<script>x</script>\n\x1b[2J\u202e"
	call[*kmsg.DescribeGroupsResponse](c.dial(1).as("eve"), &kmsg.DescribeGroupsRequest{Groups: []string{"visible"}})
	c.deny("eve", onGroup(everything, "*"))
	call[*kmsg.DescribeGroupsResponse](c.dial(1).as("eve"), &kmsg.DescribeGroupsRequest{Groups: []string{hostile}})
	page := c.api(1, "auditor", passwordOf("auditor")).auditLines("user=eve&kind=refusals&since=1h")
	require.Contains(t, page, `group:<script>x</script>\n\x1b[2J\u202e`)
	require.NotContains(t, page, "CreateACLs")
	require.NotContains(t, page+c.logged(), "\x1b")

	consumer := c.clientWith(append(c.as("auditor"), kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{internaltopic.Audit: {0: kgo.NewOffset().AtStart()}}))...)
	fetches := consumer.PollRecords(ctx, 1)
	require.NoError(t, fetches.Err())
	require.Contains(t, string(fetches.Records()[0].Value), `"user":"ikada","broker":-1,"action":"register","resource_type":"broker","resource":"1"`)
}

func TestNoClientCanEraseTheAuditTrail(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 2)
	o, ctx := c.adminClient(), testContext(t)
	for _, name := range []string{internaltopic.Audit, "_.ikada.audit"} {
		_, err := o.kafka.CreateTopic(ctx, 1, 1, nil, name)
		require.ErrorIs(t, err, kerr.PolicyViolation)
	}
	require.NoError(t, o.alterBrokers("log.retention.ms=1"))
	require.NoError(t, o.alterBrokers("log.retention.bytes=1"))
	require.NoError(t, o.alterBrokers("log.cleanup.policy=compact"))
	require.NoError(t, o.alterBrokers("message.max.bytes=1"))
	partition := o.partitions(internaltopic.Audit)[0]
	require.Len(t, partition.Replicas, 2)
	described, err := o.kafka.DescribeTopicConfigs(ctx, internaltopic.Audit)
	require.NoError(t, err)
	for _, setting := range described[0].Configs {
		assert.NotEqual(t, kmsg.ConfigSourceDynamicDefaultBrokerConfig, setting.Source, setting.Key)
	}

	leader := c.dial(partition.Leader)
	requireCode(t, kerr.InvalidTopicException, leader.produce(produceRequest(internaltopic.Audit, 0, batchOf("forged"))).ErrorCode)
	trimmed, err := o.kafka.DeleteRecords(ctx, kadm.Offsets{internaltopic.Audit: {0: {Topic: internaltopic.Audit, At: -1}}})
	require.NoError(t, err)
	require.ErrorIs(t, trimmed.Error(), kerr.InvalidTopicException)
	_, err = o.kafka.DeleteTopic(ctx, internaltopic.Audit)
	require.ErrorIs(t, err, kerr.PolicyViolation)
	grown, err := o.kafka.CreatePartitions(ctx, 1, internaltopic.Audit)
	require.NoError(t, err)
	require.ErrorIs(t, grown.Error(), kerr.PolicyViolation)
	for _, change := range []string{"retention.ms=1", "retention.bytes", "min.insync.replicas=9", "cleanup.policy=compact"} {
		require.ErrorIs(t, o.altered(o.kafka.AlterTopicConfigs(ctx, configChanges(change), internaltopic.Audit)), kerr.PolicyViolation, change)
	}
	require.ErrorIs(t, o.altered(o.kafka.AlterTopicConfigsState(ctx, nil, internaltopic.Audit)), kerr.PolicyViolation)
	require.ErrorIs(t, o.reassign(internaltopic.Audit, partition.Leader), kerr.PolicyViolation)
	o.alterTopic(internaltopic.Audit, "leader.replication.throttled.replicas=*")
	require.NoError(t, o.reassign(internaltopic.Audit, partition.Replicas[1], partition.Replicas[0]))

	eventually.True(t, "the topic has every event", func() bool { return c.total("ikada_audit_backlog_bytes")+c.total("ikada_audit_unsent_events") == 0 })
	summary := summarize(o.trail(audit.Filter{}))
	assert.Contains(t, summary, "User:ANONYMOUS IncrementalAlterConfigs cluster succeeded: log.retention.ms=1\n")
	assert.Contains(t, summary, "User:ANONYMOUS DeleteTopics topic:__ikada_audit failed: POLICY_VIOLATION\n")
	assert.Contains(t, summary, "User:ANONYMOUS AlterPartitionAssignments topic:__ikada_audit succeeded: ")
}

func TestTheAuditTopicAppearsOnceManyEventsWaitAndIsReadInPages(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	o, request := c.adminClient(), &kmsg.IncrementalAlterConfigsRequest{}
	require.Zero(t, o.status().Topics)
	var want, got []string
	for i := range 4000 {
		want = append(want, fmt.Sprint("group-", i))
		request.Resources = append(request.Resources, kmsg.IncrementalAlterConfigsRequestResource{
			ResourceType: kmsg.ConfigResourceTypeGroupConfig, ResourceName: want[i],
			Configs: []kmsg.IncrementalAlterConfigsRequestResourceConfig{{Name: "consumer.session.timeout.ms", Value: new("50000")}},
		})
	}
	c.mustRequest(request)
	eventually.True(t, "the topic has every event", func() bool { return c.total("ikada_audit_backlog_bytes") == 0 })
	for _, event := range o.trail(audit.Filter{Resource: "group:"}) {
		got = append(got, event.Name)
	}
	require.Equal(t, want, got)
}

// Each change here is to a group of its own, so that the cluster's final state says which of them took effect, whatever
// their clients were told.
func TestEveryChangeThatTookEffectHasItsAuditRecordThoughControllersCrash(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	o := c.adminClient()
	c.createTopic("orders", 1)
	o.partitions(internaltopic.Audit)
	o.seek("first", "orders", 1)

	ctx, stop := context.WithCancel(t.Context())
	var workers sync.WaitGroup
	defer workers.Wait()
	defer stop()
	var succeeded [2]atomic.Int64
	kafka := kadm.NewClient(c.client())
	for i, change := range []func(context.Context, string) error{
		func(ctx context.Context, group string) error {
			_, err := kafka.CreateTopic(ctx, 1, 3, nil, group)
			return err
		},
		func(ctx context.Context, group string) error {
			return kafka.CommitAllOffsets(ctx, group, kadm.Offsets{"orders": {0: {Topic: "orders", At: 1, LeaderEpoch: -1}}})
		},
	} {
		workers.Go(func() {
			for n := 0; ctx.Err() == nil && n < 1000; n++ {
				attempt, cancel := context.WithTimeout(ctx, 5*time.Second)
				if change(attempt, fmt.Sprintf("change-%d-%d", i, n)) == nil {
					succeeded[i].Add(1)
				}
				cancel()
			}
		})
	}
	awaitProgress := func() {
		first, second := succeeded[0].Load(), succeeded[1].Load()
		eventually.True(t, "changes succeed", func() bool { return succeeded[0].Load() > first+3 && succeeded[1].Load() > second+3 })
	}
	for range 2 {
		awaitProgress()
		var controller int32
		o.awaitStatus("there is a controller", func(s admin.Status) bool { controller = s.Controller; return controller > 0 })
		c.kill(controller)
		c.start(controller)
	}
	awaitProgress()
	stop()
	workers.Wait()

	var topics kadm.TopicDetails
	var groups kadm.ListedGroups
	eventually.True(t, "every coordinator answers", func() bool {
		var topicsErr, groupsErr error
		topics, topicsErr = o.kafka.ListTopics(testContext(t))
		groups, groupsErr = o.kafka.ListGroups(testContext(t))
		return topicsErr == nil && groupsErr == nil
	})
	eventually.True(t, "the topic has every event", func() bool { return c.total("ikada_audit_backlog_bytes")+c.total("ikada_audit_unsent_events") == 0 })
	recorded := map[string]int{}
	for _, event := range o.trail(audit.Filter{User: "ANONYMOUS"}, audit.Changes, audit.Offsets) {
		recorded[event.Name]++
	}
	for _, name := range topics.Names() {
		assert.Equal(t, 1, recorded[name], name)
	}
	for _, name := range groups.Groups() {
		assert.Positive(t, recorded[name], name)
	}

	// The topic itself has each change of the metadata exactly once, and in order.
	ends, err := o.kafka.ListEndOffsets(testContext(t), internaltopic.Audit)
	require.NoError(t, err)
	consumer := c.client(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{internaltopic.Audit: {0: kgo.NewOffset().AtStart()}}))
	for next := int64(0); next < ends[internaltopic.Audit][0].Offset; {
		fetches := consumer.PollFetches(testContext(t))
		require.NoError(t, fetches.Err())
		for _, record := range fetches.Records() {
			next++
			require.Equal(t, fmt.Sprint(next), string(record.Key))
		}
	}
}

func TestAChangeWithoutAControllerHasItsAuditRecordThoughItsBrokerCrashes(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 3)
	o := c.adminClient()
	o.createOn("orders", []int32{1})
	conn := c.dial(1)
	conn.mustProduce("orders", 0, batchOf("a", "b", "c"))
	c.kill(2)
	c.kill(3)
	trimmed := call[*kmsg.DeleteRecordsResponse](conn, &kmsg.DeleteRecordsRequest{TimeoutMillis: 30_000, Topics: []kmsg.DeleteRecordsRequestTopic{
		{Topic: "orders", Partitions: []kmsg.DeleteRecordsRequestTopicPartition{{Offset: 2}}},
	}})
	requireCode(t, nil, trimmed.Topics[0].Partitions[0].ErrorCode)
	partial, err := o.ikada.At(1).Audit(testContext(t), audit.Filter{Resource: "orders"}, []audit.Kind{audit.Changes}, 0)
	require.NoError(t, err)
	require.Len(t, partial.Events, 1)
	require.Equal(t, []string{"the cluster has no controller, so the latest events may be missing"}, partial.Problems)
	c.kill(1)

	require.NoError(t, c.brokers.StartBrokers(2, 3)) // They elect a controller that has never heard of the change.
	c.start(1)
	eventually.True(t, "the trail has the change", func() bool {
		return strings.Contains(summarize(o.trail(audit.Filter{}, audit.Offsets)), "partition 0 log start offset=2 (was 0)")
	})
}

func TestTheAuditTrailStartsWithItsLevelAndCanBeSwitchedOff(t *testing.T) {
	t.Parallel()
	o := openSample(t, 2).adminClient()
	o.createTopic("before", 1)
	o.seek("group", "before", 0)
	_, err := o.ikada.Audit(testContext(t), audit.Filter{}, []audit.Kind{audit.Changes}, 0)
	require.ErrorContains(t, err, "ikada cluster upgrade finalize")
	_, err = o.ikada.Finalize(testContext(t), 0)
	require.NoError(t, err)
	require.Equal(t, "User:admin finalize cluster succeeded: level=3 (was 2)\n", summarize(o.trail(audit.Filter{User: "admin"})))

	o = newCluster(t, 1, "cluster.audit.enable=false").adminClient()
	o.createTopic("orders", 1)
	o.seek("group", "orders", 0)
	require.Empty(t, o.trail(audit.Filter{}))
}
