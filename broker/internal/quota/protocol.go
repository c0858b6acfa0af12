package quota

import (
	"math"
	"net/netip"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// SelectorOf converts the name in one part of an entity, for which null means the default entity. It
// gives all spellings of an address the same form.
func SelectorOf(entityType string, name *string) metadata.QuotaSelector {
	if name == nil {
		return metadata.QuotaSelector{Scope: metadata.ScopeDefault}
	}
	if address, err := netip.ParseAddr(*name); err == nil && entityType == admin.AddressEntity {
		return metadata.QuotaSelector{Scope: metadata.ScopeNamed, Name: address.Unmap().WithZone("").String()}
	}
	return metadata.QuotaSelector{Scope: metadata.ScopeNamed, Name: *name}
}

// ReadEntity checks and converts an entity of Kafka's protocol.
func ReadEntity(parts []kmsg.AlterClientQuotasRequestEntryEntity) (entity metadata.QuotaEntity, err error) {
	if len(parts) == 0 {
		return entity, kafkaerr.New(kerr.InvalidRequest, "a quota is for a user, a client ID, both, or an address")
	}
	selectors := map[string]*metadata.QuotaSelector{admin.UserEntity: &entity.User, admin.ClientEntity: &entity.Client, admin.AddressEntity: &entity.Address}
	for _, part := range parts {
		switch selector := selectors[part.Type]; {
		case selector == nil:
			return entity, kafkaerr.New(kerr.InvalidRequest, "there are quotas by user, client-id and ip, and none by %.100q", part.Type)
		case selector.Scope != metadata.ScopeAll:
			return entity, kafkaerr.New(kerr.InvalidRequest, "the entity has more than one %s", part.Type)
		case part.Type == admin.AddressEntity && len(parts) > 1:
			return entity, kafkaerr.New(kerr.InvalidRequest, "a quota by ip has no user or client ID")
		case part.Name != nil && (*part.Name == "" || len(*part.Name) > auth.MaxNameBytes):
			return entity, kafkaerr.New(kerr.InvalidRequest, "the %s of a quota has 1 to %d bytes", part.Type, auth.MaxNameBytes)
		default:
			*selector = SelectorOf(part.Type, part.Name)
		}
	}
	if _, err := netip.ParseAddr(entity.Address.Name); err != nil && entity.Address.Scope == metadata.ScopeNamed {
		return entity, kafkaerr.New(kerr.InvalidRequest, "%.100q is not one IP address; a quota takes no host name, port or range", entity.Address.Name)
	}
	return entity, nil
}

// AddOp checks an operation of Kafka's protocol and adds it to a change, whose entity must be set.
func AddOp(c *decide.QuotaChange, op kmsg.AlterClientQuotasRequestEntryOp) error {
	if c.Entity.Address.Scope != metadata.ScopeAll {
		if op.Key != admin.ConnectionRate {
			return kafkaerr.New(kerr.InvalidRequest, "an address has the quota %s, and no %.100q", admin.ConnectionRate, op.Key)
		}
		return setWholeLimit(&c.Connection, op, math.MaxInt32)
	}
	switch op.Key {
	case admin.ProduceRate:
		return setWholeLimit(&c.Produce, op, math.MaxInt64)
	case admin.FetchRate:
		return setWholeLimit(&c.Fetch, op, math.MaxInt64)
	case admin.RequestPercentage:
		return setLimit(&c.Request, op, op.Value)
	case admin.MutationRate:
		return setLimit(&c.Mutation, op, op.Value)
	}
	return kafkaerr.New(kerr.InvalidRequest, "users and client IDs have the quotas %s, %s, %s and %s, and no %.100q",
		admin.ProduceRate, admin.FetchRate, admin.RequestPercentage, admin.MutationRate, op.Key)
}

func setWholeLimit(limit **int64, op kmsg.AlterClientQuotasRequestEntryOp, most int64) error {
	switch {
	case op.Remove:
	case op.Value < 1 || op.Value > float64(most) || op.Value != math.Trunc(op.Value):
		return kafkaerr.New(kerr.InvalidRequest, "%s is %v, and must be a whole number from 1 to %d", op.Key, op.Value, most)
	case op.Value < float64(most): // As a float, the largest int64 is rounded up and would overflow.
		return setLimit(limit, op, int64(op.Value))
	}
	return setLimit(limit, op, most)
}

// setLimit sets a limit to the operation's converted value, or to 0 for a removal.
func setLimit[Number int64 | float64](limit **Number, op kmsg.AlterClientQuotasRequestEntryOp, value Number) error {
	switch {
	case *limit != nil:
		return kafkaerr.New(kerr.InvalidRequest, "the request changes this entity's %s more than once", op.Key)
	case op.Remove:
		*limit = new(Number)
	case op.Value <= 0 || math.IsNaN(op.Value) || math.IsInf(op.Value, 0):
		return kafkaerr.New(kerr.InvalidRequest, "%s is %v, and must be a finite number above 0", op.Key, op.Value)
	default:
		*limit = &value
	}
	return nil
}
