package decide

import (
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

func (f *fixture) setMinISR(resource metadata.Resource, minimum int) {
	require.NoError(f.t, f.alter(resource, fmt.Sprint("min.insync.replicas=", minimum)))
}

func TestANewMinimumEmptiesTheELROnlyIfTheISRMeetsIt(t *testing.T) {
	for _, test := range []struct {
		from, to int
		fenced   []int32
		want     string
	}{
		{2, 7, []int32{3, 2}, "leader 1@0 isr [1] elr [2]"},
		{3, 2, []int32{3, 2}, "leader 1@0 isr [1] elr [2 3]"},
		{2, 1, []int32{3, 2}, "leader 1@0 isr [1] elr []"},
		{3, 2, []int32{3}, "leader 1@0 isr [1 2] elr []"},
		{2, 3, []int32{3}, "leader 1@0 isr [1 2] elr []"},
		{2, 1, []int32{3, 2, 1}, "leader -1@1 isr [] elr [1 2]"},
		{1, 3, []int32{3, 2, 1}, "leader -1@1 isr [] elr [1]"},
	} {
		for _, resource := range []metadata.Resource{clusterDefaults, topicResource("t")} {
			for level := version.MinLevel; level <= version.MaxLevel; level++ {
				f := newFixtureAt(t, level, 3)
				key := f.partitionOn([]int32{1, 2, 3})
				f.setMinISR(resource, test.from)
				for _, id := range test.fenced {
					f.fence(id)
				}
				f.setMinISR(resource, test.to)
				require.Equal(t, test.want, f.show(key), "%v at level %d", test, level)
				require.EqualValues(t, min(test.to, 3), f.image.Partition(key).MinISR)
				require.Empty(t, f.image.Partition(key).LastKnownELR)
			}
		}
	}
}

func TestAnEligibleReplicaIsElectedAloneWhateverChangedTheMinimumWhileItWasAway(t *testing.T) {
	for name, change := range map[string]func(*fixture){
		"the topic's setting": func(f *fixture) { f.setMinISR(topicResource("t"), 1) },
		"a controller with another static setting": func(f *fixture) {
			f.static = newFixture(f.t, 0, "min.insync.replicas=1").static
			ApplyMinISRSettings(f.Draft)
		},
		"the removal of a broker": func(f *fixture) {
			f.kill(3)
			require.NoError(f.t, f.remove(3, false))
		},
	} {
		f := newFixtureAt(t, version.MaxLevel, 3)
		key := f.partitionOn([]int32{1, 2, 3})
		f.fence(3)
		f.fence(2)
		f.fence(1)
		change(f)
		require.EqualValues(t, 1, f.image.Partition(key).MinISR, name)
		f.unfence(2)
		p := f.image.Partition(key)
		require.EqualValues(t, 2, p.Leader, name)
		require.Empty(t, p.ELR, "%s: the leader commits alone", name)
	}
}

// In this model the leader hears of the partition's records late, and commits a write after every step if
// the ISR in the record that it has meets the minimum there. Leaders of earlier epochs are left out, because
// they commit nothing without their successor.
func TestTheELRIsCompleteEvenIfTheLeaderHasNotHeardOfANewMinimum(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		f := newFixtureAt(t, version.MaxLevel, 3)
		brokers := rapid.Int32Range(1, 3)
		key := f.partitionOn([]int32{1, 2, 3})
		// unheard has the records of the current leader epoch, from the one that the leader acts on.
		unheard := []*metadata.Partition{f.image.Partition(key)}
		logs, committed := map[int32]int{}, 0
		t.Repeat(map[string]func(*rapid.T){
			"fence":   func(t *rapid.T) { f.fence(brokers.Draw(t, "broker")) },
			"unfence": func(t *rapid.T) { f.unfence(brokers.Draw(t, "broker")) },
			"minimum": func(t *rapid.T) { f.setMinISR(topicResource("t"), rapid.IntRange(1, 3).Draw(t, "minimum")) },
			"hear":    func(*rapid.T) { unheard = unheard[min(1, len(unheard)-1):] },
			"join": func(t *rapid.T) {
				if p, id := unheard[0], brokers.Draw(t, "broker"); len(unheard) == 1 && p.Leader != metadata.NoBroker && !slices.Contains(p.ISR, id) {
					logs[id] = logs[p.Leader]
					f.alterPartition(p.Leader, f.isrChange(key, append(slices.Clone(p.ISR), id)...))
					unheard = []*metadata.Partition{f.image.Partition(key)} // Until then it waits for both ISRs.
				}
			},
			"": func(t *rapid.T) {
				p := f.image.Partition(key)
				if p.LeaderEpoch != unheard[0].LeaderEpoch {
					unheard = nil
				}
				if !slices.Contains(unheard, p) {
					unheard = append(unheard, p)
				}
				if heard := unheard[0]; len(heard.ISR) >= int(heard.MinISR) {
					committed++
					for _, id := range heard.ISR {
						logs[id] = committed
					}
				}
				require.NotEmpty(t, slices.Concat(p.ISR, p.ELR), "no replica has lost anything, so one must stay eligible")
				for _, id := range slices.Concat(p.ISR, p.ELR) {
					require.Equal(t, committed, logs[id], "broker %d", id)
				}
			},
		})
	})
}
