// Package quorum checks on the Raft voters from outside Raft. It tells a controller that is being
// elected from one that cannot be, and starts an election early when the controller's process has ended
// or its machine is unreachable.
package quorum

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/reachability"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

const (
	// outageDelay is how long there must be no leader before the voters are checked. It lets requests to
	// the controller wait out an election, or the restart of a voter.
	outageDelay        = 2 * time.Second
	outageRecheckPause = 250 * time.Millisecond
	// campaignStagger separates the voters' campaigns to replace a dead leader, so that they do not split
	// the vote. The second voter's turn comes only if the first lacks entries, or is dead too.
	campaignStagger = 200 * time.Millisecond
)

// Monitor checks which voters this node can reach. It has no state of its own, and every field is required.
type Monitor struct {
	Log          *raftfsm.Log
	Port         *peer.Port
	AddressBook  *peer.AddressBook
	Reachability *reachability.Checker
	Logger       *zap.Logger
}

// WatchForOutages runs until ctx ends. While no controller can be elected it calls setOutage with the
// reason, so that requests fail at once instead of timing out, and afterwards with nil. setOutage
// returns the previous reason.
func (m Monitor) WatchForOutages(ctx context.Context, setOutage func(error) error) {
	leaderless := func() bool { return m.Log.Leader() == "" }
	for notify.Until(ctx, m.Log.Changed, leaderless) == nil && ctx.Err() == nil {
		notify.While(ctx, m.Log.Changed, leaderless, func(ctx context.Context) {
			for pause := outageDelay; notify.Sleep(ctx, pause, nil); pause = outageRecheckPause {
				if outage := m.findOutage(ctx); ctx.Err() == nil && setOutage(outage) == nil && outage != nil {
					m.Logger.Warn("the metadata cannot change; if the voters are lost for good, run `ikada cluster recover`", zap.NamedError("reason", outage))
				}
			}
		})
		_ = setOutage(nil)
	}
}

// findOutage returns why no controller can be elected, or nil if enough voters answer.
func (m Monitor) findOutage(ctx context.Context) error {
	voters := len(m.Log.Voters())
	missing, enough := m.pingVoters(ctx)
	switch {
	case enough:
		return nil
	case voters == 0:
		return fmt.Errorf("no controller of cluster %s has admitted this broker yet", m.Port.Self().Cluster)
	}
	var names []string
	for node, err := range missing {
		name := m.nameOf(node)
		if errors.Is(err, peer.ErrSecret) {
			name += " (" + peer.ErrSecret.Error() + ")"
		}
		names = append(names, name)
	}
	slices.Sort(names)
	return fmt.Errorf("the cluster has no controller: electing one takes a quorum of %d of its %d voters, and this broker cannot reach %s",
		voters/2+1, voters, strings.Join(names, " or "))
}

// nameOf names a node as an operator knows it. A node that has restarted without a quorum may lack the
// broker IDs, because Raft applies its log only once there is a leader.
func (m Monitor) nameOf(node metadata.NodeID) string {
	if broker := m.Log.Image().BrokerByNode(node); broker != nil {
		return fmt.Sprint("broker ", broker.ID)
	}
	if address := m.AddressBook.Address(node); address != "" {
		return "the broker at " + address
	}
	return "node " + string(node)
}

// Reachable reports whether a majority of the voters answers.
func (m Monitor) Reachable(ctx context.Context) bool {
	_, enough := m.pingVoters(ctx)
	return enough
}

// pingVoters returns as soon as a majority has answered, so that one silent voter does not delay it.
func (m Monitor) pingVoters(ctx context.Context) (missing map[metadata.NodeID]error, enough bool) {
	missing = map[metadata.NodeID]error{}
	ctx, cancel := context.WithTimeout(ctx, peer.ProbeTimeout)
	defer cancel()
	voters, self := m.Log.Voters(), m.Port.Self().Node
	var mu sync.Mutex
	var pings sync.WaitGroup
	reached := 0
	for _, voter := range voters {
		pings.Go(func() {
			var err error
			if voter != self {
				err = m.Port.Ping(ctx, voter)
			}
			mu.Lock()
			defer mu.Unlock()
			if err != nil {
				missing[voter] = err
			} else if reached++; reached > len(voters)/2 {
				cancel()
			}
		})
	}
	pings.Wait()
	return missing, reached > len(voters)/2
}

// CampaignIfDown starts an election if this node is a voter and the leader's process has certainly ended,
// which spares the cluster an election timeout. The caller ends ctx once another node is the leader.
func (m Monitor) CampaignIfDown(ctx context.Context, leader metadata.NodeID) {
	if turn := slices.Index(m.votersExcept(leader), m.Port.Self().Node); turn >= 0 && m.Port.IsDown(ctx, leader) {
		m.campaignInTurn(ctx, turn, func() bool { return m.Reachable(ctx) })
	}
}

// CampaignIfUnreachable is CampaignIfDown for a leader that is late to answer. A quorum of the voters must find its
// machine unreachable. It reports whether to check again.
func (m Monitor) CampaignIfUnreachable(ctx context.Context, leader metadata.NodeID) (again bool) {
	self, candidates := m.Port.Self().Node, m.votersExcept(leader)
	turn := slices.Index(candidates, self)
	if turn < 0 {
		return false
	}
	image, term := m.Log.Image(), m.Log.Term()
	witnesses := slices.DeleteFunc(candidates, func(voter metadata.NodeID) bool {
		broker := image.BrokerByNode(voter)
		return voter == self || broker == nil || broker.MaxLevel < version.LevelReachability
	})
	if !m.Reachability.IsUnreachable(ctx, leader, witnesses, len(m.Log.Voters())/2) {
		return true
	}
	m.Reachability.Remember(leader)
	// The voters come to their verdicts at different times, so another may have begun an election already.
	m.campaignInTurn(ctx, turn, func() bool { return m.Log.Term() == term })
	return false
}

func (m Monitor) votersExcept(node metadata.NodeID) []metadata.NodeID {
	return slices.DeleteFunc(m.Log.Voters(), func(voter metadata.NodeID) bool { return voter == node })
}

func (m Monitor) campaignInTurn(ctx context.Context, turn int, stillWanted func() bool) {
	if notify.Sleep(ctx, time.Duration(turn)*campaignStagger, nil) && stillWanted() && ctx.Err() == nil {
		m.Logger.Info("the controller is gone; calling an election")
		_ = m.Log.Campaign() // If it fails, the election timeout is the fallback.
	}
}
