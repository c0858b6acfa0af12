package integration_test

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/testutil/eventually"
)

const groupPartitions = 6

var (
	eagerMember            = kgo.Balancers(kgo.RangeBalancer())
	cooperativeMember      = kgo.Balancers(kgo.CooperativeStickyBalancer())
	consumerProtocolMember = kgo.ServerSideBalancer()
)

// freshMetadata is for clients that outlive a broker. For some requests franz-go keeps dialling a
// coordinator that has gone until its metadata no longer lists that broker.
var freshMetadata = kgo.MetadataMaxAge(200 * time.Millisecond)

func newGroupCluster(t *testing.T, brokers int32, settings ...string) *cluster {
	return newCluster(t, brokers, append(settings, "group.consumer.heartbeat.interval.ms=50")...)
}

// consumerGroup is real consumers of one topic, in a group of the same name. It fails the test if
// a partition has two owners, a member loses its place or a record is read twice.
type consumerGroup struct {
	*cluster
	name     string
	producer *kgo.Client
	admin    *kadm.Client
	rounds   int64

	mu     sync.Mutex
	owners map[int32]*kgo.Client
	read   map[string]bool
}

func (c *cluster) newConsumerGroup(name string) *consumerGroup {
	c.createTopic(name, groupPartitions)
	producer := c.client(freshMetadata, kgo.RecordPartitioner(kgo.ManualPartitioner()))
	return &consumerGroup{
		cluster: c, name: name, producer: producer, admin: kadm.NewClient(producer),
		owners: map[int32]*kgo.Client{}, read: map[string]bool{},
	}
}

// join starts a member, and returns the function that makes it leave.
func (g *consumerGroup) join(kind kgo.Opt) (leave func()) {
	client := g.client(kind, freshMetadata, kgo.ConsumerGroup(g.name), kgo.ConsumeTopics(g.name),
		kgo.HeartbeatInterval(50*time.Millisecond), kgo.FetchMaxWait(100*time.Millisecond),
		kgo.DisableAutoCommit(), kgo.BlockRebalanceOnPoll(),
		kgo.OnPartitionsAssigned(g.assigned), kgo.OnPartitionsRevoked(g.revoked),
		kgo.OnPartitionsLost(func(_ context.Context, _ *kgo.Client, lost map[string][]int32) {
			assert.Empty(g.t, lost, "a member lost its partitions")
		}))
	ctx, cancel := context.WithCancel(context.Background())
	var polling sync.WaitGroup
	polling.Go(func() {
		for ctx.Err() == nil {
			g.process(ctx, client, client.PollFetches(ctx).Records())
			client.AllowRebalance()
		}
	})
	leave = func() {
		cancel()
		polling.Wait()
		client.Close()
	}
	g.t.Cleanup(leave)
	return leave
}

func (g *consumerGroup) process(ctx context.Context, client *kgo.Client, records []*kgo.Record) {
	g.mu.Lock()
	for _, record := range records {
		assert.False(g.t, g.read[string(record.Value)], "record %s is read again", record.Value)
		g.read[string(record.Value)] = true
	}
	g.mu.Unlock()
	if len(records) > 0 {
		if err := client.CommitRecords(ctx, records...); !errors.Is(err, context.Canceled) {
			assert.NoError(g.t, err)
		}
	}
}

func (g *consumerGroup) assigned(_ context.Context, client *kgo.Client, partitions map[string][]int32) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, partition := range partitions[g.name] {
		assert.True(g.t, g.owners[partition] == nil, "%s-%d has two owners", g.name, partition)
		g.owners[partition] = client
	}
}

func (g *consumerGroup) revoked(_ context.Context, _ *kgo.Client, partitions map[string][]int32) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, partition := range partitions[g.name] {
		delete(g.owners, partition)
	}
}

func (g *consumerGroup) sharedEvenly(members int) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	shares := map[*kgo.Client]int{}
	for _, owner := range g.owners {
		shares[owner]++
	}
	for _, share := range shares {
		if share != groupPartitions/members {
			return false
		}
	}
	return len(shares) == members
}

// requireConsuming waits for a stable group of the given type, and sees a record through each partition.
func (g *consumerGroup) requireConsuming(groupType string, members int) {
	g.t.Helper()
	ctx := testContext(g.t)
	eventually.True(g.t, fmt.Sprintf("%s is a stable %s group of %d", g.name, groupType, members), func() bool {
		listed, _ := g.admin.ListGroupsByType(ctx, []string{groupType}, "Stable")
		_, stable := listed[g.name]
		return stable && g.sharedEvenly(members)
	})
	g.rounds++
	var records []*kgo.Record
	for partition := range int32(groupPartitions) {
		records = append(records, &kgo.Record{Topic: g.name, Partition: partition, Value: fmt.Append(nil, g.rounds, "/", partition)})
	}
	require.NoError(g.t, g.producer.ProduceSync(ctx, records...).FirstErr())
	eventually.True(g.t, g.name+" has committed everything", g.caughtUp)
}

func (g *consumerGroup) caughtUp() bool {
	offsets, _ := g.admin.FetchOffsets(testContext(g.t), g.name)
	offsets.KeepFunc(func(offset kadm.OffsetResponse) bool { return offset.At == g.rounds })
	return len(offsets[g.name]) == groupPartitions
}

func (c *cluster) coordinatorOf(group string) int32 {
	c.t.Helper()
	found := kadm.NewClient(c.client()).FindGroupCoordinators(testContext(c.t), group)[group]
	require.NoError(c.t, found.Err)
	return found.NodeID
}

func TestGroupChangesProtocolWhileItConsumes(t *testing.T) {
	t.Parallel()
	c := newGroupCluster(t, 1)
	for name, classic := range map[string]kgo.Opt{"eager": eagerMember, "cooperative": cooperativeMember} {
		g := c.newConsumerGroup(name)
		leaveClassic := g.join(classic)
		g.requireConsuming("classic", 1)
		leaveConsumerProtocol := g.join(consumerProtocolMember)
		g.requireConsuming("consumer", 2)
		leaveClassic()
		g.requireConsuming("consumer", 1)
		g.join(classic)
		g.join(classic)
		g.requireConsuming("consumer", 3)
		leaveConsumerProtocol()
		g.requireConsuming("classic", 2)
	}
}

func TestOffsetsSurviveARestart(t *testing.T) {
	t.Parallel()
	c := newGroupCluster(t, 1)
	g := c.newConsumerGroup("g")
	leave := g.join(consumerProtocolMember)
	g.requireConsuming("consumer", 1)
	leave()
	c.stop(1)
	c.start(1)
	g.join(cooperativeMember)
	g.requireConsuming("classic", 1)
}

func TestRegexConsumerFindsNewTopics(t *testing.T) {
	t.Parallel()
	c := newGroupCluster(t, 1)
	c.createTopic("logs-1", 1) // the client joins only once it knows of a match
	consumer := c.client(consumerProtocolMember, kgo.ConsumerGroup("g"), kgo.ConsumeRegex(), kgo.ConsumeTopics("^logs-"))
	reads := func(topic string) {
		require.NoError(t, c.client().ProduceSync(testContext(t), &kgo.Record{Topic: topic}).FirstErr())
		fetches := consumer.PollFetches(testContext(t))
		require.NoError(t, fetches.Err())
		require.Equal(t, topic, fetches.Records()[0].Topic)
	}
	reads("logs-1")
	c.createTopic("logs-2", 1)
	reads("logs-2")

	described := call[*kmsg.ConsumerGroupDescribeResponse](c.dial(1),
		&kmsg.ConsumerGroupDescribeRequest{Version: 1, Groups: []string{"g"}, IncludeAuthorizedOperations: true}).Groups[0]
	require.Equal(t, "/127.0.0.1", described.Members[0].ClientHost)
	require.Equal(t, "kgo", described.Members[0].ClientID)
	require.NotZero(t, described.AuthorizedOperations&(1<<kmsg.ACLOperationRead))
}

func TestCommitsAreRefusedWhileTooFewReplicasAreInSync(t *testing.T) {
	t.Parallel()
	c := newGroupCluster(t, 2, "offsets.topic.num.partitions=1", "min.insync.replicas=2")
	c.createTopic("t", 1)
	c.coordinatorOf("g")
	// The only voter stays, so that the controller can shrink the ISR.
	staying := call[*kmsg.MetadataResponse](c.dial(1), metadataRequest(12, "t")).ControllerID
	conn := c.dial(staying)
	commit := func(conn *rawConn, offset int64) int16 {
		request := &kmsg.OffsetCommitRequest{Version: 9, Group: "g", Generation: -1, Topics: []kmsg.OffsetCommitRequestTopic{
			{Topic: "t", Partitions: []kmsg.OffsetCommitRequestTopicPartition{{Offset: offset}}},
		}}
		return call[*kmsg.OffsetCommitResponse](conn, request).Topics[0].Partitions[0].ErrorCode
	}
	var fetched *kmsg.OffsetFetchResponse
	c.stop(3 - staying)
	eventually.True(t, "the remaining broker coordinates", func() bool {
		fetched = call[*kmsg.OffsetFetchResponse](conn, &kmsg.OffsetFetchRequest{Version: 7, Group: "g"})
		return fetched.ErrorCode == 0
	})
	requireCode(t, kerr.CoordinatorNotAvailable, commit(conn, 1))
	require.Equal(t, fetched, call[*kmsg.OffsetFetchResponse](conn, &kmsg.OffsetFetchRequest{Version: 7, Group: "g"}))

	c.start(3 - staying)
	conn = c.dial(c.coordinatorOf("g"))
	eventually.True(t, "commits work again", func() bool { return commit(conn, 2) == 0 })
}
