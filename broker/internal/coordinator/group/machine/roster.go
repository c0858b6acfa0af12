package machine

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/assignment"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
	"github.com/ikada-io/ikada/internal/kafkaerr"
)

type member struct {
	// id and Member change only through the roster.
	id string
	record.Member
	size      int
	seniority uint64

	// expires ends the session. due, unless zero, is when the member must have done its part of
	// a rebalance.
	expires, due time.Time

	// In a classic group. waiting is a JoinGroup while the group prepares a rebalance, and a
	// SyncGroup while it completes one.
	waiting    Ticket
	assignment []byte
	// newcomer means that no JoinGroup of this member has been answered.
	newcomer bool

	// In a consumer group.
	subscription *subscription
	target       assignment.Set
	current      record.Current
}

// deadline is when the member is removed unless it acts, or zero while it waits for the group.
func (m *member) deadline() time.Time {
	if m.waiting != 0 {
		return time.Time{}
	}
	return earliest(m.expires, m.due)
}

// earliest takes the zero time to mean never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// metadata is the member's input to the named protocol.
func (m *member) metadata(protocol string) []byte {
	for _, offered := range m.Protocols {
		if offered.Name == protocol {
			return offered.Metadata
		}
	}
	return nil
}

func sameProtocols(a, b []record.Protocol) bool {
	return slices.EqualFunc(a, b, func(x, y record.Protocol) bool {
		return x.Name == y.Name && bytes.Equal(x.Metadata, y.Metadata)
	})
}

// memberSize is about what a member adds to its group's records. Of a classic member's protocols
// only the chosen one is stored, so the largest counts.
func memberSize(id string, m record.Member) int {
	const fixedFields = 32
	subscription := len(m.Regex)
	for _, topic := range m.Topics {
		subscription += len(topic) + 2
	}
	for _, protocol := range m.Protocols {
		subscription = max(subscription, len(protocol.Metadata))
	}
	return fixedFields + len(id) + len(m.InstanceID) + len(m.RackID) + len(m.ClientID) + len(m.ClientHost) + subscription
}

// roster indexes the members of a group.
type roster struct {
	byID       map[string]*member
	byInstance map[string]*member
	// classic counts the members that speak the classic protocol, and offers those of them that
	// offer each protocol name.
	classic int
	offers  map[string]int
	bytes   int
	added   uint64
}

func newRoster() roster {
	return roster{byID: map[string]*member{}, byInstance: map[string]*member{}, offers: map[string]int{}}
}

func (r *roster) members() *roster { return r }

func (r *roster) size() int { return len(r.byID) }

// inOrder lists the members, the longest-standing first.
func (r *roster) inOrder() []*member {
	return slices.SortedFunc(maps.Values(r.byID), func(a, b *member) int { return cmp.Compare(a.seniority, b.seniority) })
}

func (r *roster) add(m *member) {
	if m.seniority == 0 {
		r.added++
		m.seniority = r.added
	}
	r.byID[m.id] = m
	if m.InstanceID != "" {
		r.byInstance[m.InstanceID] = m
	}
	m.size = memberSize(m.id, m.Member)
	r.count(m, 1)
}

func (r *roster) remove(m *member) {
	delete(r.byID, m.id)
	delete(r.byInstance, m.InstanceID)
	r.count(m, -1)
}

func (r *roster) update(m *member, id string, details record.Member) {
	r.remove(m)
	m.id, m.Member = id, details
	r.add(m)
}

func (r *roster) count(m *member, sign int) {
	r.bytes += sign * m.size
	if m.Classic() {
		r.classic += sign
	}
	for _, protocol := range m.Protocols {
		tally(r.offers, protocol.Name, sign)
	}
}

// tally changes a count, and keeps no entry for zero.
func tally(counts map[string]int, key string, change int) {
	if counts[key] += change; counts[key] == 0 {
		delete(counts, key)
	}
}

// identify finds the sender of a request. An instance ID must belong to the member ID.
func (r *roster) identify(id, instance string) (*member, error) {
	m := r.byID[id]
	if instance != "" {
		m = r.byInstance[instance]
	}
	switch {
	case m == nil:
		return nil, kafkaerr.New(kerr.UnknownMemberID, "member %q is not in the group", cmp.Or(instance, id))
	case m.id != id:
		return nil, kafkaerr.New(kerr.FencedInstanceID, "instance %q now belongs to member %q", instance, m.id)
	}
	return m, nil
}

// agreesWith reports whether every classic member but replaced offers one of the protocols.
func (r *roster) agreesWith(protocols []record.Protocol, replaced *member) bool {
	others, own := r.classic, map[string]int{}
	if replaced != nil && replaced.Classic() {
		others--
		for _, protocol := range replaced.Protocols {
			own[protocol.Name] = 1
		}
	}
	return slices.ContainsFunc(protocols, func(p record.Protocol) bool { return r.offers[p.Name]-own[p.Name] == others })
}

// elect chooses, of the protocols that every member offers, the one that most members prefer.
func (r *roster) elect() (winner string) {
	votes := map[string]int{}
	for _, m := range r.inOrder() {
		choice := slices.IndexFunc(m.Protocols, func(p record.Protocol) bool { return r.offers[p.Name] == r.classic })
		name := m.Protocols[choice].Name
		if votes[name]++; votes[name] > votes[winner] {
			winner = name
		}
	}
	return winner
}

// orNil turns the empty string into the null of a message.
func orNil(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}

func orEmpty(text *string) string {
	if text == nil {
		return ""
	}
	return *text
}

func millis(count int32) time.Duration { return time.Duration(count) * time.Millisecond }
