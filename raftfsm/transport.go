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
	// installed maps a follower to the last snapshot that it took from this node.
	installed sync.Map
}

type installation struct{ term, index uint64 }

// amend makes up for two ways in which a follower mistakes its own stale entries for the leader's.
func (t *transport) amend(follower raft.ServerID, request raft.AppendEntriesRequest) *raft.AppendEntriesRequest {
	// It would commit them, if they lie beyond the entries sent.
	request.LeaderCommitIndex = min(request.LeaderCommitIndex, request.PrevLogEntry+uint64(len(request.Entries)))
	// If they ended where a snapshot does, it would compare their term and not the snapshot's, for
	// ever. It has acknowledged the snapshot, so there is nothing to compare.
	if last, _ := t.installed.Load(follower); last == (installation{request.Term, request.PrevLogEntry}) {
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
	request = t.amend(id, *request)
	err := t.persist(id, request.Term, func() error {
		return t.NetworkTransport.AppendEntries(id, address, request, response)
	})
	if err != nil && t.log.ctx.Err() != nil {
		// The pretence of a newer term makes a closing leader step down, and so settle its
		// futures, without waiting for its lease to end. Raft does not store the term.
		*response = raft.AppendEntriesResponse{Term: request.Term + 1}
		return nil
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
	err = t.persist(id, request.Term, func() error {
		return t.NetworkTransport.InstallSnapshot(id, address, request, response, bytes.NewReader(snapshot))
	})
	if err == nil && response.Success {
		t.installed.Store(id, installation{request.Term, request.LastLogIndex})
	}
	return err
}

// pooledConnections serves one heartbeat and one append at a time.
const pooledConnections = 2

// persist repeats send for as long as this node leads the follower in term.
func (t *transport) persist(follower raft.ServerID, term uint64, send func() error) error {
	backoff := notify.Backoff{Limit: redialLimit}
	for {
		err := send()
		if err == nil || !backoff.Wait(t.log.ctx, nil) || !t.log.leads(metadata.NodeID(follower), term) {
			return err
		}
	}
}
