package raftfsm

import (
	"context"
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/testutil/slowlink"
	"github.com/ikada-io/ikada/metadata"
	"github.com/ikada-io/ikada/raftfsm/internal/store"
)

// slowNetwork connects a node to itself, at 100 kB a second.
type slowNetwork struct {
	net.Listener // nil, since streamLayer has its own Addr
	dialled      chan net.Conn
}

func (n slowNetwork) Dial(context.Context, metadata.NodeID) (net.Conn, error) {
	near, far := slowlink.Pipe(100_000, 256<<10)
	n.dialled <- far
	return near, nil
}

func (n slowNetwork) Accept() (net.Conn, error) {
	if conn, open := <-n.dialled; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (n slowNetwork) Close() error {
	close(n.dialled)
	return nil
}

func TestALargeEntryCrossesASlowLink(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		transport := raft.NewNetworkTransportWithConfig(&raft.NetworkTransportConfig{
			Stream: streamLayer{Network: slowNetwork{dialled: make(chan net.Conn)}, self: "a", halt: new(store.Halt)}, Logger: hclog.NewNullLogger(), Timeout: rpcTimeout,
		})
		defer time.Sleep(time.Minute) // The link's goroutines end.
		defer func() { _ = transport.Close() }()
		go func() {
			rpc := <-transport.Consumer()
			rpc.Respond(&raft.AppendEntriesResponse{Success: true}, nil)
		}()
		var response raft.AppendEntriesResponse
		request := raft.AppendEntriesRequest{Entries: []*raft.Log{{Data: make([]byte, 2<<20)}}}
		require.NoError(t, transport.AppendEntries("a", "a", &request, &response))
		require.True(t, response.Success)
	})
}
