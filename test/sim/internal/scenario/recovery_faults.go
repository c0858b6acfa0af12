//go:build sim

package scenario

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/ikada-io/ikada/raftfsm"
	"github.com/ikada-io/ikada/test/sim/internal/world"
)

// loseQuorum takes the metadata stores from a majority of the voters, and follows docs/guides/recovery.md. All
// partitions keep their logs, so no record may be lost. The cluster is whole beforehand, so that the survivors
// lack no change of the metadata that the manual warns of.
func (n *nemesis) loseQuorum() {
	harmed, done := n.harm()
	defer done()
	if n.harming > 1 || n.Flaw() != "" || len(n.staying()) < len(n.Members()) {
		return
	}
	image, members := n.Image(), n.Members()
	voters := slices.DeleteFunc(slices.Clone(members), func(m *world.Machine) bool { return !m.Process.Parts.IsVoter(image.Broker(m.ID).Node) })
	n.Random.Shuffle(len(voters), func(i, j int) { voters[i], voters[j] = voters[j], voters[i] })
	// The broker that other faults may harm meanwhile is not relied on.
	if i := slices.Index(voters, harmed); i >= 0 {
		voters[0], voters[i] = voters[i], voters[0]
	}
	lost := voters[:len(voters)/2+1]
	if !slices.Contains(lost, harmed) {
		lost = append(lost, harmed)
	}
	n.strike("%v", lost)
	n.recoverWithout(lost...)
}

// recoverWithout stops every broker, takes the metadata stores from some, and recovers on one of the others.
func (n *nemesis) recoverWithout(lost ...*world.Machine) {
	n.regrowsUntil = time.Now().Add(world.HealWithin)
	members, restarts := n.Members(), map[*world.Machine]func(){}
	for _, m := range members {
		restarts[m] = m.Kill()
	}
	for _, m := range lost {
		m.LoseStore()
		n.running.Go(func() { n.lasts(restarts[m]) })
	}
	survivors := slices.DeleteFunc(members, func(m *world.Machine) bool { return slices.Contains(lost, m) })
	chosen := n.mostRecent(survivors)
	n.Operator.Insist("recover on "+chosen.String(), func(ctx context.Context) error {
		_, err := chosen.Recover(ctx, true)
		return err
	})
	restarts[chosen]()
	for _, m := range survivors {
		if m != chosen {
			n.running.Go(func() { n.lasts(restarts[m]) })
		}
	}
}

// mostRecent returns the stopped broker with the highest term and version.
func (n *nemesis) mostRecent(machines []*world.Machine) *world.Machine {
	positions := map[*world.Machine]raftfsm.Backup{}
	for _, m := range machines {
		n.Operator.Insist("inspect "+m.String(), func(ctx context.Context) error {
			outcome, err := m.Recover(ctx, false)
			positions[m] = outcome.Source
			return err
		})
	}
	return slices.MaxFunc(machines, func(a, b *world.Machine) int {
		x, y := positions[a], positions[b]
		return cmp.Or(cmp.Compare(x.Term, y.Term), cmp.Compare(x.Image.Version(), y.Image.Version()))
	})
}
