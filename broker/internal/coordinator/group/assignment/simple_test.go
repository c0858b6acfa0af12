package assignment

import (
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ikada-io/ikada/metadata"
)

// drawShareSpec also gives members previous partitions that overlap.
func drawShareSpec(t *rapid.T, alike bool) GroupSpec {
	p := drawGroupSpec(t, alike)
	for range rapid.IntRange(0, 20).Draw(t, "copies") {
		p.Members = append(p.Members, rapid.SampledFrom(p.Members).Draw(t, "copied"))
	}
	return p
}

func memberCounts(sets []Set) map[metadata.TopicIDPartition]int {
	counts := map[metadata.TopicIDPartition]int{}
	for _, key := range slices.Concat(sets...) {
		counts[key]++
	}
	return counts
}

func TestSimpleLeavesNoPartitionOrSubscriberOut(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := drawShareSpec(t, false)
		sets := Simple(p)
		counts := memberCounts(sets)
		for member, set := range sets {
			topics := p.Subscriptions[p.Members[member].Subscription]
			require.Equal(t, len(topics) > 0, len(set) > 0)
			for _, key := range set {
				require.True(t, p.subscribes(member, key.Topic))
			}
			for _, topic := range topics {
				for index := range p.Topics[topic].PartitionCount {
					require.Positive(t, counts[metadata.TopicIDPartition{Topic: p.Topics[topic].ID, Partition: index}])
				}
			}
		}
		require.Equal(t, sets, Simple(p.after(sets)), "an unchanged group keeps its assignment")
	})
}

func TestSimpleIsBalancedBothWays(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := drawShareSpec(t, true)
		sets := Simple(p)
		counts := memberCounts(sets)
		for count := range maps.Values(counts) {
			require.Equal(t, divideUp(len(p.Members), len(counts)), count)
		}
		for _, set := range sets {
			require.InDelta(t, len(sets[0]), len(set), 1)
			require.InDelta(t, len(sets[len(sets)-1]), len(set), 1)
		}
	})
}

func TestSimpleMovesNobodyOffAllTheirPartitionsAsMembersJoin(t *testing.T) {
	p := GroupSpec{Topics: []*metadata.Topic{newTopic(1, 5)}, Subscriptions: [][]int{{0}}}
	for range 30 {
		p.Members = append(p.Members, Member{})
		sets := Simple(p)
		for i, member := range p.Members[:len(p.Members)-1] {
			require.True(t, sets[i].Overlaps(member.Previous), "member %d of %d", i, len(p.Members))
		}
		p = p.after(sets)
	}
}
