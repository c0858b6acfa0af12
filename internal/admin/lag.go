package admin

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"
)

// Unknown stands for an offset or a lag that is absent or could not be found out.
const Unknown = -1

// GroupLag is how far a group is behind. The command line, the console and the metrics all show it.
type GroupLag struct {
	// Partitions has, in order, every partition of each topic that the group has committed an offset
	// in, is assigned a part of, subscribes to, or has as an input of its topology. Topics that do not
	// exist, or that the caller may not describe, are left out.
	Partitions []PartitionLag
	// HidesTopics means that the group's members name a topic that the caller may not describe. Kafka's
	// requests leave out the offsets of such a topic without a trace, so only a GroupHistory tells of those.
	HidesTopics bool
	// Err says why Partitions may lack some.
	Err error
}

// PartitionLag is a group's place in one partition. Committed is a share group's start offset. It is
// Unknown if nothing is committed, and End and Lag are while no leader answers.
type PartitionLag struct {
	Topic               string
	Partition           int32
	Committed, End, Lag int64
	// Owner is the member that is assigned the partition, or nil. A share group's partitions have none.
	Owner *Member
}

// lagOf counts the offsets that are still stored at or after the committed one. Without a commit
// that is all of them, since the group has not recorded reading any.
func lagOf(committed, start, end int64) int64 {
	if start == Unknown || end == Unknown {
		return Unknown
	}
	return max(0, end-max(committed, start))
}

// Total is Unknown if any part of it is, since a partial sum would pass for a group that keeps up.
func (g GroupLag) Total() (total int64) {
	if g.Err != nil {
		return Unknown
	}
	for _, p := range g.Partitions {
		total = addLag(total, p.Lag)
	}
	return total
}

// ByTopic gives each topic's total, which is Unknown if that of one of its partitions is.
func (g GroupLag) ByTopic() map[string]int64 {
	totals := map[string]int64{}
	for _, p := range g.Partitions {
		totals[p.Topic] = addLag(totals[p.Topic], p.Lag)
	}
	return totals
}

func addLag(a, b int64) int64 {
	if a == Unknown || b == Unknown {
		return Unknown
	}
	return a + b
}

// Lag works out the lag of groups that Groups has described, and waits for the partitions' leaders
// no longer than leaderWait. The number of requests does not grow with the groups or the partitions.
// The error is the first reason for which some lag is Unknown; the rest is given all the same.
func (c *Client) Lag(ctx context.Context, groups map[string]Group, leaderWait time.Duration) (map[string]GroupLag, error) {
	names := slices.Sorted(maps.Keys(groups))
	// The commits are read before the ends, so that a group that keeps up is never seen past the end.
	commits := c.Offsets(ctx, groups)
	topicsOf, allTopics := map[string][]string{}, map[string]bool{}
	for name, group := range groups {
		topicsOf[name] = topicsRead(group, commits[name])
		for _, topic := range topicsOf[name] {
			allTopics[topic] = true
		}
	}
	ctx, cancel := context.WithTimeout(ctx, leaderWait)
	defer cancel()
	bounds, failure := c.bounds(ctx, slices.Collect(maps.Keys(allTopics)))
	lags := make(map[string]GroupLag, len(groups))
	for _, name := range names {
		var lag GroupLag
		if err := cmp.Or(commits[name].FirstError(), unlessMissing(groups[name].Err)); err != nil {
			lag.Err = fmt.Errorf("group %q: %w", name, err)
		}
		if bounds == nil && len(topicsOf[name]) > 0 {
			lag.Err = cmp.Or(lag.Err, failure)
		}
		lag.Partitions = partitionLags(topicsOf[name], groups[name], commits[name], bounds)
		lag.HidesTopics = slices.ContainsFunc(topicsOf[name], func(topic string) bool {
			partitions, listed := bounds[topic]
			return listed && partitions == nil
		})
		lags[name], failure = lag, cmp.Or(failure, lag.Err)
		if failure == nil && lag.Total() == Unknown {
			failure = fmt.Errorf("the coordinator of share group %q does not know its lag", name)
		}
	}
	return lags, failure
}

// topicsRead lists in order the topics that count toward a group's lag.
func topicsRead(group Group, offsets GroupOffsets) []string {
	topics := map[string]bool{}
	for topic := range offsets.Topics {
		topics[topic] = true
	}
	for _, topic := range group.Inputs {
		topics[topic] = true
	}
	for _, member := range group.Members {
		for _, topic := range slices.Concat(member.Subscription, member.Owns.Topics()) {
			topics[topic] = true
		}
	}
	return slices.Sorted(maps.Keys(topics))
}

func partitionLags(topics []string, group Group, offsets GroupOffsets, bounds map[string][]logBounds) (lags []PartitionLag) {
	for _, topic := range topics {
		owners := ownersOf(group, topic)
		for index, log := range bounds[topic] {
			p := PartitionLag{topic, int32(index), Unknown, log.end, Unknown, owners[int32(index)]}
			offset, found := offsets.Topics[topic][p.Partition]
			if offsets.Err == nil && offset.Err == nil {
				if found {
					p.Committed = offset.At
				}
				switch p.Lag = lagOf(p.Committed, log.start, log.end); {
				case group.Type != ShareGroup:
				case found:
					// Both are upper bounds. The coordinator's may count records that retention has deleted.
					p.Lag = min(p.Lag, offset.ShareLag)
				default:
					// The group's first fetch will fix its start, and by default that is the end of the log.
					p.Lag = min(p.Lag, 0)
				}
			}
			lags = append(lags, p)
		}
	}
	return lags
}

// ownersOf returns the members by the partitions of a topic that each alone reads.
func ownersOf(group Group, topic string) map[int32]*Member {
	owners := map[int32]*Member{}
	if group.Type == ShareGroup {
		return owners
	}
	for i := range group.Members {
		for partition := range group.Members[i].Owns[topic] {
			owners[partition] = &group.Members[i]
		}
	}
	return owners
}
