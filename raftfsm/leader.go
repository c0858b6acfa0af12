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
