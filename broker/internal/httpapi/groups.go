package httpapi

import (
	"context"
	"net/http"
	"time"

	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/operations/groups"
)

const (
	// maxOffsetsBody holds a preview of some 50,000 partitions.
	maxOffsetsBody = 8 << 20
	// coordinatorWait is how long a page waits before it says that a group's coordinator is down.
	coordinatorWait = 3 * time.Second
)

// GroupPath names a group in a route's path. It is exported so that huma sees it when it is embedded.
type GroupPath struct {
	Group string `path:"group"`
}

func (s *server) addGroupRoutes() {
	const tag, offsets = "Groups", "/groups/{group}/offsets"
	handle(s, route{
		method: http.MethodGet, path: "/groups", id: "listGroups", tag: tag, summary: "List groups with their lag",
		description: "It sorts by name, type, state, member_count, known_lag or lag_seconds.",
	}, listGroups)
	handle(s, route{
		method: http.MethodGet, path: "/groups/{group}", id: "getGroup", tag: tag, summary: "Show a group's members, offsets and lag",
		description: "The list parameters apply to its partitions, which are filtered by topic, and sort by topic, lag or lag_seconds.",
	}, getGroup)
	handleRaw(s, route{method: http.MethodDelete, path: "/groups/{group}", id: "deleteGroup", tag: tag, summary: "Delete a group without members", status: http.StatusNoContent},
		func(ctx context.Context, c *operations.Cluster, in *GroupPath) (*struct{}, error) {
			_, err := groups.Delete(ctx, c, in.Group)
			return nil, err
		})
	handle(s, route{method: http.MethodGet, path: offsets, id: "exportGroupOffsets", tag: tag, summary: "Export a group's offsets"}, exportOffsets)
	handle(s, route{
		method: http.MethodPut, path: offsets, id: "importGroupOffsets", tag: tag, summary: "Import a group's offsets", maxBody: maxOffsetsBody,
		description: "The group must have no members, and need not exist. Nothing is committed unless every offset is valid. Offsets in other partitions stay.",
	}, importOffsets)
	handle(s, route{
		method: http.MethodPost, path: "/groups/{group}/offsets/preview", id: "previewGroupImport", tag: tag, preview: true, maxBody: maxOffsetsBody,
		summary: "Check an import, and show its effect",
	}, previewImport)
	handle(s, route{
		method: http.MethodPost, path: "/groups/{group}/move/preview", id: "previewGroupMove", tag: tag, preview: true,
		summary: "Work out new offsets for a group", description: "A time without a zone is in UTC.",
	}, previewMove)
	handle(s, route{
		method: http.MethodPost, path: "/groups/{group}/move", id: "moveGroup", tag: tag, summary: "Commit the offsets of a preview", maxBody: maxOffsetsBody,
		description: "The body is the result of a preview. It is refused with 409 if the group has members, if one of its offsets is no longer old_offset, " +
			"or if a new_offset is no longer in the log.",
	}, moveOffsets)
	handle(s, route{
		method: http.MethodDelete, path: offsets + "/{topic}", id: "deleteGroupOffsets", tag: tag, summary: "Delete a group's offsets in a topic",
		description: "No member may read the topic. The result has the deleted offsets, and can be imported.",
	}, deleteOffsets)
}

func listGroups(ctx context.Context, c *operations.Cluster, in *struct {
	ListQuery
	Topic string `query:"topic" doc:"Keeps the groups that have offsets in this topic or subscribe to it. Their lag is then that in this topic."`
},
) (list[groups.Summary], error) {
	summaries, warnings, err := groups.List(ctx, c, in.Topic)
	if err != nil {
		return list[groups.Summary]{}, err
	}
	name := func(g groups.Summary) string { return g.Name }
	return listOf(in.ListQuery, summaries, name, orders[groups.Summary]{
		"name":         by(name),
		"type":         by(func(g groups.Summary) string { return g.Type }),
		"state":        by(func(g groups.Summary) string { return g.State }),
		"member_count": byKnown(func(g groups.Summary) *int { return g.MemberCount }),
		"known_lag":    by(func(g groups.Summary) int64 { return g.KnownLag }),
		"lag_seconds":  byKnown(func(g groups.Summary) *int64 { return g.LagSeconds }),
	}, warnings...)
}

// groupDetail is a group with one page of its partitions.
type groupDetail struct {
	groups.Description
	PartitionCount int             `json:"partition_count" doc:"How many partitions match, before skip and limit."`
	History        []groups.Sample `json:"history" doc:"The coordinator's samples of the last hour, oldest first. They begin anew when the coordinator changes."`
	Warnings       []string        `json:"warnings"`
}

func getGroup(ctx context.Context, c *operations.Cluster, in *struct {
	GroupPath
	ListQuery
},
) (groupDetail, error) {
	d, history, warnings, err := groups.Describe(ctx, c, in.Group, coordinatorWait)
	if err != nil {
		return groupDetail{}, err
	}
	topic := func(p groups.Progress) string { return p.Topic }
	page, err := listOf(in.ListQuery, d.Partitions, topic, orders[groups.Progress]{
		"topic":       by(topic),
		"lag":         byKnown(func(p groups.Progress) *int64 { return p.Lag }),
		"lag_seconds": byKnown(func(p groups.Progress) *int64 { return p.LagSeconds }),
	}, warnings...)
	d.Partitions = page.Items
	return groupDetail{d, page.Total, history, page.Warnings}, err
}

// offsetsExport is both the result of an export and the body of an import.
type offsetsExport struct {
	groups.Export
	Warnings []string `json:"warnings,omitempty" doc:"What the export leaves out. An import does not use it."`
}

func exportOffsets(ctx context.Context, c *operations.Cluster, in *GroupPath) (offsetsExport, error) {
	export, warnings, err := groups.ExportOffsets(ctx, c, in.Group)
	return offsetsExport{export, sentences(warnings...)}, err
}

type importRequest struct {
	GroupPath
	Clamp bool `query:"clamp" doc:"Moves an offset that is outside its log to the log's start or end, instead of refusing it."`
	Body  offsetsExport
}

func importOffsets(ctx context.Context, c *operations.Cluster, in *importRequest) (groups.Plan, error) {
	plan, err := groups.PlanImport(ctx, c, in.Group, in.Body.Export, in.Clamp)
	if err != nil {
		return plan, err
	}
	return plan, plan.Commit(ctx, c)
}

func previewImport(ctx context.Context, c *operations.Cluster, in *importRequest) (groups.Plan, error) {
	plan, err := groups.PlanImport(ctx, c, in.Group, in.Body.Export, in.Clamp)
	if err != nil {
		return plan, err
	}
	return plan, plan.CheckRights(ctx, c)
}

func previewMove(ctx context.Context, c *operations.Cluster, in *struct {
	GroupPath
	Body groups.Move
},
) (groups.Plan, error) {
	return groups.PlanMove(ctx, c, in.Group, in.Body, time.Now().UTC())
}

func moveOffsets(ctx context.Context, c *operations.Cluster, in *struct {
	GroupPath
	Body groups.Plan
},
) (groups.Plan, error) {
	if in.Body.Name != in.Group {
		return groups.Plan{}, operations.Invalid("the preview is for group %.300q, and not for %.300q", in.Body.Name, in.Group)
	}
	return groups.Apply(ctx, c, in.Body)
}

func deleteOffsets(ctx context.Context, c *operations.Cluster, in *struct {
	GroupPath
	Topic string `path:"topic"`
},
) (groups.Export, error) {
	return groups.DeleteOffsets(ctx, c, in.Group, false, in.Topic)
}
