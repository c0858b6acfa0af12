package httpapi

import (
	"context"
	"net/http"

	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/operations/cluster"
)

const brokersTag = "Brokers"

// BrokerPath is the start of a request about one broker. It is exported so that huma sees it when it is embedded.
type BrokerPath struct {
	Broker int32 `path:"broker" minimum:"0"`
}

func (s *server) addBrokerRoutes() {
	handle(s, route{
		method: http.MethodGet, path: "/brokers", id: "listBrokers", tag: brokersTag, summary: "List the brokers",
		description: "It filters by address and rack, and sorts by id, rack, state, replica_count, leader_count and bytes.",
	}, listBrokers)
	handle(s, route{method: http.MethodGet, path: "/brokers/{broker}", id: "getBroker", tag: brokersTag, summary: "Show a broker, its listeners and its log directories"}, getBroker)
	handle(s, route{method: http.MethodGet, path: "/brokers/{broker}/traffic", id: "getBrokerTraffic", tag: brokersTag, summary: "Show a broker's traffic"},
		func(ctx context.Context, c *operations.Cluster, in *BrokerPath) (trafficHistory, error) {
			return trafficWithWarning(cluster.BrokerTraffic(ctx, c, in.Broker))
		})
	handle(s, route{
		method: http.MethodGet, path: "/brokers/{broker}/settings", id: "listBrokerSettings", tag: brokersTag, summary: "List the settings of a running broker",
		description: "It sorts by name and source.",
	}, listBrokerSettings)
	handle(s, route{
		method: http.MethodPost, path: "/brokers/{broker}/decommission/preview", id: "previewDecommission", tag: brokersTag, preview: true,
		summary: "Show what decommissioning a broker would move",
	}, func(ctx context.Context, c *operations.Cluster, in *BrokerPath) (decommissionPlan, error) {
		plan, warnings, err := cluster.PlanDecommission(ctx, c, in.Broker)
		return decommissionPlan{plan, sentences(warnings...)}, err
	})
	handleRaw(s, route{
		method: http.MethodPut, path: "/brokers/{broker}/decommission", id: "decommissionBroker", tag: brokersTag, summary: "Drain a broker and remove it",
		description: "It returns once the broker is marked as draining. The cluster then moves its replicas and its vote, and removes it, and its process " +
			"exits. A repeat sets a new throttle.",
	}, decommissionBroker)
	handle(s, route{
		method: http.MethodDelete, path: "/brokers/{broker}/decommission", id: "cancelDecommission", tag: brokersTag, summary: "Stop draining a broker",
		description: "Replicas that have already moved do not move back.",
	}, func(ctx context.Context, c *operations.Cluster, in *BrokerPath) (cluster.Broker, error) {
		return cluster.CancelDecommission(ctx, c, in.Broker)
	})
	handle(s, route{
		method: http.MethodDelete, path: "/brokers/{broker}", id: "removeBroker", tag: brokersTag, summary: "Remove a dead broker, and replace its replicas",
		description: "The broker cannot rejoin with its old data. If it may hold records that no other has, the status is 409 unless accept_loss is set.",
	}, removeBroker)
}

var brokerOrders = orders[cluster.Broker]{
	"id":            by(func(b cluster.Broker) int32 { return b.ID }),
	"rack":          by(func(b cluster.Broker) string { return b.Rack }),
	"state":         by(func(b cluster.Broker) string { return b.State }),
	"replica_count": by(func(b cluster.Broker) int { return b.Replicas }),
	"leader_count":  by(func(b cluster.Broker) int { return b.Leaders }),
	"bytes":         byKnown(func(b cluster.Broker) *int64 { return b.Bytes }),
}

func listBrokers(ctx context.Context, c *operations.Cluster, in *ListQuery) (list[cluster.Broker], error) {
	status, warning, err := cluster.Describe(ctx, c)
	if err != nil {
		return list[cluster.Broker]{}, err
	}
	return listOf(*in, status.Brokers, func(b cluster.Broker) string { return b.Address + " " + b.Rack }, brokerOrders, warning)
}

type brokerDetails struct {
	cluster.BrokerDetails
	Warnings []string `json:"warnings"`
}

func getBroker(ctx context.Context, c *operations.Cluster, in *BrokerPath) (brokerDetails, error) {
	details, warning, err := cluster.DescribeBroker(ctx, c, in.Broker)
	return brokerDetails{details, sentences(warning)}, err
}

var brokerSettingOrders = orders[cluster.BrokerSetting]{
	"name":   by(func(s cluster.BrokerSetting) string { return s.Name }),
	"source": by(cluster.BrokerSetting.Precedence),
}

func listBrokerSettings(ctx context.Context, c *operations.Cluster, in *struct {
	BrokerPath
	ListQuery
},
) (list[cluster.BrokerSetting], error) {
	all, err := cluster.BrokerSettings(ctx, c, in.Broker)
	if err != nil {
		return list[cluster.BrokerSetting]{}, err
	}
	return listOf(in.ListQuery, all, func(s cluster.BrokerSetting) string { return s.Name }, brokerSettingOrders)
}

type decommissionPlan struct {
	cluster.Plan
	Warnings []string `json:"warnings"`
}

type decommissionRequest struct {
	BrokerPath
	Body Throttled
}

func decommissionBroker(ctx context.Context, c *operations.Cluster, in *decommissionRequest) (*struct{}, error) {
	throttle, err := in.Body.Throttle.orDefault()
	if err != nil {
		return nil, err
	}
	return &struct{}{}, cluster.Decommission(ctx, c, in.Broker, throttle)
}

type brokerRemoval struct {
	BrokerPath
	Throttle   string `query:"throttle" doc:"The rate at which each broker may send, and receive, the copies, such as 200 MiB or none. Without it, it is 50 MiB a second."`
	AcceptLoss bool   `query:"accept_loss" doc:"Goes ahead even if acknowledged records are lost with the broker."`
}

func removeBroker(ctx context.Context, c *operations.Cluster, in *brokerRemoval) (affectedMoves, error) {
	throttle, err := rate(in.Throttle).orDefault()
	if err != nil {
		return affectedMoves{}, err
	}
	moves, err := cluster.Remove(ctx, c, in.Broker, throttle, in.AcceptLoss)
	return affectedMoves{Moves: moves}, err
}
