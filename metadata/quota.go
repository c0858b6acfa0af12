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

// QuotaSelector selects users, client IDs or addresses. Name is empty unless Scope is ScopeNamed.
type QuotaSelector struct {
	Scope QuotaScope `cbor:"1,keyasint,omitempty"`
	Name  string     `cbor:"2,keyasint,omitempty"`
}

func (s QuotaSelector) compare(other QuotaSelector) int {
	return cmp.Or(cmp.Compare(s.Scope, other.Scope), cmp.Compare(s.Name, other.Name))
}

// QuotaEntity says who a quota applies to: a user, a client ID or both (KIP-55), or else an address (KIP-612).
type QuotaEntity struct {
	User   QuotaSelector `cbor:"1,keyasint"`
	Client QuotaSelector `cbor:"2,keyasint"`
	// Address has its name in the form of netip.Addr.String.
	Address QuotaSelector `cbor:"3,keyasint,omitempty"`
}

func (e QuotaEntity) compare(other QuotaEntity) int {
	return cmp.Or(e.Address.compare(other.Address), e.User.compare(other.User), e.Client.compare(other.Client))
}

// Quota holds an entity's limits on each broker. A limit of 0 is not set.
type Quota struct {
	Entity QuotaEntity `cbor:"1,keyasint"`
	// Produce and Fetch are in bytes per second.
	Produce int64 `cbor:"2,keyasint,omitempty"`
	Fetch   int64 `cbor:"3,keyasint,omitempty"`
	// Request is the time spent on requests, as a percentage of one core (KIP-124).
	Request float64 `cbor:"4,keyasint,omitempty"`
	// Mutation is the partitions that are created or deleted per second (KIP-599).
	Mutation float64 `cbor:"5,keyasint,omitempty"`
	// Connection is the new connections per second. It is the only limit of an address.
	Connection int64 `cbor:"6,keyasint,omitempty"`
}

// Quota finds the limits of exactly this entity.
func (m *Image) Quota(entity QuotaEntity) *Quota { return m.quotas.get(entity) }

// Quotas lists the quotas by user and then by client ID, and after those the quotas of addresses.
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
