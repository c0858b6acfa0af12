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

// decision is what an empty node makes of one round of probing its seeds. One field is set.
type decision struct {
	// join is a member of the cluster to join.
	join *peer.Identity
	// found is the number of founders of the cluster to found.
	found int32
	// wait says what is missing.
	wait string
	// fail is why this node can never join.
	fail error
}

// decide founds only on the first of the sorted seeds, and only on the word of every other
// that it is empty and has the same seeds. So no two groups of the seeds can each found a
// cluster, and a wiped node cannot found one beside the cluster that it belonged to.
func decide(self peer.Identity, seeds []string, sightings map[string][]probeResult) decision {
	if v := judgeMembers(self, seeds, sightings); v != (decision{}) {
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
		return decision{wait: strings.Join(obstacles, "; ")}
	case len(seeds) == 1: // one name may lead each node to itself
		return decision{wait: seeds[0] + " belongs to no cluster yet, and a single seed never founds one"}
	case slices.ContainsFunc(answered(sightings[seeds[0]]), func(s probeResult) bool { return s.Node != self.Node }):
		return decision{wait: seeds[0] + ", the first seed, is to found the cluster"}
	}
	return decision{found: int32(min(len(nodes), maxFounders))}
}

// judgeMembers is the zero verdict if no seed belongs to a cluster.
func judgeMembers(self peer.Identity, seeds []string, sightings map[string][]probeResult) (v decision) {
	for _, seed := range seeds {
		for _, s := range sightings[seed] {
			if refused, ok := errors.AsType[*peer.RefusedError](s.err); ok && refused.By.Cluster != "" && !self.Levels.Supports(refused.By.Levels.InForce) {
				return decision{fail: fmt.Errorf("cannot join: %w", refused)}
			}
			if s.err != nil || s.Cluster == "" {
				continue
			}
			if v.join != nil && v.join.Cluster != s.Cluster {
				return decision{wait: fmt.Sprintf("the seeds are of different clusters: %s of %s, and %s of %s", v.join.Address, v.join.Cluster, seed, s.Cluster)}
			}
			if v.join != nil && v.join.ClusterEpoch.ConflictsWith(s.ClusterEpoch) {
				return decision{wait: fmt.Sprintf("the seeds are on two sides of a split cluster: %s of %s, and %s of %s", v.join.Address, v.join.ClusterEpoch, seed, s.ClusterEpoch)}
			}
			if v.join == nil || s.ClusterEpoch.Number >= v.join.ClusterEpoch.Number {
				v.join = &s.Identity
			}
		}
	}
	return v
}

func seedObstacle(seeds []string, sightings []probeResult) string {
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

func answered(sightings []probeResult) []probeResult {
	return slices.DeleteFunc(slices.Clone(sightings), func(s probeResult) bool { return s.err != nil })
}
