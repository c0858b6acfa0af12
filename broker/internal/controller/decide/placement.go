package decide

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/ikada-io/ikada/metadata"
)

// candidate is a broker during the placement of one topic.
type candidate struct {
	id   int32
	rack string
	live bool
	// before is the broker's load from other topics.
	before metadata.Load

	// replicas and leads count partitions of this topic.
	replicas, leads int
	// followers counts, among the partitions that it leads, those that each other broker follows,
	// and successors those in which each comes second and so would take over.
	followers, successors map[int32]int
}

func placementCandidates(image *metadata.Image) []*candidate {
	var brokers []*candidate
	for broker := range image.Brokers() {
		if broker.Draining {
			continue
		}
		brokers = append(brokers, &candidate{
			id: broker.ID, rack: broker.Rack, live: broker.State == metadata.Live, before: image.Load(broker.ID),
			followers: map[int32]int{}, successors: map[int32]int{},
		})
	}
	return brokers
}

// place assigns a new topic's partitions. In order of weight it wants: live brokers, a
// partition's replicas in different racks, this topic's leaders and replicas even over the
// brokers, each leader's followers even over the others, and the whole cluster's load even.
// The seed breaks the remaining ties, so that small topics do not all share their brokers.
func place(brokers []*candidate, partitions, factor int, seed metadata.TopicID) [][]int32 {
	var key [32]byte
	copy(key[:], seed[:])
	rand.New(rand.NewChaCha8(key)).Shuffle(len(brokers), func(i, j int) { brokers[i], brokers[j] = brokers[j], brokers[i] })

	sets := make([]replicaSet, partitions)
	for i := range sets {
		sets[i] = replicaSet{nextLeader(brokers)}
	}
	for i := range sets {
		for len(sets[i]) < factor {
			sets[i] = append(sets[i], sets[i].nextFollower(brokers))
		}
	}
	for moved := true; moved; {
		moved = false
		for _, set := range slices.Backward(sets) {
			moved = set.evenOut(brokers) || moved
		}
	}
	assignment := make([][]int32, partitions)
	for i, set := range sets {
		assignment[i] = set.ordered()
	}
	return assignment
}

func nextLeader(brokers []*candidate) *candidate {
	leader := slices.MinFunc(brokers, func(a, b *candidate) int {
		return cmp.Or(trueFirst(a.live, b.live), cmp.Compare(a.leads, b.leads),
			cmp.Compare(a.before.Preferred, b.before.Preferred), cmp.Compare(a.before.Replicas, b.before.Replicas))
	})
	leader.leads++
	leader.replicas++
	return leader
}

// replicaSet is one partition's brokers, its leader first.
type replicaSet []*candidate

func (s replicaSet) nextFollower(brokers []*candidate) *candidate {
	leader := s[0]
	follower := slices.MinFunc(brokers, func(a, b *candidate) int {
		return cmp.Or(s.compareFit(a, b), cmp.Compare(leader.followers[a.id], leader.followers[b.id]),
			cmp.Compare(a.replicas, b.replicas), cmp.Compare(a.before.Replicas, b.before.Replicas))
	})
	leader.followers[follower.id]++
	follower.replicas++
	return follower
}

// compareFit puts first the broker that does more for the partition's availability.
func (s replicaSet) compareFit(a, b *candidate) int {
	return cmp.Or(trueFirst(!slices.Contains(s, a), !slices.Contains(s, b)), trueFirst(a.live, b.live),
		cmp.Compare(s.inRack(a.rack), s.inRack(b.rack)))
}

func (s replicaSet) inRack(rack string) (count int) {
	for _, member := range s {
		if member.rack == rack {
			count++
		}
	}
	return count
}

// lessLoadedThan reports whether taking a replica from other makes the topic more even, or leaves
// it as even and makes the cluster more so.
func (c *candidate) lessLoadedThan(other *candidate) bool {
	return cmp.Or(cmp.Compare(c.replicas+1, other.replicas), cmp.Compare(c.before.Replicas, other.before.Replicas)) < 0
}

// evenOut replaces followers with lighter brokers that fit as well. Each move makes the spread
// strictly more even, so repeating it comes to an end.
func (s replicaSet) evenOut(brokers []*candidate) (moved bool) {
	leader := s[0]
	for position := 1; position < len(s); position++ {
		for _, other := range brokers {
			held := s[position]
			if !other.lessLoadedThan(held) || slices.Concat(s[:position], s[position+1:]).compareFit(other, held) > 0 {
				continue
			}
			held.replicas--
			leader.followers[held.id]--
			other.replicas++
			leader.followers[other.id]++
			s[position], moved = other, true
		}
	}
	return moved
}

// ordered varies the second replica, so that a failed leader's partitions scatter.
func (s replicaSet) ordered() []int32 {
	leader, followers := s[0], s[1:]
	slices.SortStableFunc(followers, func(a, b *candidate) int {
		return cmp.Or(trueFirst(a.live, b.live), cmp.Compare(leader.successors[a.id], leader.successors[b.id]))
	})
	if len(followers) > 0 {
		leader.successors[followers[0].id]++
	}
	ids := make([]int32, len(s))
	for i, broker := range s {
		ids[i] = broker.id
	}
	return ids
}
