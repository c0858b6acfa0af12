package decide

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/metadata"
)

// replace puts a new node in a broker's place.
func (w *fixture) replace(id int32) {
	w.fence(id)
	w.expired[w.image.Broker(id).Node] = true
	w.register(w.request(id, metadata.NodeID(fmt.Sprint("replacement-", w.starts))))
	w.unfence(id)
}

func (w *fixture) crash(ids ...int32) {
	for _, id := range ids {
		w.restart(id, false)
	}
	for _, id := range ids {
		w.unfence(id)
	}
}

func TestAPartitionWaitsForTheOperatorOnceEveryCompleteLogIsGone(t *testing.T) {
	empty, short, long := metadata.LogEnd{LastEpoch: -1}, metadata.LogEnd{Offset: 5}, metadata.LogEnd{Offset: 9}
	type ends = map[int32]metadata.LogEnd
	for name, test := range map[string]struct {
		replicas []int32
		configs  []string
		fault    func(w *fixture, key metadata.TopicIDPartition)
		ends     ends
		// leader is elected unasked, and accepted once the operator has accepted the loss.
		leader, accepted int32
	}{
		"the only disk is replaced":   {[]int32{1}, nil, func(w *fixture, _ metadata.TopicIDPartition) { w.replace(1) }, ends{1: empty}, -1, 1},
		"it is replaced twice":        {[]int32{1}, nil, func(w *fixture, _ metadata.TopicIDPartition) { w.replace(1); w.replace(1) }, ends{1: empty}, -1, 1},
		"the only log is deleted":     {[]int32{1}, nil, func(w *fixture, key metadata.TopicIDPartition) { w.lose(1, key) }, ends{1: empty}, -1, 1},
		"the only replica crashes":    {[]int32{1}, nil, func(w *fixture, _ metadata.TopicIDPartition) { w.crash(1) }, ends{1: long}, 1, 1},
		"only its Raft store is lost": {[]int32{1}, nil, func(w *fixture, _ metadata.TopicIDPartition) { w.replace(1) }, ends{1: long}, 1, 1},
		"the topic prefers the loss":  {[]int32{1}, []string{"unclean.leader.election.enable=true"}, func(w *fixture, _ metadata.TopicIDPartition) { w.replace(1) }, ends{1: empty}, 1, 1},
		"all crash, and one is wiped": {[]int32{1, 2, 3}, nil, func(w *fixture, _ metadata.TopicIDPartition) { w.crash(1, 2, 3) }, ends{1: short, 2: long, 3: empty}, 2, 2},
		"an older copy takes its place": {[]int32{1}, nil, func(w *fixture, _ metadata.TopicIDPartition) {
			w.restart(1, true)
			w.unfence(1)
			w.replace(1)
		}, ends{1: long}, -1, 1},
		"only a replica that was out of sync is left": {[]int32{1, 2, 3}, nil, func(w *fixture, _ metadata.TopicIDPartition) {
			w.fence(3)
			w.replace(1)
			w.replace(2)
			w.unfence(3)
		}, ends{1: empty, 2: empty, 3: short}, -1, 3},
		"it crashes before it has made the log": {[]int32{1}, nil, func(w *fixture, _ metadata.TopicIDPartition) {
			request := w.request(1, nodeOf(1))
			request.Registration.LogsVersion = 0
			w.register(request)
			w.unfence(1)
		}, ends{1: empty}, 1, 1},
		"an older copy takes its place after a crash": {[]int32{1}, nil, func(w *fixture, _ metadata.TopicIDPartition) {
			w.restart(1, true)
			w.unfence(1)
			w.crash(1)
			w.replace(1)
		}, ends{1: long}, -1, 1},
		"only a copy in progress is left": {[]int32{1}, nil, func(w *fixture, _ metadata.TopicIDPartition) {
			require.Nil(w.t, w.reassign(1, 2))
			w.replace(1)
		}, ends{1: empty, 2: short}, -1, 2},
		"the minimum changes in between": {[]int32{1, 2}, nil, func(w *fixture, key metadata.TopicIDPartition) {
			w.fence(2)
			w.fence(1)
			w.write(metadata.Record{Config: &metadata.Config{Resource: topicResource("t"), Values: pairs([]string{"min.insync.replicas=2"})}})
			resetMinISRs(w.Draft, w.image.Partitions())
			w.replace(1)
			w.unfence(2)
		}, ends{1: empty, 2: short}, -1, 2},
	} {
		t.Run(name, func(t *testing.T) {
			w := newFixtureAt(t, 3, 3)
			key := w.partitionOn(test.replicas, test.configs...)
			test.fault(w, key)
			queries := w.query(key, test.ends)
			ElectLongestLogs(w.Draft, queries)
			require.Equal(t, test.leader, w.image.Partition(key).Leader)
			require.Equal(t, test.leader == metadata.NoBroker, NeedsUncleanElection(w.image, w.image.Partition(key)))

			_, err := ElectLeaders(w.Draft, ElectionRequest{
				Partitions: []TopicPartition{{"t", 0}}, Unclean: true, Queries: LogEndQueries{key: queries[0]},
			})
			require.NoError(t, err)
			require.Equal(t, test.accepted, w.image.Partition(key).Leader)
		})
	}
}

func TestRemovingABrokerWithItsLossAcceptedEndsTheWait(t *testing.T) {
	w := newFixtureAt(t, 3, 2)
	key := w.partitionOn([]int32{1})
	w.crash(1)
	w.kill(1)
	require.Error(t, w.remove(1, false))
	require.NoError(t, w.remove(1, true))
	ElectLongestLogs(w.Draft, w.query(key, map[int32]metadata.LogEnd{2: {LastEpoch: -1}}))
	require.EqualValues(t, 2, w.image.Partition(key).Leader)
}

func TestALowerLevelStoresNothingOfLevel3(t *testing.T) {
	w := newFixtureAt(t, 2, 1)
	key := w.partitionOn([]int32{1})
	w.replace(1)
	require.Empty(t, w.image.Partition(key).LastKnownELR)
	require.Len(t, WithControllerTerm(w.image, 7, w.records), len(w.records))
}
