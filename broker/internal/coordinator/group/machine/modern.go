package machine

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/assignment"
	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
	"github.com/ikada-io/ikada/internal/config"
)

// modernGroup is what consumer, share and Streams groups have in common: the coordinator computes the
// assignment, in units of type U (KIP-848). A change of members or topics bumps the group epoch. The next
// heartbeat computes a target assignment for that epoch, and each member then reconciles towards its own
// target. Everything except the deadlines is stored in the log.
type modernGroup[U assignment.Unit[U]] struct {
	memberSet
	rules  modernRules[U]
	schema *record.Schema[U]

	epoch record.GroupEpoch
	// targetEpoch is the group epoch for which the target assignment was computed.
	targetEpoch int32
	// assignAfter is the earliest time for the next target assignment.
	assignAfter time.Time
}

// modernRules is what a modernGroup needs from the group type that embeds it.
type modernRules[U assignment.Unit[U]] interface {
	// membership picks the type's timeouts from a group's settings.
	membership(settings *config.Group) config.Membership
	// progressOf returns the part of a member that has units of type U.
	progressOf(m *member) *progress[U]

	// index is called with sign 1 after a member gets its details, and with -1 before it loses them.
	index(m *member, sign int)
	// affectsAssignment reports whether a change of a member's details calls for a new target assignment.
	affectsAssignment(old, details record.Member) bool
	// withInputs returns epoch with its fields that depend on topics and settings brought up to date.
	withInputs(s *Step, epoch record.GroupEpoch) record.GroupEpoch
	// assign returns a target for each of the members.
	assign(s *Step, members []*member) []assignment.SetOf[U]
	// wants reports whether a member may keep a unit of an outdated target. withInputs has run in this step.
	wants(s *Step, m *member, unit U) bool

	// setHeld is called when a member starts or ceases to own units, counting those that it is revoking.
	setHeld(m *member, units assignment.SetOf[U], held bool)
	// blocked reports whether a member must wait for a unit until another member has revoked something.
	blocked(m *member, unit U) bool
	// standbysOf returns the standby form of each active task among the units. Partitions have none.
	standbysOf(units assignment.SetOf[U]) assignment.SetOf[U]
}

// progress is where a member of a modernGroup is going, and how far it has come.
type progress[U assignment.Unit[U]] struct {
	target  assignment.SetOf[U]
	current record.CurrentAssignment[U]
}

func newModernGroup[U assignment.Unit[U]](rules modernRules[U], schema *record.Schema[U]) modernGroup[U] {
	return modernGroup[U]{memberSet: newMemberSet(), rules: rules, schema: schema}
}

// initialize stores a new group without members. Its epoch is 1, so that a member which has to wait for
// the first assignment does not stay at the epoch that means joining.
func (g *modernGroup[U]) initialize(s *Step) {
	g.bumpEpoch(s)
	g.setTargetEpoch(s)
}

// restore builds the group from its stored records.
func (g *modernGroup[U]) restore(from *group, settings *config.Group, now time.Time) {
	g.epoch, g.targetEpoch = load(from, g.schema.Group, ""), load(from, g.schema.TargetEpoch, "")
	for _, key := range from.storedKeys() {
		if key.Kind != g.schema.Member.Kind {
			continue
		}
		m := &member{id: key.Name, Member: load(from, g.schema.Member, key.Name)}
		p := g.rules.progressOf(m)
		p.target = load(from, g.schema.Target, m.id)
		g.addMember(m)
		g.setCurrent(m, load(from, g.schema.Current, m.id))
		m.sessionDeadline = now.Add(g.sessionTimeout(m, settings))
		if p.current.State == record.Unrevoked {
			m.rebalanceDeadline = now.Add(m.RebalanceTimeout)
		}
	}
}

func (g *modernGroup[U]) sessionTimeout(m *member, settings *config.Group) time.Duration {
	if m.Classic() {
		return m.SessionTimeout
	}
	return g.rules.membership(settings).SessionTimeout
}

func (g *modernGroup[U]) state() string {
	switch {
	case g.size() == 0:
		return stateEmpty
	case g.targetEpoch != g.epoch.Epoch:
		return stateAssigning
	}
	for _, m := range g.byID {
		if !g.isReconciled(m) {
			return stateReconciling
		}
	}
	return stateStable
}

// newListing returns the entry for ListGroups of a group type whose protocol type has the same name.
func newListing(typeName, state string) kmsg.ListGroupsResponseGroup {
	return kmsg.ListGroupsResponseGroup{GroupType: typeName, ProtocolType: typeName, GroupState: state}
}

// describedEpochs returns the group epoch and the assignment epoch as clients see them. Only a heartbeat
// updates the target epoch, and an empty group gets none.
func (g *modernGroup[U]) describedEpochs() (group, assigned int32) {
	if g.size() == 0 {
		return g.epoch.Epoch, g.epoch.Epoch
	}
	return g.epoch.Epoch, g.targetEpoch
}

func (g *modernGroup[U]) rebalanceTimer() time.Time { return time.Time{} }

func (g *modernGroup[U]) addMember(m *member) {
	g.add(m)
	g.rules.index(m, 1)
}

// upsertMember stores a member's ID and details, and adds a new member if m is nil. A static member
// that returns with a new ID keeps its units and its target. The group epoch is bumped if the member is
// new, or has changed in a way that affects the assignment.
func (g *modernGroup[U]) upsertMember(s *Step, m *member, id string, details record.Member) *member {
	if m == nil {
		m = &member{id: id, Member: details}
		g.addMember(m)
		store(s, g.schema.Member, id, details)
		g.bumpEpoch(s)
		return m
	}
	old, oldID := m.Member, m.id
	if oldID == id && sameDetails(old, details) {
		return m
	}
	g.rules.index(m, -1)
	g.update(m, id, details)
	g.rules.index(m, 1)
	store(s, g.schema.Member, id, details)
	if p := g.rules.progressOf(m); oldID != id {
		g.deleteRecordsOf(s, oldID)
		store(s, g.schema.Target, id, p.target)
		store(s, g.schema.Current, id, p.current)
	}
	if g.rules.affectsAssignment(old, details) {
		g.bumpEpoch(s)
	}
	return m
}

func sameDetails(a, b record.Member) bool {
	return a.InstanceID == b.InstanceID && a.RackID == b.RackID && a.ClientID == b.ClientID && a.ClientHost == b.ClientHost &&
		a.Regex == b.Regex && a.Principal == b.Principal && a.Assignor == b.Assignor && slices.Equal(a.Topics, b.Topics) &&
		slices.Equal(a.PrincipalGroups, b.PrincipalGroups) &&
		a.RebalanceTimeout == b.RebalanceTimeout && a.SessionTimeout == b.SessionTimeout && sameProtocols(a.Protocols, b.Protocols) &&
		a.TopologyEpoch == b.TopologyEpoch && a.ProcessID == b.ProcessID && a.Endpoint == b.Endpoint && slices.Equal(a.ClientTags, b.ClientTags)
}

// deleteRecordsOf writes tombstones for the three records of a member.
func (g *modernGroup[U]) deleteRecordsOf(s *Step, id string) {
	for _, kind := range []record.Kind{g.schema.Current.Kind, g.schema.Target.Kind, g.schema.Member.Kind} {
		s.write(kind, id, nil)
	}
}

func (g *modernGroup[U]) removeMembers(s *Step, members []*member) {
	for _, m := range members {
		g.setCurrent(m, record.CurrentAssignment[U]{})
		g.rules.index(m, -1)
		g.remove(m)
		g.deleteRecordsOf(s, m.id)
	}
	if len(members) > 0 {
		g.bumpEpoch(s)
	}
	if g.size() == 0 {
		g.assignAfter = time.Time{}
	}
}

// bumpEpoch increments the group epoch, which makes the target assignment out of date.
func (g *modernGroup[U]) bumpEpoch(s *Step) {
	g.epoch = g.rules.withInputs(s, g.epoch)
	g.epoch.Epoch++
	store(s, g.schema.Group, "", g.epoch)
}

// bumpEpochIfInputsChanged bumps the group epoch if one of the group's topics has been created, grown or
// deleted, or a setting that its assignment depends on has changed.
func (g *modernGroup[U]) bumpEpochIfInputsChanged(s *Step) {
	if g.rules.withInputs(s, g.epoch) != g.epoch {
		g.bumpEpoch(s)
	}
}

// updateTargets computes a new target assignment if the group epoch has changed since the last one, and
// the time for it has come. Classic members cannot wait, because they rejoin until they have the epoch.
func (g *modernGroup[U]) updateTargets(s *Step) {
	if g.bumpEpochIfInputsChanged(s); g.targetEpoch == g.epoch.Epoch || s.Now.Before(g.assignAfter) && g.classicCount == 0 {
		return
	}
	members := g.inStableOrder()
	for i, target := range g.rules.assign(s, members) {
		if p := g.rules.progressOf(members[i]); !slices.Equal(p.target, target) {
			p.target = target
			store(s, g.schema.Target, members[i].id, target)
		}
	}
	g.setTargetEpoch(s)
	g.assignAfter = s.Now.Add(g.rules.membership(s.settings()).AssignmentInterval)
}

// trimTarget takes what a member no longer subscribes to out of its target, so that it does not have to
// wait for the next assignment to be rid of it. It reports whether the target changed.
func (g *modernGroup[U]) trimTarget(s *Step, m *member) bool {
	if g.targetEpoch == g.epoch.Epoch {
		return false
	}
	p := g.rules.progressOf(m)
	wanted, unwanted := p.target.Split(func(unit U) bool { return g.rules.wants(s, m, unit) })
	if len(unwanted) > 0 {
		p.target = wanted
		store(s, g.schema.Target, m.id, wanted)
	}
	return len(unwanted) > 0
}

// setTargetEpoch records that the targets are those of the group's epoch.
func (g *modernGroup[U]) setTargetEpoch(s *Step) {
	g.targetEpoch = g.epoch.Epoch
	store(s, g.schema.TargetEpoch, "", g.targetEpoch)
}

// inStableOrder returns the members in an order that is the same on every coordinator, and that does
// not change when a static member restarts.
func (g *modernGroup[U]) inStableOrder() []*member {
	return slices.SortedFunc(maps.Values(g.byID), func(a, b *member) int {
		return cmp.Or(cmp.Compare(a.InstanceID, b.InstanceID), cmp.Compare(a.id, b.id))
	})
}
