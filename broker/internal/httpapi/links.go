package httpapi

import (
	"context"
	"net/http"
	"slices"
	"strconv"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/operations/links"
)

const linksTag = "Links"

// LinkPath names a link. It is exported so that huma sees it when it is embedded.
type LinkPath struct {
	Link string `path:"link"`
}

// MirrorQuery lists a link's topics or partitions.
type MirrorQuery struct {
	LinkPath
	ListQuery
	State string `query:"state" enum:"copying,waiting,paused,halted,stopping,promoted,failed-over,reversing" doc:"Keeps the items in this state."`
}

type mirrorPartitionsQuery struct {
	MirrorQuery
	Topic string `path:"topic"`
}

type linkWithTopics struct {
	links.Details
	Mirrors list[links.Mirror] `json:"mirrors"`
}

type linkWithPartitions struct {
	links.Details
	Mirror     links.Mirror          `json:"mirror"`
	Partitions list[links.Partition] `json:"partitions"`
}

func (s *server) addLinkRoutes() {
	handle(s, route{method: http.MethodGet, path: "/links", id: "listLinks", tag: linksTag, summary: "List the links, with their lag"}, listLinks)
	handle(s, route{method: http.MethodGet, path: "/links/{link}", id: "getLink", tag: linksTag, summary: "Show a link with its topics"}, getLink)
	handle(s, route{
		method: http.MethodGet, path: "/links/{link}/topics/{topic}", id: "getMirror", tag: linksTag, summary: "Show a link with one topic's partitions",
	}, getMirror)
	s.addLinkChanges()
	s.addLinkStops()
}

func listLinks(ctx context.Context, c *operations.Cluster, in *ListQuery) (list[links.Summary], error) {
	all, err := c.Ikada.Links(ctx, admin.LinkQuery{})
	if err != nil {
		return list[links.Summary]{}, err
	}
	name := func(link links.Summary) string { return link.Name }
	sortable := lagOrders(func(link links.Summary) *links.Lag { return link.Lag })
	sortable["name"], sortable["state"] = by(name), by(func(link links.Summary) string { return link.State })
	sortable["mirror_count"] = by(func(link links.Summary) int { return link.MirrorCount })
	return listOf(*in, mapped(all, links.Summarize), name, sortable)
}

func getLink(ctx context.Context, c *operations.Cluster, in *MirrorQuery) (linkWithTopics, error) {
	link, err := describeLink(ctx, c, admin.LinkQuery{Name: in.Link})
	if err != nil {
		return linkWithTopics{}, err
	}
	mirrors := slices.DeleteFunc(mapped(link.Mirrors, links.MirrorOf), func(m links.Mirror) bool { return in.State != "" && m.State != in.State })
	name := func(m links.Mirror) string { return m.Topic }
	sortable := lagOrders(func(m links.Mirror) *links.Lag { return m.Lag })
	sortable["topic"], sortable["state"] = by(name), by(func(m links.Mirror) string { return m.State })
	sortable["partition_count"] = by(func(m links.Mirror) int32 { return m.Partitions })
	listed, err := listOf(in.ListQuery, mirrors, name, sortable)
	return linkWithTopics{links.DetailsOf(link), listed}, err
}

func getMirror(ctx context.Context, c *operations.Cluster, in *mirrorPartitionsQuery) (linkWithPartitions, error) {
	link, err := describeLink(ctx, c, admin.LinkQuery{Name: in.Link, Partitions: true, PartitionsOf: in.Topic})
	if err != nil {
		return linkWithPartitions{}, err
	}
	at := slices.IndexFunc(link.Mirrors, func(m admin.MirrorTopic) bool { return m.Topic == in.Topic })
	if at < 0 {
		return linkWithPartitions{}, operations.NotFound("link %s has no topic %.250q", link.Name, in.Topic)
	}
	partitions := slices.DeleteFunc(mapped(link.Mirrors[at].Partitions, links.PartitionOf), func(p links.Partition) bool { return in.State != "" && p.State != in.State })
	for i, p := range partitions {
		partitions[i].Problem = withoutFlags(p.Problem)
	}
	sortable := lagOrders(func(p links.Partition) *links.Lag { return p.Lag })
	sortable["partition"], sortable["state"] = by(func(p links.Partition) int32 { return p.Partition }), by(func(p links.Partition) string { return p.State })
	listed, err := listOf(in.ListQuery, partitions, func(p links.Partition) string { return strconv.Itoa(int(p.Partition)) }, sortable)
	return linkWithPartitions{links.DetailsOf(link), links.MirrorOf(link.Mirrors[at]), listed}, err
}

func describeLink(ctx context.Context, c *operations.Cluster, query admin.LinkQuery) (admin.Link, error) {
	link, err := links.Describe(ctx, c, query)
	link.Problems, link.LeftOut = mapped(link.Problems, withoutFlags), mapped(link.LeftOut, withoutFlags)
	return link, err
}

// lagOrders sorts by each measure of a lag.
func lagOrders[Item any](lagOf func(Item) *links.Lag) orders[Item] {
	lag := func(item Item) (lag links.Lag) {
		if found := lagOf(item); found != nil {
			lag = *found
		}
		return lag
	}
	return orders[Item]{
		"lag.records": byKnown(func(item Item) *int64 { return lag(item).Records }),
		"lag.bytes":   byKnown(func(item Item) *int64 { return lag(item).Bytes }),
		"lag.seconds": byKnown(func(item Item) *float64 { return lag(item).Seconds }),
	}
}
