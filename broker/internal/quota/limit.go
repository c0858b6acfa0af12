// Package quota slows down the clients that take more than their share of a broker.
//
// Find returns the Limit that an operator has set for a client (KIP-13, KIP-55, KIP-124, KIP-599), and
// FindForAddress the one for an address (KIP-612). A Manager keeps a token bucket for each set of clients that
// share a limit, and says how long a client that exceeds it is throttled. A Reservation makes that fair among
// consumers. The limits in builtin.go and logins.go hold without any quota, but only for clients that waste a
// broker's time. Every limit applies on each broker separately. Callers pass in the time.
//
// protocol.go checks the quotas that admin clients send, and that links copy.
package quota

import (
	"net/netip"
	"time"

	"github.com/ikada-io/ikada/metadata"
)

// Kind says what a Limit counts.
type Kind uint8

// These are the kinds of quota, and then those of the built-in limits.
const (
	Produce    Kind = iota // bytes
	Fetch                  // bytes
	Request                // nanoseconds of work
	Mutation               // partitions that are created or deleted
	Connection             // new connections

	Lookup    // nanoseconds of work for connections that ask for metadata in a loop
	Expansion // bytes that highly compressed requests decompress to
	Reconnect // connections that end soon after they began
	Login     // failed logins

	// Kinds is the number of kinds.
	Kinds
)

func (k Kind) String() string {
	return [...]string{"produce", "fetch", "request", "mutation", "connection", "lookup", "expansion", "reconnect", "login"}[k]
}

// Limit is the rate of one kind that applies to one client. The zero value is no limit.
type Limit struct {
	// Rate is in the kind's unit per second.
	Rate   float64
	source *metadata.Quota
	bucket bucketID
}

// Kind returns what the limit counts.
func (l Limit) Kind() Kind { return l.bucket.kind }

// bucketID identifies the clients that share one quota bucket.
type bucketID struct {
	kind         Kind
	user, client metadata.QuotaSelector
	address      netip.Addr
}

// onePercent is a hundredth of a core, in nanoseconds per second.
const onePercent = float64(time.Second / 100)

// Find returns the most specific quota that matches a client, in Kafka's order: the user matters more than the
// client ID, and a name more than a default. The kind is Produce, Fetch, Request or Mutation.
func Find(image *metadata.Image, kind Kind, user, clientID string) Limit {
	if image.QuotaCount() == 0 {
		return Limit{}
	}
	users, clients := selectors(user), selectors(clientID)
	for _, u := range users {
		for _, c := range clients {
			quota := image.Quota(metadata.QuotaEntity{User: u, Client: c})
			if quota == nil {
				continue
			}
			if rate := [...]float64{float64(quota.Produce), float64(quota.Fetch), quota.Request * onePercent, quota.Mutation}[kind]; rate > 0 {
				return Limit{rate, quota, bucketID{kind: kind, user: applied(u, user), client: applied(c, clientID)}}
			}
		}
	}
	return Limit{}
}

// FindForAddress returns the quota on the new connections of an address: its own, or else the default.
func FindForAddress(image *metadata.Image, address netip.Addr) Limit {
	if image.QuotaCount() == 0 {
		return Limit{}
	}
	for _, selector := range selectors(address.WithZone("").String()) {
		if quota := image.Quota(metadata.QuotaEntity{Address: selector}); quota != nil {
			return Limit{float64(quota.Connection), quota, bucketID{kind: Connection, address: address}}
		}
	}
	return Limit{}
}

// selectors lists the selectors that match a name, the most specific first.
func selectors(name string) [3]metadata.QuotaSelector {
	return [...]metadata.QuotaSelector{{Scope: metadata.ScopeNamed, Name: name}, {Scope: metadata.ScopeDefault}, {Scope: metadata.ScopeAll}}
}

// applied turns a default selector into one for the given name, since under a default each name has its own
// bucket.
func applied(selector metadata.QuotaSelector, name string) metadata.QuotaSelector {
	if selector.Scope == metadata.ScopeDefault {
		return metadata.QuotaSelector{Scope: metadata.ScopeNamed, Name: name}
	}
	return selector
}
