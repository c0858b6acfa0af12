package auditlog

import (
	"net/netip"
	"slices"
	"time"

	"github.com/ikada-io/ikada/internal/audit"
	"github.com/ikada-io/ikada/internal/connlimit"
)

// These bound the events that refusals take on one broker, whatever clients do.
const (
	countInterval = time.Minute
	// maxDistinct is how many different refusals are counted at a time. One user at one IP address gets only
	// maxDistinctPerSource of them, so that it cannot hide the others.
	maxDistinct          = 300
	maxDistinctPerSource = 100
	// maxSources is how many sources' further refusals are counted apart.
	maxSources = 100
)

// others stands for the action, or the user, of the refusals that are counted together.
const others = "(others)"

// source is a user at an IP address. An IPv6 /64 network counts as one, since one machine may use all of it.
type source struct {
	user   string
	origin netip.Addr
}

// refusalKey is what makes two refusals the same. The client's port and ID are left out, since each new connection may
// have others.
type refusalKey struct {
	source
	host                   netip.Addr
	action, outcome, cause string
	resource               audit.Resource
}

// refusalCount is the first refusal with a key, and the number of later ones that have not been recorded.
type refusalCount struct {
	key     refusalKey
	first   audit.Event
	repeats int64
	// repeated says that there has been one in this interval.
	repeated bool
}

// refusalCounter records the first of each distinct refusal at once, and the number of its repeats once in each interval.
// It takes the time as an argument. The zero value is ready for use.
type refusalCounter struct {
	// counts is in the order of the first refusals.
	counts []*refusalCount
	byKey  map[refusalKey]*refusalCount
	// distinct and bySource count the keys that name one refusal.
	distinct int
	bySource map[source]int
	// due is when the interval ends. It is zero while nothing is counted.
	due time.Time
}

// add counts a refusal, and returns the events to record now.
func (c *refusalCounter) add(event audit.Event, now time.Time) []audit.Event {
	due := c.advance(now)
	if c.due.IsZero() {
		c.beginInterval(now)
	}
	event.Changes, event.Count = nil, 1
	event = event.Normalized()[0]
	address, _ := netip.ParseAddrPort(event.Address) // Events without an address share the zero one.
	from := source{event.User, connlimit.Origin(address.Addr())}
	key := refusalKey{from, address.Addr(), event.Action, event.Outcome, event.Error, event.Resource}
	if c.byKey[key] == nil && (c.distinct >= maxDistinct || c.bySource[from] >= maxDistinctPerSource) {
		key = refusalKey{source: from, action: others, outcome: event.Outcome}
		if c.byKey[key] == nil && len(c.counts)-c.distinct >= maxSources {
			key.source, event.Address = source{user: others}, ""
		}
		event = audit.Event{
			Actor:   audit.Actor{User: key.user, Address: event.Address, Broker: event.Broker, Action: others},
			Outcome: event.Outcome, Error: "too many different refusals to record each", Count: 1,
		}
	}
	if count := c.byKey[key]; count != nil {
		count.repeats, count.repeated = count.repeats+1, true
		return due
	}
	c.keep(&refusalCount{key: key, first: event})
	return append(due, event)
}

func (c *refusalCounter) beginInterval(now time.Time) {
	c.due, c.byKey, c.bySource = now.Add(countInterval), map[refusalKey]*refusalCount{}, map[source]int{}
}

func (c *refusalCounter) keep(count *refusalCount) {
	c.counts, c.byKey[count.key] = append(c.counts, count), count
	if count.key.action != others {
		c.distinct++
		c.bySource[count.key.source]++
	}
}

// takeCounts returns an event for each refusal that has been repeated since its last event.
func (c *refusalCounter) takeCounts() (due []audit.Event) {
	for _, count := range c.counts {
		if count.repeats > 0 {
			event := count.first
			event.Count, count.repeats = count.repeats, 0
			due = append(due, event)
		}
	}
	return due
}

// advance ends the interval if it is over, and returns the events to record. It forgets the refusals that have stopped.
func (c *refusalCounter) advance(now time.Time) []audit.Event {
	if c.due.IsZero() || now.Before(c.due) {
		return nil
	}
	due := c.takeCounts()
	ongoing := slices.DeleteFunc(c.counts, func(count *refusalCount) bool { return !count.repeated })
	if *c = (refusalCounter{}); len(ongoing) > 0 {
		c.beginInterval(now)
	}
	for _, count := range ongoing {
		count.repeated = false
		c.keep(count)
	}
	return due
}
