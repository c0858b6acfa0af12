package machine

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/coordinator/group/record"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/version"
)

// This file has what the heartbeats and offset requests of consumer, share and Streams groups have in
// common.

// Member epochs that have a special meaning in a heartbeat.
const (
	epochJoin  = 0
	epochLeave = -1
	// epochStaticLeave is sent by a static member that stops. Its units are kept for it until its session
	// expires.
	epochStaticLeave = -2
)

// unchanged is the rebalance timeout in a heartbeat that does not change it.
const unchanged = -1

// sender is the fields that every type's heartbeat has.
type sender struct {
	group, id      string
	instance, rack *string
	epoch          int32
	// rebalanceTimeoutMillis may be unchanged.
	rebalanceTimeoutMillis int32
}

func blank(text *string) bool { return text != nil && strings.TrimSpace(*text) == "" }

func invalidRequest(problem string) error { return kafkaerr.New(kerr.InvalidRequest, "%s", problem) }

// check rejects fields that are malformed or too long. needsID is false if the coordinator may choose the
// member ID.
func (h sender) check(needsID bool) error {
	switch {
	case needsID && blank(&h.id):
		return invalidRequest("the member ID is empty")
	case blank(&h.group):
		return invalidRequest("the group ID is empty")
	case blank(h.instance):
		return invalidRequest("the instance ID is empty")
	case blank(h.rack):
		return invalidRequest("the rack ID is empty")
	case h.epoch < epochStaticLeave:
		return invalidRequest("the member epoch is below -2")
	case h.epoch == epochStaticLeave && h.instance == nil:
		return invalidRequest("only a member with an instance ID can leave with epoch -2")
	case h.epoch == epochJoin && h.rebalanceTimeoutMillis == unchanged:
		return invalidRequest("a joining member must give its rebalance timeout")
	}
	return cmp.Or(
		checkLength(kerr.InvalidRequest, "group ID", h.group, maxNameBytes),
		checkLength(kerr.InvalidRequest, "member ID", h.id, maxNameBytes),
		checkLength(kerr.InvalidRequest, "instance ID", orEmpty(h.instance), maxNameBytes),
		checkLength(kerr.InvalidRequest, "rack ID", orEmpty(h.rack), maxNameBytes),
	)
}

// applyTo updates a member's details. A null field in a heartbeat means no change.
func (h sender) applyTo(details record.Member, client Client) record.Member {
	details.ClientID, details.ClientHost = client.ID, client.Host
	details.InstanceID = cmp.Or(orEmpty(h.instance), details.InstanceID)
	details.RackID = cmp.Or(orEmpty(h.rack), details.RackID)
	if h.rebalanceTimeoutMillis != unchanged {
		details.RebalanceTimeout = millis(h.rebalanceTimeoutMillis)
	}
	return details
}

// checkLevel rejects a group type whose records the cluster may not write yet.
func (s *Step) checkLevel(what string, level int32) error {
	if have := s.Image.Cluster().Level; have < level {
		return kafkaerr.New(kerr.UnsupportedVersion, "%s", version.Refusal(what, level, have))
	}
	return nil
}

// findReplaced returns the member whose place a joining member takes, or nil. A static member's place is
// free only once its last process has left, unless that process used the classic protocol.
func (ms *memberSet) findReplaced(id, instance string) (*member, error) {
	if m := ms.byID[id]; m != nil {
		if m.InstanceID != instance {
			return nil, kafkaerr.New(kerr.FencedInstanceID, "member %q is in the group with another instance ID", id)
		}
		return m, nil
	}
	m := ms.byInstance[instance]
	if m != nil && !m.Classic() && !m.leftTemporarily() {
		return nil, kafkaerr.New(kerr.UnreleasedInstanceID, "instance %q is in use by member %q", m.InstanceID, m.id)
	}
	return m, nil
}

// leftTemporarily reports whether a static member has left with epochStaticLeave.
func (m *member) leftTemporarily() bool {
	return m.current.Epoch == epochStaticLeave || m.tasks.current.Epoch == epochStaticLeave
}

// checkReport fences a member that has the wrong epoch, unless it only missed the response that
// bumped its epoch.
func (g *modernGroup[U]) checkReport(m *member, r memberReport[U]) error {
	p := g.rules.progressOf(m)
	if r.epoch == p.current.Epoch {
		return nil
	}
	held := p.held()
	_, foreign := r.owned.Split(held.Union(g.rules.standbysOf(held)).Has)
	if r.epoch == p.current.PreviousEpoch && r.epoch < p.current.Epoch && r.known && len(foreign) == 0 {
		return nil
	}
	return kafkaerr.New(kerr.FencedMemberEpoch,
		"the member's epoch is %d, not %d: it must give up its assignment and join again", p.current.Epoch, r.epoch)
}

// advance reconciles a member that has sent a heartbeat, and restarts its session timeout. It reports
// whether the member has an assignment that it cannot know yet, or has missed the last response.
func (g *modernGroup[U]) advance(s *Step, m *member, r memberReport[U]) (sendAssignment bool) {
	p := g.rules.progressOf(m)
	before := p.current
	g.reconcile(s, m, r)
	m.sessionDeadline = s.deadline(g.sessionTimeout(m, s.settings()))
	return r.epoch == epochJoin || r.epoch != before.Epoch || !slices.Equal(before.Assigned, p.current.Assigned)
}

func (g *modernGroup[U]) heartbeatIntervalMillis(s *Step) int32 {
	return int32(g.rules.membership(s.settings()).HeartbeatInterval.Milliseconds())
}

// leave removes a member or, for epochStaticLeave, keeps its assignment for its next process.
func (g *modernGroup[U]) leave(s *Step, m *member, epoch int32) {
	if epoch == epochLeave {
		g.removeMembers(s, []*member{m})
		return
	}
	current := g.rules.progressOf(m).current
	m.rebalanceDeadline = time.Time{}
	g.storeCurrent(s, m, record.CurrentAssignment[U]{Epoch: epochStaticLeave, PreviousEpoch: current.Epoch, Assigned: current.Assigned})
}

// checkCommitOf checks a commit of offsets that belong to the given units. It accepts an older member
// epoch if the member has owned all the units since that epoch. A commit therefore does not fail just
// because a heartbeat overtook it.
func (g *modernGroup[U]) checkCommitOf(req *kmsg.OffsetCommitRequest, units []U) error {
	m := g.byID[req.MemberID]
	if m == nil {
		return kerr.UnknownMemberID
	}
	if !m.Classic() && req.Version < 9 {
		return kerr.UnsupportedVersion
	}
	current := &g.rules.progressOf(m).current
	if req.Generation < current.Epoch && !slices.ContainsFunc(units, func(unit U) bool {
		since, held := current.AssignmentEpochs[unit]
		return !held || req.Generation < since
	}) {
		return nil
	}
	return g.checkEpoch(m, req.Generation)
}

func (g *modernGroup[U]) checkFetch(id string, epoch int32) error {
	m := g.byID[id]
	if m == nil {
		return kerr.UnknownMemberID
	}
	return g.checkEpoch(m, epoch)
}

// checkEpoch rejects any epoch but the member's current one, with the error that its protocol
// expects.
func (g *modernGroup[U]) checkEpoch(m *member, epoch int32) error {
	switch {
	case epoch == g.rules.progressOf(m).current.Epoch:
		return nil
	case m.Classic():
		return kerr.IllegalGeneration
	}
	return kerr.StaleMemberEpoch
}
