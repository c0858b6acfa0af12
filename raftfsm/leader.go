package raftfsm

import (
	"context"
	"fmt"
	"slices"

	"github.com/hashicorp/raft"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/metadata"
)

// Member is a node that receives the log.
type Member struct {
	Node  metadata.NodeID
	Voter bool
}

// Members lists the members as last stored here, which may be ahead of what is committed.
func (l *Log) Members() []Member {
	var members []Member
	for _, server := range l.raft.GetConfiguration().Configuration().Servers {
		members = append(members, Member{metadata.NodeID(server.ID), server.Suffrage == raft.Voter})
	}
	return members
}

// Voters lists the members that vote.
func (l *Log) Voters() []metadata.NodeID {
	var voters []metadata.NodeID
	for _, member := range l.Members() {
		if member.Voter {
			voters = append(voters, member.Node)
		}
	}
	return voters
}

// Leader is the node believed to lead, or "".
func (l *Log) Leader() metadata.NodeID {
	_, id := l.raft.LeaderWithID()
	return metadata.NodeID(id)
}

// Term is the latest term that this node has seen.
func (l *Log) Term() uint64 { return l.raft.CurrentTerm() }

// LeaderTerm is the term in which this node leads, or 0.
func (l *Log) LeaderTerm() uint64 {
	if term := l.raft.CurrentTerm(); l.raft.State() == raft.Leader {
		return term
	}
	return 0
}

func (l *Log) leads(follower metadata.NodeID, term uint64) bool {
	<-l.started
	return l.LeaderTerm() == term && slices.ContainsFunc(l.Members(), func(m Member) bool { return m.Node == follower })
}

func (l *Log) follows(term uint64) bool {
	select {
	case <-l.started:
		return l.Term() == term && l.raft.State() == raft.Follower
	default:
		return false
	}
}

// Barrier proves that this node still leads, and returns once everything before is applied here.
func (l *Log) Barrier(ctx context.Context) error {
	return l.await(ctx, func() error { return l.raft.Barrier(0).Error() })
}

// Propose commits and applies records that were decided in term from the Image of version base.
// After any error but ErrStale they may or may not take effect.
func (l *Log) Propose(ctx context.Context, term, base uint64, records []metadata.Record) error {
	data := frame.Seal(entry{Term: term, Base: base, Records: records})
	return l.await(ctx, func() error {
		future := l.raft.Apply(data, 0)
		if err := l.awaitAndPublishCommit(future); err != nil {
			return err
		}
		rejection, _ := future.Response().(error)
		return rejection
	})
}

// awaitAndPublishCommit waits for a write and then tells the followers that it is committed. Heartbeats do
// not carry the commit index; the next entry does.
func (l *Log) awaitAndPublishCommit(write raft.Future) error {
	err := write.Error()
	if err == nil {
		l.raft.Barrier(0)
	}
	return err
}

// MemberChange is a way to change one node's membership.
type MemberChange uint8

// The changes of membership. A node gains or loses its vote only as a member.
const (
	AddNonvoter MemberChange = iota + 1
	Promote
	Demote
	Remove
)

func (c MemberChange) String() string {
	return [...]string{"none", "admit", "promote", "demote", "remove"}[c]
}

// ChangeMember fails if the members have changed since base, a Progress.Membership.
func (l *Log) ChangeMember(ctx context.Context, change MemberChange, node metadata.NodeID, base uint64) error {
	id, address := raft.ServerID(node), raft.ServerAddress(node)
	return l.await(ctx, func() error {
		switch change {
		case AddNonvoter:
			return l.awaitAndPublishCommit(l.raft.AddNonvoter(id, address, base, 0))
		case Promote:
			return l.awaitAndPublishCommit(l.raft.AddVoter(id, address, base, 0))
		case Demote:
			return l.awaitAndPublishCommit(l.raft.DemoteVoter(id, base, 0))
		case Remove:
			return l.awaitAndPublishCommit(l.raft.RemoveServer(id, base, 0))
		}
		return fmt.Errorf("%d is no change of membership", uint8(change))
	})
}

// TransferLeadership asks a voter to take over. Success means only that this node no longer leads.
func (l *Log) TransferLeadership(ctx context.Context, voter metadata.NodeID) error {
	// Raft is asked only once the voter has caught up. Its second transfer to one that does not
	// answer would never end, and it refuses every write during a transfer.
	catchUp, cancel := context.WithTimeout(ctx, heartbeatTimeout)
	defer cancel()
	if err := l.transport.awaitFollower(catchUp, raft.ServerID(voter), position{l.Term(), l.raft.LastIndex()}); err != nil {
		return fmt.Errorf("node %s has not caught up with the metadata log: %w", voter, err)
	}
	return l.await(ctx, func() error {
		return l.raft.LeadershipTransferToServer(raft.ServerID(voter), raft.ServerAddress(voter)).Error()
	})
}

// Campaign starts an election now, in which even voters that still remember a leader take part.
// It is for a voter that knows the leader to be dead: a living one would be deposed.
func (l *Log) Campaign() error {
	id, address := raft.ServerID(l.self), raft.ServerAddress(l.self)
	request := raft.TimeoutNowRequest{RPCHeader: raft.RPCHeader{ProtocolVersion: raftProtocol, ID: []byte(id), Addr: []byte(address)}}
	return l.transport.TimeoutNow(id, address, &request, new(raft.TimeoutNowResponse))
}
