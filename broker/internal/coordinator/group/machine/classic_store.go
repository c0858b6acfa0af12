package machine

import (
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
)

// store writes the whole group as one record.
func (c *classicGroup) store(s *Step) {
	value := &kmsg.GroupMetadataValue{
		Version:               record.GroupMetadataVersion,
		ProtocolType:          c.protocolType,
		Generation:            c.generation,
		Leader:                orNil(c.leader),
		CurrentStateTimestamp: s.Now.UnixMilli(),
	}
	if c.size() > 0 {
		value.Protocol = new(c.protocolName)
	}
	for _, m := range c.inJoinOrder() {
		value.Members = append(value.Members, kmsg.GroupMetadataValueMember{
			MemberID:               m.id,
			InstanceID:             orNil(m.InstanceID),
			ClientID:               m.ClientID,
			ClientHost:             m.ClientHost,
			RebalanceTimeoutMillis: int32(m.RebalanceTimeout.Milliseconds()),
			SessionTimeoutMillis:   int32(m.SessionTimeout.Milliseconds()),
			Subscription:           m.metadata(c.protocolName),
			Assignment:             m.assignment,
		})
	}
	s.write(record.KindGroupMetadata, "", value)
}

// storeReplacement rewrites the last stored generation with a static member's new ID. Otherwise a
// coordinator that took over during the rebalance would fence the member's new process instead of the
// old one.
func storeReplacement(s *Step, m *member) {
	last := stored[*kmsg.GroupMetadataValue](s.group, record.KindGroupMetadata, "")
	if last == nil || m.InstanceID == "" {
		return
	}
	i := slices.IndexFunc(last.Members, func(old kmsg.GroupMetadataValueMember) bool {
		return orEmpty(old.InstanceID) == m.InstanceID
	})
	if i < 0 || last.Members[i].MemberID == m.id {
		return
	}
	value := *last
	value.Members = slices.Clone(last.Members)
	if orEmpty(value.Leader) == value.Members[i].MemberID {
		value.Leader = new(m.id)
	}
	value.Members[i].MemberID = m.id
	s.write(record.KindGroupMetadata, "", &value)
}

// restoreClassicGroup builds a classic group from its stored record. A group that has members but no
// leader was stored by a downgrade, and starts with a rebalance.
func restoreClassicGroup(g *group, now time.Time) *classicGroup {
	c := newClassicGroup()
	value := stored[*kmsg.GroupMetadataValue](g, record.KindGroupMetadata, "")
	if value == nil {
		return c
	}
	c.generation, c.leader = value.Generation, orEmpty(value.Leader)
	c.protocolType, c.protocolName = value.ProtocolType, orEmpty(value.Protocol)
	for _, m := range value.Members {
		c.add(&member{
			id: m.MemberID,
			Member: record.Member{
				InstanceID:       orEmpty(m.InstanceID),
				ClientID:         m.ClientID,
				ClientHost:       m.ClientHost,
				RebalanceTimeout: millis(m.RebalanceTimeoutMillis),
				SessionTimeout:   millis(m.SessionTimeoutMillis),
				Protocols:        []record.Protocol{{Name: c.protocolName, Metadata: m.Subscription}},
			},
			assignment:      m.Assignment,
			sessionDeadline: now.Add(millis(m.SessionTimeoutMillis)),
		})
	}
	switch {
	case c.leader != "":
		c.state = stateStable
	case c.size() > 0:
		c.state, c.joinDeadline = statePreparing, now.Add(c.rebalanceTimeout())
	}
	return c
}
