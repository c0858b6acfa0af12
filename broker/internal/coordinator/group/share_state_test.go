package group

import (
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/share/inflight"
	"github.com/ikada-io/ikada/metadata"
)

// shareLeader plays a leader of partition 0 of topic "t" for the share group "g".
type shareLeader struct {
	*rig
	update ShareStateUpdate
}

// withShareState runs a test on a group that starts at offset 10, and on a partition in leader epoch 5.
func withShareState(t *testing.T, test func(r *rig, key metadata.TopicIDPartition)) {
	withRig(t, nil, func(r *rig) {
		key := metadata.TopicIDPartition{Topic: r.topicID("t")}
		r.applyMetadata(metadata.Record{Partition: &metadata.Partition{Key: key, LeaderEpoch: 5}})
		require.NoError(r.t, r.ResetShareOffsets(r.t.Context(), "g", map[metadata.TopicIDPartition]int64{key: 10}))
		test(r, key)
	})
}

func (l shareLeader) send(sequence int64) (ShareStateResult, error) {
	results, err := l.UpdateShareState(l.t.Context(), ShareStateRequest{Group: "g", Sequence: sequence, Updates: []ShareStateUpdate{l.update}})
	if err != nil {
		return ShareStateResult{}, err
	} else if results[0].Error != nil {
		return ShareStateResult{}, results[0].Error
	}
	return results[0], nil
}

func (l shareLeader) write(sequence int64, progress inflight.Progress) error {
	l.update.Progress = progress
	_, err := l.send(sequence)
	return err
}

func (r *rig) claim(key metadata.TopicIDPartition, leaderEpoch int32) (shareLeader, ShareStateResult) {
	l := shareLeader{r, ShareStateUpdate{Partition: key, LeaderEpoch: leaderEpoch}}
	claimed, err := l.send(1)
	require.NoError(r.t, err)
	l.update.StateEpoch = claimed.StateEpoch
	return l, claimed
}

func TestOnlyTheLastLeaderToClaimShareStateWritesIt(t *testing.T) {
	withShareState(t, func(r *rig, key metadata.TopicIDPartition) {
		first, claimed := r.claim(key, 5)
		require.Equal(r.t, inflight.Progress{Next: 10}, claimed.Progress)
		newer := inflight.Progress{Next: 30, Ranges: []inflight.Range{{First: 12, Last: 14, Deliveries: 2}, {First: 20, Last: 20, State: inflight.Rejected, Deliveries: 1}}}
		require.NoError(r.t, first.write(3, newer))
		require.NoError(r.t, first.write(2, inflight.Progress{Next: 11}), "a write that arrives late")

		r.failOver()
		second, claimed := r.claim(key, 6)
		require.Equal(r.t, newer, claimed.Progress)
		require.EqualValues(r.t, 5, claimed.LeaderEpoch)
		r.failOver()
		require.ErrorIs(r.t, first.write(4, inflight.Progress{Next: 99}), kerr.FencedStateEpoch)
		require.NoError(r.t, second.write(2, inflight.Progress{Next: 31}))

		_, err := shareLeader{r, ShareStateUpdate{Partition: key, LeaderEpoch: 4}}.send(1)
		require.ErrorIs(r.t, err, kerr.FencedLeaderEpoch)
		_, err = shareLeader{r, ShareStateUpdate{Partition: key, LeaderEpoch: 5}}.send(1)
		require.ErrorIs(r.t, err, kerr.FencedLeaderEpoch, "although the coordinator's metadata is still in epoch 5")
	})
}

func TestAStateEpochIsNotUsedAgainAfterADeletion(t *testing.T) {
	withShareState(t, func(r *rig, key metadata.TopicIDPartition) {
		old, _ := r.claim(key, 5)
		_, err := r.DeleteShareOffsets(r.t.Context(), "g", map[metadata.TopicID]bool{key.Topic: true})
		require.NoError(r.t, err)
		require.ErrorIs(r.t, old.write(2, inflight.Progress{}), kerr.FencedStateEpoch)
		r.failOver()
		require.NoError(r.t, r.ResetShareOffsets(r.t.Context(), "g", map[metadata.TopicIDPartition]int64{key: 0}))
		r.claim(key, 5)
		require.ErrorIs(r.t, old.write(3, inflight.Progress{}), kerr.FencedStateEpoch)
	})
}

func TestAWriteOfShareStateSucceedsOnlyOnceItIsCommitted(t *testing.T) {
	withShareState(t, func(r *rig, key metadata.TopicIDPartition) {
		l, claimed := r.claim(key, 5)
		r.log.set(func() { r.log.stalled = true })
		for range 2 {
			require.ErrorIs(r.t, l.write(2, claimed.Progress), kerr.CoordinatorNotAvailable, "although it changes nothing")
		}
		r.log.set(func() { r.log.stalled = false })
		require.NoError(r.t, l.write(2, claimed.Progress))
	})
}

func TestShareStateOutlastsOffsetRetentionButNotItsTopic(t *testing.T) {
	withShareState(t, func(r *rig, _ metadata.TopicIDPartition) {
		r.pass(8 * 24 * time.Hour)
		states, err := r.ShareStates(r.t.Context(), "g")
		require.NoError(r.t, err)
		require.Len(r.t, states, 1)
		r.deleteTopic("t")
		r.pass(time.Second)
		r.failOver()
		states, err = r.ShareStates(r.t.Context(), "g")
		require.NoError(r.t, err)
		require.Empty(r.t, states)
	})
}

func TestShareMembersDoNotDependOnWritesOfShareState(t *testing.T) {
	withShareState(t, func(r *rig, key metadata.TopicIDPartition) {
		l, claimed := r.claim(key, 5)
		heartbeat := &kmsg.ShareGroupHeartbeatRequest{Version: 1, GroupID: "g", MemberID: "m", SubscribedTopicNames: []string{"t"}}
		heartbeat.MemberEpoch = send[*kmsg.ShareGroupHeartbeatResponse](r, heartbeat).MemberEpoch

		r.log.set(func() { r.log.stalled = true })
		require.Error(r.t, l.write(2, claimed.Progress))
		r.expect(nil, send[*kmsg.ShareGroupHeartbeatResponse](r, heartbeat).ErrorCode, "a heartbeat waits for no share state")

		r.log.set(func() { r.log.stalled, r.log.refusal = false, kerr.NotEnoughReplicas })
		r.pass(30 * time.Second)
		require.Error(r.t, l.write(3, claimed.Progress))
		r.log.set(func() { r.log.refusal = nil })
		r.pass(30 * time.Second)
		r.expect(kerr.UnknownMemberID, send[*kmsg.ShareGroupHeartbeatResponse](r, heartbeat).ErrorCode, "a failed write renews no session")
	})
}

func TestShareStateThatFillsSeveralBatchesIsResetAndDeleted(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		const partitions = 5000
		r.putTopic("wide", partitions)
		id, offsets := strings.Repeat("g", MaxIDBytes), map[metadata.TopicIDPartition]int64{}
		for index := range int32(partitions) {
			offsets[metadata.TopicIDPartition{Topic: r.topicID("wide"), Partition: index}] = 7
		}
		requireStates := func(count int) {
			r.failOver()
			states, err := r.ShareStates(r.t.Context(), id)
			require.NoError(r.t, err)
			require.Len(r.t, states, count)
		}
		require.NoError(r.t, r.ResetShareOffsets(r.t.Context(), id, offsets))
		requireStates(partitions)
		r.expect(nil, send[*kmsg.DeleteGroupsResponse](r, &kmsg.DeleteGroupsRequest{Groups: []string{id}}).Groups[0].ErrorCode)
		requireStates(0)
	})
}
