package metadata

import (
	"cmp"
	"iter"
)

// QuotaScope says which users, or which client IDs, a quota is for.
type QuotaScope uint8

const (
	// ScopeAll means that the entity does not mention users, or client IDs. They all share one quota bucket.
	ScopeAll QuotaScope = 0
	// ScopeDefault is Kafka's <default>: each user, or client ID, gets a quota bucket of its own.
	ScopeDefault QuotaScope = 1
	// ScopeNamed is one user, or one client ID.
	ScopeNamed QuotaScope = 2
)

// QuotaSelector selects users or client IDs. Name is empty unless Scope is ScopeNamed.
type QuotaSelector struct {
	Scope QuotaScope `cbor:"1,keyasint,omitempty"`
	Name  string     `cbor:"2,keyasint,omitempty"`
}

func (s QuotaSelector) compare(other QuotaSelector) int {
	return cmp.Or(cmp.Compare(s.Scope, other.Scope), cmp.Compare(s.Name, other.Name))
}

// QuotaEntity says who a quota applies to (KIP-55). At most one of its selectors has ScopeAll.
type QuotaEntity struct {
	User   QuotaSelector `cbor:"1,keyasint"`
	Client QuotaSelector `cbor:"2,keyasint"`
}

func (e QuotaEntity) compare(other QuotaEntity) int {
	return cmp.Or(e.User.compare(other.User), e.Client.compare(other.Client))
}

// Quota holds an entity's limits, in bytes per second on each broker. A limit of 0 is not set.
type Quota struct {
	Entity  QuotaEntity `cbor:"1,keyasint"`
	Produce int64       `cbor:"2,keyasint,omitempty"`
	Fetch   int64       `cbor:"3,keyasint,omitempty"`
}

// Quota finds the limits of exactly this entity.
func (m *Image) Quota(entity QuotaEntity) *Quota { return m.quotas.get(entity) }

// Quotas lists the quotas by user, and then by client ID.
func (m *Image) Quotas() iter.Seq[*Quota] { return m.quotas.values() }

// QuotaCount counts the entities that have a limit.
func (m *Image) QuotaCount() int { return m.quotas.len() }

func (m *Image) applyQuota(quota *Quota) {
	if *quota == (Quota{Entity: quota.Entity}) {
		m.quotas.remove(quota.Entity)
	} else {
		m.quotas.set(quota.Entity, quota)
	}
}
