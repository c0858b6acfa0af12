package controller

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

func (w *world) electFirst(unclean bool, inquiries ...inquiry) *kafkaerr.Error {
	request := electionRequest{Partitions: []TopicPartition{first}, Unclean: unclean, inquiries: map[metadata.TopicIDPartition]inquiry{}}
	for _, q := range inquiries {
		request.inquiries[q.partition.Key] = q
	}
	refusals, err := electLeaders(w.draft, request)
	require.NoError(w.t, err)
	return refusals[0]
}

func TestElectionsOnRequestSayWhyTheyCannotBeHeld(t *testing.T) {
	w := newWorld(t, 3)
	require.ErrorIs(t, w.electFirst(false), kerr.UnknownTopicOrPartition)
	key := w.partitionOn([]int32{1, 2, 3}, "min.insync.replicas=1")
	require.ErrorIs(t, w.electFirst(false), kerr.ElectionNotNeeded)
	require.ErrorIs(t, w.electFirst(true), kerr.ElectionNotNeeded)
	w.fence(1)
	require.ErrorIs(t, w.electFirst(false), kerr.PreferredLeaderNotAvailable)
	w.fence(2)
	w.fence(3)
	require.ErrorIs(t, w.electFirst(true), kerr.EligibleLeadersNotAvailable)

	w.unfence(1)
	w.unfence(2)
	ends := map[int32]metadata.LogEnd{1: {Offset: 9}}
	require.ErrorIs(t, w.electFirst(true, w.inquiry(key, ends)...), kerr.EligibleLeadersNotAvailable)
	ends[2] = metadata.LogEnd{LastEpoch: 1, Offset: 5}
	require.Nil(t, w.electFirst(true, w.inquiry(key, ends)...))
	require.Equal(t, "leader 2@4 isr [2] eligible []", w.show(key))
}

func TestAReturningBrokerLeadsAgainSoonAfterItIsInSync(t *testing.T) {
	w := newWorld(t, 2)
	key, now := w.partitionOn([]int32{1, 2}), time.Unix(0, 0)
	h := newHomecomings(now)
	leaderAfter := func(pause time.Duration) int32 {
		now = now.Add(pause)
		restoreLeaders(w.draft, h.due(w.image, now, time.Hour))
		return w.image.Partition(key).Leader
	}
	require.EqualValues(t, 1, leaderAfter(0))
	w.restart(1, true)
	w.unfence(1)
	require.EqualValues(t, 2, leaderAfter(time.Minute))
	w.sync(key, 1, 2)
	require.EqualValues(t, 2, leaderAfter(time.Minute))
	require.EqualValues(t, 2, leaderAfter(settleTime/2))
	require.EqualValues(t, 1, leaderAfter(settleTime/2))

	// A new order waits for the interval.
	require.Nil(t, w.move(2, 1))
	require.EqualValues(t, 1, leaderAfter(time.Minute))
	require.EqualValues(t, 1, leaderAfter(time.Minute))
	require.EqualValues(t, 2, leaderAfter(time.Hour))
}
