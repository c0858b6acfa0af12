//go:build sim

package raftfsm

import "github.com/hashicorp/raft"

// PeekLeaderTerm is how test/sim learns the term in which Raft takes this node for the leader, or else 0. Unlike
// LeaderTerm it takes no lock, and includes a leader that is about to be deposed.
func (l *Log) PeekLeaderTerm() uint64 {
	if l.raft.State() != raft.Leader {
		return 0
	}
	return l.raft.CurrentTerm()
}
