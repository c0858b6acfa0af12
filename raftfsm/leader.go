package raftfsm

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/metadata"
)

// Member is a node in the Raft configuration. One that is not a voter receives the log all the same,
// like an observer in KRaft.
type Member struct {
	Node  metadata.NodeID
	Voter bool
}

// Members returns the latest configuration in this node's log, which may not be committed yet.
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

// Leader returns the node that this one believes to be the leader, or "".
func (l *Log) Leader() metadata.NodeID {
	if leader, newer := l.newerLeader(); newer {
		return leader
	}
	_, id := l.raft.LeaderWithID()
	return metadata.NodeID(id)
}

// LastContact returns the leader that Raft knows, or "", and when this node last heard from it as a follower.
func (l *Log) LastContact() (metadata.NodeID, time.Time) {
	_, id := l.raft.LeaderWithID()
	return metadata.NodeID(id), l.raft.LastContact()
}

// Term returns the latest term that this node has seen.
func (l *Log) Term() uint64 { return l.raft.CurrentTerm() }

// LeaderTerm returns the current term if this node is the leader, and otherwise 0.
func (l *Log) LeaderTerm() uint64 {
	_, deposed := l.newerLeader()
	if term := l.raft.CurrentTerm(); l.raft.State() == raft.Leader && !deposed {
		return term
	}
	return 0
}

// leads reports whether this node is the leader in term, and follower is still a member.
func (l *Log) leads(follower metadata.NodeID, term uint64) bool {
	<-l.started
	return l.LeaderTerm() == term && slices.ContainsFunc(l.Members(), func(m Member) bool { return m.Node == follower })
}

// follows reports whether this node is a follower in term.
func (l *Log) follows(term uint64) bool {
	select {
	case <-l.started:
		return l.Term() == term && l.raft.State() == raft.Follower
	default:
		return false
	}
}

// Barrier confirms that this node is still the leader, and waits until it has applied every earlier entry.
func (l *Log) Barrier(ctx context.Context) error {
	return l.await(ctx, func() error { return l.raft.Barrier(0).Error() })
}

// Propose commits and applies records that were decided in the given term, on the Image of version base.
// After ErrStale they have not taken effect. After any other error they may or may not take effect.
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

// awaitAndPublishCommit waits for a write, and then appends a barrier so that the followers learn of
// the commit at once. The library's heartbeats do not carry the commit index, but the next entry does.
func (l *Log) awaitAndPublishCommit(write raft.Future) error {
	err := write.Error()
	if err == nil {
		l.raft.Barrier(0)
	}
	return err
}

// MemberChange is a change to one node's place in the Raft configuration.
type MemberChange uint8

// The changes of configuration. A node is first added as a non-voter, and then promoted.
const (
	AddNonvoter MemberChange = iota + 1
	Promote
	Demote
	Remove
)

func (c MemberChange) String() string {
	return [...]string{"none", "admit", "promote", "demote", "remove"}[c]
}

// ChangeMember changes the configuration. It fails if that has changed since base, which is a
// Progress.ConfigurationIndex.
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

// TransferLeadership asks a voter to take over. Success means only that this node is no longer the leader.
func (l *Log) TransferLeadership(ctx context.Context, voter metadata.NodeID) error {
	// The library is asked only once the voter has caught up. Its second transfer to a voter that does
	// not answer would never end, and it rejects every write during a transfer.
	catchUp, cancel := context.WithTimeout(ctx, heartbeatTimeout)
	defer cancel()
	if err := l.transport.awaitFollower(catchUp, raft.ServerID(voter), position{l.Term(), l.raft.LastIndex()}); err != nil {
		return fmt.Errorf("node %s has not caught up with the metadata log: %w", voter, err)
	}
	return l.await(ctx, func() error {
		return l.raft.LeadershipTransferToServer(raft.ServerID(voter), raft.ServerAddress(voter)).Error()
	})
}

// Campaign starts an election at once, in which even voters that still recognise a leader take part.
// Call it only when the leader is known to be down, because a healthy leader would be deposed.
func (l *Log) Campaign() error { return l.Nominate(l.self) }

// Nominate makes a voter call Campaign. Unlike TransferLeadership, it works while this node's disk hangs,
// but the voter wins only if its log is as long as those of a quorum.
func (l *Log) Nominate(voter metadata.NodeID) error {
	id, address := raft.ServerID(l.self), raft.ServerAddress(l.self)
	request := raft.TimeoutNowRequest{RPCHeader: raft.RPCHeader{ProtocolVersion: raftProtocol, ID: []byte(id), Addr: []byte(address)}}
	return l.transport.TimeoutNow(raft.ServerID(voter), raft.ServerAddress(voter), &request, new(raft.TimeoutNowResponse))
}

// LastIndex returns the index of the last entry that this node has stored.
func (l *Log) LastIndex() uint64 { return l.raft.LastIndex() }
