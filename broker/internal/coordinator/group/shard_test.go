package group

import (
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
)

func TestRepliesWaitForWhatTheyDependOn(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		member := r.form(joinRequest(""))
		r.log.set(func() { r.log.stalled = true })
		req := r.commitRequest(9, "t", 0, 42)
		req.MemberID, req.Generation = member.MemberID, member.Generation
		other := r.beatRequest("a", 0)
		other.Group = "other"
		commit, fetch := start[*kmsg.OffsetCommitResponse](r, req), start[fetched](r, r.fetchRequest(7))
		join := start[beat](r, other)
		list := start[*kmsg.ListGroupsResponse](r, &kmsg.ListGroupsRequest{})
		require.Zero(r.t, len(commit)+len(fetch)+len(join)+len(list))
		r.expect(nil, r.heartbeat(member), "a heartbeat depends on none of that")

		r.log.set(func() { r.log.stalled = false })
		r.expect(nil, (<-commit).Topics[0].Partitions[0].ErrorCode)
		require.EqualValues(r.t, 42, firstTopic(<-fetch)[0].Offset)
		r.expect(nil, (<-join).ErrorCode)
		require.Len(r.t, (<-list).Groups, 2)
	})
}

func TestUncommittedStateIsNeverShown(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.commit("t", 1)
		r.log.set(func() { r.log.stalled = true })
		r.expect(kerr.CoordinatorNotAvailable, r.deleteGroup("g"))
		for range 2 {
			r.expect(kerr.CoordinatorNotAvailable, send[fetched](r, r.fetchRequest(7)).ErrorCode)
			r.failOver()
		}
		r.expect(kerr.CoordinatorNotAvailable, send[joined](r, joinRequest("")).ErrorCode)
	})
}

func TestRefusedAppendsChangeNothingAndAreNotRetriedInALoop(t *testing.T) {
	for _, refusal := range []error{kerr.NotEnoughReplicas, kerr.KafkaStorageError} {
		eachProtocol(t, nil, func(r *rig, heartbeat, _ func()) {
			r.log.set(func() { r.log.refusal = refusal })
			r.expect(kerr.CoordinatorNotAvailable, r.beat("b", 0).ErrorCode)
			stranger := r.commitRequest(9, "t", 0, 9)
			stranger.Group = "new"
			r.expect(kerr.CoordinatorNotAvailable, r.sendCommit(stranger))
			heartbeat()
			require.Equal(r.t, map[string]int64{"t": 1, "u": 2}, r.offsets())
			require.Equal(r.t, []string{"g"}, r.list(kmsg.ListGroupsRequest{}))

			r.pass(100 * session) // the member is silent, but its removal cannot be stored
			r.log.set(func() {
				require.LessOrEqual(r.t, r.log.refused, 102)
				r.log.refusal = nil
			})
			require.Equal(r.t, []string{"g"}, r.list(kmsg.ListGroupsRequest{StatesFilter: []string{"Stable"}}))
			r.pass(time.Minute)
			r.expect(nil, r.commit("t", 3))
		})
	}
}

func TestRefusedAssignmentReachesNobody(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		old := r.form(joinRequest(""))
		joining := start[joined](r, joinRequest(""))
		leader := send[joined](r, joinRequest(old.MemberID))
		syncing := start[synced](r, syncRequest(<-joining))
		r.log.set(func() { r.log.refusal = kerr.NotEnoughReplicas })
		r.expect(kerr.CoordinatorNotAvailable, send[synced](r, syncRequest(leader)).ErrorCode)
		r.expect(kerr.CoordinatorNotAvailable, (<-syncing).ErrorCode)
		r.expect(nil, r.heartbeat(old))
	})
}

func TestCoordinatorServesOnlyOnceLoaded(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.commit("t", 1)
		member := r.form(joinRequest(""))
		r.log.set(func() { r.log.readFailure = errors.New("unreadable") })
		r.failOver()
		r.expect(kerr.CoordinatorLoadInProgress, send[fetched](r, r.fetchRequest(7)).ErrorCode)
		r.expect(kerr.CoordinatorLoadInProgress, send[*kmsg.ListGroupsResponse](r, &kmsg.ListGroupsRequest{}).ErrorCode)
		r.expect(nil, r.heartbeat(member))
		r.log.set(func() { r.log.readFailure = nil })
		r.pass(2 * time.Second)
		require.Equal(r.t, map[string]int64{"t": 1}, r.offsets())
	})
}

func TestFormerCoordinatorSendsClientsAway(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		member := r.form(joinRequest(""))
		r.log.set(func() { r.log.refusal = kerr.NotLeaderForPartition })
		r.expect(kerr.NotCoordinator, r.commitAs(member.MemberID, 1, "t", 0))
		waiting := start[joined](r, joinRequest(""))
		r.OnResignation(0)
		r.expect(kerr.NotCoordinator, (<-waiting).ErrorCode)
		r.expect(kerr.NotCoordinator, r.heartbeat(member))
		r.expect(kerr.NotCoordinator, r.describe(6).ErrorCode)
		r.expect(kerr.NotCoordinator, firstTopic(send[fetched](r, r.fetchRequest(1, 0)))[0].ErrorCode)
		r.expect(kerr.NotCoordinator, send[fetched](r, r.fetchRequest(2, 0)).ErrorCode)
		r.expect(kerr.NotCoordinator, send[fetched](r, r.fetchRequest(8, 0)).Groups[0].ErrorCode)
		require.Empty(r.t, r.list(kmsg.ListGroupsRequest{}))
	})
}

// fillConsumerGroup has members join and then settle, as members that revoke at once do.
func (r *rig) fillConsumerGroup(members int) (epochs []int32) {
	epochs = make([]int32, members)
	for range 3 {
		for i := range epochs {
			resp := r.beat(fmt.Sprint("member", i), epochs[i])
			r.expect(nil, resp.ErrorCode)
			epochs[i] = resp.MemberEpoch
		}
	}
	return epochs
}

func TestLargeConsumerGroupSettlesAndSurvivesAFailover(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		r.putTopic("t", 4000)
		r.fillConsumerGroup(200)
		r.failOver()
		described := r.describeConsumers()
		require.Equal(r.t, "Stable", described.State)
		require.Len(r.t, described.Members, 200)
		for _, member := range described.Members {
			require.Len(r.t, member.Assignment.TopicPartitions[0].Partitions, 20)
		}
	})
}

func TestLargeClassicGroupFormsAndSurvivesAFailover(t *testing.T) {
	withRig(t, map[string]string{"group.initial.rebalance.delay.ms": "1"}, func(r *rig) {
		var topics []string
		for i := range 1000 {
			topics = append(topics, fmt.Sprintf("a-topic-with-a-long-name-%05d", i))
		}
		req := joinRequest("")
		req.Protocols[0].Metadata = subscription(topics...)
		first := start[joined](r, req)
		for range 249 {
			start[joined](r, req)
		}
		r.expect(nil, send[synced](r, syncRequest(<-first)).ErrorCode)
		r.failOver()
		require.Len(r.t, r.describe(5).Members, 250)
	})
}

// BenchmarkFillConsumerGroup measures every request of every member, encodings included.
func BenchmarkFillConsumerGroup(b *testing.B) {
	for b.Loop() {
		r := newRig(b, nil)
		r.putTopic("t", 5000)
		r.fillConsumerGroup(200)
	}
}

func BenchmarkHeartbeat(b *testing.B) {
	r := newRig(b, nil)
	var requests []*kmsg.ConsumerGroupHeartbeatRequest
	for i := range 1000 {
		req := r.beatRequest("a", 0)
		req.Group = fmt.Sprint("group", i)
		epoch := send[beat](r, req).MemberEpoch
		requests = append(requests, &kmsg.ConsumerGroupHeartbeatRequest{Group: req.Group, MemberID: "a", MemberEpoch: epoch, RebalanceTimeoutMillis: -1})
	}
	for i := 0; b.Loop(); i++ {
		if code := r.ConsumerGroupHeartbeat(b.Context(), testClient, requests[i%len(requests)]).ErrorCode; code != 0 {
			b.Fatal(kerr.ErrorForCode(code))
		}
	}
}
