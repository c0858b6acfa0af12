package decide

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ikada-io/ikada/metadata"
)

// brokersIn makes one live broker for each rack named, with IDs from 0.
func brokersIn(racks []string, fenced ...int32) *metadata.Image {
	var records []metadata.Record
	for id, rack := range racks {
		broker := &metadata.Broker{ID: int32(id), Rack: rack}
		if !slices.Contains(fenced, broker.ID) {
			broker.State = metadata.Live
		}
		records = append(records, metadata.Record{Broker: broker})
	}
	image, _ := metadata.NewImage().Apply(1, records)
	return image
}

func drawPlacement(t *rapid.T, image *metadata.Image) [][]int32 {
	partitions, factor := rapid.IntRange(1, 120).Draw(t, "partitions"), rapid.IntRange(1, min(5, brokerCount(image))).Draw(t, "factor")
	assignment := place(placementCandidates(image), partitions, factor, metadata.TopicID{rapid.Byte().Draw(t, "seed")})
	require.Len(t, assignment, partitions)
	for _, replicas := range assignment {
		require.Len(t, slices.Compact(slices.Sorted(slices.Values(replicas))), factor)
	}
	return assignment
}

// spread is the difference between the busiest and the idlest of some brokers.
func spread(counts []int) int { return slices.Max(counts) - slices.Min(counts) }

func countPerBroker(brokers int, assignment [][]int32) (leads, replicas []int) {
	leads, replicas = make([]int, brokers), make([]int, brokers)
	for _, ids := range assignment {
		leads[ids[0]]++
		for _, id := range ids {
			replicas[id]++
		}
	}
	return leads, replicas
}

func TestPlacementIsEvenAndScattersEachLeadersFollowers(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		brokers := rapid.IntRange(2, 12).Draw(t, "brokers")
		assignment := drawPlacement(t, brokersIn(make([]string, brokers)))
		leads, replicas := countPerBroker(brokers, assignment)
		require.LessOrEqual(t, spread(leads), 1)
		require.LessOrEqual(t, spread(replicas), 1)
		for leader := range brokers {
			_, partners := countPerBroker(brokers, filter(assignment, func(ids []int32) bool { return int(ids[0]) == leader }))
			require.LessOrEqual(t, spread(slices.Delete(partners, leader, leader+1)), 2)
		}
	})
}

func TestPlacementUsesAsManyRacksAsItCan(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		racks := rapid.SliceOfN(rapid.SampledFrom([]string{"", "a", "b", "c"}), 1, 12).Draw(t, "racks")
		distinct := len(slices.Compact(slices.Sorted(slices.Values(racks))))
		assignment := drawPlacement(t, brokersIn(racks))
		for _, replicas := range assignment {
			used := map[string]bool{}
			for _, id := range replicas {
				used[racks[id]] = true
			}
			require.Len(t, used, min(distinct, len(replicas)))
		}
		leads, replicas := countPerBroker(len(racks), assignment)
		require.LessOrEqual(t, spread(leads), 1)
		byRack := map[string][]int{}
		for id, rack := range racks {
			byRack[rack] = append(byRack[rack], replicas[id])
		}
		for counts := range maps.Values(byRack) {
			require.LessOrEqual(t, spread(counts), 1)
		}
	})
}

func TestPlacementUsesFencedBrokersOnlyForWantOfLiveOnes(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		live := rapid.Int32Range(1, 5).Draw(t, "live")
		racks := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b"}), int(live)+2, int(live)+2).Draw(t, "racks")
		for _, replicas := range drawPlacement(t, brokersIn(racks, live, live+1)) {
			for position, id := range replicas {
				require.Equal(t, position < int(live), id < live)
			}
		}
	})
}

func TestManySmallTopicsLeaveTheClusterEven(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		brokers := rapid.IntRange(3, 9).Draw(t, "brokers")
		f := newFixture(t, brokers)
		for i, partitions := range rapid.SliceOfN(rapid.Int32Range(1, 12), 1, 40).Draw(t, "topics") {
			require.Nil(t, f.create(counted(fmt.Sprint(i), partitions, 3))[0].Refusal)
		}
		var leads, replicas []int
		for broker := range f.image.Brokers() {
			load := f.image.Load(broker.ID)
			leads, replicas = append(leads, load.Preferred), append(replicas, load.Replicas)
		}
		require.LessOrEqual(t, spread(leads), 1)
		require.LessOrEqual(t, spread(replicas), 3)
	})
}

func TestAFailedLeadersPartitionsPassToAllTheOthers(t *testing.T) {
	f := newFixture(t, 3)
	f.create(counted("t", 12, 3))
	f.fence(1)
	leads := map[int32]int{}
	for partition := range f.image.Partitions() {
		leads[partition.Leader]++
	}
	require.Equal(t, map[int32]int{2: 6, 3: 6}, leads)
}
