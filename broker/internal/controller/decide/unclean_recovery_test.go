package decide

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/metadata"
)

func TestUncleanRecoveryAsksAgainElectsOrWaitsForTheOperator(t *testing.T) {
	type ends = map[int32]metadata.LogEnd
	empty, long := metadata.LogEnd{LastEpoch: -1}, metadata.LogEnd{Offset: 9}
	for name, test := range map[string]struct {
		fault func(*fixture)
		ends  ends
		want  string
	}{
		"the partition has a leader": {func(*fixture) {}, nil, "asked [] again false electable 0 lost 0"},
		"a replica is away":          {func(f *fixture) { f.crash(1, 2); f.fence(2) }, nil, "asked [] again false electable 0 lost 0"},
		"an answer is missing":       {func(f *fixture) { f.crash(1, 2) }, ends{1: long}, "asked [1 2] again true electable 0 lost 0"},
		"all have answered":          {func(f *fixture) { f.crash(1, 2) }, ends{1: long, 2: long}, "asked [1 2] again false electable 1 lost 0"},
		"both logs are gone":         {func(f *fixture) { f.replace(1); f.replace(2) }, ends{1: empty, 2: empty}, "asked [1 2] again false electable 0 lost 1"},
	} {
		f := newFixtureAt(t, 3, 2)
		key := f.partitionOn([]int32{1, 2})
		test.fault(f)
		queries := RecoveryQueries(f.Draft, slices.Values([]metadata.TopicIDPartition{key, {Partition: 9}}))
		maps.Copy(queries[key].Answers, f.query(key, test.ends)[0].Answers)
		electable, lost := queries.Answered(f.Draft)
		got := fmt.Sprintf("asked %v again %t electable %d lost %d", queries[key].Brokers, queries.Unanswered(f.Draft), len(electable), len(lost))
		require.Equal(t, test.want, got, name)
	}
}

func TestAnUncleanElectionAsksOnlyTheLiveReplicas(t *testing.T) {
	f := newFixture(t, 2)
	key := f.partitionOn([]int32{1, 2})
	partitions := []TopicPartition{first, {Topic: "missing"}}
	require.Empty(t, UncleanElectionQueries(f.Draft, partitions))
	f.crash(1, 2)
	f.fence(2)
	queries := UncleanElectionQueries(f.Draft, partitions)
	require.Equal(t, []int32{1}, queries[key].Brokers)
	require.True(t, queries.Unanswered(f.Draft))
	f.fence(1)
	require.False(t, UncleanElectionQueries(f.Draft, partitions).Unanswered(f.Draft), "there is nobody to wait for")
}
