package fetchsession

import (
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/env"
)

func newSlots(limit int32) *Slots { return NewSlots(func() int32 { return limit }, env.SeededRand(1)) }

func fetchOf(id, epoch int32, partitions ...int32) *kmsg.FetchRequest {
	request := &kmsg.FetchRequest{Version: 12, SessionID: id, SessionEpoch: epoch}
	for _, partition := range partitions {
		request.Topics = append(request.Topics, kmsg.FetchRequestTopic{Topic: "t", Partitions: []kmsg.FetchRequestTopicPartition{{Partition: partition}}})
	}
	return request
}

func open(t *testing.T, cache *Cache, request *kmsg.FetchRequest) *Session {
	t.Helper()
	session, err := cache.Open(request)
	require.NoError(t, err)
	return session
}

func numbers(partitions []*Partition) (found []int32) {
	for _, p := range partitions {
		found = append(found, p.Partition)
	}
	return found
}

func TestASessionTakesOnlyItsNextEpochOnItsOwnConnection(t *testing.T) {
	slots := newSlots(10)
	cache, other := slots.NewCache(), slots.NewCache()
	id := open(t, &cache, fetchOf(0, initialEpoch, 0)).ID()
	require.Positive(t, id)

	_, err := other.Open(fetchOf(id, 1))
	require.ErrorIs(t, err, kerr.FetchSessionIDNotFound)
	_, err = cache.Open(fetchOf(id, 2))
	require.ErrorIs(t, err, kerr.InvalidFetchSessionEpoch)
	_, err = cache.Open(&kmsg.FetchRequest{Version: FirstVersionByID, SessionID: id, SessionEpoch: 1})
	require.ErrorIs(t, err, kerr.FetchSessionTopicIDError)
	require.False(t, open(t, &cache, fetchOf(id, 1)).Full())

	require.Zero(t, open(t, &cache, fetchOf(id, finalEpoch, 0)).ID())
	_, err = cache.Open(fetchOf(id, 2))
	require.ErrorIs(t, err, kerr.FetchSessionIDNotFound)
}

func TestConnectionsShareTheBrokersSlots(t *testing.T) {
	slots := newSlots(maxPerConnection + 1)
	greedy, other := slots.NewCache(), slots.NewCache()
	for range 3 * maxPerConnection {
		require.NotZero(t, open(t, &greedy, fetchOf(0, initialEpoch, 0)).ID())
	}
	last := open(t, &other, fetchOf(0, initialEpoch, 0))
	require.NotZero(t, last.ID())
	require.Zero(t, open(t, &other, fetchOf(0, initialEpoch, 0)).ID())

	other.Evict(last)
	require.Zero(t, last.ID())
	greedy.Close()
	require.Zero(t, slots.used.Load())
}

func TestAnIncrementalFetchVisitsAndSendsOnlyWhatHasChanged(t *testing.T) {
	cache := newSlots(1).NewCache()
	session := open(t, &cache, fetchOf(0, initialEpoch, 0, 1, 2, 3))
	active := session.Active()
	active[1].Result, active[2].Result = Failed(kerr.NotLeaderForPartition), Result{MaxReadable: 5}
	require.Equal(t, []int32{0, 1, 2, 3}, numbers(session.ToSend()))
	session.Sent()
	require.Equal(t, []int32{1, 2}, numbers(session.Active()), "one has failed, and one has records that did not fit")

	request := fetchOf(session.ID(), 1, 3)
	request.ForgottenTopics = []kmsg.FetchRequestForgottenTopic{{Topic: "t", Partitions: []int32{1}}}
	active = open(t, &cache, request).Active()
	require.Equal(t, []int32{2, 3}, numbers(active))
	active[1].Result.HighWatermark = 1
	require.Equal(t, []int32{3}, numbers(session.ToSend()))
}
