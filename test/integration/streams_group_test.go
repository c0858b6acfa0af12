package integration_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/internal/testutil/testrequest"
)

func TestStreamsTopicsAreCreatedWithTheMembersRights(t *testing.T) {
	t.Parallel()
	c := newSecureCluster(t, 1, "SASL_PLAINTEXT", "group.streams.initial.rebalance.delay.ms=0")
	c.createTopic("app-input", 3)
	c.addUsers("alice", "bob")
	c.allow("alice", onGroup(read, "app"), onTopic(describe, "*"))
	c.mustRequest(&kmsg.FindCoordinatorRequest{CoordinatorKeys: []string{"app"}})
	conn := c.dial(1).as("alice")
	join := testrequest.New(kmsg.StreamsGroupHeartbeat, 1, testrequest.Names{Group: "app", Topic: "app-input"}).(*kmsg.StreamsGroupHeartbeatRequest)
	join.RebalanceTimeoutMillis, join.ActiveTasks, join.StandbyTasks, join.WarmupTasks = 5000, []kmsg.TaskIDs{}, []kmsg.TaskIDs{}, []kmsg.TaskIDs{}
	join.Topology.Subtopologies[0].StateChangelogTopics = []kmsg.TopicInfo{{Topic: "app-changelog"}}
	var response *kmsg.StreamsGroupHeartbeatResponse
	heartbeat := func() bool {
		response = call[*kmsg.StreamsGroupHeartbeatResponse](conn, join)
		return response.ErrorCode == 0
	}
	eventually.True(t, "the member has joined", heartbeat)
	require.Regexp(t, "app-changelog: User:alice is not authorized: it needs CREATE", response.Status[0].StatusDetail)
	requireCode(t, kerr.UnknownTopicOrPartition, conn.topic("app-changelog").ErrorCode)

	c.allow("alice", onTopic(create, "app-changelog"))
	eventually.True(t, "the member has tasks", func() bool { return heartbeat() && len(response.ActiveTasks) > 0 })
	require.Len(t, conn.topic("app-changelog").Partitions, 3)

	c.allow("bob", onGroup(describe, "app"), onTopic(describe, "app-input"))
	bob, request := c.dial(1).as("bob"), &kmsg.StreamsGroupDescribeRequest{Groups: []string{"app"}}
	refused := call[*kmsg.StreamsGroupDescribeResponse](bob, request).Groups[0]
	requireCode(t, kerr.TopicAuthorizationFailed, refused.ErrorCode)
	require.Nil(t, refused.Topology)
	c.allow("bob", onTopic(describe, "app-changelog"))
	require.Equal(t, "Stable", call[*kmsg.StreamsGroupDescribeResponse](bob, request).Groups[0].State)
}

func TestAShareGroupIsDescribedOnlyWithItsTopics(t *testing.T) {
	t.Parallel()
	c := newSecureCluster(t, 1, "SASL_PLAINTEXT")
	c.createTopic("jobs", 1)
	c.mustRequest(&kmsg.ShareGroupHeartbeatRequest{GroupID: "workers", MemberID: "member", SubscribedTopicNames: []string{"jobs"}})
	c.addUsers("bob")
	c.allow("bob", onGroup(describe, "workers"))
	bob, request := c.dial(1).as("bob"), &kmsg.ShareGroupDescribeRequest{Version: 1, GroupIDs: []string{"workers"}}
	eventually.True(t, "the group is refused for its topic", func() bool {
		return call[*kmsg.ShareGroupDescribeResponse](bob, request).Groups[0].ErrorCode == kerr.TopicAuthorizationFailed.Code
	})
	c.allow("bob", onTopic(describe, "jobs"))
	require.Len(t, call[*kmsg.ShareGroupDescribeResponse](bob, request).Groups[0].Members, 1)
}
