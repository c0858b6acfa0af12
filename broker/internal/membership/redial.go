package membership

import (
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

const (
	redialInterval = time.Second
	// loopbackRedial is the interval on loopback while no leader is known, so that a wiped founder
	// need not listen for long. A leader calls every member as often.
	loopbackRedial = 100 * time.Millisecond
	// forgetAfter keeps the address of a node that is still on its way into Raft.
	forgetAfter = time.Minute
)

// redialer calls the seeds and saved peers that gossip has lost, for ever: gossip itself forgets
// a dead node, and would never heal after a long partition.
type redialer struct {
	*Node
	// seedNodes maps a seed to the node that last answered there.
	seedNodes sync.Map
}

func (n *Node) keepInTouch() {
	r := &redialer{Node: n}
	backoff := notify.Backoff{Limit: redialInterval}
	if n.port.ListenAddr().IP.IsLoopback() {
		backoff.Limit = loopbackRedial
	}
	for {
		sighted := n.sightings.Next()
		leaderless := n.log.Leader() == ""
		n.probeAll(r.targets(leaderless), r.greet)
		n.finishProbes()
		wait := backoff.Next()
		if !leaderless {
			r.forgetFormerMembers()
			backoff.Reset()
			wait = redialInterval
		}
		if !notify.Sleep(n.ctx, wait, sighted) {
			return
		}
	}
}

// targets is everyone while no leader is known, since one of them may be it.
func (r *redialer) targets(leaderless bool) []string {
	gossiped, saved := r.gossip.members(), r.book.Addresses()
	wanted := func(node metadata.NodeID) bool { return node != r.id && (leaderless || len(gossiped[node]) == 0) }
	targets := map[string]bool{}
	for _, seed := range r.seeds {
		if node, known := r.seedNodes.Load(seed); !known || leaderless || wanted(node.(metadata.NodeID)) {
			targets[seed] = true
		}
	}
	for node, address := range saved {
		if wanted(node) {
			targets[address] = true
		}
	}
	// Gossip is hearsay: an address gets into the book by a handshake.
	for node, addresses := range gossiped {
		for _, address := range addresses {
			if node != r.id && address != saved[node] {
				targets[address] = true
			}
		}
	}
	return slices.Collect(maps.Keys(targets))
}

func (r *redialer) greet(name string, s probeResult) {
	if refused, ok := errors.AsType[*peer.RefusedError](s.err); ok {
		r.compareGenerations(refused.By)
		self := r.port.Self()
		if refused.By.Cluster == self.Cluster && !self.Levels.Supports(refused.By.Levels.InForce) {
			r.fail(refused)
			return
		}
		r.complaints.Do(func() { r.logger.Warn("a seed or peer refuses this node", zap.String("reason", refused.Reason)) })
	}
	r.stopIfOutvoted(s.err)
	if errors.Is(s.err, peer.ErrSecret) {
		r.complaints.Do(func() { r.logger.Warn("a seed or peer refuses this node", zap.String("reason", s.err.Error())) })
	}
	if s.err != nil || s.Cluster == "" {
		return
	}
	if slices.Contains(r.seeds, name) {
		r.seedNodes.Store(name, s.Node)
	}
	if s.IsController {
		if old := r.hint.Swap(&s.Node); old == nil || *old != s.Node {
			r.wishes.Raise()
		}
	}
	if s.Node != r.id && len(r.gossip.members()[s.Node]) == 0 {
		r.gossip.join(s.Node)
	}
}

func (r *redialer) forgetFormerMembers() {
	members, gossiped := r.log.Members(), r.gossip.members()
	if r.Unready() != "" { // the list of members may be old
		return
	}
	for node := range r.book.Addresses() {
		if len(gossiped[node]) == 0 && !slices.ContainsFunc(members, func(m raftfsm.Member) bool { return m.Node == node }) {
			r.book.Forget(node, time.Now().Add(-forgetAfter))
		}
	}
}

func (n *Node) saveAddresses() {
	saved, err := n.store.Addresses()
	_ = notify.Until(n.ctx, n.book.Changed, func() bool {
		if addresses := n.book.Addresses(); err == nil && !maps.Equal(addresses, saved) {
			saved, err = addresses, errors.Join(n.store.SaveAddresses(addresses), n.enrol())
		}
		return err != nil
	})
	if err != nil {
		n.fail(err)
	}
}
