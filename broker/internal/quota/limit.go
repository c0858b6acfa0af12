// Package quota finds the limit on a client's bytes per second, and says how long a client that
// is past it must wait. It reads no clock.
package quota

import "github.com/ikada-io/ikada/metadata"

// Direction is the traffic that a limit is on.
type Direction uint8

// The directions.
const (
	Produce Direction = iota
	Fetch
)

func (d Direction) String() string { return [...]string{"produce", "fetch"}[d] }

// Limit is what applies to one client. The zero value is no limit.
type Limit struct {
	// Rate is in bytes per second.
	Rate   int64
	source *metadata.Quota
	bucket bucketID
}

// bucketID are the clients that draw on one allowance.
type bucketID struct {
	direction    Direction
	user, client metadata.QuotaSelector
}

// Find gives the most specific limit. The user counts for more than the client ID.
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

// selectors lists those that pick a name, the most specific first.
func selectors(name string) [3]metadata.QuotaSelector {
	return [...]metadata.QuotaSelector{{Scope: metadata.ScopeNamed, Name: name}, {Scope: metadata.ScopeDefault}, {Scope: metadata.ScopeAll}}
}

// applied narrows a default to one name.
func applied(selector metadata.QuotaSelector, name string) metadata.QuotaSelector {
	if selector.Scope == metadata.ScopeDefault {
		return metadata.QuotaSelector{Scope: metadata.ScopeNamed, Name: name}
	}
	return selector
}
