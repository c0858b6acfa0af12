package raftfsm

import (
	"encoding/binary"
	"os"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/frame"
)

func (n *node) header() raft.RPCHeader {
	return raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(n.self), Addr: []byte(n.self)}
}

// requestVote asks for a vote, for a log whose only entry is of lastTerm.
func (n *node) requestVote(voter *node, term, lastTerm uint64) bool {
	request := raft.RequestVoteRequest{RPCHeader: n.header(), Term: term, LastLogIndex: 1, LastLogTerm: lastTerm, LeadershipTransfer: true}
	var response raft.RequestVoteResponse
	err := retryStaleConnections(func() error {
		return n.transport.NetworkTransport.RequestVote(raft.ServerID(voter.self), raft.ServerAddress(voter.self), &request, &response)
	})
	return assert.NoError(n.t, err) && response.Granted
}

func (n *node) heartbeat(follower *node, term uint64) bool {
	request := raft.AppendEntriesRequest{RPCHeader: n.header(), Term: term}
	var response raft.AppendEntriesResponse
	err := n.transport.NetworkTransport.AppendEntries(raft.ServerID(follower.self), raft.ServerAddress(follower.self), &request, &response)
	return assert.NoError(n.t, err) && response.Success
}

func (n *node) stored(key string) uint64 {
	value, _ := n.store.bolt.GetUint64([]byte(key))
	return value
}

// stallWrites holds each write up once it is on disk.
func (n *node) stallWrites() (resume func()) {
	n.store.bolt.marks.mu.Lock()
	resume = sync.OnceFunc(n.store.bolt.marks.mu.Unlock)
	n.t.Cleanup(resume)
	return resume
}

// idleNodes have no log, and so send only what a test has them send. Each knows the first.
func idleNodes(t *testing.T) (first, second, third *node) {
	first, second, third = newNode(t), newNode(t), newNode(t)
	require.NoError(t, first.start())
	require.NoError(t, second.start(first))
	require.NoError(t, third.start(first))
	return first, second, third
}

func TestAHeartbeatNeverTakesAVoterBackToAnEarlierTerm(t *testing.T) {
	t.Parallel()
	voter, deposed, candidate := idleNodes(t)
	resume := voter.stallWrites()
	granted, followed := make(chan bool, 1), make(chan bool, 1)
	go func() { granted <- candidate.requestVote(voter, 7, 1) }()
	require.Eventually(t, func() bool { return voter.stored("CurrentTerm") == 7 }, time.Minute, time.Millisecond)
	go func() { followed <- deposed.heartbeat(voter, 6) }()
	time.Sleep(200 * time.Millisecond) // nothing shows that the heartbeat waits its turn
	resume()
	require.True(t, <-granted)
	require.False(t, <-followed)
	require.EqualValues(t, 7, voter.stored("CurrentTerm"))
	require.EqualValues(t, 7, voter.Term())
}

func TestAHeartbeatOfTheCurrentTermWaitsForNoDisk(t *testing.T) {
	t.Parallel()
	follower, leader, _ := idleNodes(t)
	require.True(t, leader.heartbeat(follower, 6))
	resume := follower.stallWrites()
	granted := make(chan bool, 1)
	go func() { granted <- leader.requestVote(follower, 7, 1) }()
	require.Eventually(t, func() bool { return follower.stored("CurrentTerm") == 7 }, time.Minute, time.Millisecond)
	require.True(t, leader.heartbeat(follower, 6))
	resume()
	<-granted
}

func TestACrashWhileVotingGivesNoVoteToTheLastCandidate(t *testing.T) {
	t.Parallel()
	voter, outdated, candidate := idleNodes(t)
	require.True(t, outdated.requestVote(voter, 5, 1))
	require.True(t, candidate.heartbeat(voter, 7))
	require.NoError(t, voter.store.bolt.StoreLog(&raft.Log{Index: 1, Term: 6, Type: raft.LogNoop}))

	resume := voter.stallWrites()
	granted := make(chan bool, 1)
	go func() { granted <- candidate.requestVote(voter, 7, 6) }()
	require.Eventually(t, func() bool {
		chosen, _ := voter.store.bolt.Get([]byte("LastVoteCand"))
		return voter.stored("LastVoteTerm") == 7 || string(chosen) == string(candidate.self)
	}, time.Minute, time.Millisecond)
	crashed := newNode(t)
	require.NoError(t, os.CopyFS(crashed.dir, os.DirFS(voter.dir)))
	resume()
	require.True(t, <-granted)
	voter.stop()

	require.NoError(t, crashed.start(outdated, candidate))
	require.False(t, outdated.requestVote(crashed, 7, 1), "its log lacks an entry that may be committed")
	require.True(t, candidate.requestVote(crashed, 7, 6))
	crashed.stop()
	require.NoError(t, crashed.start(outdated))
	require.False(t, outdated.requestVote(crashed, 7, 9), "the vote of this term is cast")
}

func TestAVoteThatRottedEndsTheNode(t *testing.T) {
	t.Parallel()
	voter, candidate, _ := idleNodes(t)
	require.True(t, candidate.requestVote(voter, 5, 1))
	require.Nil(t, voter.failure.Load())
	require.NoError(t, voter.store.bolt.BoltStore.Set([]byte("LastVoteTerm"), binary.BigEndian.AppendUint64(nil, 4)))
	require.False(t, candidate.requestVote(voter, 6, 1))
	require.NotNil(t, voter.failure.Load())
	require.ErrorIs(t, *voter.failure.Load(), frame.ErrCorrupt)
}
