package raftfsm

import (
	"bytes"
	"context"
	"io"
	"net"
	"sync"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
)

// Network connects the nodes of one cluster. Raft trusts whatever arrives, so the Network must
// make sure of the cluster and the node at the other end. Its Close breaks every connection.
type Network interface {
	net.Listener
	Dial(ctx context.Context, node metadata.NodeID) (net.Conn, error)
}

const (
	rpcTimeout = 5 * time.Second
	// dialTimeout is short because a lost SYN is repeated only after ever longer pauses.
	dialTimeout = 2 * time.Second
	redialLimit = 100 * time.Millisecond
)

// streamLayer addresses nodes by their IDs.
type streamLayer struct {
	Network
	self metadata.NodeID
}

func (s streamLayer) Addr() net.Addr { return nodeAddr(s.self) }

func (s streamLayer) Dial(address raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), dialTimeout)
	defer cancel()
	return s.Network.Dial(ctx, metadata.NodeID(address))
}

type nodeAddr metadata.NodeID

func (a nodeAddr) Network() string { return "node" }
func (a nodeAddr) String() string  { return string(a) }

// transport waits for an absent follower instead of failing, because after a few failures Raft
// would leave it alone for ten seconds at a time. The embedded type keeps pre-vote and Close.
type transport struct {
	*raft.NetworkTransport
	log *Log
	// requests feeds Raft's main goroutine.
	requests chan raft.RPC
	// installed maps a follower to the position of the last snapshot that it took from this node,
	// and reached to that of its last entry or snapshot.
	installed, matched sync.Map
	advanced           notify.Signal
}

// position is an index that a follower acknowledged, and the term in which it did.
type position struct{ term, index uint64 }

func (t *transport) Consumer() <-chan raft.RPC { return t.requests }

func (t *transport) forwardRequests() {
	for {
		select {
		case rpc := <-t.NetworkTransport.Consumer():
			t.enqueue(rpc)
		case <-t.log.ctx.Done():
			return
		}
	}
}

func (t *transport) enqueue(rpc raft.RPC) {
	var err error
	switch request := rpc.Command.(type) {
	case *raft.AppendEntriesRequest:
		err = t.log.checkCommittedEntries(request)
	case *raft.InstallSnapshotRequest:
		err = t.log.checkSnapshotHistory(&rpc)
	}
	if err != nil {
		rpc.Respond(nil, err)
		t.log.fail(err)
		return
	}
	select {
	case t.requests <- rpc:
	case <-t.log.ctx.Done():
	}
}

// SetHeartbeatHandler lets only those heartbeats bypass the main goroutine that change neither term
// nor state. Raft stores the term of any other without a lock, even over a later one in which it is
// just voting, and would then take entries from the leader that it has voted out.
func (t *transport) SetHeartbeatHandler(handle func(raft.RPC)) {
	t.NetworkTransport.SetHeartbeatHandler(func(rpc raft.RPC) {
		if beat, ok := rpc.Command.(*raft.AppendEntriesRequest); ok && t.log.follows(beat.Term) {
			handle(rpc)
		} else {
			t.enqueue(rpc)
		}
	})
}

func (t *transport) recordMatch(follower raft.ServerID, at position) {
	t.matched.Store(follower, at)
	t.advanced.Raise()
}

// awaitFollower returns once a follower has acknowledged an index, or a later one, in the same term.
func (t *transport) awaitFollower(ctx context.Context, follower raft.ServerID, wanted position) error {
	return notify.Until(ctx, t.advanced.Next, func() bool {
		last, _ := t.matched.Load(follower)
		at, _ := last.(position)
		return at.term == wanted.term && at.index >= wanted.index
	})
}

// correctRequest makes up for two ways in which a follower mistakes its own stale entries for the leader's.
func (t *transport) correctRequest(follower raft.ServerID, request raft.AppendEntriesRequest) *raft.AppendEntriesRequest {
	// It would commit them, if they lie beyond the entries sent.
	request.LeaderCommitIndex = min(request.LeaderCommitIndex, request.PrevLogEntry+uint64(len(request.Entries)))
	// If they ended where a snapshot does, it would compare their term and not the snapshot's, for
	// ever. It has acknowledged the snapshot, so there is nothing to compare.
	if last, _ := t.installed.Load(follower); last == (position{request.Term, request.PrevLogEntry}) {
		request.PrevLogEntry, request.PrevLogTerm = 0, 0
	}
	return &request
}

func (t *transport) AppendEntries(id raft.ServerID, address raft.ServerAddress,
	request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse,
) error {
	// An entry that rotted on this disk must not spread.
	for _, log := range request.Entries {
		if err := verify(log); err != nil {
			t.log.fail(err)
			return err
		}
	}
	request = t.correctRequest(id, *request)
	err := t.retryWhileLeader(id, request.Term, func() error {
		return t.NetworkTransport.AppendEntries(id, address, request, response)
	})
	if err != nil && t.log.ctx.Err() != nil {
		// The pretence of a newer term makes a closing leader step down, and so settle its
		// futures, without waiting for its lease to end. Raft does not store the term.
		*response = raft.AppendEntriesResponse{Term: request.Term + 1}
		return nil
	}
	if count := len(request.Entries); err == nil && response.Success && count > 0 {
		t.recordMatch(id, position{request.Term, request.Entries[count-1].Index})
	}
	return err
}

// InstallSnapshot holds the snapshot in memory, to send it again after a broken connection.
func (t *transport) InstallSnapshot(id raft.ServerID, address raft.ServerAddress,
	request *raft.InstallSnapshotRequest, response *raft.InstallSnapshotResponse, data io.Reader,
) error {
	snapshot, err := io.ReadAll(data)
	if err != nil {
		return err
	}
	err = t.retryWhileLeader(id, request.Term, func() error {
		return t.NetworkTransport.InstallSnapshot(id, address, request, response, bytes.NewReader(snapshot))
	})
	if err == nil && response.Success {
		t.installed.Store(id, position{request.Term, request.LastLogIndex})
		t.recordMatch(id, position{request.Term, request.LastLogIndex})
	}
	return err
}

// pooledConnections serves one heartbeat and one append at a time.
const pooledConnections = 2

// retryWhileLeader repeats send for as long as this node leads the follower in term.
func (t *transport) retryWhileLeader(follower raft.ServerID, term uint64, send func() error) error {
	backoff := notify.Backoff{Limit: redialLimit}
	for {
		err := send()
		if err == nil || !backoff.Wait(t.log.ctx, nil) || !t.log.leads(metadata.NodeID(follower), term) {
			return err
		}
	}
}
