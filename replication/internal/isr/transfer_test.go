package isr

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func (s *scene) writeWithAcksOne(end int64) {
	s.write(end)
	s.AppendedForLeaderAck()
}

func (s *scene) lacking() (ids []int32) {
	for _, id := range s.Partition().Replicas {
		if s.MayLackAcknowledged(id) {
			ids = append(ids, id)
		}
	}
	return ids
}

func TestATransferAcknowledgesOnlyWhatTheFollowersHave(t *testing.T) {
	s := newScene(0, 2, 1, 2, 3)
	s.writeWithAcksOne(10)
	s.ack(2, 10)
	s.ack(3, 4)
	s.BeginTransfer()
	s.writeWithAcksOne(20)
	require.EqualValues(t, 10, s.LeaderAckLimit())
	require.Equal(t, []int32{3}, s.lacking())

	s.ack(3, 20)
	require.Empty(t, s.lacking())
	require.EqualValues(t, 10, s.LeaderAckLimit())
	s.ack(2, 15)
	require.EqualValues(t, 15, s.LeaderAckLimit())
	s.EndTransfer()
	require.EqualValues(t, 20, s.LeaderAckLimit())
}

func TestATransferGoesOnBelowTheMinimum(t *testing.T) {
	s := newScene(0, 3, 1, 2)
	s.BeginTransfer()
	s.writeWithAcksOne(10)
	s.ack(2, 10)
	require.Equal(t, [2]int64{10, 0}, [2]int64{s.LeaderAckLimit(), s.HighWatermark()})

	s.ack(3, 5)
	require.Nil(t, s.propose(), "it has reached the high watermark, but lacks acknowledged records")
	s.ack(3, 10)
	require.Equal(t, []int32{1, 2, 3}, s.propose())
}

func TestATransferWaitsForAnEligibleReplica(t *testing.T) {
	s := newScene(0, 2, 1)
	s.Partition().ELR = []int32{2}
	s.write(10)
	s.BeginTransfer()
	require.Empty(t, s.lacking(), "writes with acks=all have not been acknowledged")
	s.writeWithAcksOne(20)
	require.EqualValues(t, 10, s.LeaderAckLimit())
}

func TestAFollowerMustHaveWhatThePreviousLeaderAcknowledged(t *testing.T) {
	s := newScene(10, 2, 1, 2, 3)
	s.ack(2, 10)
	s.BeginTransfer()
	require.Equal(t, []int32{3}, s.lacking())
}

func TestAnEligibleReplicaMustHaveWhatAnEarlierEpochAcknowledged(t *testing.T) {
	s := newScene(10, 2, 1)
	s.Partition().ELR = []int32{2}
	s.BeginTransfer()
	require.Equal(t, []int32{2}, s.lacking())
}
