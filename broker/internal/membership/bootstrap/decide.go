package bootstrap

import (
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"

	"github.com/ikada-io/ikada/broker/internal/membership/discovery"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/metadata"
)

// maxInitialBrokers is the most brokers that a new cluster waits for before it serves clients.
const maxInitialBrokers = 3

// seedResults maps each seed to the results of probing the addresses that it resolves to.
type seedResults map[string][]discovery.ProbeResult

// decision is what a new node does after one round of probing its seeds. Exactly one field is set.
type decision struct {
	// join is a member of the cluster to join.
	join *peer.Identity
	// found is the number of initial brokers of the cluster to found.
	found int32
	// wait is the reason to probe again.
	wait string
	// fail is the reason why this node can never join.
	fail error
}

// decide joins the cluster of any seed that has one. Otherwise only the first of the sorted seeds founds
// a cluster, and only once every seed has answered that it has no cluster and has the same list of seeds.
// So two groups of the seeds can never each found a cluster, and a wiped node cannot found one beside
// the cluster that it belonged to.
func decide(self peer.Identity, seeds []string, results seedResults) decision {
	if d := decideOnMembers(self, seeds, results); d != (decision{}) {
		return d
	}
	var obstacles []string
	nodes := map[metadata.NodeID]bool{}
	for _, seed := range seeds {
		if obstacle := seedObstacle(seeds, results[seed]); obstacle != "" {
			obstacles = append(obstacles, seed+" "+obstacle)
		}
		for _, r := range answered(results[seed]) {
			nodes[r.Node] = true
		}
	}
	switch {
	case len(obstacles) > 0 && onLoopback(self.Address) && !slices.ContainsFunc(seeds, onLoopback):
		return decision{wait: fmt.Sprintf("%s; this broker's own cluster port is %s, which no other machine can reach, so set cluster.listen (--cluster-listen)",
			strings.Join(obstacles, "; "), self.Address)}
	case len(obstacles) > 0:
		return decision{wait: strings.Join(obstacles, "; ")}
	case len(seeds) == 1: // A single name may resolve, on each node, to that node itself.
		return decision{wait: seeds[0] + " belongs to no cluster yet, and a single seed never founds one"}
	case slices.ContainsFunc(answered(results[seeds[0]]), func(r discovery.ProbeResult) bool { return r.Node != self.Node }):
		return decision{wait: seeds[0] + ", the first seed, is to found the cluster"}
	}
	return decision{found: int32(min(len(nodes), maxInitialBrokers))}
}

// decideOnMembers looks at the seeds that belong to a cluster, and prefers the latest cluster epoch.
// It returns the zero decision if there are none.
func decideOnMembers(self peer.Identity, seeds []string, results seedResults) (d decision) {
	for _, seed := range seeds {
		for _, r := range results[seed] {
			if refused, ok := errors.AsType[*peer.RefusedError](r.Err); ok && refused.By.Cluster != "" && !self.Levels.Supports(refused.By.Levels.InForce) {
				return decision{fail: fmt.Errorf("cannot join: %w", refused)}
			}
			if r.Err != nil || r.Cluster == "" {
				continue
			}
			if d.join != nil && d.join.Cluster != r.Cluster {
				return decision{wait: fmt.Sprintf("the seeds are of different clusters: %s of %s, and %s of %s", d.join.Address, d.join.Cluster, seed, r.Cluster)}
			}
			if d.join != nil && d.join.ClusterEpoch.ConflictsWith(r.ClusterEpoch) {
				return decision{wait: fmt.Sprintf("the seeds are on two sides of a split cluster: %s of %s, and %s of %s", d.join.Address, d.join.ClusterEpoch, seed, r.ClusterEpoch)}
			}
			if d.join == nil || r.ClusterEpoch.Number >= d.join.ClusterEpoch.Number {
				d.join = &r.Identity
			}
		}
	}
	return d
}

// seedObstacle returns why one seed's results do not allow a cluster to be founded, or "".
func seedObstacle(seeds []string, results []discovery.ProbeResult) string {
	answers := answered(results)
	if len(answers) == 0 {
		if len(results) == 0 {
			return "does not answer"
		}
		if errors.Is(results[0].Err, peer.ErrSecret) {
			return fmt.Sprintf("answers, but cannot be joined (%v)", results[0].Err)
		}
		return fmt.Sprintf("does not answer (%v)", results[0].Err)
	}
	for _, r := range answers {
		if len(seeds) > 1 && !slices.Equal(r.Seeds, seeds) {
			return fmt.Sprintf("has other seeds, %q", strings.Join(r.Seeds, ","))
		}
	}
	return ""
}

// onLoopback reports whether an address is written as one of loopback. It resolves no name.
func onLoopback(address string) bool {
	host, _, err := net.SplitHostPort(address)
	return err == nil && (host == "localhost" || net.ParseIP(host).IsLoopback())
}

func answered(results []discovery.ProbeResult) []discovery.ProbeResult {
	return slices.DeleteFunc(slices.Clone(results), func(r discovery.ProbeResult) bool { return r.Err != nil })
}
