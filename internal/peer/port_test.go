package peer

import (
	"bytes"
	"context"
	"io"
	"net"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.uber.org/goleak"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/ids"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func identity(cluster string, node ids.NodeID) Identity {
	return Identity{Levels: Levels{1, 1, 1}, Cluster: cluster, Node: node, Address: "127.0.0.1:0"}
}

// open starts a port that echoes calls, after prepare has added its handlers.
func open(t *testing.T, self Identity, known map[ids.NodeID]string, prepare ...func(*Port)) *Port {
	p, err := Listen(Options{Listen: "127.0.0.1:0", Self: self, AddressBook: NewAddressBook(known), Logger: zap.NewNop(), Network: env.TCP{}})
	require.NoError(t, err)
	for _, stream := range []Stream{Probe, "echo"} {
		Serve(p, stream, func(_ context.Context, text string) string { return text })
	}
	for _, step := range prepare {
		step(p)
	}
	p.Open(p.hooks)
	t.Cleanup(p.Close)
	return p
}

func callerOf(t *testing.T, callee *Port, prepare ...func(*Port)) *Port {
	return open(t, identity("k", "a"), map[ids.NodeID]string{"b": callee.Self().Address}, prepare...)
}

func TestTheHandshakeIsFrozen(t *testing.T) {
	const wire = "IKDA\x00\x00\x00\x01\x00\x00\x00\x03\x00\x00\x00\x02" + "\x00\x00\x00\x17" +
		"\xa4\x01\xa3\x01\x61k\x02\x61a\x03\x63h:1\x02\x61b\x03\x61s\x04\x61r"
	g := hello{Identity{Levels: Levels{1, 3, 2}, Cluster: "k", Node: "a", Address: "h:1"}, "b", "s", "r"}
	var written bytes.Buffer
	require.NoError(t, g.write(&written))
	require.Equal(t, wire, written.String())
	read, err := readHello(&written)
	require.NoError(t, err)
	require.Equal(t, g, read)
}

func TestTheHandshakeChecksLevelsClusterAndTarget(t *testing.T) {
	withLevels := func(levels Levels) Identity {
		return Identity{Levels: levels, Cluster: "k", Node: "b", Address: "127.0.0.1:0"}
	}
	for name, test := range map[string]struct {
		callee  Identity
		stream  Stream
		refusal string
	}{
		"a member":                   {identity("k", "b"), "echo", ""},
		"a newer binary":             {withLevels(Levels{1, 2, 1}), "echo", ""},
		"an empty node, for a probe": {identity("", "b"), Probe, ""},
		"an empty node":              {identity("", "b"), "echo", "not yet in one cluster"},
		"another cluster":            {identity("other", "b"), Probe, "belongs to cluster other"},
		"another node":               {identity("k", "c"), "echo", "is node c, not node b"},
		"a raised level":             {withLevels(Levels{1, 2, 2}), "echo", "the level in force is 2"},
		"no level in common":         {withLevels(Levels{2, 3, 0}), Probe, "supports 2 to 3"},
		"an unknown stream":          {identity("k", "b"), "news", `no stream named "news"`},
	} {
		t.Run(name, func(t *testing.T) {
			callee := open(t, test.callee, nil)
			var echo string
			err := callerOf(t, callee).Call(t.Context(), "b", test.stream, "hello", &echo)
			if test.refusal != "" {
				require.ErrorContains(t, err, test.refusal)
				require.Empty(t, callee.options.AddressBook.Addresses())
				return
			}
			require.NoError(t, err)
			require.Equal(t, "hello", echo)
			require.Equal(t, test.callee.Cluster != "", callee.options.AddressBook.Address("a") != "")
		})
	}
}

func TestOtherProtocolsAreHungUpOn(t *testing.T) {
	callee := open(t, identity("k", "b"), nil)
	conn, err := net.Dial("tcp", callee.Self().Address)
	require.NoError(t, err)
	defer CloseOnDone(t.Context(), conn)()
	_, err = io.WriteString(conn, "GET / HTTP/1.1\r\n")
	require.NoError(t, err)
	answer, _ := io.ReadAll(conn)
	require.Empty(t, answer)
	require.NoError(t, callerOf(t, callee).Ping(t.Context(), "b"))
}

func TestIsDownNeedsProof(t *testing.T) {
	callee := open(t, identity("k", "b"), nil)
	caller := callerOf(t, callee)
	require.False(t, caller.IsDown(t.Context(), "b"))
	require.False(t, caller.IsDown(t.Context(), "unknown"))
	require.True(t, callerOf(t, open(t, identity("", "wiped"), nil)).IsDown(t.Context(), "b"))
	callee.StopListening()
	require.True(t, caller.IsDown(t.Context(), "b"))

	stalled, err := Listen(callee.options) // bound, but never opened
	require.NoError(t, err)
	defer stalled.Close()
	caller.options.AddressBook.Learn("b", stalled.ListenAddr().String())
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	require.False(t, caller.IsDown(ctx, "b"))
}

func TestDialWaitsUntilThePortIsOpen(t *testing.T) {
	callee := open(t, identity("k", "b"), nil)
	options := callerOf(t, callee).options
	caller, err := Listen(options)
	require.NoError(t, err)
	defer caller.Close()
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Millisecond)
	defer cancel()
	require.ErrorIs(t, caller.Ping(ctx, "b"), context.DeadlineExceeded)
	caller.Open(Hooks{})
	require.NoError(t, caller.Ping(t.Context(), "b"))
}

func TestHangingUpCancelsTheAnswer(t *testing.T) {
	ctx, hangUp := context.WithCancel(t.Context())
	ended := make(chan struct{})
	callee := open(t, identity("k", "b"), nil, func(p *Port) {
		Serve(p, "slow", func(ctx context.Context, _ string) string {
			hangUp()
			<-ctx.Done()
			close(ended)
			return ""
		})
	})
	require.Error(t, callerOf(t, callee).Call(ctx, "b", "slow", "", new(string)))
	<-ended
}

func TestTheAddressBookForgetsOnlyNodesWithoutARecentHandshake(t *testing.T) {
	book, before := NewAddressBook(map[ids.NodeID]string{"old": "h:1"}), time.Now().Add(-time.Hour)
	book.Learn("new", "h:2")
	book.Forget("old", before)
	book.Forget("new", before)
	require.Equal(t, map[ids.NodeID]string{"new": "h:2"}, book.Addresses())
}
