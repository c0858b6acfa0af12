package assignment

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"

	"github.com/ikada-io/ikada/metadata"
)

func newTopic(number int, partitions int32) *metadata.Topic {
	return &metadata.Topic{ID: metadata.TopicID{byte(number >> 8), byte(number)}, PartitionCount: partitions}
}

// drawGroupSpec leaves previous assignments anywhere, even on partitions that are gone.
func drawGroupSpec(t *rapid.T, alike bool) GroupSpec {
	var p GroupSpec
	for i := range rapid.IntRange(0, 6).Draw(t, "topics") {
		p.Topics = append(p.Topics, newTopic(i, rapid.Int32Range(1, 12).Draw(t, "partitions")))
	}
	for i := range rapid.IntRange(1, 10).Draw(t, "members") {
		subscription := rapid.IntRange(0, len(p.Subscriptions)).Draw(t, "subscription")
		if alike {
			subscription = 0
		}
		if subscription == len(p.Subscriptions) {
			var topics []int
			for topic := range p.Topics {
				if alike || rapid.Bool().Draw(t, fmt.Sprint("member ", i, " subscribes")) {
					topics = append(topics, topic)
				}
			}
			p.Subscriptions = append(p.Subscriptions, topics)
		}
		p.Members = append(p.Members, Member{Subscription: subscription})
	}
	for topic := range len(p.Topics) + 1 {
		for index := range int32(13) {
			if ownerIndex := rapid.IntRange(-1, len(p.Members)-1).Draw(t, "owner"); ownerIndex >= 0 {
				key := metadata.TopicIDPartition{Topic: newTopic(topic, 0).ID, Partition: index}
				p.Members[ownerIndex].Previous = append(p.Members[ownerIndex].Previous, key)
			}
		}
	}
	return p
}

func (p GroupSpec) subscribes(member int, id metadata.TopicID) bool {
	return slices.ContainsFunc(p.Subscriptions[p.Members[member].Subscription], func(t int) bool { return p.Topics[t].ID == id })
}

func (p GroupSpec) after(result []Set) GroupSpec {
	p.Members = slices.Clone(p.Members)
	for i := range p.Members {
		p.Members[i].Previous = result[i]
	}
	return p
}

func TestEachSubscribedPartitionGoesToOneSubscriber(t *testing.T) {
	for _, name := range slices.Sorted(maps.Keys(Assignors)) {
		t.Run(name, rapid.MakeCheck(func(t *rapid.T) {
			p := drawGroupSpec(t, false)
			var want, got []metadata.TopicIDPartition
			for _, topic := range slices.Concat(p.Subscriptions...) {
				for index := range p.Topics[topic].PartitionCount {
					want = append(want, metadata.TopicIDPartition{Topic: p.Topics[topic].ID, Partition: index})
				}
			}
			for member, set := range Assignors[name](p) {
				for _, key := range set {
					require.True(t, p.subscribes(member, key.Topic))
					got = append(got, key)
				}
			}
			require.ElementsMatch(t, NewSet(want), got)
		}))
	}
}

func TestUniformIsBalancedAndThenStandsStill(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := drawGroupSpec(t, false)
		result := Uniform(p)
		for _, set := range result {
			for topic := range ByTopic(set) {
				for other := range result {
					require.False(t, p.subscribes(other, topic) && len(result[other])+2 <= len(set), "%v", result)
				}
			}
		}
		require.Equal(t, result, Uniform(p.after(result)))
	})
}

func TestUniformMovesTheFewestAmongMembersThatSubscribeAlike(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := drawGroupSpec(t, true)
		result := Uniform(p)
		all := NewSet(slices.Concat(result...))
		share, extra := len(all)/len(result), len(all)%len(result)
		kept, possible := 0, 0
		for i, member := range p.Members {
			valid, _ := member.Previous.Split(all.Has)
			stayed, _ := valid.Split(result[i].Has)
			kept += len(stayed)
			if possible += min(len(valid), share); len(valid) > share && extra > 0 {
				possible, extra = possible+1, extra-1
			}
		}
		require.Equal(t, possible, kept)
	})
}

func TestRangeCutsEqualTopicsAlike(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		count, members := rapid.Int32Range(1, 30).Draw(t, "partitions"), rapid.IntRange(1, 12).Draw(t, "members")
		p := GroupSpec{Topics: []*metadata.Topic{newTopic(0, count), newTopic(1, count)}, Subscriptions: [][]int{{0, 1}}}
		p.Members = make([]Member, members)
		next := int32(0)
		for _, set := range Range(p) {
			runs := maps.Collect(ByTopic(set))
			run := runs[p.Topics[0].ID]
			require.Equal(t, run, runs[p.Topics[1].ID])
			require.Contains(t, []int{0, 1}, len(run)-int(count)/members)
			for _, index := range run {
				require.Equal(t, next, index)
				next++
			}
		}
	})
}

// BenchmarkJoin adds one member to a settled group with 50 partitions a member.
func BenchmarkJoin(b *testing.B) {
	for _, name := range slices.Sorted(maps.Keys(Assignors)) {
		for _, subscriptions := range []int{1, 20} {
			for _, members := range []int{200, 2000} {
				p := GroupSpec{Subscriptions: make([][]int, subscriptions)}
				for t := range 100 {
					p.Topics = append(p.Topics, newTopic(t, int32(members/2)))
					for s := range p.Subscriptions {
						if (t+s)%20 < 10 || subscriptions == 1 {
							p.Subscriptions[s] = append(p.Subscriptions[s], t)
						}
					}
				}
				for m := range members {
					p.Members = append(p.Members, Member{Subscription: m % subscriptions})
				}
				b.Run(fmt.Sprintf("%s/subscriptions=%d/members=%d", name, subscriptions, members), func(b *testing.B) {
					p := p.after(Assignors[name](p))
					p.Members = append(p.Members, Member{})
					for b.Loop() {
						Assignors[name](p)
					}
				})
			}
		}
	}
}
