package balance

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

// shape says which complications a drawn cluster may have.
type shape struct{ racks, roles, factors, bytes bool }

func drawCluster(t *rapid.T, s shape) (c Cluster) {
	for id := range rapid.Int32Range(1, 9).Draw(t, "brokers") {
		broker := Broker{ID: id}
		if s.racks {
			broker.Rack = rapid.SampledFrom([]string{"a", "b", "c", ""}).Draw(t, "rack")
		}
		if s.roles {
			broker.Role = rapid.SampledFrom([]Role{Open, Open, Open, Closed, Evicted}).Draw(t, "role")
		}
		c.Brokers = append(c.Brokers, broker)
	}
	// The partitions start on some of the brokers, as in a cluster that has grown.
	used := rapid.IntRange(1, len(c.Brokers)).Draw(t, "used")
	factor := rapid.IntRange(1, used).Draw(t, "factor")
	random := rand.New(rand.NewPCG(rapid.Uint64().Draw(t, "seed"), 0))
	for range rapid.IntRange(0, 60).Draw(t, "partitions") {
		p := Partition{Topic: random.IntN(3), Factor: factor}
		if s.factors {
			factor, p.Factor = 1+random.IntN(used), 1+random.IntN(len(c.Brokers))
		}
		if s.bytes {
			p.Bytes = random.Int64N(1 << (20 + random.IntN(14)))
		}
		for _, id := range random.Perm(used)[:factor] {
			p.Replicas = append(p.Replicas, int32(id))
		}
		c.Partitions = append(c.Partitions, p)
	}
	return c
}

func (c Cluster) after(plan [][]int32) Cluster {
	c.Partitions = slices.Clone(c.Partitions)
	for i := range plan {
		c.Partitions[i].Replicas = plan[i]
	}
	return c
}

// sumPerBroker sums something of each replica over the open brokers.
func (c Cluster) sumPerBroker(weight func(p Partition, position int) int64) map[int32]int64 {
	sums := map[int32]int64{}
	for _, broker := range c.Brokers {
		if broker.Role == Open {
			sums[broker.ID] = 0
		}
	}
	for _, p := range c.Partitions {
		for position, id := range p.Replicas {
			if _, open := sums[id]; open {
				sums[id] += weight(p, position)
			}
		}
	}
	return sums
}

func replicas(Partition, int) int64           { return 1 }
func leaders(_ Partition, position int) int64 { return 1 - int64(min(position, 1)) }
func bytes(p Partition, _ int) int64          { return p.Bytes }

func spread(sums map[int32]int64) int64 {
	values := slices.Collect(maps.Values(sums))
	return slices.Max(values) - slices.Min(values)
}

func (c Cluster) copies(plan [][]int32) (count int64) {
	for i, ids := range plan {
		for _, id := range ids {
			if !slices.Contains(c.Partitions[i].Replicas, id) {
				count++
			}
		}
	}
	return count
}

func (c Cluster) inRack(p Partition, rack string) (count int) {
	for _, id := range p.Replicas {
		if c.Brokers[id].Rack == rack {
			count++
		}
	}
	return count
}

func (c Cluster) with(ids []int32, role Role) (count int) {
	for _, id := range ids {
		if c.Brokers[id].Role == role {
			count++
		}
	}
	return count
}

// requireValid checks the rules that every plan must keep for each partition.
func requireValid(t require.TestingT, c Cluster, plan [][]int32) {
	open := len(c.sumPerBroker(replicas))
	for i, p := range c.Partitions {
		ids := plan[i]
		require.Len(t, slices.Compact(slices.Sorted(slices.Values(ids))), len(ids), "a broker holds one replica at most")
		require.LessOrEqual(t, len(ids), p.Factor)
		if len(ids) < p.Factor || c.with(ids, Evicted) > 0 {
			require.Equal(t, open, c.with(ids, Open), "only a lack of open brokers excuses %v", ids)
		}
		for _, id := range ids {
			require.True(t, c.Brokers[id].Role == Open || slices.Contains(p.Replicas, id), "only open brokers take replicas")
		}
	}
}

func TestRebalanceKeepsItsRulesForAnyCluster(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := drawCluster(t, shape{racks: true, roles: true, factors: true, bytes: true})
		plan := c.Rebalance()
		requireValid(t, c, plan)
		done := c.after(plan)
		counts, leads := done.sumPerBroker(replicas), done.sumPerBroker(leaders)
		for _, p := range done.Partitions {
			for _, from := range p.Replicas {
				for to := range counts {
					if _, open := counts[from]; !open {
						continue
					}
					if slices.Contains(p.Replicas, to) {
						require.False(t, from == p.Replicas[0] && leads[from] >= leads[to]+2, "%v should be led by %d", p.Replicas, to)
						continue
					}
					fromRack, toRack := c.Brokers[from].Rack, c.Brokers[to].Rack
					crowding := done.inRack(p, fromRack) - done.inRack(p, toRack)
					require.Less(t, crowding, 2, "%v should use the rack of %d", p.Replicas, to)
					if fromRack == toRack || crowding == 1 {
						require.Less(t, counts[from], counts[to]+2, "%v should go from %d to %d", p.Replicas, from, to)
					}
				}
			}
		}
		require.Equal(t, plan, done.Rebalance(), "a balanced cluster stays as it is")
	})
}

func TestRebalanceWithoutRacksIsEvenInTheFewestCopies(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := drawCluster(t, shape{})
		plan := c.Rebalance()
		require.LessOrEqual(t, spread(c.after(plan).sumPerBroker(replicas)), int64(1))
		require.LessOrEqual(t, spread(c.after(plan).sumPerBroker(leaders)), int64(1))

		// The fullest brokers keep the odd replicas, and all that is over a broker's share must go.
		counts := slices.Sorted(maps.Values(c.sumPerBroker(replicas)))
		var total, fewest int64
		for _, count := range counts {
			total += count
		}
		for i, count := range counts {
			fewest += max(count-(total+int64(i))/int64(len(counts)), 0)
		}
		require.Equal(t, fewest, c.copies(plan))
	})
}

func TestRepairCopiesOnlyWhatItMust(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := drawCluster(t, shape{racks: true, roles: true, factors: true, bytes: true})
		plan := c.Repair()
		requireValid(t, c, plan)
		done := c.after(plan)
		for i, p := range c.Partitions {
			kept, placed := len(p.Replicas)-c.with(p.Replicas, Evicted), slices.DeleteFunc(slices.Clone(plan[i]), func(id int32) bool {
				return slices.Contains(p.Replicas, id)
			})
			require.LessOrEqual(t, len(placed), max(p.Factor-kept, 0))
			if kept == len(p.Replicas) && kept <= p.Factor {
				require.Equal(t, p.Replicas, plan[i][:kept], "the replicas and their order stay")
			}
			for _, id := range placed {
				for to := range c.sumPerBroker(replicas) {
					crowding := done.inRack(done.Partitions[i], c.Brokers[id].Rack) - done.inRack(done.Partitions[i], c.Brokers[to].Rack)
					require.True(t, slices.Contains(plan[i], to) || crowding < 2, "%v should use the rack of %d", plan[i], to)
				}
			}
		}
	})
}

func TestLargePartitionsAreTradedForSmallOnes(t *testing.T) {
	cluster := func(large int64) Cluster {
		c := Cluster{Brokers: []Broker{{ID: 0}, {ID: 1}}}
		for i := range int32(8) {
			c.Partitions = append(c.Partitions, Partition{Replicas: []int32{i % 2}, Factor: 1, Bytes: large * int64(i%2)})
		}
		return c
	}
	c := cluster(1 << 30)
	require.Zero(t, spread(c.after(c.Rebalance()).sumPerBroker(bytes)))
	require.Zero(t, spread(c.after(c.Rebalance()).sumPerBroker(replicas)))
	require.EqualValues(t, 4, c.copies(c.Rebalance()))

	c = cluster(1 << 20)
	require.Zero(t, c.copies(c.Rebalance()), "a few megabytes are not worth a move")
}

func TestALowerFactorDropsTheLeastUsefulReplica(t *testing.T) {
	brokers := []Broker{{0, "a", Open}, {1, "a", Open}, {2, "b", Open}, {3, "c", Closed}, {4, "d", Open}}
	for _, test := range []struct{ replicas, lagging, want []int32 }{
		{[]int32{0, 1, 2}, nil, []int32{0, 2}},
		{[]int32{0, 1, 2}, []int32{2}, []int32{0, 1}},
		{[]int32{3, 0, 1}, nil, []int32{0, 1}},
		{[]int32{4, 2, 0}, nil, []int32{4, 0}},
	} {
		c := Cluster{brokers, []Partition{{Replicas: test.replicas, Lagging: test.lagging, Factor: 2}}}
		require.Equal(t, test.want, c.Repair()[0], test)
	}
}

func TestPinnedPartitionsMoveOnlyOffEvictedBrokers(t *testing.T) {
	pinned := func(id int32) Partition { return Partition{Replicas: []int32{id}, Factor: 1, Pinned: true} }
	c := Cluster{[]Broker{{ID: 0}, {ID: 1}, {ID: 2, Role: Evicted}}, []Partition{pinned(0), pinned(0), pinned(0), pinned(0), pinned(2)}}
	require.Equal(t, [][]int32{{0}, {0}, {0}, {0}, {1}}, c.Rebalance())
}

// BenchmarkRebalance plans for a cluster that has grown from 12 brokers to 20, in three racks.
func BenchmarkRebalance(b *testing.B) {
	for _, partitions := range []int{20_000, 200_000} {
		var c Cluster
		for id := range int32(20) {
			c.Brokers = append(c.Brokers, Broker{ID: id, Rack: fmt.Sprint(id % 3)})
		}
		random := rand.New(rand.NewPCG(1, 0))
		for i := range partitions {
			first := random.Int32N(12)
			c.Partitions = append(c.Partitions, Partition{
				Topic: i / 100, Replicas: []int32{first, (first + 1) % 12, (first + 2) % 12}, Factor: 3, Bytes: random.Int64N(1 << 30),
			})
		}
		b.Run(fmt.Sprint(partitions), func(b *testing.B) {
			for b.Loop() {
				c.Rebalance()
			}
		})
	}
}
