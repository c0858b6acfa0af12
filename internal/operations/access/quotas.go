package access

import (
	"context"
	"errors"
	"fmt"
	"math"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/operations"
)

// Quota limits what an entity may take of each broker. Names and limits that are not set are nil.
type Quota struct {
	User            *string  `json:"user"`
	DefaultUser     bool     `json:"default_user"`
	ClientID        *string  `json:"client_id"`
	DefaultClientID bool     `json:"default_client_id"`
	Produce         *int64   `json:"produce_bytes_per_second" doc:"Null for no limit, as with the other limits."`
	Fetch           *int64   `json:"fetch_bytes_per_second"`
	Request         *float64 `json:"request_percentage"`
	Mutations       *float64 `json:"mutations_per_second"`
	IP              *string  `json:"ip"`
	DefaultIP       bool     `json:"default_ip"`
	Connections     *float64 `json:"connections_per_second"`
}

func quotaOf(entry kmsg.DescribeClientQuotasResponseEntry) (q Quota) {
	for _, part := range entry.Entity {
		switch part.Type {
		case admin.UserEntity:
			q.User, q.DefaultUser = part.Name, part.Name == nil
		case admin.ClientEntity:
			q.ClientID, q.DefaultClientID = part.Name, part.Name == nil
		case admin.AddressEntity:
			q.IP, q.DefaultIP = part.Name, part.Name == nil
		}
	}
	for _, value := range entry.Values {
		rate := int64(math.MaxInt64)
		if value.Value < math.MaxInt64 {
			rate = int64(value.Value)
		}
		switch value.Key {
		case admin.ProduceRate:
			q.Produce = &rate
		case admin.FetchRate:
			q.Fetch = &rate
		case admin.RequestPercentage:
			q.Request = &value.Value
		case admin.MutationRate:
			q.Mutations = &value.Value
		case admin.ConnectionRate:
			q.Connections = &value.Value
		}
	}
	return q
}

// Quotas lists the quotas that include an entity, or all for nil.
func Quotas(ctx context.Context, c *operations.Cluster, e Entity) ([]Quota, error) {
	entries, err := e.describe(ctx, c, false)
	if err != nil {
		return nil, fmt.Errorf("cannot list the quotas: %w", err)
	}
	quotas := []Quota{}
	for _, entry := range entries {
		quotas = append(quotas, quotaOf(entry))
	}
	return quotas, nil
}

// SetQuota makes a change, and returns the entity's quota afterwards.
func SetQuota(ctx context.Context, c *operations.Cluster, change QuotaChange) (Quota, error) {
	if err := change.send(ctx, c); err != nil {
		return Quota{}, fmt.Errorf("cannot set the quota: %w", err)
	}
	entries, err := change.entity.describe(ctx, c, true)
	if err != nil {
		return Quota{}, fmt.Errorf("the quota is set, but cannot be shown: %w", err)
	}
	if len(entries) > 0 {
		return quotaOf(entries[0]), nil
	}
	var unlimited kmsg.DescribeClientQuotasResponseEntry
	for _, part := range change.entity {
		unlimited.Entity = append(unlimited.Entity, kmsg.DescribeClientQuotasResponseEntryEntity(part))
	}
	return quotaOf(unlimited), nil
}

// DeleteQuota removes every limit of exactly this entity, and returns what they were.
func DeleteQuota(ctx context.Context, c *operations.Cluster, e Entity) (Quota, error) {
	entries, err := e.describe(ctx, c, true)
	if err == nil && len(entries) == 0 {
		err = operations.NotFound("there is none for exactly that; see 'ikada quota list'")
	}
	if err == nil {
		removal := QuotaChange{entity: e}
		for _, value := range entries[0].Values {
			removal.ops = append(removal.ops, kmsg.AlterClientQuotasRequestEntryOp{Key: value.Key, Remove: true})
		}
		err = removal.send(ctx, c)
	}
	if err != nil {
		return Quota{}, fmt.Errorf("cannot delete the quota: %w", err)
	}
	return quotaOf(entries[0]), nil
}

// describe finds the entity's own quota if exactly is set, and otherwise all that include it.
func (e Entity) describe(ctx context.Context, c *operations.Cluster, exactly bool) ([]kmsg.DescribeClientQuotasResponseEntry, error) {
	request := &kmsg.DescribeClientQuotasRequest{Strict: exactly}
	for _, part := range e {
		component := kmsg.DescribeClientQuotasRequestComponent{EntityType: part.Type, MatchType: kmsg.QuotasMatchTypeExact, Match: part.Name}
		if part.Name == nil {
			component.MatchType = kmsg.QuotasMatchTypeDefault
		}
		request.Components = append(request.Components, component)
	}
	response, err := request.RequestWith(ctx, c.AnyBroker)
	if err != nil {
		return nil, err
	}
	return response.Entries, operations.ResponseError(response.ErrorCode, response.ErrorMessage)
}

func (change QuotaChange) send(ctx context.Context, c *operations.Cluster) error {
	request := &kmsg.AlterClientQuotasRequest{Entries: []kmsg.AlterClientQuotasRequestEntry{{Entity: change.entity, Ops: change.ops}}}
	response, err := request.RequestWith(ctx, c.AnyBroker)
	if err != nil {
		return err
	}
	for _, entry := range response.Entries {
		err = errors.Join(err, operations.ResponseError(entry.ErrorCode, entry.ErrorMessage))
	}
	return err
}
