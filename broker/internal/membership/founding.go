package membership

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/metadata"
)

// maxFounders is how many brokers a new cluster waits for at most.
const maxFounders = 3

// verdict is what an empty node makes of one round of probing its seeds. One field is set.
type verdict struct {
	// join is a member of the cluster to join.
	join *peer.Identity
	// found is the number of founders of the cluster to found.
	found int32
	// wait says what is missing.
	wait string
	// fail is why this node can never join.
	fail error
}

// judgeSeeds founds only on the first of the sorted seeds, and only on the word of every other
// that it is empty and has the same seeds. So no two groups of the seeds can each found a
// cluster, and a wiped node cannot found one beside the cluster that it belonged to.
func judgeSeeds(self peer.Identity, seeds []string, sightings map[string][]sighting) verdict {
	if v := judgeMembers(self, seeds, sightings); v != (verdict{}) {
		return v
	}
	var obstacles []string
	nodes := map[metadata.NodeID]bool{}
	for _, seed := range seeds {
		if obstacle := seedObstacle(seeds, sightings[seed]); obstacle != "" {
			obstacles = append(obstacles, seed+" "+obstacle)
		}
		for _, s := range answered(sightings[seed]) {
			nodes[s.Node] = true
		}
	}
	switch {
	case len(obstacles) > 0:
		return verdict{wait: strings.Join(obstacles, "; ")}
	case len(seeds) == 1: // one name may lead each node to itself
		return verdict{wait: seeds[0] + " belongs to no cluster yet, and a single seed never founds one"}
	case slices.ContainsFunc(answered(sightings[seeds[0]]), func(s sighting) bool { return s.Node != self.Node }):
		return verdict{wait: seeds[0] + ", the first seed, is to found the cluster"}
	}
	return verdict{found: int32(min(len(nodes), maxFounders))}
}

// judgeMembers is the zero verdict if no seed belongs to a cluster.
func judgeMembers(self peer.Identity, seeds []string, sightings map[string][]sighting) (v verdict) {
	for _, seed := range seeds {
		for _, s := range sightings[seed] {
			if refused, ok := errors.AsType[*peer.RefusedError](s.err); ok && refused.By.Cluster != "" && !self.Levels.Supports(refused.By.Levels.InForce) {
				return verdict{fail: fmt.Errorf("cannot join: %w", refused)}
			}
			if s.err != nil || s.Cluster == "" {
				continue
			}
			if v.join != nil && v.join.Cluster != s.Cluster {
				return verdict{wait: fmt.Sprintf("the seeds are of different clusters: %s of %s, and %s of %s", v.join.Address, v.join.Cluster, seed, s.Cluster)}
			}
			if v.join != nil && v.join.Generation.Rivals(s.Generation) {
				return verdict{wait: fmt.Sprintf("the seeds are on two sides of a split cluster: %s of %s, and %s of %s", v.join.Address, v.join.Generation, seed, s.Generation)}
			}
			if v.join == nil || s.Generation.Number >= v.join.Generation.Number {
				v.join = &s.Identity
			}
		}
	}
	return v
}

func seedObstacle(seeds []string, sightings []sighting) string {
	answers := answered(sightings)
	if len(answers) == 0 {
		if len(sightings) == 0 {
			return "does not answer"
		}
		return fmt.Sprintf("does not answer (%v)", sightings[0].err)
	}
	for _, s := range answers {
		if len(seeds) > 1 && !slices.Equal(s.Seeds, seeds) {
			return fmt.Sprintf("has other seeds, %q", strings.Join(s.Seeds, ","))
		}
	}
	return ""
}

func answered(sightings []sighting) []sighting {
	return slices.DeleteFunc(slices.Clone(sightings), func(s sighting) bool { return s.err != nil })
}
