package decide

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/metadata"
)

// crashAll leaves 2 and 3 in the ELR, and then brings the given brokers back.
func crashAll(t *testing.T, back []int32, configs ...string) (*fixture, metadata.TopicIDPartition) {
	f := newFixtureAt(t, 3, 3)
	key := f.partitionOn([]int32{1, 2, 3}, configs...)
	for id := range int32(3) {
		f.fence(id + 1)
	}
	for _, id := range back {
		f.restart(id, false, key)
		f.unfence(id)
	}
	return f, key
}

func TestACrashedReplicaLeadsOnlyIfNoLiveLogIsLonger(t *testing.T) {
	type ends = map[int32]metadata.LogEnd
	for name, c := range map[string]struct {
		back []int32
		ends ends
		want string
	}{
		"alone":                    {[]int32{2}, ends{2: {Offset: 9}}, "leader -1@3 isr [] elr [2 3]"},
		"with an unanswered query": {[]int32{1, 2, 3}, ends{1: {Offset: 9}, 2: {Offset: 9}}, "leader -1@3 isr [] elr [2 3]"},
		"in a tie":                 {[]int32{1, 2}, ends{1: {Offset: 9}, 2: {Offset: 9}}, "leader 2@4 isr [2] elr [3]"},
		"with empty logs":          {[]int32{1, 2}, ends{1: {LastEpoch: -1}, 2: {LastEpoch: -1}}, "leader 2@4 isr [2] elr [3]"},
		"behind an eligible one":   {[]int32{2, 3}, ends{2: {Offset: 4}, 3: {Offset: 9}}, "leader 3@4 isr [3] elr [2]"},
		"behind another":           {[]int32{1, 2}, ends{1: {Offset: 9}, 2: {Offset: 4}}, "leader 1@4 isr [1] elr [2 3]"},
		"behind an older epoch":    {[]int32{1, 2}, ends{1: {Offset: 9}, 2: {LastEpoch: 1, Offset: 4}}, "leader 2@4 isr [2] elr [3]"},
		"behind a corrupt one":     {[]int32{1, 2}, ends{1: {Offset: 9, Corrupt: true}, 2: {Offset: 4}}, "leader 2@4 isr [2] elr [3]"},
	} {
		t.Run(name, func(t *testing.T) {
			f, key := crashAll(t, c.back)
			require.False(t, NeedsUncleanElection(f.image, f.image.Partition(key)))
			ElectLongestLogs(f.Draft, f.query(key, c.ends))
			require.Equal(t, c.want, f.show(key))
		})
	}
}

func TestACrashedReplicaStaysSuspectUntilItIsInSync(t *testing.T) {
	f, key := crashAll(t, []int32{2})
	f.restart(2, true)
	f.unfence(2)
	require.Equal(t, "leader -1@3 isr [] elr [2 3]", f.show(key))

	f.unfence(3) // It was only cut off, and so is elected at once.
	require.Equal(t, "leader 3@4 isr [3] elr [2]", f.show(key))
	f.sync(key, 2, 3)
	require.Empty(t, f.image.Partition(key).CrashedELR)
}

func TestACrashedReplicaWaitsForNoOtherIfItCanCommitAlone(t *testing.T) {
	f, key := crashAll(t, []int32{3}, "min.insync.replicas=1")
	ElectLongestLogs(f.Draft, f.query(key, map[int32]metadata.LogEnd{3: {Offset: 9}}))
	require.Equal(t, "leader 3@4 isr [3] elr []", f.show(key))
}

func TestAnUncleanElectionEndsTheWaitForASecondReplica(t *testing.T) {
	f, key := crashAll(t, []int32{2})
	require.Nil(t, f.electFirst(true, f.query(key, map[int32]metadata.LogEnd{2: {Offset: 9}})...))
	require.Equal(t, "leader 2@4 isr [2] elr [3]", f.show(key))
}

func TestAHungDiskKeepsNoCrashedReplicaFromLeading(t *testing.T) {
	f, key := crashAll(t, []int32{1, 2, 3})
	f.impair(1, key, metadata.DiskSlow)
	queries := f.query(key, map[int32]metadata.LogEnd{2: {Offset: 9}, 3: {Offset: 9}})
	queries[0].Brokers = []int32{1, 2, 3}
	electable, _ := LogEndQueries{key: queries[0]}.Answered(f.Draft)
	ElectLongestLogs(f.Draft, electable)
	require.Equal(t, "leader 2@4 isr [2] elr [3]", f.show(key))

	// The hung replica is no second one, so only the operator can end this wait.
	f, key = crashAll(t, []int32{1, 2})
	f.impair(1, key, metadata.DiskSlow)
	queries = f.query(key, map[int32]metadata.LogEnd{2: {Offset: 9}})
	ElectLongestLogs(f.Draft, queries)
	require.Equal(t, "leader -1@3 isr [] elr [2 3]", f.show(key))
	require.Nil(t, f.electFirst(true, queries...))
	require.Equal(t, "leader 2@4 isr [2] elr [3]", f.show(key))
}

func TestAnAddedReplicaCountsOnceItIsEligible(t *testing.T) {
	p := &metadata.Partition{Replicas: []int32{1, 2, 3}, ELR: []int32{2}, MinISR: 1, Reassignment: &metadata.Reassignment{Adding: []int32{2, 3}}}
	require.True(t, canElectCrashed(p, []int32{2}))
	p.MinISR = 2
	require.False(t, canElectCrashed(p, []int32{2, 3}))
	require.True(t, canElectCrashed(p, []int32{1, 2}))
}
