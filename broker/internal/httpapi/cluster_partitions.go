package httpapi

import (
	"context"
	"errors"
	"slices"

	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/operations/partitions"
)

type allPartitionsQuery struct {
	ListQuery
	State  string `query:"state" enum:"offline,unknown,leader-not-answering,under-min-isr,under-replicated,reassigning,not-preferred,healthy" doc:"Keeps the partitions in this state, even if they are also in a worse one."`
	Topic  string `query:"topic" doc:"Keeps the partitions of this topic."`
	Broker int32  `query:"broker" minimum:"-1" default:"-1" doc:"Keeps the partitions that have a replica on this broker."`
}

type allPartitions struct {
	Items    []partitions.Partition `json:"items"`
	Total    int                    `json:"total" doc:"How many items match, before skip and limit."`
	Counts   partitions.Counts      `json:"counts" doc:"These count what matches apart from the state."`
	Warnings []string               `json:"warnings"`
}

var allPartitionOrders = orders[partitions.Partition]{
	"topic":  func(a, b partitions.Partition) int { return a.Compare(b.Partition) },
	"state":  by(func(p partitions.Partition) int { return -p.State.Severity() }),
	"leader": byKnown(func(p partitions.Partition) *int32 { return p.Leader }),
	"bytes":  byKnown(func(p partitions.Partition) *int64 { return p.Bytes }),
}

func listAllPartitions(ctx context.Context, c *operations.Cluster, in *allPartitionsQuery) (allPartitions, error) {
	var topics []string
	if in.Topic != "" {
		topics = []string{in.Topic}
	}
	listing, err := partitions.List(ctx, c, topics...)
	if err == nil && in.Topic != "" && len(listing.Partitions) == 0 {
		_, err = c.Topic(ctx, in.Topic)
	}
	if err != nil {
		return allPartitions{}, err
	}
	topicOf := func(p partitions.Partition) string { return p.Topic }
	onBroker := slices.DeleteFunc(listing.Partitions, func(p partitions.Partition) bool { return in.Broker >= 0 && !p.IsOn(in.Broker) })
	if in.Broker >= 0 && len(onBroker) == 0 && !slices.Contains(listing.Brokers, in.Broker) {
		return allPartitions{}, operations.NotFound("broker %d does not exist", in.Broker)
	}
	matching, filterErr := listOf(ListQuery{Filter: in.Filter}, onBroker, topicOf, nil)
	counts := partitions.Summarize(matching.Items).Counts
	inState := slices.DeleteFunc(matching.Items, func(p partitions.Partition) bool { return in.State != "" && !p.Matches(in.State) })
	page, err := listOf(in.ListQuery, inState, topicOf, allPartitionOrders, listing.WarningFor(inState))
	return allPartitions{page.Items, page.Total, counts, page.Warnings}, errors.Join(filterErr, err)
}
