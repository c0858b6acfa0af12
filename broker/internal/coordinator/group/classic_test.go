package group

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator"
)

func TestFirstMemberJoinsAtOnceInEveryVersion(t *testing.T) {
	for version := range int16(10) {
		withRig(t, nil, func(r *rig) {
			began, req := time.Now(), joinRequest("")
			req.Version = version
			member := send[joined](r, req)
			if version >= 4 {
				r.expect(kerr.MemberIDRequired, member.ErrorCode)
				require.EqualValues(r.t, -1, member.Generation)
				req.MemberID = member.MemberID
				member = send[joined](r, req)
			}
			r.expect(nil, member.ErrorCode)
			require.True(r.t, strings.HasPrefix(member.MemberID, "client-"))
			require.Equal(r.t, member.MemberID, member.LeaderID)
			require.Equal(r.t, subscription("t"), member.Members[0].ProtocolMetadata)

			sync := syncRequest(member)
			sync.Version = min(version, 5)
			require.Equal(r.t, assignmentOf(0, 1, 2, 3), send[synced](r, sync).MemberAssignment)
			require.Zero(r.t, time.Since(began))
		})
	}
}

func TestJoinRefusals(t *testing.T) {
	long := strings.Repeat("x", 4097)
	for name, each := range map[string]struct {
		change func(*kmsg.JoinGroupRequest)
		want   *kerr.Error
	}{
		"no group ID":        {func(q *kmsg.JoinGroupRequest) { q.Group = "" }, kerr.InvalidGroupID},
		"long group ID":      {func(q *kmsg.JoinGroupRequest) { q.Group = long }, kerr.InvalidGroupID},
		"long instance ID":   {func(q *kmsg.JoinGroupRequest) { q.Version, q.InstanceID = 5, &long }, kerr.InvalidRequest},
		"short session":      {func(q *kmsg.JoinGroupRequest) { q.SessionTimeoutMillis = 5999 }, kerr.InvalidSessionTimeout},
		"long session":       {func(q *kmsg.JoinGroupRequest) { q.SessionTimeoutMillis = 1800001 }, kerr.InvalidSessionTimeout},
		"unknown member":     {func(q *kmsg.JoinGroupRequest) { q.MemberID = "who" }, kerr.UnknownMemberID},
		"unknown group":      {func(q *kmsg.JoinGroupRequest) { q.Group, q.MemberID = "other", "who" }, kerr.UnknownMemberID},
		"no protocols":       {func(q *kmsg.JoinGroupRequest) { q.Protocols = nil }, kerr.InconsistentGroupProtocol},
		"other protocol":     {func(q *kmsg.JoinGroupRequest) { q.Protocols[0].Name = "sticky" }, kerr.InconsistentGroupProtocol},
		"other type":         {func(q *kmsg.JoinGroupRequest) { q.ProtocolType = "connect" }, kerr.InconsistentGroupProtocol},
		"too many protocols": {func(q *kmsg.JoinGroupRequest) { q.Protocols = make([]kmsg.JoinGroupRequestProtocol, 101) }, kerr.InvalidRequest},
		"large metadata":     {func(q *kmsg.JoinGroupRequest) { q.Protocols[0].Metadata = make([]byte, 1<<20+1) }, kerr.InvalidRequest},
	} {
		withRig(t, nil, func(r *rig) {
			member, req := r.form(joinRequest("")), joinRequest("")
			each.change(req)
			r.expect(each.want, send[joined](r, req).ErrorCode, name)
			r.expect(nil, r.heartbeat(member), name)
			require.Equal(r.t, []string{"g"}, r.list(kmsg.ListGroupsRequest{}), name)
		})
	}
}

func TestGroupsHaveLimitedRoom(t *testing.T) {
	withRig(t, map[string]string{"group.max.size": "2"}, func(r *rig) {
		r.formPair(joinRequest(""))
		r.expect(kerr.GroupMaxSizeReached, send[joined](r, joinRequest("")).ErrorCode)
	})
	withRig(t, nil, func(r *rig) {
		req := joinRequest("")
		req.Protocols[0].Metadata = make([]byte, 1<<20)
		r.form(req)
		for range 10 {
			require.Empty(r.t, start[joined](r, req))
		}
		r.expect(kerr.GroupMaxSizeReached, send[joined](r, req).ErrorCode)
	})
}

func TestAssignmentTooLargeToStoreIsRefused(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		sync := syncRequest(send[joined](r, joinRequest("")))
		sync.GroupAssignment[0].MemberAssignment = make([]byte, coordinator.MaxBatchBytes)
		r.expect(kerr.UnknownServerError, send[synced](r, sync).ErrorCode)
		r.form(joinRequest(""))
	})
}

func TestOtherProtocolTypesAreOpaque(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		req := joinRequest("")
		req.ProtocolType, req.Protocols[0].Metadata = "connect", []byte("any bytes")
		sync := syncRequest(send[joined](r, req))
		sync.GroupAssignment[0].MemberAssignment = []byte("tasks")
		r.expect(nil, send[synced](r, sync).ErrorCode)
		for range 2 {
			described := r.describe(5)
			require.Equal(r.t, []string{"Stable", "connect", "range"}, []string{described.State, described.ProtocolType, described.Protocol})
			require.Equal(r.t, []kmsg.DescribeGroupsResponseGroupMember{{
				MemberID: sync.MemberID, ClientID: "client", ClientHost: "/127.0.0.1",
				ProtocolMetadata: []byte("any bytes"), MemberAssignment: []byte("tasks"),
			}}, described.Members)
			r.failOver()
		}
		r.expect(kerr.GroupIDNotFound, r.beat("a", 0).ErrorCode)
		r.expect(kerr.NonEmptyGroup, send[*kmsg.OffsetDeleteResponse](r, &kmsg.OffsetDeleteRequest{Group: "g"}).ErrorCode)
	})
}

func TestMembersElectTheProtocolThatMostPrefer(t *testing.T) {
	withRig(t, map[string]string{"group.initial.rebalance.delay.ms": "3000"}, func(r *rig) {
		var members []<-chan joined
		for _, names := range []string{"a b", "c b a", "b b a"} {
			req := joinRequest("")
			req.Protocols = nil
			for name := range strings.FieldsSeq(names) {
				req.Protocols = append(req.Protocols, kmsg.JoinGroupRequestProtocol{Name: name})
			}
			members = append(members, start[joined](r, req))
			r.pass(2 * time.Second) // each arrival extends the delay
		}
		for _, member := range members {
			resp := <-member
			require.Equal(r.t, "b", *resp.Protocol)
			require.EqualValues(r.t, 1, resp.Generation)
		}
	})
}

func TestRebalanceDropsMembersThatDoNotJoinInTime(t *testing.T) {
	// Version 0 has no rebalance timeout, so the session timeout serves.
	for version, timeout := range map[int16]time.Duration{0: session, 1: rebalance} {
		withRig(t, nil, func(r *rig) {
			req := joinRequest("")
			req.Version = version
			laggard := r.form(req)
			waiting := start[joined](r, req)
			for range timeout / time.Second {
				require.Empty(r.t, waiting)
				r.expect(kerr.RebalanceInProgress, r.heartbeat(laggard))
				r.pass(time.Second)
			}
			r.expect(kerr.UnknownMemberID, r.heartbeat(laggard))
			require.Len(r.t, (<-waiting).Members, 1)
		})
	}
}

func TestLeaderThatNeverAssignsIsDropped(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		leader := r.form(joinRequest(""))
		joining := start[joined](r, joinRequest(""))
		leader = send[joined](r, joinRequest(leader.MemberID))
		syncing := start[synced](r, syncRequest(<-joining))
		for range rebalance / time.Second {
			r.expect(nil, r.heartbeat(leader))
			r.pass(time.Second)
		}
		r.expect(kerr.RebalanceInProgress, (<-syncing).ErrorCode)
		r.expect(kerr.UnknownMemberID, r.heartbeat(leader))
	})
}

func TestSyncAndHeartbeatCheckTheSender(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.expect(kerr.UnknownMemberID, r.heartbeat(&kmsg.JoinGroupResponse{MemberID: "who"}))
		member := r.form(joinRequest(""))
		sync := syncRequest(member)
		sync.Protocol = new("sticky")
		r.expect(kerr.InconsistentGroupProtocol, send[synced](r, sync).ErrorCode)
		member.Generation++
		r.expect(kerr.IllegalGeneration, r.heartbeat(member))
		r.expect(kerr.IllegalGeneration, send[synced](r, syncRequest(member)).ErrorCode)
	})
}

func TestStaticMemberRestartsWithoutRebalanceAndFencesItsPredecessor(t *testing.T) {
	for _, version := range []int16{5, 9} {
		withRig(t, nil, func(r *rig) {
			old := r.form(staticJoinRequest(version, "i"))
			next := send[joined](r, staticJoinRequest(version, "i"))
			require.Equal(r.t, old.Generation, next.Generation)
			require.Equal(r.t, version == 9, next.SkipAssignment)
			require.Equal(r.t, version == 9, next.LeaderID == next.MemberID)

			r.failOver()
			sync := syncRequest(next)
			sync.GroupAssignment, sync.InstanceID = nil, new("i")
			require.Equal(r.t, assignmentOf(0, 1, 2, 3), send[synced](r, sync).MemberAssignment)
			sync.MemberID = old.MemberID
			r.expect(kerr.FencedInstanceID, send[synced](r, sync).ErrorCode)
		})
	}
}

func TestStaticMemberThatWantsOtherTopicsStartsARebalance(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		leader, _ := r.formPair(staticJoinRequest(9, "i"))
		req := staticJoinRequest(9, "i")
		req.Protocols[0].Metadata = subscription("t", "u")
		require.Empty(r.t, start[joined](r, req))
		r.expect(kerr.RebalanceInProgress, r.heartbeat(leader))
	})
}

func TestStaticMemberThatStoppedWhileRevokingStartsARebalance(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		req := staticJoinRequest(9, "i")
		req.Protocols[0].Metadata = cooperativeSubscription(3)
		leader, _ := r.formPair(req)
		require.Empty(r.t, start[joined](r, staticJoinRequest(9, "i")))
		r.expect(kerr.RebalanceInProgress, r.heartbeat(leader))
	})
}

func TestSubscriptionWithTheWrongVersionIsUnderstood(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		req := joinRequest("")
		req.Protocols[0].Metadata = (&kmsg.ConsumerMemberMetadata{Topics: []string{"t"}}).AppendTo(nil)
		req.Protocols[0].Metadata[1] = 1 // as older releases of sarama send it
		r.form(req)
		r.expect(nil, r.beat("a", 0).ErrorCode)
		require.Equal(r.t, []string{"t"}, r.describeConsumers().Members[1].SubscribedTopics)
	})
}

func TestLeaveAnswersForEachMember(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		leader, _ := r.formPair(staticJoinRequest(9, "i"))
		resp := send[*kmsg.LeaveGroupResponse](r, &kmsg.LeaveGroupRequest{Version: 5, Group: "g", Members: []kmsg.LeaveGroupRequestMember{
			{MemberID: "who"}, {MemberID: "who", InstanceID: new("i")}, {InstanceID: new("i")}, {MemberID: leader.MemberID},
		}})
		r.expect(nil, resp.ErrorCode)
		for i, want := range []*kerr.Error{kerr.UnknownMemberID, kerr.FencedInstanceID, nil, nil} {
			r.expect(want, resp.Members[i].ErrorCode)
		}
		require.Equal(r.t, "Empty", r.describe(5).State)
		single := &kmsg.LeaveGroupRequest{Version: 2, Group: "g", MemberID: leader.MemberID}
		r.expect(kerr.UnknownMemberID, send[*kmsg.LeaveGroupResponse](r, single).ErrorCode)
	})
}
