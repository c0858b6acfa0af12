package integration_test

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/internal/testutil/testrequest"
)

const (
	read            = kmsg.ACLOperationRead
	write           = kmsg.ACLOperationWrite
	create          = kmsg.ACLOperationCreate
	remove          = kmsg.ACLOperationDelete
	alter           = kmsg.ACLOperationAlter
	describe        = kmsg.ACLOperationDescribe
	describeConfigs = kmsg.ACLOperationDescribeConfigs
	alterConfigs    = kmsg.ACLOperationAlterConfigs
	everything      = kmsg.ACLOperationAll
)

// The names have one length, so that answers about them can be compared.
const (
	hiddenTopic, hiddenGroup, hiddenTransaction = "hidden-topic", "hidden-group", "hidden-txnid"
	absentTopic, absentGroup, absentTransaction = "absent-topic", "absent-group", "absent-txnid"
)

// requiredPermissions lists what each API requires, in the order in which it is checked. An API that requires
// nothing answers every authenticated client, and lists only what that client may describe.
var requiredPermissions = map[kmsg.Key][]permission{
	kmsg.ApiVersions: {}, kmsg.SASLHandshake: {}, kmsg.SASLAuthenticate: {}, kmsg.DescribeCluster: {}, kmsg.ListGroups: {}, kmsg.ListTransactions: {},

	kmsg.Produce:                 {onTopic(write, hiddenTopic)},
	kmsg.Fetch:                   {onTopic(read, hiddenTopic)},
	kmsg.ListOffsets:             {onTopic(describe, hiddenTopic)},
	kmsg.Metadata:                {onTopic(describe, hiddenTopic)},
	kmsg.DescribeTopicPartitions: {onTopic(describe, hiddenTopic)},
	kmsg.OffsetForLeaderEpoch:    {onTopic(describe, hiddenTopic)},
	kmsg.DescribeProducers:       {onTopic(read, hiddenTopic)},
	kmsg.CreateTopics:            {onTopic(create, hiddenTopic)},
	kmsg.CreatePartitions:        {onTopic(alter, hiddenTopic)},
	kmsg.DeleteRecords:           {onTopic(remove, hiddenTopic)},
	kmsg.DeleteTopics:            {onTopic(remove, hiddenTopic)},
	kmsg.DescribeConfigs:         {onTopic(describeConfigs, hiddenTopic)},
	kmsg.AlterConfigs:            {onTopic(alterConfigs, hiddenTopic)},
	kmsg.IncrementalAlterConfigs: {onTopic(alterConfigs, hiddenTopic)},

	kmsg.FindCoordinator:        {onGroup(describe, hiddenGroup)},
	kmsg.JoinGroup:              {onGroup(read, hiddenGroup)},
	kmsg.SyncGroup:              {onGroup(read, hiddenGroup)},
	kmsg.Heartbeat:              {onGroup(read, hiddenGroup)},
	kmsg.LeaveGroup:             {onGroup(read, hiddenGroup)},
	kmsg.DescribeGroups:         {onGroup(describe, hiddenGroup)},
	kmsg.ConsumerGroupDescribe:  {onGroup(describe, hiddenGroup)},
	kmsg.DeleteGroups:           {onGroup(remove, hiddenGroup)},
	kmsg.ConsumerGroupHeartbeat: {onGroup(read, hiddenGroup), onTopic(describe, hiddenTopic)},
	kmsg.OffsetCommit:           {onGroup(read, hiddenGroup), onTopic(read, hiddenTopic)},
	kmsg.OffsetFetch:            {onGroup(describe, hiddenGroup), onTopic(describe, hiddenTopic)},
	kmsg.OffsetDelete:           {onGroup(remove, hiddenGroup), onTopic(read, hiddenTopic)},

	kmsg.StreamsGroupHeartbeat: {onGroup(read, hiddenGroup), onTopic(describe, hiddenTopic)},
	kmsg.StreamsGroupDescribe:  {onGroup(describe, hiddenGroup)},

	kmsg.ShareGroupHeartbeat: {onGroup(read, hiddenGroup), onTopic(describe, hiddenTopic)},
	kmsg.ShareGroupDescribe:  {onGroup(describe, hiddenGroup)},

	kmsg.InitProducerID:       {onTransaction(write, hiddenTransaction)},
	kmsg.EndTxn:               {onTransaction(write, hiddenTransaction)},
	kmsg.DescribeTransactions: {onTransaction(describe, hiddenTransaction)},
	kmsg.AddPartitionsToTxn:   {onTransaction(write, hiddenTransaction), onTopic(write, hiddenTopic)},
	kmsg.AddOffsetsToTxn:      {onTransaction(write, hiddenTransaction), onGroup(read, hiddenGroup)},
	kmsg.TxnOffsetCommit:      {onTransaction(write, hiddenTransaction), onGroup(read, hiddenGroup), onTopic(read, hiddenTopic)},

	kmsg.ShareFetch:                {onGroup(read, hiddenGroup), onTopic(read, hiddenTopic)},
	kmsg.ShareAcknowledge:          {onGroup(read, hiddenGroup)}, // Its topics are checked within a session, which another test opens.
	kmsg.DescribeShareGroupOffsets: {onGroup(describe, hiddenGroup), onTopic(describe, hiddenTopic)},
	kmsg.AlterShareGroupOffsets:    {onGroup(read, hiddenGroup), onTopic(read, hiddenTopic)},
	kmsg.DeleteShareGroupOffsets:   {onGroup(remove, hiddenGroup), onTopic(read, hiddenTopic)},

	kmsg.DescribeLogDirs:              {onCluster(describe)},
	kmsg.DescribeQuorum:               {onCluster(describe)},
	kmsg.ListPartitionReassignments:   {onCluster(describe)},
	kmsg.DescribeACLs:                 {onCluster(describe)},
	kmsg.DescribeUserSCRAMCredentials: {onCluster(describe)},
	kmsg.ListConfigResources:          {onCluster(describeConfigs)},
	kmsg.DescribeClientQuotas:         {onCluster(describeConfigs)},
	kmsg.AlterClientQuotas:            {onCluster(alterConfigs)},
	kmsg.WriteTxnMarkers:              {onCluster(alter)},
	kmsg.AlterReplicaLogDirs:          {onCluster(alter)},
	kmsg.ElectLeaders:                 {onCluster(alter)},
	kmsg.AlterPartitionAssignments:    {onCluster(alter)},
	kmsg.UnregisterBroker:             {onCluster(alter)},
	kmsg.CreateACLs:                   {onCluster(alter)},
	kmsg.DeleteACLs:                   {onCluster(alter)},
	kmsg.AlterUserSCRAMCredentials:    {onCluster(alter)},
}

// permissionsFor is requiredPermissions for one version. The later versions of AddPartitionsToTxn are for brokers.
func permissionsFor(key kmsg.Key, version int16) []permission {
	if key == kmsg.AddPartitionsToTxn && version >= 4 {
		return []permission{onCluster(kmsg.ACLOperationClusterAction)}
	}
	return requiredPermissions[key]
}

var denials = map[kmsg.ACLResourceType]int16{
	kmsg.ACLResourceTypeTopic: kerr.TopicAuthorizationFailed.Code, kmsg.ACLResourceTypeGroup: kerr.GroupAuthorizationFailed.Code,
	kmsg.ACLResourceTypeCluster: kerr.ClusterAuthorizationFailed.Code, kmsg.ACLResourceTypeTransactionalId: kerr.TransactionalIDAuthorizationFailed.Code,
}

// createHiddenResources fills a topic, a group and a transaction that only the administrator may see.
func (c *cluster) createHiddenResources() testrequest.Names {
	names := testrequest.Names{Topic: hiddenTopic, Group: hiddenGroup, Transaction: hiddenTransaction, TopicID: c.createTopic(hiddenTopic, 1).ID}
	producer, ctx := c.client(kgo.TransactionalID(hiddenTransaction)), testContext(c.t)
	require.NoError(c.t, producer.BeginTransaction())
	require.NoError(c.t, producer.ProduceSync(ctx, &kgo.Record{Topic: hiddenTopic, Value: []byte("hidden-value")}).FirstErr())
	var offsets kadm.Offsets
	offsets.AddOffset(hiddenTopic, 0, 1, -1)
	require.NoError(c.t, kadm.NewClient(c.client()).CommitAllOffsets(ctx, hiddenGroup, offsets))
	return names
}

func TestEveryAPIHasItsRule(t *testing.T) {
	t.Parallel()
	c := newSecureCluster(t, 1, "SASL_PLAINTEXT", "transaction.state.log.num.partitions=1")
	hidden, absent := c.createHiddenResources(), testrequest.Names{Topic: absentTopic, Group: absentGroup, Transaction: absentTransaction}
	c.addUsers("nobody")
	served := advertised(c.dial(1))
	for key := range served {
		require.Contains(t, requiredPermissions, key, "%s has no rule", key.Name())
	}
	eachVersion := func(check func(key kmsg.Key, version int16, what string)) {
		for key, versions := range served {
			for version := versions.MinVersion; version <= versions.MaxVersion; version++ {
				if key != kmsg.ApiVersions && key != kmsg.SASLHandshake && key != kmsg.SASLAuthenticate {
					check(key, version, fmt.Sprintf("%s v%d", key.Name(), version))
				}
			}
		}
	}

	t.Run("before a login the connection closes", func(*testing.T) {
		eachVersion(func(key kmsg.Key, version int16, _ string) {
			conn := c.dial(1)
			conn.send(testrequest.New(key, version, hidden))
			conn.requireClosed()
			require.NoError(t, conn.Close())
		})
		conn := c.dial(1)
		conn.send(&admin.Request{Operation: admin.OpStatus, Body: []byte("{}")})
		conn.requireClosed()
	})

	t.Run("without rights, what exists looks like what does not", func(t *testing.T) {
		conn := c.dial(1).as("nobody")
		eachVersion(func(key kmsg.Key, version int16, what string) {
			answer := call[kmsg.Response](conn, testrequest.New(key, version, hidden))
			if permissions := permissionsFor(key, version); len(permissions) > 0 && (key != kmsg.DescribeLogDirs || version >= 3) { // which had no code before
				assert.Equal(t, []int16{denials[permissions[0].kind]}, testrequest.ErrorCodes(answer), what)
			}
			other := call[kmsg.Response](conn, testrequest.New(key, version, absent))
			assert.NotContains(t, string(other.AppendTo(nil)), "hidden", what)
			if byID := bytes.Contains(testrequest.New(key, version, hidden).AppendTo(nil), hidden.TopicID[:]); byID {
				assert.NotContains(t, string(answer.AppendTo(nil)), hiddenTopic, what)
			} else {
				assert.Equal(t, other.AppendTo(nil), bytes.ReplaceAll(answer.AppendTo(nil), []byte("hidden"), []byte("absent")), what)
			}
		})
	})

	t.Run("an empty request, which often means all, reveals nothing", func(t *testing.T) {
		conn := c.dial(1).as("nobody")
		eachVersion(func(key kmsg.Key, version int16, what string) {
			request := key.Request()
			if request.SetVersion(version); key != kmsg.Produce {
				assert.NotRegexp(t, "hidden|__consumer_offsets|admin", string(call[kmsg.Response](conn, request).AppendTo(nil)), what)
			}
		})
	})

	t.Run("each right is needed, and together they are enough", func(t *testing.T) {
		check := func(key kmsg.Key, version int16) {
			user := fmt.Sprint(key.Name(), version)
			c.addUsers(user)
			names := hidden
			if key == kmsg.AlterShareGroupOffsets || key == kmsg.DeleteShareGroupOffsets { // They answer for a topic only in an empty share group.
				names.Group = "queue of " + user
				c.mustRequest(&kmsg.AlterShareGroupOffsetsRequest{GroupID: names.Group, Topics: []kmsg.AlterShareGroupOffsetsRequestTopic{
					{Topic: hiddenTopic, Partitions: []kmsg.AlterShareGroupOffsetsRequestTopicPartition{{}}},
				}})
			}
			conn, request := c.dial(1).as(user), testrequest.New(key, version, names)
			for _, r := range permissionsFor(key, version) {
				if r.name == hiddenGroup {
					r.name = names.Group
				}
				assert.Contains(t, testrequest.ErrorCodes(call[kmsg.Response](conn, request)), denials[r.kind], "%s without %v", user, r)
				c.allow(user, r)
			}
			for _, denial := range denials {
				assert.NotContains(t, testrequest.ErrorCodes(call[kmsg.Response](conn, request)), denial, user)
			}
		}
		for key, permissions := range requiredPermissions {
			if len(permissions) > 0 && key != kmsg.DeleteTopics && key != kmsg.DeleteGroups {
				check(key, served[key].MaxVersion)
			}
		}
		check(kmsg.AddPartitionsToTxn, 3)
	})

	t.Run("deleting takes its own right, by ID too", func(t *testing.T) {
		c.addUsers("cleaner")
		c.allow("cleaner", onTopic(alter, "*"), onTopic(write, "*"), onGroup(read, "*"))
		conn := c.dial(1).as("cleaner")
		for request, r := range map[kmsg.Request]permission{
			&kmsg.DeleteTopicsRequest{Version: 6, TimeoutMillis: 5000, Topics: []kmsg.DeleteTopicsRequestTopic{{TopicID: c.createTopic("doomed", 1).ID}}}: onTopic(remove, "doomed"),
			testrequest.New(kmsg.DeleteGroups, 2, absent): onGroup(remove, absentGroup),
		} {
			require.Equal(t, []int16{denials[r.kind]}, testrequest.ErrorCodes(call[kmsg.Response](conn, request)))
			c.allow("cleaner", r)
			require.NotContains(t, testrequest.ErrorCodes(call[kmsg.Response](conn, request)), denials[r.kind])
		}
	})

	t.Run("the private API", func(t *testing.T) {
		for operation, needed := range map[admin.Operation]kmsg.ACLOperation{
			admin.OpStatus: describe, admin.OpPlan: describe, admin.OpMeta: describeConfigs,
			admin.OpExecute: alter, admin.OpDecommission: alter, admin.OpRemove: alter, admin.OpBackup: alter, admin.OpRepair: alter,
			admin.OpLinks: describe, admin.OpCreateLink: alter, admin.OpAlterLink: alter, admin.OpDeleteLink: alter, admin.OpVerifyLink: alter,
			admin.OpSalts: alter, admin.OpSetPassword: alter, admin.OpRotate: alter, admin.OpKeptPasswords: describe,
			admin.OpStopLink: alter, admin.OpReverseLink: alter, admin.OpFinishReversal: alter,
		} {
			user, request := "user of "+string(operation), &admin.Request{Operation: operation, TimeoutMillis: 5000, Body: []byte("{}")}
			c.addUsers(user)
			conn := c.dial(1).as(user)
			if needed != describe {
				c.allow(user, onCluster(describe))
			}
			denied := call[*admin.Response](conn, request)
			requireCode(t, kerr.ClusterAuthorizationFailed, denied.ErrorCode, operation)
			require.Empty(t, denied.Body)
			c.allow(user, onCluster(needed))
			require.NotEqual(t, kerr.ClusterAuthorizationFailed.Code, call[*admin.Response](conn, request).ErrorCode, operation)
		}
	})
}

func TestListsHoldOnlyWhatMayBeDescribed(t *testing.T) {
	t.Parallel()
	c := newSecureCluster(t, 1, "SASL_PLAINTEXT", "transaction.state.log.num.partitions=1")
	hidden := c.createHiddenResources()
	c.addUsers("alice")
	conn := c.dial(1).as("alice")
	shows := func(name string, request kmsg.Request) bool {
		return bytes.Contains(call[kmsg.Response](conn, request).AppendTo(nil), []byte(name))
	}
	offsets, transaction := &kmsg.OffsetFetchRequest{Version: 7, Group: hiddenGroup}, testrequest.New(kmsg.DescribeTransactions, 0, hidden)
	byID := &kmsg.MetadataRequest{Version: 12, Topics: []kmsg.MetadataRequestTopic{{TopicID: hidden.TopicID}}}

	c.allow("alice", onGroup(read, hiddenGroup), onTransaction(write, hiddenTransaction))
	require.True(t, shows(hiddenGroup, kmsg.NewPtrListGroupsRequest()))
	require.True(t, shows(hiddenTransaction, kmsg.NewPtrListTransactionsRequest()))
	for _, granted := range []bool{false, true} {
		for _, request := range []kmsg.Request{offsets, transaction, byID, metadataRequest(12), kmsg.NewPtrDescribeTopicPartitionsRequest()} {
			require.Equal(t, granted, shows(hiddenTopic, request), "%T", request)
		}
		c.allow("alice", onTopic(read, hiddenTopic))
	}
}

func TestCreatingOnDemandTakesTheRightToCreate(t *testing.T) {
	t.Parallel()
	c := newSecureCluster(t, 1, "SASL_PLAINTEXT")
	c.addUsers("alice")
	c.allow("alice", onTopic(describe, "*"))
	conn, request := c.dial(1).as("alice"), metadataRequest(12, "new")
	request.AllowAutoTopicCreation = true
	requireCode(t, kerr.TopicAuthorizationFailed, call[*kmsg.MetadataResponse](conn, request).Topics[0].ErrorCode)
	requireCode(t, kerr.UnknownTopicOrPartition, conn.topic("new").ErrorCode)
	c.allow("alice", onCluster(create))
	requireCode(t, nil, call[*kmsg.MetadataResponse](conn, request).Topics[0].ErrorCode)
}

func TestANewDenyACLAppliesToAnOpenFetchSession(t *testing.T) {
	t.Parallel()
	c := newSecureCluster(t, 1, "SASL_PLAINTEXT")
	c.createTopic("orders", 1)
	c.addUsers("alice")
	c.allow("alice", onTopic(read, "orders"))
	conn, opening := c.dial(1).as("alice"), fetchRequest("orders", 0)
	opening.SessionEpoch = 0
	next := fetchRequest("orders")
	next.Topics, next.SessionID, next.SessionEpoch = nil, call[*kmsg.FetchResponse](conn, opening).SessionID, 1
	c.deny("alice", onTopic(read, "*"))
	c.dial(1).as("admin").mustProduce("orders", 0, batchOf("after"))
	fetched := conn.fetch(next)
	requireCode(t, kerr.TopicAuthorizationFailed, fetched[0].ErrorCode)
	require.Empty(t, fetched[0].RecordBatches)
}

func TestAProducerNeedsItsTransactionalIDAndSomeTopic(t *testing.T) {
	t.Parallel()
	c := newSecureCluster(t, 1, "SASL_PLAINTEXT")
	c.createTopic("orders", 1)
	c.addUsers("alice")
	conn, idempotent := c.dial(1).as("alice"), kmsg.NewPtrInitProducerIDRequest()
	requireCode(t, kerr.ClusterAuthorizationFailed, call[*kmsg.InitProducerIDResponse](conn, idempotent).ErrorCode)
	c.allow("alice", onTopic(write, "orders"))
	requireCode(t, nil, call[*kmsg.InitProducerIDResponse](conn, idempotent).ErrorCode)
	request := produceRequest("orders", 0, batchOf("a"))
	request.TransactionID = new("another's")
	requireCode(t, kerr.TransactionalIDAuthorizationFailed, conn.produce(request).ErrorCode)
}

func TestARegularExpressionMatchesOnlyWhatItsMemberMayDescribe(t *testing.T) {
	t.Parallel()
	c := newSecureCluster(t, 1, "SASL_PLAINTEXT")
	open, closed := c.createTopic("app-open", 1).ID, c.createTopic("app-closed", 1).ID
	c.addUsers("alice")
	c.allow("alice", onGroup(read, "readers"), onTopic(read, "app-open"))
	c.mustRequest(&kmsg.FindCoordinatorRequest{CoordinatorKeys: []string{"readers"}})
	conn, request := c.dial(1).as("alice"), kmsg.NewPtrConsumerGroupHeartbeatRequest()
	request.Version, request.Group, request.MemberID, request.RebalanceTimeoutMillis = 1, "readers", "member", 60_000
	request.SubscribedTopicRegex, request.Topics = new("app-.*"), []kmsg.ConsumerGroupHeartbeatRequestTopic{}
	assigned := func() (topics []kadm.TopicID) {
		response := call[*kmsg.ConsumerGroupHeartbeatResponse](conn, request)
		if response.ErrorCode != 0 {
			return nil
		}
		request.MemberEpoch = response.MemberEpoch
		for _, topic := range response.Assignment.Topics {
			topics = append(topics, topic.TopicID)
		}
		return topics
	}
	eventually.True(t, "the member has a topic", func() bool { return len(assigned()) > 0 })
	require.Equal(t, []kadm.TopicID{open}, assigned())

	// The coordinator knows whose expression it is before the member speaks again.
	c.stop(1)
	c.start(1)
	description := c.mustRequest(&kmsg.ConsumerGroupDescribeRequest{Groups: []string{"readers"}}).(*kmsg.ConsumerGroupDescribeResponse)
	conn = c.dial(1).as("alice")
	require.Equal(t, []kadm.TopicID{open}, assigned())
	require.Equal(t, description.Groups[0].Epoch, request.MemberEpoch)

	c.allow("alice", onTopic(read, "app-closed"))
	eventually.True(t, "the member has both topics", func() bool { return slices.Contains(assigned(), closed) })
	c.addUsers("bob")
	c.allow("bob", onGroup(describe, "readers"), onTopic(describe, "app-open"))
	refused := call[*kmsg.ConsumerGroupDescribeResponse](c.dial(1).as("bob"), &kmsg.ConsumerGroupDescribeRequest{Groups: []string{"readers"}}).Groups[0]
	requireCode(t, kerr.TopicAuthorizationFailed, refused.ErrorCode)
	require.Empty(t, refused.Members)
}

func TestEveryBrokerDecidesAlikeAndAfterARestart(t *testing.T) {
	t.Parallel()
	c := newSecureCluster(t, 3, "SASL_SSL", "transaction.state.log.num.partitions=3")
	c.addUsers("alice")
	c.allow("alice", onTopic(everything, "alice"), onGroup(read, "alice"), onTransaction(write, "alice"))
	for id := range int32(3) {
		c.stop(id + 1)
		c.start(id + 1)
	}
	for _, id := range c.running() { // at least two of them forward
		conn := c.dial(id).overTLS(authority.Client()).as("alice")
		for topic, want := range map[string][]int16{"alice": nil, "other": {kerr.TopicAuthorizationFailed.Code}} {
			request := testrequest.New(kmsg.CreateTopics, 7, testrequest.Names{Topic: topic}).(*kmsg.CreateTopicsRequest)
			request.ValidateOnly = true
			require.Equal(t, want, testrequest.ErrorCodes(call[kmsg.Response](conn, request)))
		}
	}

	c.createTopic("alice", 3)
	c.login = c.as("alice")
	producer, ctx := c.client(kgo.TransactionalID("alice"), kgo.DefaultProduceTopic("alice"), kgo.ProducerBatchCompression(kgo.NoCompression())), testContext(t)
	require.NoError(t, producer.BeginTransaction())
	large := bytes.Repeat([]byte("0123456789"), 70_000) // several pieces, for followers and the consumer
	require.NoError(t, producer.ProduceSync(ctx, kgo.SliceRecord(large), kgo.SliceRecord(large), kgo.SliceRecord(large)).FirstErr())
	require.NoError(t, producer.EndTransaction(ctx, kgo.TryCommit))
	for _, record := range c.consume("alice", 3, kgo.ConsumerGroup("alice"), kgo.FetchIsolationLevel(kgo.ReadCommitted())) {
		require.True(t, bytes.Equal(large, record.Value))
	}
	brief, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	require.ErrorIs(t, c.client(kgo.ConsumerGroup("other"), kgo.ConsumeTopics("alice")).PollFetches(brief).Err(), kerr.GroupAuthorizationFailed)
}
