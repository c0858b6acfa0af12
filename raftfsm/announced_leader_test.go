package raftfsm

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"
)

func TestANodeWhoseDiskHangsKnowsANewLeaderOnlyWhileThatCallsIt(t *testing.T) {
	withIdleNodes(t, func(t *testing.T, hung, old, leader *idleNode) {
		require.True(t, old.heartbeat(hung, 5))
		resume := hung.stallWrites()
		go func() {
			request := raft.RequestVoteRequest{RPCHeader: old.header(), Term: 6, LeadershipTransfer: true}
			_ = old.transport.NetworkTransport.RequestVote(raft.ServerID(hung.self), raft.ServerAddress(hung.self), &request, new(raft.RequestVoteResponse))
		}()
		synctest.Wait()
		for range 5 {
			request := raft.AppendEntriesRequest{RPCHeader: leader.header(), Term: 7}
			require.Error(t, leader.transport.NetworkTransport.AppendEntries(raft.ServerID(hung.self), raft.ServerAddress(hung.self), &request, new(raft.AppendEntriesResponse)))
			require.Equal(t, leader.self, hung.Leader())
		}

		// The leader has died, and Raft has seen none of its requests.
		resume()
		silent := time.Now()
		hung.await(func() bool { return hung.Leader() == "" })
		require.LessOrEqual(t, time.Since(silent), announcementLifetime)
		require.EqualValues(t, 6, hung.Term())
	})
}
