package replication

import (
	"slices"
	"time"

	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// PreferredReadReplica chooses a follower for a consumer that reads from offset (KIP-392), or returns
// metadata.NoBroker if the leader should serve it. isNear says whether a broker suits the consumer.
//
// The consumer must be told of the result. If that follower later leaves the ISR, the leader asks for a new
// epoch, since nothing else brings franz-go back from a broker that is dead.
func (l *Leader) PreferredReadReplica(offset int64, isNear func(*metadata.Broker) bool) int32 {
	p, m := l.partition, l.partition.manager
	image := m.options.Cluster.Image()
	state := image.Partition(p.key)
	if state == nil || image.Cluster().Level < version.LevelFollowerFetch || offset < max(l.LogStartOffset(), p.LogStartOffset()) {
		return metadata.NoBroker
	}
	if time.Since(m.options.Cluster.ControllerContact()) > m.isolationTime() {
		return metadata.NoBroker // The followers may not hear the controller either.
	}
	for _, id := range state.Replicas {
		broker := image.Broker(id)
		if id == m.self.Broker || broker == nil || !isNear(broker) || !slices.Contains(state.ISR, id) || state.ImpairmentOf(id) != metadata.Unimpaired {
			continue
		}
		// A fetch follows a response, so unlike other messages it shows that the follower hears the leader.
		if time.Since(m.fetchServer.Fetches.LastHeard(id)) <= m.isolationTime() && l.offerReader(id, offset) {
			return id
		}
	}
	return metadata.NoBroker
}

// offerReader reports whether a follower has the offset, and if so notes that it is being sent a consumer.
func (l *Leader) offerReader(broker int32, offset int64) bool {
	if !l.partition.lockUnlessHung() {
		return false
	}
	defer l.partition.mu.Unlock()
	i := l.followerIndex(broker)
	if i < 0 || !l.IsCurrent() || !l.partition.manager.isLive(l.followers[i].Member()) {
		return false
	}
	return offset >= l.followers[i].logStartOffset && l.tracker.OfferReader(broker, offset)
}
