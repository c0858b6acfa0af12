package decide

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

func (w *fixture) electFirst(unclean bool, queries ...LogEndQuery) *kafkaerr.Error {
	request := ElectionRequest{Partitions: []TopicPartition{first}, Unclean: unclean, Queries: LogEndQueries{}}
	for _, q := range queries {
		request.Queries[q.Partition.Key] = q
	}
	refusals, err := ElectLeaders(w.Draft, request)
	require.NoError(w.t, err)
	return refusals[0]
}

func TestElectionsOnRequestSayWhyTheyCannotBeHeld(t *testing.T) {
	w := newFixture(t, 3)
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
	require.ErrorIs(t, w.electFirst(true, w.query(key, ends)...), kerr.EligibleLeadersNotAvailable)
	ends[2] = metadata.LogEnd{LastEpoch: 1, Offset: 5}
	require.Nil(t, w.electFirst(true, w.query(key, ends)...))
	require.Equal(t, "leader 2@4 isr [2] eligible []", w.show(key))
}

func TestAReturningBrokerLeadsAgainSoonAfterItIsInSync(t *testing.T) {
	w := newFixture(t, 2)
	key, now := w.partitionOn([]int32{1, 2}), time.Unix(0, 0)
	h := NewPreferredLeaderSchedule(now)
	leaderAfter := func(pause time.Duration) int32 {
		now = now.Add(pause)
		ElectPreferredLeaders(w.Draft, h.Due(w.image, now, time.Hour))
		return w.image.Partition(key).Leader
	}
	require.EqualValues(t, 1, leaderAfter(0))
	w.restart(1, true)
	w.unfence(1)
	require.EqualValues(t, 2, leaderAfter(time.Minute))
	w.sync(key, 1, 2)
	require.EqualValues(t, 2, leaderAfter(time.Minute))
	require.EqualValues(t, 2, leaderAfter(preferredLeaderDelay/2))
	require.EqualValues(t, 1, leaderAfter(preferredLeaderDelay/2))

	// A new order waits for the interval.
	require.Nil(t, w.reassign(2, 1))
	require.EqualValues(t, 1, leaderAfter(time.Minute))
	require.EqualValues(t, 1, leaderAfter(time.Minute))
	require.EqualValues(t, 2, leaderAfter(time.Hour))
}
