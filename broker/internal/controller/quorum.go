package controller

import (
	"context"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/controller/client"
	"github.com/ikada-io/ikada/broker/internal/controller/decide"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm"
)

// memberChanges translates the decisions about Raft membership into Raft's operations.
var memberChanges = map[decide.QuorumChangeKind]raftfsm.MemberChange{
	decide.AddNonvoter: raftfsm.AddNonvoter, decide.Promote: raftfsm.Promote, decide.Demote: raftfsm.Demote, decide.Remove: raftfsm.Remove,
}

func (a *activeController) wantedVoters() int { return int(config.ClusterVoters.Get(a.Settings)) }

// raftNodes describes every node's place in Raft. The description holds for the configuration that
// the returned Progress names.
func (a *activeController) raftNodes() ([]decide.RaftNode, raftfsm.Progress) {
	progress := a.Log.Progress()
	image, members := a.Log.Image(), a.Log.Members()
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.heartbeats.raftNodes(image, members, progress.ConfigurationIndex), progress
}

// votersIncomplete returns HeartbeatResponse.VotersIncomplete. While the voters are complete it looks only at
// them, so that the cost of a heartbeat does not grow with the cluster.
func (a *activeController) votersIncomplete(progress raftfsm.Progress) string {
	voters := slices.DeleteFunc(a.Log.Members(), func(member raftfsm.Member) bool { return !member.Voter })
	a.mu.Lock()
	nodes := a.heartbeats.describeMembers(a.Log.Image(), voters, progress.ConfigurationIndex)
	a.mu.Unlock()
	if len(nodes) < a.wantedVoters() || slices.ContainsFunc(nodes, func(n decide.RaftNode) bool { return !n.Registered }) {
		nodes, _ = a.raftNodes()
	}
	return decide.VotersIncomplete(nodes, a.wantedVoters())
}

// manageQuorum changes the Raft membership one step at a time, and transfers the Raft leadership if
// this node is leaving the cluster. Whatever fails is decided afresh on the heartbeat tracker's next tick.
func (a *activeController) manageQuorum(ctx context.Context) error {
	return a.onEveryChange(ctx, func() {
		nodes, progress := a.raftNodes()
		self := a.Port.Self().Node
		next := decide.NextQuorumChange(nodes, self, a.wantedVoters())
		if next == (decide.QuorumChange{}) {
			if target := decide.TransferTargetIfLeaving(nodes, self); target != "" {
				_ = a.Log.TransferLeadership(ctx, target)
			}
			return
		}
		change := memberChanges[next.Kind]
		if err := a.Log.ChangeMember(ctx, change, next.Node, progress.ConfigurationIndex); err == nil {
			a.Logger.Info("changed the members of the metadata log", zap.Stringer("change", change), zap.String("node", string(next.Node)))
		}
	})
}

// Resign transfers the Raft leadership to a live voter, if this node has it and there is such a
// voter. A broker calls it during a controlled shutdown.
func (c *Controller) Resign(ctx context.Context) {
	self := c.Port.Self().Node
	for backoff := (notify.Backoff{Limit: 100 * time.Millisecond}); c.Log.LeaderTerm() != 0; {
		if a := c.awaitActive(ctx); a != nil {
			nodes, _ := a.raftNodes()
			target, expected := decide.RaftTransferTarget(nodes, self)
			if !expected {
				return
			}
			if target != "" && c.Log.TransferLeadership(ctx, target) == nil {
				// Stay until there is a new leader, because the election may need this node's vote.
				_ = notify.Until(ctx, c.Log.Changed, func() bool { return c.Log.Leader() != "" })
				continue
			}
		}
		if !backoff.Wait(ctx, nil) {
			return
		}
	}
}

func (a *activeController) describeQuorum() client.Quorum {
	image, voters, self := a.Log.Image(), a.Log.Voters(), a.Port.Self().Node
	quorum := client.Quorum{Leader: metadata.NoBroker, Term: a.raftTerm, Version: image.Version()}
	a.mu.Lock()
	defer a.mu.Unlock()
	for broker := range image.Brokers() {
		s := a.heartbeats.sessions[broker.Node]
		member := client.QuorumMember{
			Broker: broker.ID, Voter: slices.Contains(voters, broker.Node),
			Heard: s.heartbeats > 0, SinceHeartbeat: s.sinceHeartbeat, Version: min(s.last.Progress.Version, image.Version()),
		}
		if broker.Node == self {
			quorum.Leader, member = broker.ID, client.QuorumMember{Broker: broker.ID, Voter: true, Heard: true, Version: image.Version()}
		}
		quorum.Members = append(quorum.Members, member)
	}
	return quorum
}
