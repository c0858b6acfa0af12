// Package fetchsession keeps consumers' incremental fetch sessions (KIP-227).
//
// A Session remembers the partitions that a consumer fetches and its position in each, so that later
// requests and responses name only what has changed. It also watches those partitions, so that a fetch
// reads only the active ones: those that changed, or that had more to give last time.
//
// Unlike in Kafka, a session belongs to the connection that created it and ends with it. A client that
// reconnects is told that its session is unknown, as after an eviction, and starts another. So a
// connection's Cache needs no lock, and connections share only the count in their broker's Slots.
//
// For each request, the fetch handler calls Cache.Open, fills in the Result of each of Session.Active,
// encodes Session.ToSend, and calls Session.Sent and Cache.Done.
package fetchsession

import (
	"math"
	"slices"
	"sync/atomic"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/env"
)

const (
	// FirstVersionByID is the first version of Fetch that names topics by their IDs (KIP-516).
	FirstVersionByID = 13
	// firstVersion is the first version of Fetch that has sessions.
	firstVersion = 7
	// A request with initialEpoch creates a session, and one with finalEpoch uses none. Both close the
	// session that they name. Any other epoch counts the requests of a session.
	initialEpoch, finalEpoch = 0, -1
	// maxPerConnection bounds the sessions of one connection. A consumer needs only one.
	maxPerConnection = 4
	// maxPartitions keeps incremental requests from growing a session without end.
	maxPartitions = 200_000
)

// Slots counts the sessions of all of a broker's connections. It is safe for concurrent use.
type Slots struct {
	limit  func() int32
	random *env.Rand
	used   atomic.Int32
}

// NewSlots takes the current value of max.incremental.fetch.session.cache.slots, and the source of
// session IDs.
func NewSlots(limit func() int32, random *env.Rand) *Slots {
	return &Slots{limit: limit, random: random}
}

// NewCache returns the empty Cache of a new connection.
func (s *Slots) NewCache() Cache { return Cache{slots: s} }

// Cache holds the sessions of one connection. It is not safe for concurrent use.
type Cache struct {
	slots    *Slots
	sessions []*Session // the oldest first
}

// Open returns the request's session, updated with the partitions that the request names. A request
// that has no session, or finds no free slot, gets a temporary one whose ID is 0. Unless Open fails,
// the caller must call Done.
func (c *Cache) Open(request *kmsg.FetchRequest) (*Session, error) {
	byID := request.Version >= FirstVersionByID
	if request.Version < firstVersion || request.SessionEpoch == initialEpoch || request.SessionEpoch == finalEpoch {
		if i := c.find(request.SessionID); i >= 0 {
			c.remove(i).unwatchAll()
		}
		session := newSession(byID)
		if request.Version >= firstVersion && request.SessionEpoch == initialEpoch && len(request.Topics) > 0 {
			c.add(session)
		}
		session.update(request, true)
		return session, nil
	}
	i := c.find(request.SessionID)
	if i < 0 {
		return nil, kerr.FetchSessionIDNotFound
	}
	switch session := c.sessions[i]; {
	case session.nextEpoch != request.SessionEpoch:
		return nil, kerr.InvalidFetchSessionEpoch
	case session.byID != byID:
		return nil, kerr.FetchSessionTopicIDError
	case len(session.partitions) > maxPartitions:
		c.remove(i).unwatchAll()
		return nil, kerr.FetchSessionIDNotFound
	default:
		session.update(request, false)
		return session, nil
	}
}

// Evict makes an open session a temporary one. The ID 0 in its response then tells the client so.
func (c *Cache) Evict(session *Session) {
	if i := c.find(session.id); i >= 0 {
		c.remove(i)
	}
}

// Done ends a request's use of a session, and so ends the session if it is a temporary one.
func (c *Cache) Done(session *Session) {
	if session.id == 0 {
		session.unwatchAll()
	}
}

// Close ends every session, when the connection closes.
func (c *Cache) Close() {
	for len(c.sessions) > 0 {
		c.remove(0).unwatchAll()
	}
}

// add gives the session an ID and keeps it, unless the broker has no free slot.
func (c *Cache) add(session *Session) {
	if len(c.sessions) == maxPerConnection {
		c.remove(0).unwatchAll()
	}
	if c.slots.used.Add(1) > c.slots.limit() {
		c.slots.used.Add(-1)
		return
	}
	for session.id == 0 || c.find(session.id) >= 0 {
		session.id = int32(c.slots.random.Uint64() & math.MaxInt32)
	}
	c.sessions = append(c.sessions, session)
}

func (c *Cache) find(id int32) int {
	return slices.IndexFunc(c.sessions, func(s *Session) bool { return s.id == id })
}

// remove frees the slot of the session at index i, and returns that session without its ID.
func (c *Cache) remove(i int) *Session {
	session := c.sessions[i]
	session.id, c.sessions = 0, slices.Delete(c.sessions, i, i+1)
	c.slots.used.Add(-1)
	return session
}
