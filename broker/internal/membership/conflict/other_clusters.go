package conflict

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/membership/discovery"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/peer"
)

// Brokers that were each started without seeds have founded a cluster each, and giving them seeds later
// cannot merge those. Each cluster works, so only the seeds show that the operator meant them to be one.
// The same evidence arises when an unrelated cluster reuses the address of a stale seed. So it is
// reported with the remedies for both, and never stops a node.

// callerChecksPerSecond limits the probes that callers from other clusters can cause.
const callerChecksPerSecond = 20

// CheckSeed reports whether the probe of a seed failed because the seed belongs to another cluster, and
// records that if so.
func (d *Detector) CheckSeed(seed string, err error) bool {
	refused, ok := errors.AsType[*peer.RefusedError](err)
	if !ok || !d.isOfOtherCluster(refused.By) {
		return false
	}
	d.recordOtherCluster(admin.OtherCluster{Address: refused.By.Address, ClusterID: refused.By.Cluster, Seed: seed})
	return true
}

// CheckProber records a node of another cluster that has probed this one, if it has this node as a seed.
// It asks the node for its seeds, because a node also probes the last addresses of its own dead members.
func (d *Detector) CheckProber(caller peer.Identity) {
	if !d.isOfOtherCluster(caller) || !d.callerChecks.Allow() {
		return
	}
	ctx, cancel := context.WithTimeout(d.Lifetime, duplicateTimeout) // The caller's probe is waiting.
	defer cancel()
	other, reply, err := peer.ProbeAnonymously(ctx, d.Network, d.Authenticator, caller.Address)
	if err == nil && other.Node == caller.Node && d.isAmong(ctx, reply.Seeds) {
		d.recordOtherCluster(admin.OtherCluster{Address: caller.Address, ClusterID: caller.Cluster})
	}
}

func (d *Detector) isOfOtherCluster(other peer.Identity) bool {
	own := d.Port.Self().Cluster
	return own != "" && other.Cluster != "" && other.Cluster != own
}

// isAmong reports whether one of the seeds resolves to this node's advertised address.
func (d *Detector) isAmong(ctx context.Context, seeds []string) bool {
	address := d.Port.Self().Address
	if slices.Contains(seeds, address) {
		return true
	}
	own, _ := discovery.Resolve(ctx, d.Network, address) // A name that does not resolve matches nothing.
	return slices.ContainsFunc(seeds, func(seed string) bool {
		addresses, _ := discovery.Resolve(ctx, d.Network, seed)
		return slices.ContainsFunc(addresses, func(a string) bool { return slices.Contains(own, a) })
	})
}

func (d *Detector) recordOtherCluster(other admin.OtherCluster) {
	for known, lastSeen := range d.otherClusters.Range {
		if time.Since(lastSeen.(time.Time)) >= splitExpiry {
			d.otherClusters.CompareAndDelete(known, lastSeen)
		}
	}
	d.otherClusters.Store(other, time.Now())
	d.otherClusterReports.Do(func() {
		problem := other.Problem("this broker")
		d.Logger.Error("cluster.join links two separate clusters", zap.String("reason", problem.What), zap.String("remedy", problem.Advice))
	})
}

// OtherClusters lists the running brokers of other clusters that are this node's seeds, or have it as
// one. It has one entry for each address.
func (d *Detector) OtherClusters() (found []admin.OtherCluster) {
	for other, lastSeen := range d.otherClusters.Range {
		if time.Since(lastSeen.(time.Time)) < splitExpiry {
			found = append(found, other.(admin.OtherCluster))
		}
	}
	// An entry that names a seed comes first and is kept, as it says what to correct on this broker.
	slices.SortFunc(found, func(a, b admin.OtherCluster) int {
		return cmp.Or(cmp.Compare(a.Address, b.Address), cmp.Compare(b.Seed, a.Seed))
	})
	return slices.CompactFunc(found, func(a, b admin.OtherCluster) bool { return a.Address == b.Address })
}
