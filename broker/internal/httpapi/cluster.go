package httpapi

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"

	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/operations/cluster"
	"github.com/ikada-io/ikada/internal/operations/partitions"
)

const clusterTag = "Cluster"

func (s *server) addClusterRoutes() {
	handle(s, route{method: http.MethodGet, path: "/cluster", id: "getCluster", tag: clusterTag, summary: "Show the brokers, and count the partitions in each state"}, getCluster)
	handle(s, route{
		method: http.MethodGet, path: "/cluster/health", id: "getClusterHealth", tag: clusterTag, summary: "Say what is wrong with the cluster, and what to do",
		description: "This is the check of 'ikada cluster health', except that it reaches the brokers over the cluster port. Clients may reach an " +
			"advertised address that this broker cannot, so that is a warning and no problem. The status is 200 for an unhealthy cluster too.",
	}, s.getClusterHealth)
	handle(s, route{method: http.MethodGet, path: "/cluster/traffic", id: "getClusterTraffic", tag: clusterTag, summary: "Show the traffic of the last quarter of an hour"},
		func(ctx context.Context, c *operations.Cluster, _ *struct{}) (trafficHistory, error) {
			return trafficWithWarning(cluster.TotalTraffic(ctx, c))
		})
	handle(s, route{
		method: http.MethodGet, path: "/partitions", id: "listPartitions", tag: clusterTag, summary: "List partitions with their states and replicas",
		description: "It lists those of the topics that the caller may describe. It sorts by topic, state, leader and bytes.",
	}, listAllPartitions)
	s.addBrokerRoutes()
	s.addReassignmentRoutes()
}

type clusterStatus struct {
	cluster.Status
	Warnings []string `json:"warnings"`
}

func getCluster(ctx context.Context, c *operations.Cluster, _ *struct{}) (clusterStatus, error) {
	status, warning, err := cluster.Describe(ctx, c)
	return clusterStatus{status, sentences(warning)}, err
}

type checkedHealth struct {
	cluster.Health
	Warnings []string `json:"warnings" doc:"The advertised addresses that clients may not reach. They are tried only if nothing else is wrong."`
}

func (s *server) getClusterHealth(ctx context.Context, c *operations.Cluster, _ *struct{}) (result checkedHealth, err error) {
	if result.Health, err = cluster.CheckHealth(ctx, c, cluster.AskBroker(c)); err != nil || !result.Healthy {
		return result, err
	}
	if reason := s.Stale(); reason != "" {
		result.Problems = []cluster.Problem{{What: reason, Advice: "ask another broker, and check this one's log and network"}}
	} else {
		status, err := c.Ikada.QuickStatus(ctx)
		if err != nil {
			return result, err
		}
		result.Problems, result.Warnings = s.Addresses.Run(ctx, status)
	}
	result.Healthy = len(result.Problems) == 0
	return result, nil
}

type trafficHistory struct {
	cluster.Traffic
	Warnings []string `json:"warnings"`
}

func trafficWithWarning(traffic cluster.Traffic, err error) (trafficHistory, error) {
	var warning error
	if len(traffic.Lacks) > 0 {
		warning = fmt.Errorf("the traffic of %s is unknown, and is left out", operations.BrokerNames(traffic.Lacks))
	}
	return trafficHistory{traffic, sentences(warning)}, err
}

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
