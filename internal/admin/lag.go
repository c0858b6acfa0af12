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
	// Topics has, in order, each topic that the group has committed an offset in, is assigned a part of,
	// subscribes to, or has as an input of its topology. Topics that do not exist, or that the caller may
	// not describe, are left out.
	Topics []TopicLag
	// HidesTopics means that the group's members name a topic that the caller may not describe. Kafka's
	// requests leave out the offsets of such a topic without a trace, so only a GroupHistory tells of those.
	HidesTopics bool
	// Err says why Topics may lack some.
	Err error

	group   Group
	offsets GroupOffsets
	bounds  Bounds
}

// TopicLag sums up a group's lag in all partitions of a topic.
type TopicLag struct {
	Topic string
	// KnownLag leaves out the partitions whose lag is Unknown, which UnknownParts counts.
	KnownLag     int64
	UnknownParts int
	// Committed reports whether the group has an offset in any partition.
	Committed bool
}

// add counts a partition's lag in the sum or, with a sign of -1, takes it out again.
func (t *TopicLag) add(lag int64, sign int) {
	if lag == Unknown {
		t.UnknownParts += sign
	} else {
		t.KnownLag += lag * int64(sign)
	}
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
	for _, topic := range g.Topics {
		if topic.UnknownParts > 0 {
			return Unknown
		}
		total += topic.KnownLag
	}
	return total
}

// Partitions returns every partition of the Topics, in order.
func (g GroupLag) Partitions() (lags []PartitionLag) {
	for _, topic := range g.Topics {
		owners := ownersOf(g.group, topic.Topic)
		for index := range int32(len(g.bounds[topic.Topic])) {
			p := g.partition(topic.Topic, index)
			p.Owner = owners[index]
			lags = append(lags, p)
		}
	}
	return lags
}

// partition returns the lag in one partition, without its Owner.
func (g GroupLag) partition(topic string, index int32) PartitionLag {
	log := g.bounds[topic][index]
	p := PartitionLag{Topic: topic, Partition: index, Committed: Unknown, End: log.End, Lag: Unknown}
	switch offset, found := g.offsets.Topics[topic][index]; {
	case !found:
		p.Lag = g.withoutOffset().lagIn(log)
	case g.offsets.Err == nil && offset.Err == nil:
		p.Committed, p.Lag = offset.At, lagOf(offset.At, log.Start, log.End)
		if g.group.Type == ShareGroup {
			// Both are upper bounds. The coordinator's may count records that retention has deleted.
			p.Lag = min(p.Lag, offset.ShareLag)
		}
	}
	return p
}

// missingOffset says what it means that a group has no offset in a partition.
type missingOffset int

const (
	// nothingRead is for a group that has not recorded reading any record.
	nothingRead missingOffset = iota
	// startsAtEnd is for a share group. Its first fetch will fix its start, and by default that is the end of the log.
	startsAtEnd
	// offsetsUnknown is for a group whose coordinator has not answered.
	offsetsUnknown
)

func (g GroupLag) withoutOffset() missingOffset {
	switch {
	case g.offsets.Err != nil:
		return offsetsUnknown
	case g.group.Type == ShareGroup:
		return startsAtEnd
	}
	return nothingRead
}

func (m missingOffset) lagIn(log LogBounds) int64 {
	switch m {
	case offsetsUnknown:
		return Unknown
	case startsAtEnd:
		return min(lagOf(Unknown, log.Start, log.End), 0)
	}
	return lagOf(Unknown, log.Start, log.End)
}

// baselines caches the lag that a group without offsets has in a topic. Many groups may share a topic of many
// partitions, so each group's sum starts from that, and visits only the partitions in which it has an offset.
type baselines map[baselineKey]TopicLag

type baselineKey struct {
	topic   string
	missing missingOffset
}

func (g GroupLag) sum(topic string, cache baselines) TopicLag {
	logs, missing := g.bounds[topic], g.withoutOffset()
	sum, cached := cache[baselineKey{topic, missing}]
	if !cached {
		sum.Topic = topic
		for _, log := range logs {
			sum.add(missing.lagIn(log), 1)
		}
		cache[baselineKey{topic, missing}] = sum
	}
	for index := range g.offsets.Topics[topic] {
		if index >= 0 && int(index) < len(logs) {
			p := g.partition(topic, index)
			sum.add(missing.lagIn(logs[index]), -1)
			sum.add(p.Lag, 1)
			sum.Committed = sum.Committed || p.Committed != Unknown
		}
	}
	return sum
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
	bounds, failure := c.Bounds(ctx, slices.Collect(maps.Keys(allTopics))...)
	lags, cache := make(map[string]GroupLag, len(groups)), baselines{}
	for _, name := range names {
		lag := GroupLag{group: groups[name], offsets: commits[name], bounds: bounds}
		if err := cmp.Or(commits[name].FirstError(), unlessMissing(groups[name].Err)); err != nil {
			lag.Err = fmt.Errorf("group %q: %w", name, err)
		}
		if bounds == nil && len(topicsOf[name]) > 0 {
			lag.Err = cmp.Or(lag.Err, failure)
		}
		for _, topic := range topicsOf[name] {
			if len(bounds[topic]) > 0 {
				lag.Topics = append(lag.Topics, lag.sum(topic, cache))
			}
		}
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
