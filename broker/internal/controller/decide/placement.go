package decide

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"github.com/ikada-io/ikada/metadata"
)

// candidate is a broker on which the replicas of one topic may be placed.
type candidate struct {
	id   int32
	rack string
	live bool
	// hasRoom is false if the broker's disks are full, or it has replicas whose logs it could not create.
	hasRoom bool
	// before is the broker's load from other topics.
	before metadata.Load

	// replicas counts the broker's replicas of this topic, and leads those where it is the preferred leader.
	replicas, leads int
	// followers and successors are about the partitions that this broker leads. For each other broker,
	// followers counts those that it follows, and successors those where it is the second replica and
	// so would take over.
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
			hasRoom:   hasRoom(broker) && broker.CreateFailure == "",
			followers: map[int32]int{}, successors: map[int32]int{},
		})
	}
	return brokers
}

// compareAvailability is negative if a new replica is more likely to work on c than on other.
func (c *candidate) compareAvailability(other *candidate) int {
	return cmp.Or(trueFirst(c.live, other.live), trueFirst(c.hasRoom, other.hasRoom))
}

// place chooses the replicas of new partitions of one topic. Its aims, most important first, are:
//
//  1. Use live brokers, and among those the ones with room on their disks.
//  2. Put each partition's replicas in different racks (KIP-36).
//  3. Spread the topic's leaders and replicas evenly over the brokers.
//  4. Spread each leader's followers evenly over the other brokers.
//  5. Even out the load of the whole cluster.
//
// The seed breaks the remaining ties, so that small topics do not all end up on the same brokers.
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
		return cmp.Or(a.compareAvailability(b), cmp.Compare(a.leads, b.leads),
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

// compareFit is negative if adding a does more for the partition's availability than adding b.
func (s replicaSet) compareFit(a, b *candidate) int {
	return cmp.Or(trueFirst(!slices.Contains(s, a), !slices.Contains(s, b)), a.compareAvailability(b),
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

// lessLoadedThan reports whether moving a replica from other to c would spread the topic more evenly,
// or would leave the topic as it is and even out the cluster.
func (c *candidate) lessLoadedThan(other *candidate) bool {
	return cmp.Or(cmp.Compare(c.replicas+1, other.replicas), cmp.Compare(c.before.Replicas, other.before.Replicas)) < 0
}

// evenOut replaces followers with less loaded brokers that are as good for availability. Each
// replacement makes the spread strictly more even, so calling it until it reports false terminates.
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

// ordered returns the broker IDs. It varies the second replica among a leader's partitions, so that
// they pass to different brokers if that leader fails.
func (s replicaSet) ordered() []int32 {
	leader, followers := s[0], s[1:]
	slices.SortStableFunc(followers, func(a, b *candidate) int {
		return cmp.Or(a.compareAvailability(b), cmp.Compare(leader.successors[a.id], leader.successors[b.id]))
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
