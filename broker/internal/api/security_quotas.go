package api

import (
	"cmp"
	"context"
	"math"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// addressEntity is Kafka's entity type for quotas by IP address. Ikada has no such quotas, but tools ask for
// them, and get an empty list.
const addressEntity = "ip"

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
		if requested[i].Entity, badEntity = readQuotaEntity(entry.Entity); badEntity == nil {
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

// selectorOf converts an entity's name, for which null means the default entity.
func selectorOf(name *string) metadata.QuotaSelector {
	if name == nil {
		return metadata.QuotaSelector{Scope: metadata.ScopeDefault}
	}
	return metadata.QuotaSelector{Scope: metadata.ScopeNamed, Name: *name}
}

func readQuotaEntity(parts []kmsg.AlterClientQuotasRequestEntryEntity) (entity metadata.QuotaEntity, err error) {
	if len(parts) == 0 {
		return entity, kafkaerr.New(kerr.InvalidRequest, "a quota is for a user, a client ID or both")
	}
	selectors := map[string]*metadata.QuotaSelector{admin.UserEntity: &entity.User, admin.ClientEntity: &entity.Client}
	for _, part := range parts {
		switch selector := selectors[part.Type]; {
		case selector == nil:
			return entity, kafkaerr.New(kerr.InvalidRequest, "Ikada has quotas by %s and by %s, and none by %.100q", admin.UserEntity, admin.ClientEntity, part.Type)
		case selector.Scope != metadata.ScopeAll:
			return entity, kafkaerr.New(kerr.InvalidRequest, "the entity has more than one %s", part.Type)
		case part.Name != nil && (*part.Name == "" || len(*part.Name) > auth.MaxNameBytes):
			return entity, kafkaerr.New(kerr.InvalidRequest, "the %s of a quota has 1 to %d bytes", part.Type, auth.MaxNameBytes)
		default:
			*selector = selectorOf(part.Name)
		}
	}
	return entity, nil
}

// readQuotaRates copies a request's operations into change. A removal becomes the rate 0.
func readQuotaRates(ops []kmsg.AlterClientQuotasRequestEntryOp, change *decide.QuotaChange) error {
	rates := map[string]**int64{admin.ProduceRate: &change.Produce, admin.FetchRate: &change.Fetch}
	for _, op := range ops {
		switch rate := rates[op.Key]; {
		case rate == nil:
			return kafkaerr.New(kerr.InvalidRequest, "Ikada has the quotas %s and %s, and no %.100q", admin.ProduceRate, admin.FetchRate, op.Key)
		case *rate != nil:
			return kafkaerr.New(kerr.InvalidRequest, "the request changes this entity's %s more than once", op.Key)
		case op.Remove:
			*rate = new(int64)
		case op.Value < 1 || op.Value > math.MaxInt64 || op.Value != math.Trunc(op.Value):
			return kafkaerr.New(kerr.InvalidRequest, "%s is %v, and must be a whole number of bytes per second from 1 up", op.Key, op.Value)
		case op.Value == math.MaxInt64: // As a float, the largest int64 is rounded up and would overflow.
			*rate = new(int64(math.MaxInt64))
		default:
			*rate = new(int64(op.Value))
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
	for quota := range h.image().Quotas() {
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

// passes reports whether one part of a quota's entity matches the filter.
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
