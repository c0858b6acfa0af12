package api

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/broker/internal/quota"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// alterClientQuotas sets and removes client quotas (KIP-546).
func (h *securityHandler) alterClientQuotas(ctx context.Context, c *caller, request *kmsg.AlterClientQuotasRequest) *kmsg.AlterClientQuotasResponse {
	denied := c.authorize(opAlterConfigs, auth.Cluster)
	response := &kmsg.AlterClientQuotasResponse{Entries: make([]kmsg.AlterClientQuotasResponseEntry, len(request.Entries))}
	answer := func(entry int, err error) {
		response.Entries[entry].ErrorCode, response.Entries[entry].ErrorMessage = kafkaerr.Code(err), kafkaerr.Message(err)
	}
	requested, mentions := make([]decide.QuotaChange, len(request.Entries)), map[metadata.QuotaEntity]int{}
	for i, entry := range request.Entries {
		for _, part := range entry.Entity {
			response.Entries[i].Entity = append(response.Entries[i].Entity, kmsg.AlterClientQuotasResponseEntryEntity(part))
		}
		var badEntity error
		if requested[i].Entity, badEntity = quota.ReadEntity(entry.Entity); badEntity == nil {
			mentions[requested[i].Entity]++
		}
		answer(i, cmp.Or(denied, badEntity, readQuotaRates(entry.Ops, &requested[i])))
	}
	var changes []decide.QuotaChange
	var entries []int
	for i, change := range requested {
		switch {
		case response.Entries[i].ErrorCode != 0:
		case mentions[change.Entity] > 1:
			answer(i, kafkaerr.New(kerr.InvalidRequest, "the request names this entity more than once"))
		default:
			changes, entries = append(changes, change), append(entries, i)
		}
	}
	if len(changes) == 0 {
		return response
	}
	ctx, cancel := withTimeout(ctx, 0)
	defer cancel()
	itemErrors, failure := h.controller.AlterQuotas(ctx, changes, request.ValidateOnly)
	for i, entry := range entries {
		answer(entry, c.warnIfOverLimit(itemError(itemErrors, failure, i)))
	}
	return response
}

// readQuotaRates copies a request's operations into change.
func readQuotaRates(ops []kmsg.AlterClientQuotasRequestEntryOp, change *decide.QuotaChange) error {
	for _, op := range ops {
		if err := quota.AddOp(change, op); err != nil {
			return err
		}
	}
	return nil
}

// quotaFilter is the filter of a DescribeClientQuotas request, with at most one component for each entity
// type.
type quotaFilter struct {
	components map[string]kmsg.DescribeClientQuotasRequestComponent
	strict     bool
}

func (h *securityHandler) describeClientQuotas(_ context.Context, c *caller, request *kmsg.DescribeClientQuotasRequest) *kmsg.DescribeClientQuotasResponse {
	filter, invalid := readQuotaFilter(request)
	if err := cmp.Or(c.authorize(opDescribeConfigs, auth.Cluster), invalid); err != nil {
		return &kmsg.DescribeClientQuotasResponse{ErrorCode: kafkaerr.Code(err), ErrorMessage: kafkaerr.Message(err)}
	}
	response := &kmsg.DescribeClientQuotasResponse{Entries: []kmsg.DescribeClientQuotasResponseEntry{}}
	for limits := range h.image().Quotas() {
		if e := limits.Entity; filter.passes(admin.UserEntity, e.User) && filter.passes(admin.ClientEntity, e.Client) && filter.passes(admin.AddressEntity, e.Address) {
			response.Entries = append(response.Entries, quotaEntry(limits))
		}
	}
	return response
}

func readQuotaFilter(request *kmsg.DescribeClientQuotasRequest) (quotaFilter, error) {
	f := quotaFilter{map[string]kmsg.DescribeClientQuotasRequestComponent{}, request.Strict}
	for _, c := range request.Components {
		_, repeated := f.components[c.EntityType]
		switch {
		case c.EntityType == "" || repeated:
			return f, kafkaerr.New(kerr.InvalidRequest, "each part of a filter has an entity type of its own")
		case !slices.Contains([]string{admin.UserEntity, admin.ClientEntity, admin.AddressEntity}, c.EntityType):
			return f, kafkaerr.New(kerr.UnsupportedVersion, "there is no entity type %.100q", c.EntityType)
		case c.MatchType < kmsg.QuotasMatchTypeExact || c.MatchType > kmsg.QuotasMatchTypeAny:
			return f, kafkaerr.New(kerr.InvalidRequest, "there is no match type %d", c.MatchType)
		case (c.MatchType == kmsg.QuotasMatchTypeExact) != (c.Match != nil):
			return f, kafkaerr.New(kerr.InvalidRequest, "an exact match has a name, and the other match types have none")
		}
		f.components[c.EntityType] = c
	}
	if _, byAddress := f.components[admin.AddressEntity]; byAddress && len(f.components) > 1 {
		return f, kafkaerr.New(kerr.InvalidRequest, "a filter by ip has no other part")
	}
	return f, nil
}

// passes reports whether one part of a quota's entity matches the filter.
func (f quotaFilter) passes(entityType string, selector metadata.QuotaSelector) bool {
	switch c, requested := f.components[entityType]; {
	case !requested:
		return !f.strict || selector.Scope == metadata.ScopeAll
	case c.MatchType == kmsg.QuotasMatchTypeAny:
		return selector.Scope != metadata.ScopeAll
	default:
		return selector == quota.SelectorOf(entityType, c.Match)
	}
}

func quotaEntry(limits *metadata.Quota) (entry kmsg.DescribeClientQuotasResponseEntry) {
	addEntity := func(entityType string, selector metadata.QuotaSelector) {
		part := kmsg.DescribeClientQuotasResponseEntryEntity{Type: entityType}
		if selector.Scope == metadata.ScopeNamed {
			part.Name = &selector.Name
		}
		if selector.Scope != metadata.ScopeAll {
			entry.Entity = append(entry.Entity, part)
		}
	}
	addValue := func(key string, rate float64) {
		if rate > 0 {
			entry.Values = append(entry.Values, kmsg.DescribeClientQuotasResponseEntryValue{Key: key, Value: rate})
		}
	}
	addEntity(admin.UserEntity, limits.Entity.User)
	addEntity(admin.ClientEntity, limits.Entity.Client)
	addEntity(admin.AddressEntity, limits.Entity.Address)
	addValue(admin.ProduceRate, float64(limits.Produce))
	addValue(admin.FetchRate, float64(limits.Fetch))
	addValue(admin.RequestPercentage, limits.Request)
	addValue(admin.MutationRate, limits.Mutation)
	addValue(admin.ConnectionRate, float64(limits.Connection))
	return entry
}
