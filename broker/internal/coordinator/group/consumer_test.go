package group

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
	"github.com/ikada-io/ikada/internal/batch"
)

func ofT(partitions ...int32) map[string][]int32 { return map[string][]int32{"t": partitions} }

func TestFirstHeartbeatBringsTheAssignment(t *testing.T) {
	for version, id := range []string{"", "own-id"} {
		withRig(t, nil, func(r *rig) {
			req := r.beatRequest(id, 0)
			req.Version = int16(version)
			resp := send[beat](r, req)
			require.Equal(r.t, ofT(0, 1, 2, 3), r.assigned(resp))
			require.NotEmpty(r.t, *resp.MemberID)
			require.EqualValues(r.t, 5000, resp.HeartbeatIntervalMillis)

			_, before := r.log.Bounds()
			quiet := send[beat](r, &kmsg.ConsumerGroupHeartbeatRequest{
				Group: "g", MemberID: *resp.MemberID, MemberEpoch: resp.MemberEpoch, RebalanceTimeoutMillis: -1,
			})
			r.expect(nil, quiet.ErrorCode)
			require.Nil(r.t, quiet.Assignment)
			_, after := r.log.Bounds()
			require.Equal(r.t, before, after)
		})
	}
}

// longNames returns distinct names of about 32,000 bytes each.
func longNames(count int) (names []string) {
	for i := range count {
		names = append(names, strings.Repeat("x", 32_000+i))
	}
	return names
}

func TestHeartbeatRefusals(t *testing.T) {
	type request = kmsg.ConsumerGroupHeartbeatRequest
	for name, each := range map[string]struct {
		change func(*request)
		want   *kerr.Error
	}{
		"no member ID":         {func(q *request) { q.MemberID = "" }, kerr.InvalidRequest},
		"long member ID":       {func(q *request) { q.MemberID = strings.Repeat("x", 4097) }, kerr.InvalidRequest},
		"no group ID":          {func(q *request) { q.Group = " " }, kerr.InvalidRequest},
		"empty instance ID":    {func(q *request) { q.InstanceID = new("") }, kerr.InvalidRequest},
		"empty rack":           {func(q *request) { q.RackID = new("") }, kerr.InvalidRequest},
		"no rebalance timeout": {func(q *request) { q.RebalanceTimeoutMillis = -1 }, kerr.InvalidRequest},
		"no owned list":        {func(q *request) { q.Topics = nil }, kerr.InvalidRequest},
		"no subscription":      {func(q *request) { q.SubscribedTopicNames = nil }, kerr.InvalidRequest},
		"large subscription":   {func(q *request) { q.SubscribedTopicNames = longNames(40) }, kerr.InvalidRequest},
		"dynamic member away":  {func(q *request) { q.MemberEpoch = -2 }, kerr.InvalidRequest},
		"impossible epoch":     {func(q *request) { q.MemberEpoch = -3 }, kerr.InvalidRequest},
		"unknown assignor":     {func(q *request) { q.ServerAssignor = new("best") }, kerr.UnsupportedAssignor},
		"unbalanced regex":     {func(q *request) { q.SubscribedTopicRegex = new("a)|(b") }, kerr.InvalidRegularExpression},
		"long regex":           {func(q *request) { q.SubscribedTopicRegex = new(strings.Repeat("x", 8193)) }, kerr.InvalidRegularExpression},
		"unknown group":        {func(q *request) { q.Group, q.MemberEpoch = "other", 1 }, kerr.GroupIDNotFound},
		"unknown member":       {func(q *request) { q.MemberEpoch = 1 }, kerr.UnknownMemberID},
		"future epoch":         {func(q *request) { q.MemberID, q.MemberEpoch = "a", 2 }, kerr.FencedMemberEpoch},
		"full group":           {func(*request) {}, kerr.GroupMaxSizeReached},
	} {
		withRig(t, map[string]string{"group.consumer.max.size": "1"}, func(r *rig) {
			r.beat("a", 0)
			before, req := r.describeConsumers(), r.beatRequest("b", 0)
			each.change(req)
			resp := send[beat](r, req)
			r.expect(each.want, resp.ErrorCode, name)
			require.NotEmpty(r.t, *resp.ErrorMessage, name)
			require.Equal(r.t, before, r.describeConsumers(), name)
		})
	}
}

// startRevocation leaves member "a" at epoch 1, told to give partitions 2 and 3 to "b" at epoch 2.
func (r *rig) startRevocation() {
	r.beat("a", 0)
	require.Empty(r.t, r.assigned(r.beat("b", 0)))
	require.Equal(r.t, ofT(0, 1), r.assigned(r.beat("a", 1, 0, 1, 2, 3)))
}

func TestPartitionMovesOnlyOnceItIsGivenUp(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.startRevocation()
		r.failOver()
		require.Empty(r.t, r.assigned(r.beat("b", 2)))
		require.Equal(r.t, "Reconciling", r.describeConsumers().State)
		for range 2 { // the second time, as if the reply was lost
			require.EqualValues(r.t, 2, r.beat("a", 1, 0, 1).MemberEpoch)
		}
		r.expect(kerr.FencedMemberEpoch, r.beat("a", 1, 0, 1, 2).ErrorCode)
		require.Equal(r.t, ofT(2, 3), r.assigned(r.beat("b", 2)))

		described := r.describeConsumers()
		require.Equal(r.t, []any{"Stable", "uniform", int32(2), int32(2)},
			[]any{described.State, described.AssignorName, described.Epoch, described.AssignmentEpoch})
		partitions := kmsg.Assignment{TopicPartitions: []kmsg.AssignmentTopicPartition{{TopicID: r.topicID("t"), Topic: "t", Partitions: []int32{2, 3}}}}
		require.Equal(r.t, kmsg.ConsumerGroupDescribeResponseGroupMember{
			MemberID: "b", MemberEpoch: 2, ClientID: "client", ClientHost: "/127.0.0.1", MemberType: 1,
			SubscribedTopics: []string{"t"}, SubscribedTopicRegex: new(""), Assignment: partitions, TargetAssignment: partitions,
		}, described.Members[1])
	})
}

func TestMemberThatDoesNotRevokeInTimeIsRemoved(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.startRevocation()
		for range rebalance / time.Second {
			r.expect(nil, r.beat("a", 1, 0, 1, 2, 3).ErrorCode)
			r.pass(time.Second)
		}
		r.expect(kerr.UnknownMemberID, r.beat("a", 1, 0, 1).ErrorCode)
		require.Equal(r.t, ofT(0, 1, 2, 3), r.assigned(r.beat("b", 2)))
	})
}

func TestRangeAssignorIsUsedWhenAskedFor(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.putTopic("u", 4)
		for _, id := range []string{"b", "a"} {
			req := r.beatRequest(id, 0)
			req.ServerAssignor, req.SubscribedTopicNames = new("range"), []string{"t", "u"}
			r.expect(nil, send[beat](r, req).ErrorCode)
		}
		described := r.describeConsumers()
		require.Equal(r.t, "range", described.AssignorName)
		require.Len(r.t, described.Members[0].TargetAssignment.TopicPartitions, 2)
		for _, topic := range described.Members[0].TargetAssignment.TopicPartitions {
			require.Equal(r.t, []int32{0, 1}, topic.Partitions)
		}
	})
}

func TestRegexFollowsTopics(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		req := r.beatRequest("a", 0)
		req.SubscribedTopicNames, req.SubscribedTopicRegex = nil, new(`logs|logs-\d`)
		next := func() map[string][]int32 {
			resp := send[beat](r, req)
			req.MemberEpoch = resp.MemberEpoch
			return r.assigned(resp)
		}
		r.putTopic("old-logs-1", 1)
		r.putTopic("logs-10", 1)
		require.Empty(r.t, next())
		r.putTopic("logs-1", 1)
		require.Equal(r.t, map[string][]int32{"logs-1": {0}}, next())
		r.OnResignation(0)
		r.putTopic("logs-1", 2)
		r.putTopic("logs", 1)
		r.failOver()
		require.Equal(r.t, map[string][]int32{"logs": {0}, "logs-1": {0, 1}}, next())
		r.deleteTopic("logs-1")
		require.Equal(r.t, map[string][]int32{"logs": {0}}, next())
	})
}

func TestStaticConsumerKeepsItsPartitionsForOneSession(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		static := func(id string, epoch int32) beat {
			req := r.beatRequest(id, epoch)
			req.InstanceID = new("i")
			return send[beat](r, req)
		}
		first := static("a", 0)
		r.expect(kerr.UnreleasedInstanceID, static("b", 0).ErrorCode)
		require.EqualValues(r.t, -2, static("a", -2).MemberEpoch)
		second := static("b", 0)
		require.Equal(r.t, first.MemberEpoch, second.MemberEpoch)
		require.Equal(r.t, ofT(0, 1, 2, 3), r.assigned(second))
		r.expect(kerr.FencedInstanceID, static("a", 1).ErrorCode)

		static("b", -2)
		r.pass(44 * time.Second)
		require.Empty(r.t, r.assigned(r.beat("c", 0)))
		r.pass(time.Second)
		require.Equal(r.t, ofT(0, 1, 2, 3), r.assigned(r.beat("c", 2)))
	})
}

func TestLiveGroupMovesBetweenProtocols(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		classic := r.form(joinRequest(""))
		r.expect(nil, r.commitAs(classic.MemberID, classic.Generation, "t", 0))
		rejoin := func() int16 {
			r.expect(kerr.RebalanceInProgress, r.heartbeat(classic))
			classic = send[joined](r, joinRequest(classic.MemberID))
			return classic.ErrorCode
		}

		modern := r.beat("a", 0)
		require.Empty(r.t, r.assigned(modern))
		r.expect(nil, rejoin())
		require.Empty(r.t, classic.LeaderID)
		require.Equal(r.t, assignmentOf(0, 1), send[synced](r, syncRequest(classic)).MemberAssignment)
		require.Equal(r.t, ofT(2, 3), r.assigned(r.beat("a", modern.MemberEpoch)))
		require.Equal(r.t, "Stable", r.describeConsumers().State)
		r.expect(kerr.GroupIDNotFound, r.describe(6).ErrorCode)

		r.beat("a", -1)
		r.expect(nil, rejoin())
		r.failOver()
		r.expect(kerr.GroupIDNotFound, r.describeConsumers().ErrorCode)
		r.expect(nil, rejoin())
		require.Equal(r.t, classic.MemberID, classic.LeaderID)
		require.Equal(r.t, map[string]int64{"t": 1}, r.offsets())
	})
}

func TestUpgradeWaitsForACooperativeRevocation(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		req := joinRequest("")
		req.Protocols[0].Metadata = cooperativeSubscription(0, 1, 2, 3)
		sync := syncRequest(send[joined](r, req))
		sync.GroupAssignment[0].MemberAssignment = assignmentOf(0, 1)
		send[synced](r, sync)

		modern := r.beat("a", 0)
		require.Empty(r.t, r.assigned(modern))
		req.MemberID, req.Protocols[0].Metadata = sync.MemberID, cooperativeSubscription(0, 1)
		r.expect(nil, send[joined](r, req).ErrorCode)
		require.Equal(r.t, ofT(2, 3), r.assigned(r.beat("a", modern.MemberEpoch)))
	})
}

func TestGroupWithItsOwnAssignorStaysClassic(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		member := send[joined](r, joinRequest(""))
		sync := syncRequest(member)
		sync.GroupAssignment[0].MemberAssignment = (&kmsg.ConsumerMemberAssignment{UserData: []byte("tasks")}).AppendTo(nil)
		send[synced](r, sync)
		r.expect(kerr.GroupIDNotFound, r.beat("a", 0).ErrorCode)
		r.expect(nil, r.heartbeat(member))
	})
}

func TestAStoredExpressionThatThisBuildRefusesIsReported(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		epoch := r.beat("a", 0).MemberEpoch
		key, value := record.Record{Key: record.Key{Kind: record.KindMemberMetadata, Group: "g", Name: "a"}, Value: record.Consumer.Member.Value(record.Member{Regex: "t("})}.Encode()
		_, err := r.log.Append(batch.Build([]batch.Record{{Key: key, Value: value}}))
		require.NoError(t, err)
		r.failOver()
		req := r.beatRequest("a", epoch)
		r.expect(kerr.InvalidRegularExpression, send[beat](r, req).ErrorCode)
		req.SubscribedTopicRegex = new("t")
		r.expect(nil, send[beat](r, req).ErrorCode)
	})
}

func TestAClassicGroupTooLargeToMigrateStaysAsItIs(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		req, member := joinRequest(""), r.form(joinRequest(""))
		for _, name := range []string{"x", "y", "z"} {
			req.Protocols = append(req.Protocols, kmsg.JoinGroupRequestProtocol{Name: name, Metadata: make([]byte, 300_000)})
		}
		for range 15 {
			start[joined](r, req)
		}
		member = r.form(joinRequest(member.MemberID))
		r.expect(kerr.GroupMaxSizeReached, r.beat("a", 0).ErrorCode)
		r.expect(nil, r.heartbeat(member))
	})
}
