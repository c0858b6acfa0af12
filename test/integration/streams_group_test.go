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

func TestAStaleStreamsMemberNeedsTheRightsForTheGroupsTopics(t *testing.T) {
	t.Parallel()
	c := newSecureCluster(t, 1, "SASL_PLAINTEXT")
	c.addUsers("alice", "bob")
	c.allow("alice", onGroup(read, "app"), onTopic(describe, "secret"))
	c.allow("bob", onGroup(read, "app"), onTopic(describe, "open"))
	c.mustRequest(&kmsg.FindCoordinatorRequest{CoordinatorKeys: []string{"app"}})
	awaitJoin := func(user, topic string, epoch int32, want int16) (response *kmsg.StreamsGroupHeartbeatResponse) {
		conn := c.dial(1).as(user)
		join := testrequest.New(kmsg.StreamsGroupHeartbeat, 1, testrequest.Names{Group: "app", Topic: topic}).(*kmsg.StreamsGroupHeartbeatRequest)
		join.RebalanceTimeoutMillis, join.ActiveTasks, join.StandbyTasks, join.WarmupTasks = 5000, []kmsg.TaskIDs{}, []kmsg.TaskIDs{}, []kmsg.TaskIDs{}
		join.MemberID, join.Topology.Epoch = user, epoch
		eventually.True(t, user+" gets the expected answer", func() bool {
			response = call[*kmsg.StreamsGroupHeartbeatResponse](conn, join)
			return response.ErrorCode == want
		})
		return response
	}
	awaitJoin("alice", "secret", 1, 0)
	awaitJoin("bob", "open", -1, kerr.StreamsInvalidTopologyEpoch.Code)
	require.NotContains(t, *awaitJoin("bob", "open", 0, kerr.TopicAuthorizationFailed.Code).ErrorMessage, "secret")
	c.allow("bob", onTopic(describe, "secret"))
	awaitJoin("bob", "open", 0, 0)
}

func TestEachTypeOfGroupHasItsFeature(t *testing.T) {
	t.Parallel()
	request := kmsg.NewPtrApiVersionsRequest()
	request.Version, request.ClientSoftwareName, request.ClientSoftwareVersion = 4, "test", "1"
	conn := newCluster(t, 1).dial(1)
	finalized := map[string]int16{}
	for _, feature := range call[*kmsg.ApiVersionsResponse](conn, request).FinalizedFeatures {
		finalized[feature.Name] = feature.MaxVersionLevel
	}
	require.Subset(t, finalized, map[string]int16{"group.version": 1, "share.version": 2, "streams.version": 1})
}
