// Package throttle limits how fast replicas that are out of sync may catch up (KIP-73), so that a
// reassignment does not take the bandwidth that clients need. Replicas in the ISR are never limited.
//
// Limits says which rates apply to a partition, and Buckets enforces them. The leader holds back
// responses, and the follower holds back requests. Rates are in bytes per second, and
// config.Unthrottled means no limit.
package throttle

import (
	"slices"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/metadata"
)

// Limits is the rates for one partition on this broker. A nil *Limits limits nothing.
type Limits struct {
	// leader is leader.replication.throttled.rate, for any follower that is out of sync.
	leader int64
	// reassignment is the rate that a reassignment was started with, for the replicas in adding.
	reassignment int64
	adding       []int32
	// follower is the rate at which this broker's own replica may fetch.
	follower int64
}

// ForTopic reads a topic's throttle configs once, and returns a function that gives the Limits of
// each of its partitions on the broker self.
func ForTopic(self int32, settings *config.Settings, topicOverrides map[string]string) func(*metadata.Partition) *Limits {
	rateIfListed := func(list config.ThrottleList, key config.Key[int64]) func(int32) int64 {
		rate := key.Get(settings)
		if rate == config.Unthrottled {
			return func(int32) int64 { return rate }
		}
		listed := list.On(topicOverrides, self)
		return func(partition int32) int64 {
			if listed(partition) {
				return rate
			}
			return config.Unthrottled
		}
	}
	leader := rateIfListed(config.LeaderThrottledReplicas, config.LeaderThrottleRate)
	follower := rateIfListed(config.FollowerThrottledReplicas, config.FollowerThrottleRate)
	return func(p *metadata.Partition) *Limits {
		l := Limits{leader: leader(p.Key.Partition), reassignment: config.Unthrottled, follower: follower(p.Key.Partition)}
		if p.Reassignment != nil && p.Reassignment.Throttle > 0 {
			l.reassignment, l.adding = p.Reassignment.Throttle, p.Reassignment.Adding
		}
		if slices.Contains(p.ISR, self) {
			l.follower = config.Unthrottled
		} else if slices.Contains(l.adding, self) {
			l.follower = min(l.follower, l.reassignment)
		}
		if min(l.leader, l.reassignment, l.follower) == config.Unthrottled {
			return nil
		}
		return &l
	}
}

// SendRate is the rate at which the leader may send to a follower that is out of sync.
func (l *Limits) SendRate(follower int32) int64 {
	switch {
	case l == nil:
		return config.Unthrottled
	case slices.Contains(l.adding, follower):
		return min(l.leader, l.reassignment)
	}
	return l.leader
}

// FetchRate is the rate at which this broker may fetch the partition.
func (l *Limits) FetchRate() int64 {
	if l == nil {
		return config.Unthrottled
	}
	return l.follower
}
