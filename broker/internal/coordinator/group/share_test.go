package group

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/metadata"
)

type shareBeat = *kmsg.ShareGroupHeartbeatResponse

// shareBeatRequest is a heartbeat with every field, from a subscriber of topic "t".
func shareBeatRequest(id string, epoch int32) *kmsg.ShareGroupHeartbeatRequest {
	return &kmsg.ShareGroupHeartbeatRequest{Version: 1, GroupID: "g", MemberID: id, MemberEpoch: epoch, SubscribedTopicNames: []string{"t"}}
}

func (r *rig) shareBeat(id string, epoch int32) shareBeat {
	return send[shareBeat](r, shareBeatRequest(id, epoch))
}

func (r *rig) shared(resp shareBeat) []int32 {
	r.t.Helper()
	r.expect(nil, resp.ErrorCode)
	return resp.Assignment.TopicPartitions[0].Partitions
}

func (r *rig) describeShares() kmsg.ShareGroupDescribeResponseGroup {
	return send[*kmsg.ShareGroupDescribeResponse](r, &kmsg.ShareGroupDescribeRequest{Version: 1, GroupIDs: []string{"g"}}).Groups[0]
}

func TestShareMembersGetPartitionsWithoutWaitingForEachOther(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		first := r.shareBeat("a", 0)
		require.Equal(r.t, []int32{0, 1, 2, 3}, r.shared(first))
		require.Equal(r.t, []int32{2, 3}, r.shared(r.shareBeat("b", 0)))
		r.failOver()
		for range 2 { // the second time, as if the reply was lost
			require.Equal(r.t, []int32{0, 1}, r.shared(r.shareBeat("a", first.MemberEpoch)))
		}
		quiet := shareBeatRequest("a", first.MemberEpoch+1)
		quiet.SubscribedTopicNames = nil
		require.Nil(r.t, send[shareBeat](r, quiet).Assignment)

		described := r.describeShares()
		require.Equal(r.t, []any{"Stable", "simple", int32(3), int32(3)},
			[]any{described.GroupState, described.Assignor, described.GroupEpoch, described.AssignmentEpoch})
		require.Equal(r.t, []kmsg.ShareGroupDescribeResponseGroupMemberAssignmentTopicPartition{{TopicID: r.topicID("t"), Topic: "t", Partitions: []int32{2, 3}}},
			described.Members[1].Assignment.TopicPartitions)
		require.Equal(r.t, []string{"g"}, r.list(kmsg.ListGroupsRequest{TypesFilter: []string{"Share"}}))
	})
}

func TestShareHeartbeatRefusals(t *testing.T) {
	type request = kmsg.ShareGroupHeartbeatRequest
	for name, each := range map[string]struct {
		change func(*request)
		want   *kerr.Error
	}{
		"no member ID":       {func(q *request) { q.MemberID = "" }, kerr.InvalidRequest},
		"no topics":          {func(q *request) { q.GroupID, q.SubscribedTopicNames = "other", []string{} }, kerr.InvalidRequest},
		"large subscription": {func(q *request) { q.GroupID, q.SubscribedTopicNames = "other", longNames(40) }, kerr.InvalidRequest},
		"static leave":       {func(q *request) { q.MemberEpoch = -2 }, kerr.InvalidRequest},
		"unknown group":      {func(q *request) { q.GroupID, q.MemberEpoch = "other", 1 }, kerr.GroupIDNotFound},
		"unknown member":     {func(q *request) { q.MemberEpoch = 1 }, kerr.UnknownMemberID},
		"future epoch":       {func(q *request) { q.MemberID, q.MemberEpoch = "a", 3 }, kerr.FencedMemberEpoch},
		"full group":         {func(*request) {}, kerr.GroupMaxSizeReached},
	} {
		withRig(t, map[string]string{"group.share.max.size": "1"}, func(r *rig) {
			r.shareBeat("a", 0)
			before, req := r.describeShares(), shareBeatRequest("b", 0)
			each.change(req)
			r.expect(each.want, send[shareBeat](r, req).ErrorCode, name)
			require.Equal(r.t, before, r.describeShares(), name)
			require.Equal(r.t, []string{"g"}, r.list(kmsg.ListGroupsRequest{}), name)
		})
	}
}

func TestAnEmptyShareGroupKeepsItsTypeUntilItIsDeleted(t *testing.T) {
	withRig(t, map[string]string{"offsets.retention.minutes": "1"}, func(r *rig) {
		r.shareBeat("a", 0)
		r.expect(kerr.NonEmptyGroup, r.deleteGroup("g"))
		r.pass(time.Hour)
		require.Equal(r.t, "Empty", r.describeShares().GroupState)

		r.expect(kerr.InconsistentGroupProtocol, send[joined](r, joinRequest("")).ErrorCode)
		r.expect(kerr.GroupIDNotFound, r.beat("b", 0).ErrorCode)
		r.expect(kerr.GroupIDNotFound, r.thread("b").beat().ErrorCode)
		r.expect(kerr.GroupIDNotFound, r.commit("t", 1))
		r.failOver()
		r.expect(nil, r.deleteGroup("g"))
		r.failOver()
		r.expect(nil, r.commit("t", 1))
		r.expect(kerr.GroupIDNotFound, r.shareBeat("a", 0).ErrorCode)
	})
}

func TestNewGroupTypesWaitForTheirClusterLevel(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.applyMetadata(metadata.Record{Cluster: &metadata.Cluster{Level: 2}})
		share, streams := r.shareBeat("a", 0), r.thread("a").beat()
		r.expect(kerr.UnsupportedVersion, share.ErrorCode)
		r.expect(kerr.UnsupportedVersion, streams.ErrorCode)
		require.Contains(r.t, *share.ErrorMessage, "ikada cluster upgrade finalize")
		require.Contains(r.t, *streams.ErrorMessage, "ikada cluster upgrade finalize")
		_, end := r.log.Bounds()
		require.Zero(r.t, end)
	})
}

func TestAGroupsOwnTimeoutsApplyFromItsNextHeartbeat(t *testing.T) {
	// Each function sends the heartbeat of a member, which joins the first time.
	for kind, newMember := range map[string]func(*rig) func() (code int16, intervalMillis int32){
		"consumer": func(r *rig) func() (int16, int32) {
			resp := &kmsg.ConsumerGroupHeartbeatResponse{}
			return func() (int16, int32) {
				resp = r.beat("a", resp.MemberEpoch)
				return resp.ErrorCode, resp.HeartbeatIntervalMillis
			}
		},
		"share": func(r *rig) func() (int16, int32) {
			resp := &kmsg.ShareGroupHeartbeatResponse{}
			return func() (int16, int32) {
				resp = r.shareBeat("a", resp.MemberEpoch)
				return resp.ErrorCode, resp.HeartbeatIntervalMillis
			}
		},
		"streams": func(r *rig) func() (int16, int32) {
			a := r.thread("a")
			return func() (int16, int32) {
				resp := a.beat()
				return resp.ErrorCode, resp.HeartbeatIntervalMillis
			}
		},
	} {
		withRig(t, nil, func(r *rig) {
			heartbeat := newMember(r)
			after := func(silence time.Duration, want *kerr.Error, wantInterval int32) {
				r.pass(silence)
				code, interval := heartbeat()
				r.expect(want, code, kind)
				require.Equal(r.t, wantInterval, interval, kind)
			}
			after(0, nil, 5000)
			r.configure(map[string]string{kind + ".session.timeout.ms": "60000", kind + ".heartbeat.interval.ms": "7000"})
			after(0, nil, 7000)
			after(59*time.Second, nil, 7000)
			r.failOver()
			r.list(kmsg.ListGroupsRequest{})
			after(59*time.Second, nil, 7000)
			r.configure(nil)
			after(0, nil, 5000)
			after(46*time.Second, kerr.UnknownMemberID, 0)
		})
	}
}

func TestAssignmentsKeepTheGroupsInterval(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.configure(map[string]string{"share.assignment.interval.ms": "2000"})
		require.Len(r.t, r.shared(r.shareBeat("a", 0)), 4)
		waiting := r.shareBeat("b", 0)
		require.Empty(r.t, waiting.Assignment.TopicPartitions)
		r.pass(2 * time.Second)
		require.Len(r.t, r.shared(r.shareBeat("b", waiting.MemberEpoch)), 2)
	})
}

func TestUnsubscribingDoesNotWaitForTheInterval(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.configure(map[string]string{"share.assignment.interval.ms": "2000"})
		r.putTopic("u", 1)
		both := shareBeatRequest("a", 0)
		both.SubscribedTopicNames = []string{"t", "u"}
		first := send[shareBeat](r, both)
		require.Len(r.t, first.Assignment.TopicPartitions, 2)
		only := r.shareBeat("a", first.MemberEpoch)
		require.Len(r.t, only.Assignment.TopicPartitions, 1)
		require.Equal(r.t, []int32{0, 1, 2, 3}, r.shared(only))
	})
	withRig(t, nil, func(r *rig) {
		r.configure(map[string]string{"consumer.assignment.interval.ms": "2000"})
		r.putTopic("u", 1)
		both := r.beatRequest("a", 0)
		both.SubscribedTopicNames = []string{"t", "u"}
		first := send[beat](r, both)
		require.Len(r.t, r.assigned(first), 2)
		require.Equal(r.t, ofT(0, 1, 2, 3), r.assigned(r.beat("a", first.MemberEpoch, 0, 1, 2, 3)))
	})
}
