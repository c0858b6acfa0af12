package decide

import (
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
}

// AlterQuotasRequest is the request of AlterQuotas. No two changes may be for the same entity.
type AlterQuotasRequest struct {
	Changes      []QuotaChange `cbor:"1,keyasint"`
	ValidateOnly bool          `cbor:"2,keyasint,omitempty"`
}

// AlterQuotas changes client quotas (KIP-546), and returns an error, or nil, for each change.
func AlterQuotas(d *Draft, request AlterQuotasRequest) ([]*kafkaerr.Error, error) {
	if err := RequireLevel(d.image, version.LevelQuotas, "quotas"); err != nil {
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
		quota := old
		if change.Produce != nil {
			quota.Produce = *change.Produce
		}
		if change.Fetch != nil {
			quota.Fetch = *change.Fetch
		}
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
