package raftfsm

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/hashicorp/raft"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/progress"
	"github.com/ikada-io/ikada/internal/version"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm/internal/store"
)

// Network connects the nodes of one cluster. Raft trusts whatever arrives, so the Network must
// verify the cluster and the node at the other end. Its Close closes every connection.
type Network interface {
	net.Listener
	Dial(ctx context.Context, node metadata.NodeID) (net.Conn, error)
}

const (
	rpcTimeout = 5 * time.Second
	// dialTimeout is short because TCP resends a lost SYN after ever longer pauses, so a new attempt is faster.
	dialTimeout = 2 * time.Second
	redialLimit = 100 * time.Millisecond
	// busyTimeout replaces rpcTimeout as the wait for Raft's main goroutine, once one such wait has failed.
	busyTimeout = 250 * time.Millisecond
)

var errBusy = errors.New("the node is waiting for its disk")

// streamLayer implements raft.StreamLayer on a Network, with node IDs as addresses.
type streamLayer struct {
	Network
	self metadata.NodeID
	halt *store.Halt
}

func (s streamLayer) Addr() net.Addr { return nodeAddr(s.self) }

func (s streamLayer) Accept() (net.Conn, error) {
	conn, err := s.Network.Accept()
	if err != nil {
		return nil, err
	}
	return haltingConn{conn, s.halt}, nil
}

func (s streamLayer) Dial(address raft.ServerAddress, _ time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), dialTimeout)
	defer cancel()
	conn, err := s.Network.Dial(ctx, metadata.NodeID(address))
	if err != nil {
		return nil, err
	}
	// The library gives each request a fixed time, in which a large one may not cross a slow link.
	return haltingConn{progress.NewConn(conn, rpcTimeout), s.halt}, nil
}

// haltingConn sends nothing once the store has halted, since Raft's term or entries may be false then.
type haltingConn struct {
	net.Conn
	halt *store.Halt
}

func (c haltingConn) Write(data []byte) (int, error) {
	if cause := c.halt.Cause(); cause != nil {
		return 0, cause
	}
	return c.Conn.Write(data)
}

type nodeAddr metadata.NodeID

func (a nodeAddr) Network() string { return "node" }
func (a nodeAddr) String() string  { return string(a) }

// transport wraps the library's transport. It checks inbound requests before Raft sees them, and
// corrects outbound ones. It also retries an unreachable follower itself, because after a few
// failures the library would back off for ten seconds at a time. The embedded type provides
// pre-vote and Close.
type transport struct {
	*raft.NetworkTransport
	log *Log
	// requests feeds Raft's main goroutine. busy means that it did not take the last request in time.
	requests chan raft.RPC
	busy     atomic.Bool
	// matched maps each follower to the position of the last entry or snapshot that it acknowledged.
	// advanced is raised when that changes.
	matched  sync.Map
	advanced notify.Signal
	// installed maps each follower to the position of the last snapshot that it acknowledged.
	installed sync.Map
}

// position is an index that a follower acknowledged, and the term in which it did.
type position struct{ term, index uint64 }

func (t *transport) Consumer() <-chan raft.RPC { return t.requests }

func (t *transport) forwardRequests() {
	for {
		select {
		case rpc := <-t.NetworkTransport.Consumer():
			if request, ok := rpc.Command.(*raft.InstallSnapshotRequest); ok {
				t.log.spawn(func() { t.receiveSnapshot(rpc, request) })
			} else {
				t.enqueue(rpc)
			}
		case <-t.log.ctx.Done():
			return
		}
	}
}

// enqueue passes a request to Raft's main goroutine, unless it would overwrite committed metadata. It
// refuses one that has to wait too long, or each retry would hold a connection for as long as a disk hangs.
func (t *transport) enqueue(rpc raft.RPC) {
	if request, ok := rpc.Command.(*raft.AppendEntriesRequest); ok {
		t.log.noteLeader(request)
		err := t.log.checkCommittedEntries(request)
		if err == nil {
			err = t.log.skipSnapshotted(request)
		}
		if err != nil {
			t.refuse(rpc, err)
			return
		}
	}
	timeout := rpcTimeout
	if t.busy.Load() {
		timeout = busyTimeout
	}
	select {
	case t.requests <- rpc:
		t.busy.Store(false)
	case <-time.After(timeout):
		t.busy.Store(true)
		rpc.Respond(nil, errBusy)
	case <-t.log.ctx.Done():
	}
}

// refuse answers a request with an error that also stops this node.
func (t *transport) refuse(rpc raft.RPC, err error) {
	rpc.Respond(nil, err)
	t.log.fail(err)
}

// SetHeartbeatHandler lets a heartbeat bypass the main goroutine only if it changes neither the term
// nor the state. The library's fast path stores a heartbeat's term without a lock, and can overwrite
// a later term in which the node is just voting. The node would then accept entries from the leader
// that it has voted out.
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

// capCommitIndex keeps the library's follower from committing stale entries of its own that lie beyond
// those in the request.
func capCommitIndex(request raft.AppendEntriesRequest) *raft.AppendEntriesRequest {
	request.LeaderCommitIndex = min(request.LeaderCommitIndex, request.PrevLogEntry+uint64(len(request.Entries)))
	return &request
}

// omitInstalledPrevious removes the comparison of the previous entry from an append that directly follows a
// snapshot which the follower has acknowledged. It serves followers of level 2 during an upgrade, which lack
// skipSnapshotted. If their stale entries end where the snapshot does, they compare the term of those instead
// of the snapshot's, and the leader would send the snapshot for ever.
func (t *transport) omitInstalledPrevious(follower raft.ServerID, request raft.AppendEntriesRequest) *raft.AppendEntriesRequest {
	last, _ := t.installed.Load(follower)
	if last == (position{request.Term, request.PrevLogEntry}) && t.log.Image().Cluster().Level < version.LevelAppendAfterSnapshot {
		request.PrevLogEntry, request.PrevLogTerm = 0, 0
	}
	return &request
}

func (t *transport) AppendEntries(id raft.ServerID, address raft.ServerAddress,
	request *raft.AppendEntriesRequest, response *raft.AppendEntriesResponse,
) error {
	// An entry that was corrupted on this node's disk must not be replicated.
	for _, log := range request.Entries {
		if err := store.VerifyEntry(log); err != nil {
			t.log.fail(err)
			return err
		}
	}
	request = capCommitIndex(*request)
	err := t.retryWhileLeader(id, request.Term, func() error {
		err := t.NetworkTransport.AppendEntries(id, address, t.omitInstalledPrevious(id, *request), response)
		if err != nil { // The follower may come back from an older copy, without the snapshot.
			t.installed.Delete(id)
		}
		return err
	})
	if err != nil && t.log.ctx.Err() != nil {
		// A faked higher term makes a closing leader step down, and so complete its futures, without waiting
		// for its lease to end. The library does not store that term.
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

// pooledConnections is the number of idle connections per node: one for heartbeats and one for appends.
const pooledConnections = 2

// retryWhileLeader calls send until it succeeds, for as long as this node leads the follower in term.
func (t *transport) retryWhileLeader(follower raft.ServerID, term uint64, send func() error) error {
	backoff := notify.Backoff{Limit: redialLimit}
	for {
		err := send()
		if err == nil || !backoff.Wait(t.log.ctx, nil) || !t.log.leads(metadata.NodeID(follower), term) {
			return err
		}
	}
}
