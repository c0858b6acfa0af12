package admin

import (
	"context"
	"slices"
)

// OpPartitions takes a PartitionsQuery and returns Partitions. OpQuickStatus takes nothing, and returns a
// Status without sizes. Both are from version 1.
const (
	OpPartitions  Operation = "partitions"
	OpQuickStatus Operation = "quick-status"
)

// PartitionsQuery asks about some topics, or about all if it names none.
type PartitionsQuery struct {
	Topics []string `json:"topics,omitempty"`
}

// Partitions describes the partitions of the topics that the caller may describe.
type Partitions struct {
	Doubts
	// Topics are in order of name.
	Topics []TopicPartitions `json:"topics"`
	// Brokers has the IDs of those that are registered.
	Brokers []int32 `json:"brokers"`
	// SizesHidden means that every size is Unknown, because the caller may not describe the cluster.
	SizesHidden bool `json:"sizesHidden,omitempty"`
}

// Doubts are the reasons for which the broker that answers cannot vouch for its metadata.
type Doubts struct {
	NoController bool `json:"noController,omitempty"`
	// Silent lists the brokers that the metadata has as running, but that do not answer.
	Silent []int32 `json:"silent,omitempty"`
}

// TopicPartitions has all the partitions of one topic, in order.
type TopicPartitions struct {
	Name       string      `json:"name"`
	Partitions []Partition `json:"partitions"`
}

// Partition is what the metadata says of one partition. Its methods define the conditions that a Status counts.
type Partition struct {
	// Leader is a broker ID, or -1.
	Leader int32 `json:"leader"`
	// Replicas begins with the preferred leader. It includes those that a reassignment is adding or removing.
	Replicas []int32 `json:"replicas"`
	ISR      []int32 `json:"isr"`
	// MinISR is 0 if it is not known.
	MinISR int32 `json:"minIsr"`
	// From and To are the original and the target replicas of a reassignment in progress, and otherwise nil.
	From []int32 `json:"from,omitempty"`
	To   []int32 `json:"to,omitempty"`
	// Offline lists the replicas whose brokers are down or cannot use their logs.
	Offline []int32 `json:"offline,omitempty"`
	// Bytes has the size of each of the Replicas, or Unknown.
	Bytes []int64 `json:"bytes"`
}

// IsOffline reports whether the partition has no leader.
func (p *Partition) IsOffline() bool { return p.Leader < 0 }

// IsUnderMinISR reports whether the partition has a leader that refuses writes with acks=all.
func (p *Partition) IsUnderMinISR() bool { return !p.IsOffline() && len(p.ISR) < int(p.MinISR) }

// IsReassigning reports whether a reassignment is in progress.
func (p *Partition) IsReassigning() bool { return p.To != nil }

// IsUnderReplicated reports whether a replica is out of sync. One that a reassignment is adding does not
// count, and neither can it make up for another.
func (p *Partition) IsUnderReplicated() bool {
	replicas := p.Replicas
	if p.IsReassigning() {
		replicas = p.From
	}
	return slices.ContainsFunc(replicas, func(id int32) bool { return !slices.Contains(p.ISR, id) })
}

// IsNotPreferred reports whether another replica than the first leads. A reassignment changes which is
// the first, so a partition that has one does not count.
func (p *Partition) IsNotPreferred() bool {
	return !p.IsOffline() && !p.IsReassigning() && len(p.Replicas) > 0 && p.Leader != p.Replicas[0]
}

// IsUnknown reports whether the partition may be worse off than the metadata says. Only a controller can
// record a failure, and it takes some seconds to notice one.
func (p *Partition) IsUnknown(d Doubts) bool {
	return !p.IsOffline() && (d.NoController || slices.ContainsFunc(d.Silent, func(id int32) bool { return slices.Contains(p.ISR, id) }))
}

// Partitions describes the partitions of those of the topics that exist and that the caller may describe.
// A silent broker holds it up for two seconds.
func (c *Client) Partitions(ctx context.Context, query PartitionsQuery) (Partitions, error) {
	return call[Partitions](ctx, c, OpPartitions, query)
}
