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
	user, client metadata.Selector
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
func selectors(name string) [3]metadata.Selector {
	return [...]metadata.Selector{{Scope: metadata.Named, Name: name}, {Scope: metadata.Each}, {Scope: metadata.Together}}
}

// applied narrows a default to one name.
func applied(selector metadata.Selector, name string) metadata.Selector {
	if selector.Scope == metadata.Each {
		return metadata.Selector{Scope: metadata.Named, Name: name}
	}
	return selector
}
