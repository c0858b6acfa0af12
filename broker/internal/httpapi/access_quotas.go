package httpapi

import (
	"cmp"
	"context"
	"net/http"

	"github.com/ikada-io/ikada/internal/operations"
	"github.com/ikada-io/ikada/internal/operations/access"
)

func (s *server) addQuotaRoutes() {
	handle(s, route{method: http.MethodGet, path: "/quotas", id: "listQuotas", tag: accessTag, summary: "List quotas"}, listQuotas)
	handle(s, route{
		method: http.MethodPatch, path: "/quotas", id: "setQuota", tag: accessTag, summary: "Set or change a quota",
		description: `It limits a user, a client ID, one user's client ID, or an address, on each broker. A limit that is left out stays as it is, and "none" removes it.`,
	}, setQuota)
	handle(s, route{method: http.MethodDelete, path: "/quotas", id: "deleteQuota", tag: accessTag, summary: "Delete the quota of exactly this user, client ID, pair or address"}, deleteQuota)
}

type describedQuota struct {
	access.Quota
	Human access.Limits `json:"human" doc:"The limits that are set, in human units. They can be sent back as they are."`
}

func describeQuota(q access.Quota) describedQuota { return describedQuota{q, q.Limits()} }

// whose returns the names of a quota's entity, for filtering and sorting.
func (q describedQuota) whose() string {
	none := new("")
	return *cmp.Or(q.User, none) + "\x00" + *cmp.Or(q.ClientID, none) + "\x00" + *cmp.Or(q.IP, none)
}

var quotaOrders = orders[describedQuota]{
	"name":                     by(describedQuota.whose),
	"produce_bytes_per_second": byKnown(func(q describedQuota) *int64 { return q.Produce }),
	"fetch_bytes_per_second":   byKnown(func(q describedQuota) *int64 { return q.Fetch }),
	"request_percentage":       byKnown(func(q describedQuota) *float64 { return q.Request }),
	"mutations_per_second":     byKnown(func(q describedQuota) *float64 { return q.Mutations }),
	"connections_per_second":   byKnown(func(q describedQuota) *float64 { return q.Connections }),
}

func listQuotas(ctx context.Context, c *operations.Cluster, in *ListQuery) (list[describedQuota], error) {
	quotas, err := access.Quotas(ctx, c, nil)
	if err != nil {
		return list[describedQuota]{}, err
	}
	return listOf(*in, mapped(quotas, describeQuota), describedQuota.whose, quotaOrders)
}

type quotaChange struct {
	access.EntityNames
	access.Limits
}

func setQuota(ctx context.Context, c *operations.Cluster, in *struct{ Body quotaChange }) (describedQuota, error) {
	entity, err := in.Body.RequireEntity(access.AsJSON)
	if err != nil {
		return describedQuota{}, err
	}
	change, err := in.Body.Change(entity, access.AsJSON)
	if err != nil {
		return describedQuota{}, err
	}
	quota, err := access.SetQuota(ctx, c, change)
	return describeQuota(quota), err
}

func deleteQuota(ctx context.Context, c *operations.Cluster, in *access.EntityNames) (describedQuota, error) {
	entity, err := in.RequireEntity(access.AsJSON)
	if err != nil {
		return describedQuota{}, err
	}
	quota, err := access.DeleteQuota(ctx, c, entity)
	return describeQuota(quota), err
}
