package group

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/batch"
)

func (r *rig) commitWithin(producer, offset int64, generation int32, member string) error {
	req := &kmsg.TxnOffsetCommitRequest{Version: 5, Group: "g", ProducerID: producer, Generation: generation, MemberID: member, Topics: []kmsg.TxnOffsetCommitRequestTopic{
		{Topic: "t", Partitions: []kmsg.TxnOffsetCommitRequestTopicPartition{{Offset: offset}}},
	}}
	return kerr.ErrorForCode(r.TxnOffsetCommit(r.t.Context(), req, func() (int64, error) { return 0, nil }).Topics[0].Partitions[0].ErrorCode)
}

func (r *rig) writeMarker(producer int64, commit bool) {
	_, err := r.AppendTxnMarker(r.t.Context(), 0, batch.Marker{ProducerID: producer, Commit: commit})
	require.NoError(r.t, err)
}

// requireStable checks this coordinator and the next. An offset of -2 means one that is pending.
func (r *rig) requireStable(want int64) {
	for range 2 {
		req := &kmsg.OffsetFetchRequest{Version: 7, Group: "g", RequireStable: true, Topics: []kmsg.OffsetFetchRequestTopic{{Topic: "t", Partitions: []int32{0}}}}
		got := r.OffsetFetch(r.t.Context(), req, allowAll).Topics[0].Partitions[0]
		if got.ErrorCode == kerr.UnstableOffsetCommit.Code {
			got.Offset = -2
		}
		require.Equal(r.t, want, got.Offset)
		r.failOver()
	}
}

func TestOfTwoTransactionsTheLaterInTheLogWins(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		require.NoError(t, r.commitWithin(1, 10, -1, ""))
		require.NoError(t, r.commitWithin(2, 20, -1, ""))
		require.NoError(t, r.commitWithin(3, 30, -1, ""))
		r.writeMarker(2, true)
		r.requireStable(-2)
		r.writeMarker(3, false)
		r.requireStable(20)
		r.writeMarker(1, true)
		r.requireStable(20)
	})
}

func TestPendingOffsetsOutliveExpiryButNotTheirGroup(t *testing.T) {
	withRig(t, map[string]string{"offsets.retention.minutes": "1", "offsets.retention.check.interval.ms": "1000"}, func(r *rig) {
		require.NoError(t, r.commitWithin(1, 10, -1, ""))
		r.pass(10 * rebalance)
		r.requireStable(-2)
		require.Zero(t, r.DeleteGroups(r.t.Context(), &kmsg.DeleteGroupsRequest{Groups: []string{"g"}}).Groups[0].ErrorCode)
		r.writeMarker(1, true)
		r.requireStable(-1)
	})
}

func TestAProducerCommitsOnlyForACurrentMember(t *testing.T) {
	withRig(t, nil, func(r *rig) {
		require.ErrorIs(t, r.commitWithin(1, 10, 1, "gone"), kerr.IllegalGeneration)
		joined := r.ConsumerGroupHeartbeat(r.t.Context(), testClient, &kmsg.ConsumerGroupHeartbeatRequest{
			Version: 1, Group: "g", MemberID: "m", RebalanceTimeoutMillis: 1000, SubscribedTopicNames: []string{"t"}, Topics: []kmsg.ConsumerGroupHeartbeatRequestTopic{},
		})
		require.Zero(t, joined.ErrorCode)
		require.ErrorIs(t, r.commitWithin(1, 10, joined.MemberEpoch, "gone"), kerr.UnknownMemberID)
		require.ErrorIs(t, r.commitWithin(1, 10, joined.MemberEpoch-1, "m"), kerr.IllegalGeneration)
		require.NoError(t, r.commitWithin(1, 10, joined.MemberEpoch, "m"))
		require.NoError(t, r.commitWithin(1, 11, -1, ""), "older producers do not name the member")
	})
}

func TestCleanupOfADeletedTopicSparesThePendingOffsetOfItsSuccessor(t *testing.T) {
	withRig(t, map[string]string{"offsets.retention.check.interval.ms": "1000"}, func(r *rig) {
		require.NoError(t, r.commitWithin(1, 10, -1, ""))
		r.writeMarker(1, true)
		r.OnResignation(0)
		r.deleteTopic("t")
		r.putTopic("t", 4)
		r.failOver()
		require.NoError(t, r.commitWithin(1, 3, -1, ""))
		r.pass(rebalance)
		r.writeMarker(1, true)
		r.requireStable(3)
	})
}
