package raftfsm

import (
	"bytes"
	"io"
	"testing"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm/internal/store"
)

// discardingFSM accepts any snapshot.
type discardingFSM struct{ raft.MockFSM }

func (*discardingFSM) Restore(io.ReadCloser) error { return nil }

// startLibraryFollower starts a node that passes each request to the library unchanged, as a binary of
// level 2 does.
func startLibraryFollower(t *testing.T, peer *idleNode, self metadata.NodeID, entries []*raft.Log) (stop func()) {
	network := newPipeNetwork(peer.nodes)
	peer.nodes.Store(self, network)
	logs, config := raft.NewInmemStore(), raft.DefaultConfig()
	require.NoError(t, logs.StoreLogs(entries))
	config.LocalID, config.Logger = raft.ServerID(self), hclog.NewNullLogger()
	transport := raft.NewNetworkTransportWithLogger(streamLayer{network, self, new(store.Halt)}, 1, rpcTimeout, config.Logger)
	follower, err := raft.NewRaft(config, new(discardingFSM), logs, logs, raft.NewInmemSnapshotStore(), transport)
	require.NoError(t, err)
	stop = func() { require.NoError(t, follower.Shutdown().Error()) }
	t.Cleanup(stop)
	return stop
}

func TestAFollowerOfLevel2GoesOnAfterASnapshotThatEndsWhereItsStaleEntriesDo(t *testing.T) {
	withIdleNodes(t, func(t *testing.T, leader, _, _ *idleNode) {
		const follower = "released"
		stop := startLibraryFollower(t, leader, follower, []*raft.Log{{Index: 1, Term: 1}, {Index: 2, Term: 1}})
		var installed raft.InstallSnapshotResponse
		require.NoError(t, leader.transport.InstallSnapshot(follower, follower, &raft.InstallSnapshotRequest{
			RPCHeader: leader.header(), SnapshotVersion: 1, Term: 2, LastLogIndex: 2, LastLogTerm: 2,
			Configuration: raft.EncodeConfiguration(singleVoter(leader.self)), Size: 1,
		}, &installed, bytes.NewReader([]byte{0})))
		require.True(t, installed.Success)

		accepts := func(term, previous uint64) bool {
			var response raft.AppendEntriesResponse
			require.NoError(t, leader.transport.AppendEntries(follower, follower, &raft.AppendEntriesRequest{
				RPCHeader: leader.header(), Term: term, PrevLogEntry: previous, PrevLogTerm: term, LeaderCommitIndex: previous,
			}, &response))
			return response.Success
		}
		require.True(t, accepts(2, 2))
		require.False(t, accepts(2, 3), "any other entry is still compared")
		require.False(t, accepts(3, 2), "so is that entry in another term")

		stop()
		require.Error(t, leader.transport.AppendEntries(follower, follower, &raft.AppendEntriesRequest{Term: 2}, new(raft.AppendEntriesResponse)))
		startLibraryFollower(t, leader, follower, []*raft.Log{{Index: 1, Term: 1}})
		require.False(t, accepts(2, 2), "and after a restart, which may be from an older copy")
	})
}
