package raftfsm

import (
	"context"
	"fmt"

	"github.com/hashicorp/raft"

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
