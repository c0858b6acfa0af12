package decide

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/metadata"
)

// replace puts a new node in a broker's place.
func (f *fixture) replace(id int32) {
	f.fence(id)
	f.expired[f.image.Broker(id).Node] = true
	f.register(f.request(id, metadata.NodeID(fmt.Sprint("replacement-", f.starts))))
	f.unfence(id)
}

func (f *fixture) crash(ids ...int32) {
	for _, id := range ids {
		f.restart(id, false)
	}
	for _, id := range ids {
		f.unfence(id)
	}
}

// crashWithOlderLog crashes broker 1, whose partition was created below version.LevelLastKnownELR.
func crashWithOlderLog(logsVersion uint64) func(*fixture, metadata.TopicIDPartition) {
	return func(f *fixture, key metadata.TopicIDPartition) {
		older := *f.image.Partition(key)
		older.CreatedVersion = 0
		f.write(metadata.Record{Partition: &older})
		request := f.request(1, nodeOf(1))
		request.Registration.LogsVersion = logsVersion
		f.register(request)
		f.unfence(1)
	}
}

func TestAPartitionWaitsForTheOperatorOnceEveryCompleteLogIsGone(t *testing.T) {
	empty, short, long := metadata.LogEnd{LastEpoch: -1}, metadata.LogEnd{Offset: 5}, metadata.LogEnd{Offset: 9}
	type ends = map[int32]metadata.LogEnd
	for name, test := range map[string]struct {
		replicas []int32
		configs  []string
		fault    func(f *fixture, key metadata.TopicIDPartition)
		ends     ends
		// leader is elected automatically, and accepted once the operator has accepted the loss.
		leader, accepted int32
	}{
		"the only disk is replaced":   {[]int32{1}, nil, func(f *fixture, _ metadata.TopicIDPartition) { f.replace(1) }, ends{1: empty}, -1, 1},
		"it is replaced twice":        {[]int32{1}, nil, func(f *fixture, _ metadata.TopicIDPartition) { f.replace(1); f.replace(1) }, ends{1: empty}, -1, 1},
		"the only log is deleted":     {[]int32{1}, nil, func(f *fixture, key metadata.TopicIDPartition) { f.lose(1, key) }, ends{1: empty}, -1, 1},
		"the only replica crashes":    {[]int32{1}, nil, func(f *fixture, _ metadata.TopicIDPartition) { f.crash(1) }, ends{1: long}, 1, 1},
		"only its Raft store is lost": {[]int32{1}, nil, func(f *fixture, _ metadata.TopicIDPartition) { f.replace(1) }, ends{1: long}, 1, 1},
		"the topic prefers the loss":  {[]int32{1}, []string{"unclean.leader.election.enable=true"}, func(f *fixture, _ metadata.TopicIDPartition) { f.replace(1) }, ends{1: empty}, 1, 1},
		"all crash, and one is wiped": {[]int32{1, 2, 3}, nil, func(f *fixture, _ metadata.TopicIDPartition) { f.crash(1, 2, 3) }, ends{1: short, 2: long, 3: empty}, 2, 2},
		"an older copy takes its place": {[]int32{1}, nil, func(f *fixture, _ metadata.TopicIDPartition) {
			f.restart(1, true)
			f.unfence(1)
			f.replace(1)
		}, ends{1: long}, -1, 1},
		"only a replica that was out of sync is left": {[]int32{1, 2, 3}, nil, func(f *fixture, _ metadata.TopicIDPartition) {
			f.fence(3)
			f.replace(1)
			f.replace(2)
			f.unfence(3)
		}, ends{1: empty, 2: empty, 3: short}, -1, 3},
		"it crashes before it has made the log": {[]int32{1}, nil, func(f *fixture, _ metadata.TopicIDPartition) {
			request := f.request(1, nodeOf(1))
			request.Registration.LogsVersion = 0
			f.register(request)
			f.unfence(1)
		}, ends{1: empty}, 1, 1},
		"a log from an earlier level is lost before its flush": {[]int32{1}, nil, crashWithOlderLog(0), ends{1: empty}, 1, 1},
		"a log from an earlier level is lost after its flush":  {[]int32{1}, nil, crashWithOlderLog(1), ends{1: empty}, -1, 1},
		"an older copy takes its place after a crash": {[]int32{1}, nil, func(f *fixture, _ metadata.TopicIDPartition) {
			f.restart(1, true)
			f.unfence(1)
			f.crash(1)
			f.replace(1)
		}, ends{1: long}, -1, 1},
		"only a copy in progress is left": {[]int32{1}, nil, func(f *fixture, _ metadata.TopicIDPartition) {
			require.Nil(f.t, f.reassign(1, 2))
			f.replace(1)
		}, ends{1: empty, 2: short}, -1, 2},
		"the minimum changes in between": {[]int32{1, 2}, nil, func(f *fixture, key metadata.TopicIDPartition) {
			f.fence(2)
			f.fence(1)
			f.write(metadata.Record{Config: &metadata.Config{Resource: topicResource("t"), Values: pairs([]string{"min.insync.replicas=2"})}})
			resetMinISRs(f.Draft, f.image.Partitions())
			f.replace(1)
			f.unfence(2)
		}, ends{1: empty, 2: short}, -1, 2},
	} {
		t.Run(name, func(t *testing.T) {
			f := newFixtureAt(t, 3, 3)
			key := f.partitionOn(test.replicas, test.configs...)
			test.fault(f, key)
			queries := f.query(key, test.ends)
			ElectLongestLogs(f.Draft, queries)
			require.Equal(t, test.leader, f.image.Partition(key).Leader)
			require.Equal(t, test.leader == metadata.NoBroker, NeedsUncleanElection(f.image, f.image.Partition(key)))

			_, err := ElectLeaders(f.Draft, ElectionRequest{
				Partitions: []TopicPartition{{"t", 0}}, Unclean: true, Queries: LogEndQueries{key: queries[0]},
			})
			require.NoError(t, err)
			require.Equal(t, test.accepted, f.image.Partition(key).Leader)
		})
	}
}

func TestRemovingABrokerWithItsLossAcceptedEndsTheWait(t *testing.T) {
	f := newFixtureAt(t, 3, 2)
	key := f.partitionOn([]int32{1})
	f.crash(1)
	f.kill(1)
	require.Error(t, f.remove(1, false))
	require.NoError(t, f.remove(1, true))
	ElectLongestLogs(f.Draft, f.query(key, map[int32]metadata.LogEnd{2: {LastEpoch: -1}}))
	require.EqualValues(t, 2, f.image.Partition(key).Leader)
}

func TestALowerLevelStoresNothingOfLevel3(t *testing.T) {
	f := newFixtureAt(t, 2, 1)
	key := f.partitionOn([]int32{1})
	f.replace(1)
	require.Empty(t, f.image.Partition(key).LastKnownELR)
	require.Len(t, WithControllerTerm(f.image, 7, f.records), len(f.records))
}
