package raftfsm

import (
	"context"
	"encoding/binary"
	"net"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"

	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/vfs"
	"github.com/ikada-io/ikada/internal/vfs/memfs"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm/internal/store"
)

// These tests run in memory under synctest, so synctest.Wait shows that a request has got as far as it can.

// pipeNetwork is one node's end of a Network of in-memory pipes.
type pipeNetwork struct {
	nodes    *sync.Map // of metadata.NodeID to *pipeNetwork
	accepted chan net.Conn
	ctx      context.Context
	cancel   context.CancelFunc
}

func newPipeNetwork(nodes *sync.Map) *pipeNetwork {
	ctx, cancel := context.WithCancel(context.Background())
	return &pipeNetwork{nodes, make(chan net.Conn), ctx, cancel}
}

func (p *pipeNetwork) Addr() net.Addr { return nodeAddr("") }

func (p *pipeNetwork) Close() error {
	p.cancel()
	return nil
}

func (p *pipeNetwork) Accept() (net.Conn, error) {
	select {
	case conn := <-p.accepted:
		return conn, nil
	case <-p.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (p *pipeNetwork) Dial(_ context.Context, node metadata.NodeID) (net.Conn, error) {
	found, _ := p.nodes.Load(node)
	other := found.(*pipeNetwork)
	near, far := net.Pipe()
	context.AfterFunc(p.ctx, func() { _ = near.Close() })
	context.AfterFunc(other.ctx, func() { _ = far.Close() })
	select {
	case other.accepted <- far:
		return near, nil
	case <-other.ctx.Done():
		return nil, net.ErrClosed
	}
}

// stallingBackend holds up each Set once it is durable, for as long as stall is set.
type stallingBackend struct {
	Backend
	stall atomic.Pointer[chan struct{}]
	// unreadable makes each attempt to open a snapshot fail.
	unreadable atomic.Bool
}

type stallingDB struct {
	store.DB
	backend *stallingBackend
}

func (b *stallingBackend) Open(files vfs.FS, path string, readOnly bool) (store.DB, error) {
	db, err := b.Backend.Open(files, path, readOnly)
	return stallingDB{db, b}, err
}

func (d stallingDB) Set(key, value []byte) error {
	err := d.DB.Set(key, value)
	if stall := d.backend.stall.Load(); stall != nil {
		<-*stall
	}
	return err
}

// idleNode has no Raft configuration, and so sends only what a test has it send.
type idleNode struct {
	*node
	nodes   *sync.Map
	disk    *memfs.FS
	backend *stallingBackend
}

func startIdleNode(t *testing.T, nodes *sync.Map, disk *memfs.FS) *idleNode {
	n := &idleNode{node: &node{t: t}, nodes: nodes, disk: disk, backend: &stallingBackend{Backend: MemoryBackend()}}
	var err error
	n.store, err = OpenStore(StoreOptions{Dir: "/metadata", Env: env.Env{FS: disk, Rand: env.OS().Rand}, Backend: n.backend})
	require.NoError(t, err)
	network := newPipeNetwork(nodes)
	nodes.Store(n.store.Identity().Node, network)
	n.Log, err = Start(Options{Store: n.store, Network: network, Logger: zap.NewNop(), OnFailure: func(err error) { n.failure.Store(&err) }})
	require.NoError(t, err)
	n.stop = sync.OnceFunc(func() {
		require.NoError(t, n.Close())
		require.NoError(t, n.store.Close())
	})
	t.Cleanup(n.stop)
	return n
}

func newDisk() *memfs.FS { return memfs.New(1 << 20) }

func withIdleNodes(t *testing.T, test func(t *testing.T, first, second, third *idleNode)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		nodes := new(sync.Map)
		start := func() *idleNode { return startIdleNode(t, nodes, newDisk()) }
		test(t, start(), start(), start())
	})
}

// restartOn stops the node, and starts another process on the given disk.
func (n *idleNode) restartOn(disk *memfs.FS) *idleNode {
	n.stop()
	return startIdleNode(n.t, n.nodes, disk)
}

func (n *idleNode) stallWrites() (resume func()) {
	stall := make(chan struct{})
	n.backend.stall.Store(&stall)
	resume = sync.OnceFunc(func() { close(stall) })
	n.t.Cleanup(resume)
	return resume
}

func (n *idleNode) header() raft.RPCHeader {
	return raft.RPCHeader{ProtocolVersion: raft.ProtocolVersionMax, ID: []byte(n.self), Addr: []byte(n.self)}
}

// requestVote asks for a vote, for a log whose only entry is of lastTerm.
func (n *idleNode) requestVote(voter *idleNode, term, lastTerm uint64) bool {
	granted, err := n.tryVote(voter, term, lastTerm)
	return assert.NoError(n.t, err) && granted
}

func (n *idleNode) tryVote(voter *idleNode, term, lastTerm uint64) (granted bool, err error) {
	request := raft.RequestVoteRequest{RPCHeader: n.header(), Term: term, LastLogIndex: 1, LastLogTerm: lastTerm, LeadershipTransfer: true}
	var response raft.RequestVoteResponse
	err = retryStaleConnections(func() error {
		return n.transport.NetworkTransport.RequestVote(raft.ServerID(voter.self), raft.ServerAddress(voter.self), &request, &response)
	})
	return response.Granted, err
}

func (n *idleNode) heartbeat(follower *idleNode, term uint64) bool {
	request := raft.AppendEntriesRequest{RPCHeader: n.header(), Term: term}
	var response raft.AppendEntriesResponse
	err := n.transport.NetworkTransport.AppendEntries(raft.ServerID(follower.self), raft.ServerAddress(follower.self), &request, &response)
	return assert.NoError(n.t, err) && response.Success
}

func (n *idleNode) stored(key string) uint64 {
	value, _ := n.store.db.GetUint64([]byte(key))
	return value
}

func TestAHeartbeatNeverTakesAVoterBackToAnEarlierTerm(t *testing.T) {
	withIdleNodes(t, func(t *testing.T, voter, deposed, candidate *idleNode) {
		resume := voter.stallWrites()
		granted, followed := make(chan bool, 1), make(chan bool, 1)
		go func() { granted <- candidate.requestVote(voter, 7, 1) }()
		synctest.Wait()
		require.EqualValues(t, 7, voter.stored("CurrentTerm"))
		go func() { followed <- deposed.heartbeat(voter, 6) }()
		synctest.Wait()
		require.EqualValues(t, 7, voter.stored("CurrentTerm"), "the heartbeat waits for its turn")
		resume()
		require.True(t, <-granted)
		require.False(t, <-followed)
		require.EqualValues(t, 7, voter.stored("CurrentTerm"))
		require.EqualValues(t, 7, voter.Term())
	})
}

func TestAHeartbeatOfTheCurrentTermWaitsForNoDisk(t *testing.T) {
	withIdleNodes(t, func(t *testing.T, follower, leader, _ *idleNode) {
		require.True(t, leader.heartbeat(follower, 6))
		resume := follower.stallWrites()
		granted := make(chan bool, 1)
		go func() { granted <- leader.requestVote(follower, 7, 1) }()
		synctest.Wait()
		require.EqualValues(t, 7, follower.stored("CurrentTerm"))
		require.True(t, leader.heartbeat(follower, 6))
		resume()
		<-granted
	})
}

func TestACrashWhileVotingGivesNoVoteToTheLastCandidate(t *testing.T) {
	withIdleNodes(t, func(t *testing.T, voter, outdated, candidate *idleNode) {
		require.True(t, outdated.requestVote(voter, 5, 1))
		require.True(t, candidate.heartbeat(voter, 7))
		require.NoError(t, voter.store.db.StoreLog(&raft.Log{Index: 1, Term: 6, Type: raft.LogNoop}))

		resume := voter.stallWrites()
		granted := make(chan bool, 1)
		go func() { granted <- candidate.requestVote(voter, 7, 6) }()
		synctest.Wait()
		chosen, _ := voter.store.db.Get([]byte("LastVoteCand"))
		require.True(t, voter.stored("LastVoteTerm") == 7 || string(chosen) == string(candidate.self), "half of the vote is stored")
		halfWritten := memfs.New(1 << 20)
		data, err := voter.disk.ReadAll(voter.store.options.path())
		require.NoError(t, err)
		require.NoError(t, halfWritten.Mkdir(voter.store.options.Dir))
		require.NoError(t, vfs.WriteFile(halfWritten, voter.store.options.path(), data))
		resume()
		require.True(t, <-granted)

		crashed := voter.restartOn(halfWritten)
		require.False(t, outdated.requestVote(crashed, 7, 1), "its log lacks an entry that may be committed")
		require.True(t, candidate.requestVote(crashed, 7, 6))
		crashed = crashed.restartOn(halfWritten)
		require.False(t, outdated.requestVote(crashed, 7, 9), "the vote of this term is cast")
	})
}

func TestACorruptVoteStopsTheNode(t *testing.T) {
	withIdleNodes(t, func(t *testing.T, voter, candidate, _ *idleNode) {
		require.True(t, candidate.requestVote(voter, 5, 1))
		require.Nil(t, voter.failure.Load())
		require.NoError(t, voter.store.db.DB.Set([]byte("LastVoteTerm"), binary.BigEndian.AppendUint64(nil, 4)))
		_, err := candidate.tryVote(voter, 6, 1)
		require.Error(t, err)
		voter.requireFailure(frame.ErrCorrupt)
	})
}
