package membership

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/controller"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
)

const (
	// outageAfter lets requests outwait an election, or the restart of a voter.
	outageAfter        = 2 * time.Second
	outageRecheckPause = 250 * time.Millisecond
)

// watchQuorum tells a controller that is being elected from one that cannot be.
func (n *Node) watchQuorum() {
	leaderless := func() bool { return n.log.Leader() == "" }
	for notify.Until(n.ctx, n.log.Changed, leaderless) == nil && n.ctx.Err() == nil {
		notify.While(n.ctx, n.log.Changed, leaderless, func(ctx context.Context) {
			for pause := outageAfter; notify.Sleep(ctx, pause, nil); pause = outageRecheckPause {
				if outage := n.findOutage(ctx); ctx.Err() == nil && n.controller.SetOutage(outage) == nil && outage != nil {
					n.logger.Warn("the metadata cannot change; if the voters are lost for good, run `ikada cluster recover`", zap.NamedError("reason", outage))
				}
			}
		})
		_ = n.controller.SetOutage(nil)
	}
}

// findOutage is nil while enough voters answer to elect a controller.
func (n *Node) findOutage(ctx context.Context) error {
	voters := len(n.log.Voters())
	missing, enough := n.callVoters(ctx)
	switch {
	case enough:
		return nil
	case voters == 0:
		return fmt.Errorf("no controller of cluster %s has admitted this broker yet", n.port.Self().Cluster)
	}
	names := make([]string, len(missing))
	for i, node := range missing {
		if names[i] = "node " + string(node); controller.BrokerOn(n.Image(), node) != nil {
			names[i] = fmt.Sprint("broker ", controller.BrokerOn(n.Image(), node).ID)
		}
	}
	slices.Sort(names)
	return fmt.Errorf("the cluster has no controller: electing one takes a quorum of %d of its %d voters, and this broker cannot reach %s",
		voters/2+1, voters, strings.Join(names, " or "))
}

func (n *Node) quorumInReach(ctx context.Context) bool {
	_, enough := n.callVoters(ctx)
	return enough
}

// callVoters returns as soon as a quorum has answered, so one silent voter does not delay it.
func (n *Node) callVoters(ctx context.Context) (missing []metadata.NodeID, enough bool) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	voters := n.log.Voters()
	var mu sync.Mutex
	var calls sync.WaitGroup
	reached := 0
	for _, voter := range voters {
		calls.Go(func() {
			answered := voter == n.id || n.port.Ping(ctx, voter) == nil
			mu.Lock()
			defer mu.Unlock()
			if !answered {
				missing = append(missing, voter)
			} else if reached++; reached > len(voters)/2 {
				cancel()
			}
		})
	}
	calls.Wait()
	return missing, reached > len(voters)/2
}
