package machine

import (
	"bytes"
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/assignment"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/metadata"
)

// member is a member of a group of any type.
type member struct {
	// id and Member may change only through memberSet.update, which keeps the indexes correct.
	id string
	record.Member
	// size is the result of memberSize, and joinOrder is lower for members that joined earlier.
	size      int
	joinOrder uint64

	// The member is removed at sessionDeadline unless it sends a heartbeat. It is removed at
	// rebalanceDeadline, if that is not zero, unless it has taken its next step in the rebalance.
	sessionDeadline, rebalanceDeadline time.Time

	// These are for a classic group. delayed is the member's waiting request, or 0. It is a JoinGroup
	// in the state PreparingRebalance, and a SyncGroup in CompletingRebalance.
	delayed    Ticket
	assignment []byte
	// isNew means that the member has not yet been part of a generation.
	isNew bool

	// These are for a consumer or share group.
	subscription *subscription
	progress[metadata.TopicIDPartition]

	// These are for a Streams group. The offsets tell how far the member's state goes, and could go, for
	// each task. Each list is replaced as a whole, and never modified.
	tasks                       progress[assignment.Task]
	taskOffsets, taskEndOffsets []kmsg.TaskOffset
}

// deadline returns when the member expires. It is the zero time while the member waits for the group.
func (m *member) deadline() time.Time {
	if m.delayed != 0 {
		return time.Time{}
	}
	return earliest(m.sessionDeadline, m.rebalanceDeadline)
}

// metadata returns the metadata that a classic member sent for the named protocol.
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

// memberSize estimates the bytes that a member adds to its group's records. A classic group stores
// the metadata of only the selected protocol, so the largest one counts.
func memberSize(id string, m record.Member) int {
	const fixedFields = 32
	subscription := len(m.Regex)
	for _, topic := range m.Topics {
		subscription += len(topic) + 2
	}
	for _, group := range m.PrincipalGroups {
		subscription += len(group) + 2
	}
	for _, protocol := range m.Protocols {
		subscription = max(subscription, len(protocol.Metadata))
	}
	streams := len(m.ProcessID) + len(m.Endpoint.Host)
	for _, tag := range m.ClientTags {
		streams += len(tag.Key) + len(tag.Value) + 3
	}
	return fixedFields + len(id) + len(m.InstanceID) + len(m.RackID) + len(m.ClientID) + len(m.ClientHost) + subscription + streams
}

// memberSet holds the members of a group, with indexes and totals.
type memberSet struct {
	byID       map[string]*member
	byInstance map[string]*member
	// classicCount is the number of members that use the classic protocol. protocolCounts has, for each
	// protocol name, the number of those members that support it.
	classicCount   int
	protocolCounts map[string]int
	// bytes is the sum of the members' sizes.
	bytes         int
	lastJoinOrder uint64
}

func newMemberSet() memberSet {
	return memberSet{byID: map[string]*member{}, byInstance: map[string]*member{}, protocolCounts: map[string]int{}}
}

func (ms *memberSet) members() *memberSet { return ms }

func (ms *memberSet) size() int { return len(ms.byID) }

// inJoinOrder returns the members, oldest first.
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

// update changes a member's ID and details. The member keeps its place in the join order.
func (ms *memberSet) update(m *member, id string, details record.Member) {
	ms.remove(m)
	m.id, m.Member = id, details
	ms.add(m)
}

// count adds a member to the totals if sign is 1, and subtracts it if sign is -1.
func (ms *memberSet) count(m *member, sign int) {
	ms.bytes += sign * m.size
	if m.Classic() {
		ms.classicCount += sign
	}
	for _, protocol := range m.Protocols {
		adjustCount(ms.protocolCounts, protocol.Name, sign)
	}
}

// adjustCount changes a count, and deletes it when it reaches zero.
func adjustCount(counts map[string]int, key string, change int) {
	if counts[key] += change; counts[key] == 0 {
		delete(counts, key)
	}
}

// validateMember finds the sender of a request. A static member (KIP-345) is fenced if its instance
// ID belongs to another member ID.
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

// supportsProtocols reports whether at least one of the protocols is supported by every classic
// member other than replaced, which may be nil.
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

// selectProtocol chooses the group's protocol by vote. Each member votes for its first choice among
// the protocols that all members support.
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
