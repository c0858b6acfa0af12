package httpapi

import (
	"context"
	"fmt"
	"net/http"

	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/operations/cluster"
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
