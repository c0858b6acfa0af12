package api

import (
	"cmp"
	"context"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// quotaFilter has at most one component of each entity type.
type quotaFilter struct {
	components map[string]kmsg.DescribeClientQuotasRequestComponent
	strict     bool
}

func (s *connection) describeClientQuotas(_ context.Context, request *kmsg.DescribeClientQuotasRequest) *kmsg.DescribeClientQuotasResponse {
	filter, invalid := readQuotaFilter(request)
	if err := cmp.Or(s.authorize(opDescribeConfigs, auth.Cluster), invalid); err != nil {
		return &kmsg.DescribeClientQuotasResponse{ErrorCode: kafkaerr.Code(err), ErrorMessage: kafkaerr.Message(err)}
	}
	response := &kmsg.DescribeClientQuotasResponse{Entries: []kmsg.DescribeClientQuotasResponseEntry{}}
	for quota := range s.Node.Image().Quotas() {
		if e := quota.Entity; filter.passes(admin.UserEntity, e.User) && filter.passes(admin.ClientEntity, e.Client) && filter.passes(addressEntity, metadata.QuotaSelector{}) {
			response.Entries = append(response.Entries, quotaEntry(quota))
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
		case !slices.Contains([]string{admin.UserEntity, admin.ClientEntity, addressEntity}, c.EntityType):
			return f, kafkaerr.New(kerr.UnsupportedVersion, "there is no entity type %.100q", c.EntityType)
		case c.MatchType < kmsg.QuotasMatchTypeExact || c.MatchType > kmsg.QuotasMatchTypeAny:
			return f, kafkaerr.New(kerr.InvalidRequest, "there is no match type %d", c.MatchType)
		case (c.MatchType == kmsg.QuotasMatchTypeExact) != (c.Match != nil):
			return f, kafkaerr.New(kerr.InvalidRequest, "an exact match has a name, and the other match types have none")
		}
		f.components[c.EntityType] = c
	}
	if _, byAddress := f.components[addressEntity]; byAddress && len(f.components) > 1 {
		return f, kafkaerr.New(kerr.InvalidRequest, "a filter by ip has no other part")
	}
	return f, nil
}

func (f quotaFilter) passes(entityType string, selector metadata.QuotaSelector) bool {
	switch c, requested := f.components[entityType]; {
	case !requested:
		return !f.strict || selector.Scope == metadata.ScopeAll
	case c.MatchType == kmsg.QuotasMatchTypeAny:
		return selector.Scope != metadata.ScopeAll
	default:
		return selector == selectorOf(c.Match)
	}
}

func quotaEntry(quota *metadata.Quota) (entry kmsg.DescribeClientQuotasResponseEntry) {
	addEntity := func(entityType string, selector metadata.QuotaSelector) {
		part := kmsg.DescribeClientQuotasResponseEntryEntity{Type: entityType}
		if selector.Scope == metadata.ScopeNamed {
			part.Name = &selector.Name
		}
		if selector.Scope != metadata.ScopeAll {
			entry.Entity = append(entry.Entity, part)
		}
	}
	addValue := func(key string, rate int64) {
		if rate > 0 {
			entry.Values = append(entry.Values, kmsg.DescribeClientQuotasResponseEntryValue{Key: key, Value: float64(rate)})
		}
	}
	addEntity(admin.UserEntity, quota.Entity.User)
	addEntity(admin.ClientEntity, quota.Entity.Client)
	addValue(admin.ProduceRate, quota.Produce)
	addValue(admin.FetchRate, quota.Fetch)
	return entry
}
