// Package quota enforces client quotas on produced and fetched bytes per second (KIP-13, KIP-55).
//
// Find returns the Limit that applies to a client. A Manager keeps a token bucket for each set of clients
// that share a quota, and says how long a client that exceeds it is throttled. A Reservation makes that
// fair among consumers. A quota applies on each broker separately. Callers pass in the time.
package quota

import "github.com/ikada-io/ikada/metadata"

// Direction says whether a quota is on produced or on fetched bytes.
type Direction uint8

// These are the two directions.
const (
	Produce Direction = iota
	Fetch
)

func (d Direction) String() string { return [...]string{"produce", "fetch"}[d] }

// Limit is the quota that applies to one client in one direction. The zero value is no limit.
type Limit struct {
	// Rate is in bytes per second.
	Rate   int64
	source *metadata.Quota
	bucket bucketID
}

// bucketID identifies the clients that share one quota bucket.
type bucketID struct {
	direction    Direction
	user, client metadata.QuotaSelector
}

// Find returns the most specific quota that matches a client, in Kafka's order: the user matters more than the
// client ID, and a name more than a default.
func Find(image *metadata.Image, direction Direction, user, clientID string) Limit {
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
			if rate := [...]int64{quota.Produce, quota.Fetch}[direction]; rate > 0 {
				return Limit{rate, quota, bucketID{direction, applied(u, user), applied(c, clientID)}}
			}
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
