package api

import (
	"context"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/fetchsession"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/replication"
)

// This file decides which replica answers a consumer (KIP-392).

const (
	// firstFetchWithRack is the first version of Fetch that has the consumer's rack and a preferred read replica.
	firstFetchWithRack = 11
	// sendBackDelay is how long a follower holds a fetch before it sends the consumer back to the leader. The leader
	// may not know yet what is wrong, and send the consumer here again, so this limits how often that repeats.
	sendBackDelay = 100 * time.Millisecond
)

// readReplica reads a partition from this broker's replica, or names the broker that the consumer should ask.
func (h *fetchHandler) readReplica(ctx context.Context, c *caller, read partitionRead, key metadata.TopicIDPartition) (fetchsession.Result, error) {
	p := read.partition
	leader, err := h.replicas.Leader(ctx, key, p.CurrentLeaderEpoch)
	if err == nil {
		r, err := read.from(leader, func() int32 { return h.preferredReadReplica(c, read, leader) })
		if p.IgnoresRedirects(r.Redirect) {
			// Its metadata may lack the follower, which was down when it last asked. kafka-python does not ask again
			// for five minutes, unless it gets an error.
			return fetchsession.Result{}, kerr.ReplicaNotAvailable
		}
		return r, err
	}
	if read.request.Rack == "" {
		return fetchsession.Result{}, err
	}
	if follower, serves := h.followerFor(read, key); serves {
		// An error or a divergence would make the consumer change its position, which only the leader may cause.
		if r, failure := read.from(follower, func() int32 { return metadata.NoBroker }); failure == nil && !r.Diverged {
			r.FromFollower = true
			return r, nil
		}
		err = kerr.NotLeaderForPartition
	}
	if to := h.leaderToReturnTo(c, read, key); to != metadata.NoBroker {
		return fetchsession.SentBack(to), nil
	}
	return fetchsession.Result{}, err
}

// followerFor serves only the consumers in this broker's rack. Any other has come for a leader that has moved,
// and would stay if it were served.
func (h *fetchHandler) followerFor(read partitionRead, key metadata.TopicIDPartition) (replication.FollowerReader, bool) {
	if read.request.Rack != h.rack {
		return replication.FollowerReader{}, false
	}
	return h.replicas.FollowerReader(key, read.partition.CurrentLeaderEpoch, read.partition.FetchOffset)
}

// preferredReadReplica returns a follower in the consumer's rack, or metadata.NoBroker if the leader serves it.
func (h *fetchHandler) preferredReadReplica(c *caller, read partitionRead, leader *replication.Leader) int32 {
	rack := read.request.Rack
	if rack == "" || rack == h.rack || !config.ReadsByRack.Get(h.settings()) {
		return metadata.NoBroker
	}
	return leader.PreferredReadReplica(read.partition.FetchOffset, func(broker *metadata.Broker) bool {
		_, reachable := c.endpoint(broker)
		return broker.Rack == rack && reachable
	})
}

// leaderToReturnTo returns the leader that may have sent the consumer to this replica, or metadata.NoBroker. Such a
// consumer is sent back by naming the leader as its preferred replica. An error would not do: it makes franz-go
// look up the leader, find it unchanged, and ask the follower again.
func (h *fetchHandler) leaderToReturnTo(c *caller, read partitionRead, key metadata.TopicIDPartition) int32 {
	image, epoch := h.image(), read.partition.CurrentLeaderEpoch
	state := image.Partition(key)
	if state == nil || image.Cluster().Level < version.LevelFollowerFetch {
		return metadata.NoBroker
	}
	follows := state.Leader != h.self && slices.Contains(state.Replicas, h.self) && (epoch == -1 || epoch == state.LeaderEpoch)
	if _, reachable := c.endpoint(image.Broker(state.Leader)); !follows || !reachable {
		return metadata.NoBroker
	}
	return state.Leader
}
