package decide

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

func (f *fixture) electFirst(unclean bool, queries ...LogEndQuery) *kafkaerr.Error {
	request := ElectionRequest{Partitions: []TopicPartition{first}, Unclean: unclean, Queries: LogEndQueries{}}
	for _, q := range queries {
		request.Queries[q.Partition.Key] = q
	}
	refusals, err := ElectLeaders(f.Draft, request)
	require.NoError(f.t, err)
	return refusals[0]
}

func TestElectionsOnRequestSayWhyTheyCannotBeHeld(t *testing.T) {
	f := newFixture(t, 3)
	require.ErrorIs(t, f.electFirst(false), kerr.UnknownTopicOrPartition)
	key := f.partitionOn([]int32{1, 2, 3}, "min.insync.replicas=1")
	require.ErrorIs(t, f.electFirst(false), kerr.ElectionNotNeeded)
	require.ErrorIs(t, f.electFirst(true), kerr.ElectionNotNeeded)
	f.fence(1)
	require.ErrorIs(t, f.electFirst(false), kerr.PreferredLeaderNotAvailable)
	f.fence(2)
	f.fence(3)
	require.ErrorIs(t, f.electFirst(true), kerr.EligibleLeadersNotAvailable)

	f.unfence(1)
	f.unfence(2)
	ends := map[int32]metadata.LogEnd{1: {Offset: 9}}
	require.ErrorIs(t, f.electFirst(true, f.query(key, ends)...), kerr.EligibleLeadersNotAvailable)
	ends[2] = metadata.LogEnd{LastEpoch: 1, Offset: 5}
	require.Nil(t, f.electFirst(true, f.query(key, ends)...))
	require.Equal(t, "leader 2@4 isr [2] elr []", f.show(key))
}

func TestAReturningBrokerLeadsAgainSoonAfterItIsInSync(t *testing.T) {
	f := newFixture(t, 2)
	key, now := f.partitionOn([]int32{1, 2}), time.Unix(0, 0)
	h := NewPreferredLeaderSchedule(now)
	leaderAfter := func(pause time.Duration) int32 {
		now = now.Add(pause)
		ElectPreferredLeaders(f.Draft, LedByOthers(f.image, h.Due(f.image, now, time.Hour)))
		return f.image.Partition(key).Leader
	}
	require.EqualValues(t, 1, leaderAfter(0))
	f.restart(1, true)
	f.unfence(1)
	require.EqualValues(t, 2, leaderAfter(time.Minute))
	f.sync(key, 1, 2)
	require.EqualValues(t, 2, leaderAfter(time.Minute))
	require.EqualValues(t, 2, leaderAfter(preferredLeaderDelay/2))
	require.EqualValues(t, 1, leaderAfter(preferredLeaderDelay/2))

	// A new order waits for the interval.
	require.Nil(t, f.reassign(2, 1))
	require.EqualValues(t, 1, leaderAfter(time.Minute))
	require.EqualValues(t, 1, leaderAfter(time.Minute))
	require.EqualValues(t, 2, leaderAfter(time.Hour))
}
