//go:build sim

package scenario

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/test/sim/internal/world"
)

const (
	mostMachines = 6
	// voterTimeout is how long a voter is silent before another node replaces it.
	voterTimeout = 15 * time.Second
)

// membershipFaults change who is in the cluster, and who votes.
var membershipFaults = []fault{
	{"grow", (*nemesis).grow},
	{"decommission", (*nemesis).decommission},
	{"remove-dead-broker", (*nemesis).removeDeadBroker},
	{"outlast-voter-timeout", (*nemesis).outlastVoterTimeout},
	{"lose-quorum", (*nemesis).loseQuorum},
}

func (n *nemesis) grow() {
	if len(n.Machines) < mostMachines {
		n.strike("%s", n.AddMachine())
	}
}

// mayRemove reports whether a machine can leave with three brokers left, one of them a seed of the others.
func (n *nemesis) mayRemove(m *world.Machine) bool {
	return !m.Leaving && !m.HasClone() && len(n.staying()) > 3 && len(n.Machines)-len(n.staying()) < 2
}

func (n *nemesis) decommission() {
	m := n.victim()
	if !n.mayRemove(m) {
		return
	}
	m.Leaving = true
	n.try("decommission "+m.String(), func(ctx context.Context) error {
		return n.Operator.Ikada.Decommission(ctx, admin.DecommissionRequest{Broker: m.ID})
	})
}

func (n *nemesis) loseForGood(m *world.Machine) {
	n.strike("%s", m)
	m.CutPower(0)
	m.Leaving, m.Retired = true, true
}

// removeDeadBroker loses a machine for good. If the others have crashed meanwhile, the controller cannot tell that
// they have all its records, and the operator must accept a loss. The checks allow none all the same.
func (n *nemesis) removeDeadBroker() {
	m, done := n.harm()
	defer done()
	if !n.mayRemove(m) {
		return
	}
	n.loseForGood(m)
	n.awhile()
	request := admin.RemoveBrokerRequest{Broker: m.ID}
	n.Operator.Insist("remove "+m.String(), func(ctx context.Context) error {
		if image := n.Image(); image.Version() > 0 && image.Broker(m.ID) == nil && n.Flaw() == "" {
			return nil
		}
		err := n.Operator.Ikada.Remove(ctx, request)
		request.AcceptLoss = request.AcceptLoss || err != nil && strings.Contains(err.Error(), "accept their loss")
		return err
	})
}

// outlastVoterTimeout keeps one broker away until about the time at which another takes its vote.
func (n *nemesis) outlastVoterTimeout() {
	m := n.victim()
	if len(n.Members()) < 4 || m.Process == nil || slices.ContainsFunc(n.Members(), func(m *world.Machine) bool { return m.Process == nil }) {
		return
	}
	n.strike("%s", m)
	end := world.OneOf(n.World, m.Kill, m.Stop, func() func() { return m.Process.Pause(100) })()
	time.Sleep(voterTimeout - 500*time.Millisecond + n.UpTo(2*time.Second))
	n.Note("%s is back", m)
	end()
}

func (n *nemesis) raiseLevel() {
	n.strike("to %d", version.MaxLevel)
	err := n.Operator.Try("raise the level", func(ctx context.Context) error {
		_, err := n.Operator.Ikada.Finalize(ctx, version.MaxLevel)
		return err
	})
	if n.awhile(); err == nil && n.Flaw() == "" {
		n.synced = true
	}
}
