//go:build sim

package scenario

import (
	"github.com/ikada-io/ikada/test/internal/history"
)

// plannedFaults change leaders only on purpose. A run that has no others must keep every record that was
// acknowledged with acks=1.
var plannedFaults = []fault{
	{"planned-restart", (*nemesis).restartIfWhole},
	{"planned-election", (*nemesis).electPreferred},
	{"planned-reassignment", (*nemesis).reassign},
}

// playPlanned is play for a run with plannedFaults.
func (n *nemesis) playPlanned() {
	n.Add(history.Event{Kind: history.Planning})
	n.play(plannedFaults)
	n.AwaitWhole()
	n.AwaitClients() // A later record shows that the earlier ones are committed.
	n.Add(history.Event{Kind: history.Planned})
}

// restartIfWhole stops one broker at a time, as a rolling restart does.
func (n *nemesis) restartIfWhole() {
	if n.Flaw() == "" {
		m := n.victim()
		n.strike("%s", m)
		n.lasts(m.Stop())
	}
}
