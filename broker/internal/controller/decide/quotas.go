package decide

import (
	"cmp"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
)

// maxQuotas limits the number of entities with a quota, since every broker keeps them all in memory.
const maxQuotas = 100_000

// QuotaChange changes one entity's limits. A nil limit stays as it is, and a limit of 0 is removed.
type QuotaChange struct {
	Entity  metadata.QuotaEntity `cbor:"1,keyasint"`
	Produce *int64               `cbor:"2,keyasint"`
	Fetch   *int64               `cbor:"3,keyasint"`

	Request    *float64 `cbor:"4,keyasint,omitzero"`
	Mutation   *float64 `cbor:"5,keyasint,omitzero"`
	Connection *int64   `cbor:"6,keyasint,omitzero"`
}

// changeTo returns the change that leaves an entity with exactly these limits.
func changeTo(quota metadata.Quota) QuotaChange {
	return QuotaChange{quota.Entity, &quota.Produce, &quota.Fetch, &quota.Request, &quota.Mutation, &quota.Connection}
}

// Applied returns the quota with the change made.
func (c QuotaChange) Applied(quota metadata.Quota) metadata.Quota {
	return metadata.Quota{
		Entity: c.Entity, Produce: *cmp.Or(c.Produce, &quota.Produce), Fetch: *cmp.Or(c.Fetch, &quota.Fetch),
		Request: *cmp.Or(c.Request, &quota.Request), Mutation: *cmp.Or(c.Mutation, &quota.Mutation), Connection: *cmp.Or(c.Connection, &quota.Connection),
	}
}

// QuotaLevel returns the cluster level that the changes need, and the name of the feature that needs it.
func QuotaLevel(changes []QuotaChange) (level int32, feature string) {
	for _, change := range changes {
		if set := change.Applied(metadata.Quota{}); set.Request != 0 || set.Mutation != 0 || set.Entity.Address.Scope != metadata.ScopeAll {
			return version.LevelMoreQuotas, "quotas on requests, mutations and connections"
		}
	}
	return version.LevelQuotas, "quotas"
}

// AlterQuotasRequest is the request of AlterQuotas. No two changes may be for the same entity.
type AlterQuotasRequest struct {
	Changes      []QuotaChange `cbor:"1,keyasint"`
	ValidateOnly bool          `cbor:"2,keyasint,omitempty"`
}

// AlterQuotas changes client quotas (KIP-546), and returns an error, or nil, for each change.
func AlterQuotas(d *Draft, request AlterQuotasRequest) ([]*kafkaerr.Error, error) {
	level, feature := QuotaLevel(request.Changes)
	if err := RequireLevel(d.image, level, feature); err != nil {
		return nil, err
	}
	refusals, count := make([]*kafkaerr.Error, len(request.Changes)), d.image.QuotaCount()
	var records []metadata.Record
	for i, change := range request.Changes {
		unset := metadata.Quota{Entity: change.Entity}
		old := unset
		if present := d.image.Quota(change.Entity); present != nil {
			old = *present
		}
		quota := change.Applied(old)
		switch {
		case quota == old:
			continue
		case quota == unset:
			count--
		case old == unset && count >= maxQuotas:
			refusals[i] = kafkaerr.New(kerr.PolicyViolation, "the cluster has its limit of %d quotas", maxQuotas)
			continue
		case old == unset:
			count++
		}
		records = append(records, metadata.Record{Quota: &quota})
	}
	if !request.ValidateOnly {
		d.write(records...)
	}
	return refusals, nil
}
