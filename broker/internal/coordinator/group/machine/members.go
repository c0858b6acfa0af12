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
	joinOrder uint64

	// sessionDeadline ends the session. due, unless zero, is when the member must have done its part of
	// a rebalance.
	sessionDeadline, rebalanceDeadline time.Time

	// In a classic group. waiting is a JoinGroup while the group prepares a rebalance, and a
	// SyncGroup while it completes one.
	delayed    Ticket
	assignment []byte
	// isNew means that no JoinGroup of this member has been answered.
	isNew bool

	// In a consumer group.
	subscription *subscription
	target       assignment.Set
	current      record.CurrentAssignment
}

// deadline is when the member is removed unless it acts, or zero while it waits for the group.
func (m *member) deadline() time.Time {
	if m.delayed != 0 {
		return time.Time{}
	}
	return earliest(m.sessionDeadline, m.rebalanceDeadline)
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

// memberSet indexes the members of a group.
type memberSet struct {
	byID       map[string]*member
	byInstance map[string]*member
	// classicCount counts the members that speak the classic protocol, and offers those of them that
	// offer each protocol name.
	classicCount   int
	protocolCounts map[string]int
	bytes          int
	lastJoinOrder  uint64
}

func newMemberSet() memberSet {
	return memberSet{byID: map[string]*member{}, byInstance: map[string]*member{}, protocolCounts: map[string]int{}}
}

func (ms *memberSet) members() *memberSet { return ms }

func (ms *memberSet) size() int { return len(ms.byID) }

// inJoinOrder lists the members, the longest-standing first.
func (ms *memberSet) inJoinOrder() []*member {
	return slices.SortedFunc(maps.Values(ms.byID), func(a, b *member) int { return cmp.Compare(a.joinOrder, b.joinOrder) })
}

func (ms *memberSet) add(m *member) {
	if m.joinOrder == 0 {
		ms.lastJoinOrder++
		m.joinOrder = ms.lastJoinOrder
	}
	ms.byID[m.id] = m
	if m.InstanceID != "" {
		ms.byInstance[m.InstanceID] = m
	}
	m.size = memberSize(m.id, m.Member)
	ms.count(m, 1)
}

func (ms *memberSet) remove(m *member) {
	delete(ms.byID, m.id)
	delete(ms.byInstance, m.InstanceID)
	ms.count(m, -1)
}

func (ms *memberSet) update(m *member, id string, details record.Member) {
	ms.remove(m)
	m.id, m.Member = id, details
	ms.add(m)
}

func (ms *memberSet) count(m *member, sign int) {
	ms.bytes += sign * m.size
	if m.Classic() {
		ms.classicCount += sign
	}
	for _, protocol := range m.Protocols {
		adjustCount(ms.protocolCounts, protocol.Name, sign)
	}
}

// adjustCount changes a count, and keeps no entry for zero.
func adjustCount(counts map[string]int, key string, change int) {
	if counts[key] += change; counts[key] == 0 {
		delete(counts, key)
	}
}

// validateMember finds the sender of a request. An instance ID must belong to the member ID.
func (ms *memberSet) validateMember(id, instance string) (*member, error) {
	m := ms.byID[id]
	if instance != "" {
		m = ms.byInstance[instance]
	}
	switch {
	case m == nil:
		return nil, kafkaerr.New(kerr.UnknownMemberID, "member %q is not in the group", cmp.Or(instance, id))
	case m.id != id:
		return nil, kafkaerr.New(kerr.FencedInstanceID, "instance %q now belongs to member %q", instance, m.id)
	}
	return m, nil
}

// supportsProtocols reports whether every classic member but replaced offers one of the protocols.
func (ms *memberSet) supportsProtocols(protocols []record.Protocol, replaced *member) bool {
	others, own := ms.classicCount, map[string]int{}
	if replaced != nil && replaced.Classic() {
		others--
		for _, protocol := range replaced.Protocols {
			own[protocol.Name] = 1
		}
	}
	return slices.ContainsFunc(protocols, func(p record.Protocol) bool { return ms.protocolCounts[p.Name]-own[p.Name] == others })
}

// selectProtocol chooses, of the protocols that every member offers, the one that most members prefer.
func (ms *memberSet) selectProtocol() (winner string) {
	votes := map[string]int{}
	for _, m := range ms.inJoinOrder() {
		choice := slices.IndexFunc(m.Protocols, func(p record.Protocol) bool { return ms.protocolCounts[p.Name] == ms.classicCount })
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
