package share

import (
	"math"
	"slices"
	"sync/atomic"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// These are the session epochs with which a request opens and closes a session.
const OpeningEpoch, ClosingEpoch = 0, -1

// maxUnknownPartitions limits the partitions of a session that do not exist. They stay in it, because
// this broker may merely not have heard of them yet.
const maxUnknownPartitions = 1000

// maxSessionPartitions limits the partitions of all sessions together, and so their memory to about 40 MB.
const maxSessionPartitions = 2_000_000

type sessionKey struct{ group, member string }

// session is a share session: the partitions that one member fetches from this broker.
type session struct {
	key   sessionKey
	group *shareGroup
	// ended means that the session has been closed or replaced, and so may acquire nothing more.
	ended atomic.Bool
	// fetchedAt is when the session's last fetch began, or nil.
	fetchedAt atomic.Pointer[time.Time]

	// The rest is guarded by Manager.mu.

	owner     *Connection
	nextEpoch int32
	// partitions is replaced and never changed, because requests keep it.
	partitions []metadata.TopicIDPartition
}

// Connection holds the sessions that were opened on one client connection, and that end with it. The zero
// value is ready for use.
type Connection struct{ sessions map[*session]struct{} }

// SessionUpdate is the part of a request that concerns the session.
type SessionUpdate struct {
	Group, Member string
	Epoch         int32
	Add, Forget   []metadata.TopicIDPartition
}

// Begin starts a request in a session. Unless it fails, the caller must End the request.
func (m *Manager) Begin(conn *Connection, update SessionUpdate) (*Request, error) {
	settings, maxSessions := m.settingsOf(update.Group), int(config.MaxShareSessions.Get(m.options.Settings()))
	m.mu.Lock()
	defer m.mu.Unlock()
	key := sessionKey{update.Group, update.Member}
	s := m.sessions[key]
	var partitions []metadata.TopicIDPartition
	switch {
	case m.ctx.Err() != nil:
		return nil, kafkaerr.New(kerr.ShareSessionNotFound, "the broker is stopping")
	case update.Epoch == OpeningEpoch:
		if s == nil && len(m.sessions) >= maxSessions {
			return nil, kafkaerr.New(kerr.ShareSessionLimitReached, "the broker has %d share sessions (group.share.max.share.sessions)", len(m.sessions))
		}
	case s == nil:
		return nil, kafkaerr.New(kerr.ShareSessionNotFound, "this member has no share session on this broker")
	case update.Epoch != ClosingEpoch && update.Epoch != s.nextEpoch:
		return nil, kafkaerr.New(kerr.InvalidShareSessionEpoch, "the share session's epoch is %d, not %d", s.nextEpoch, update.Epoch)
	default:
		partitions = s.partitions
	}
	partitions, added := updated(partitions, update)
	if len(added) > 0 && countUnknown(m.options.Image(), partitions) > maxUnknownPartitions {
		return nil, kafkaerr.New(kerr.InvalidRequest, "the share session would have more than %d partitions that do not exist", maxUnknownPartitions)
	}
	others := m.sessionPartitions
	if s != nil {
		others -= len(s.partitions)
	}
	if others+len(partitions) > maxSessionPartitions {
		return nil, kafkaerr.New(kerr.ShareSessionLimitReached, "the broker's share sessions would have more than %d partitions together", maxSessionPartitions)
	}
	if update.Epoch == OpeningEpoch {
		s = m.open(conn, key)
	}
	m.sessionPartitions = others + len(partitions)
	s.partitions, s.nextEpoch = partitions, update.Epoch%math.MaxInt32+1
	s.group.users.Add(1)
	return &Request{
		Partitions: partitions, Added: added, Settings: settings,
		session: s, group: s.group, epoch: update.Epoch, firstWrite: s.group.nextWrite(),
	}, nil
}

// updated returns a session's partitions after an update, and those of them that are new.
func updated(old []metadata.TopicIDPartition, update SessionUpdate) (partitions []metadata.TopicIDPartition, added map[metadata.TopicIDPartition]bool) {
	if len(update.Add)+len(update.Forget) == 0 {
		return old, nil
	}
	leftOut := make(map[metadata.TopicIDPartition]bool, len(old))
	for _, key := range update.Forget {
		leftOut[key] = true
	}
	added = map[metadata.TopicIDPartition]bool{}
	for i, key := range slices.Concat(old, update.Add) {
		if !leftOut[key] {
			partitions, leftOut[key] = append(partitions, key), true
			if i >= len(old) {
				added[key] = true
			}
		}
	}
	return partitions, added
}

func countUnknown(image *metadata.Image, partitions []metadata.TopicIDPartition) (unknown int) {
	for _, key := range partitions {
		if image.Partition(key) == nil {
			unknown++
		}
	}
	return unknown
}

// open starts a session. If it replaces one, the member keeps its records. The caller holds mu.
func (m *Manager) open(conn *Connection, key sessionKey) *session {
	s := &session{key: key, group: m.groupOrNew(key.group), owner: conn}
	s.group.users.Add(1)
	if old := m.sessions[key]; old != nil {
		m.remove(old)
	}
	if conn.sessions == nil {
		conn.sessions = map[*session]struct{}{}
	}
	m.sessions[key], conn.sessions[s] = s, struct{}{}
	return s
}

// remove forgets a session. The caller holds mu.
func (m *Manager) remove(s *session) {
	s.ended.Store(true)
	m.sessionPartitions -= len(s.partitions)
	delete(m.sessions, s.key)
	delete(s.owner.sessions, s)
	s.group.leave()
}

// close ends a session, unless it has ended, and releases its member's records. The caller holds mu.
func (m *Manager) close(s *session) {
	if !s.ended.Swap(true) {
		s.group.releaseMember(s.key.member)
		m.remove(s)
	}
}

// Disconnect closes a connection's sessions, so that their records need not wait for their locks to
// run out.
func (m *Manager) Disconnect(conn *Connection) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for s := range conn.sessions {
		m.close(s)
	}
}
