package raftfsm

import (
	"bytes"
	"context"
	"io"
	"net"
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
	return t.persist(id, request.Term, func() error {
		return t.NetworkTransport.InstallSnapshot(id, address, request, response, bytes.NewReader(snapshot))
	})
}

// RequestPreVote and RequestVote try again, since a lost vote costs a whole election timeout.
func (t *transport) RequestPreVote(id raft.ServerID, address raft.ServerAddress,
	request *raft.RequestPreVoteRequest, response *raft.RequestPreVoteResponse,
) error {
	return pastStaleConnections(func() error { return t.NetworkTransport.RequestPreVote(id, address, request, response) })
}

func (t *transport) RequestVote(id raft.ServerID, address raft.ServerAddress,
	request *raft.RequestVoteRequest, response *raft.RequestVoteResponse,
) error {
	return pastStaleConnections(func() error { return t.NetworkTransport.RequestVote(id, address, request, response) })
}

// pooledConnections serves one heartbeat and one append at a time.
const pooledConnections = 2

// pastStaleConnections outlasts the pooled connections to a node's previous process.
func pastStaleConnections(send func() error) (err error) {
	for range pooledConnections + 1 {
		if err = send(); err == nil {
			break
		}
	}
	return err
}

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
