package metadata

import (
	"cmp"
	"iter"
)

// QuotaScope says which users, or which client IDs, a quota is for.
type QuotaScope uint8

const (
	// ScopeAll is all of them, under one allowance.
	ScopeAll QuotaScope = 0
	// ScopeDefault is the default: an allowance apiece.
	ScopeDefault QuotaScope = 1
	// ScopeNamed is one of them.
	ScopeNamed QuotaScope = 2
)

// QuotaSelector picks users or client IDs. Name is empty unless Scope is Named.
type QuotaSelector struct {
	Scope QuotaScope `cbor:"1,keyasint,omitempty"`
	Name  string     `cbor:"2,keyasint,omitempty"`
}

func (s QuotaSelector) compare(other QuotaSelector) int {
	return cmp.Or(cmp.Compare(s.Scope, other.Scope), cmp.Compare(s.Name, other.Name))
}

// QuotaEntity is whom a quota is for. Its selectors are never both Together.
type QuotaEntity struct {
	User   QuotaSelector `cbor:"1,keyasint"`
	Client QuotaSelector `cbor:"2,keyasint"`
}

func (e QuotaEntity) compare(other QuotaEntity) int {
	return cmp.Or(e.User.compare(other.User), e.Client.compare(other.Client))
}

// Quota is an entity's limits, in bytes per second on each broker. 0 is a limit that is not set.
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
func (m *Image) QuotaCount() int { return m.quotas.tree.Len() }

func (m *Image) applyQuota(quota *Quota) {
	if *quota == (Quota{Entity: quota.Entity}) {
		m.quotas.remove(quota.Entity)
	} else {
		m.quotas.set(quota.Entity, quota)
	}
}
