package api

import (
	"context"
	"maps"
	"slices"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/metadata"
)

// lagHistory reports on the groups that this broker coordinates. It needs the rights of OffsetFetch and ListOffsets,
// which are Describe on the group and on each topic. Without a group's name it covers those that ListGroups would.
func (h *adminHandler) lagHistory(ctx context.Context, c *caller, query admin.LagQuery) (report admin.LagReport, err error) {
	var groups []group.Positions
	if query.Group == nil {
		groups, report.Leaderless = h.groups.AllPositions(ctx), leaderlessOffsetsPartitions(h.image())
	} else if err = c.authorize(opDescribe, auth.Group(*query.Group)); err == nil {
		groups, err = h.groups.PositionsOf(ctx, *query.Group)
	}
	listsAll := c.may(opDescribe, auth.Cluster)
	for _, g := range groups {
		if c.may(opDescribe, auth.Group(g.Group)) {
			report.Groups = append(report.Groups, h.visibleHistory(c, g, query))
		} else if listsAll {
			report.Groups = append(report.Groups, admin.GroupHistory{Name: g.Group, State: g.State, Forbidden: true})
		}
	}
	return report, err
}

// visibleHistory leaves the topics that the caller may not describe out of every number.
func (h *adminHandler) visibleHistory(c *caller, g group.Positions, query admin.LagQuery) admin.GroupHistory {
	all := len(g.Topics)
	maps.DeleteFunc(g.Topics, func(topic string, _ []group.Position) bool { return c.hidesTopic(topic) })
	reported := g
	if positions, reads := g.Topics[query.Topic]; reads && query.Topic != "" {
		reported.Topics = map[string][]group.Position{query.Topic: positions}
	} else if query.Topic != "" {
		reported.Topics = nil
	}
	history := h.lag.Report(reported, query.Group != nil)
	if history.Name, history.State = g.Group, g.State; len(g.Topics) < all {
		history.HidesTopics, history.Topics = true, slices.Sorted(maps.Keys(g.Topics))
	}
	return history
}

func leaderlessOffsetsPartitions(image *metadata.Image) (count int) {
	topic := image.TopicNamed(internaltopic.Offsets)
	for i := int32(0); topic != nil && i < topic.PartitionCount; i++ {
		if image.Partition(metadata.TopicIDPartition{Topic: topic.ID, Partition: i}).Leader == metadata.NoBroker {
			count++
		}
	}
	return count
}
