package memnet

import (
	"context"
	"io"
	"net"
	"net/netip"
	"os"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	"golang.org/x/net/nettest"
)

const serverAddress = "192.0.2.2:80"

var (
	clientIP, serverIP = netip.MustParseAddr("192.0.2.1"), netip.MustParseAddr("192.0.2.2")
	toServer, toClient = Route{clientIP, serverIP}, Route{serverIP, clientIP}
)

// pair is a network with a process that dials and one that listens.
type pair struct {
	*Network
	t              *testing.T
	client, server *Process
	listener       net.Listener
}

func newPair(t *testing.T, latency time.Duration) *pair {
	p := &pair{Network: New(1, latency), t: t}
	p.client = p.Start(clientIP)
	p.startServer()
	return p
}

func withPair(t *testing.T, test func(*testing.T, *pair)) {
	synctest.Test(t, func(t *testing.T) { test(t, newPair(t, Latency)) })
}

func (p *pair) startServer() {
	var err error
	p.server = p.Start(serverIP)
	p.listener, err = p.server.Listen(serverAddress)
	require.NoError(p.t, err)
}

func (p *pair) connect() (near, far net.Conn) {
	near, err := p.client.Dial(p.t.Context(), serverAddress)
	require.NoError(p.t, err)
	far, err = p.listener.Accept()
	require.NoError(p.t, err)
	return near, far
}

// dialError dials for up to a minute.
func (p *pair) dialError(address string) error {
	ctx, cancel := context.WithTimeout(p.t.Context(), time.Minute)
	defer cancel()
	_, err := p.client.Dial(ctx, address)
	return err
}

func (p *pair) send(c net.Conn, text string) {
	_, err := io.WriteString(c, text)
	require.NoError(p.t, err)
}

// receive requires the text to arrive within a minute, and returns how long that took.
func (p *pair) receive(c net.Conn, text string) time.Duration {
	p.t.Helper()
	began, buffer := time.Now(), make([]byte, len(text))
	require.NoError(p.t, c.SetReadDeadline(began.Add(time.Minute)))
	_, err := io.ReadFull(c, buffer)
	require.NoError(p.t, err)
	require.Equal(p.t, text, string(buffer))
	return time.Since(began)
}

// readFails requires a read of up to a minute to fail with the error, and returns how long that took.
func (p *pair) readFails(c net.Conn, wanted error) time.Duration {
	p.t.Helper()
	began := time.Now()
	require.NoError(p.t, c.SetReadDeadline(began.Add(time.Minute)))
	_, err := c.Read(make([]byte, 1))
	require.ErrorIs(p.t, err, wanted)
	return time.Since(began)
}

// This runs on the real clock, because nettest has subtests, which a bubble does not allow.
func TestAConnectionIsANetConn(t *testing.T) {
	nettest.TestConn(t, func() (near, far net.Conn, stop func(), err error) {
		p := newPair(t, time.Microsecond)
		near, far = p.connect()
		return near, far, func() { _, _ = near.Close(), far.Close() }, nil
	})
}

func TestDataArrivesInOrderAndThenTheEnd(t *testing.T) {
	withPair(t, func(t *testing.T, p *pair) {
		near, far := p.connect()
		require.Equal(t, near.LocalAddr(), far.RemoteAddr())
		require.Equal(t, serverAddress, near.RemoteAddr().String())
		p.send(near, "first")
		require.InDelta(t, 1.5*float64(Latency), p.receive(far, "first"), float64(Latency))

		p.Impair(Impairment{Delay: time.Second, Loss: 0.2}, toServer)
		const text = "each of these letters takes a time of its own"
		for _, letter := range text {
			p.send(near, string(letter))
		}
		require.NoError(t, near.Close())
		require.Greater(t, p.receive(far, text), time.Second)
		p.readFails(far, io.EOF)
	})
}

func TestADeadlineEndsAWaitAndCanBeMoved(t *testing.T) {
	withPair(t, func(t *testing.T, p *pair) {
		near, far := p.connect()
		require.Equal(t, time.Minute, p.readFails(far, os.ErrDeadlineExceeded))
		for _, wanted := range []time.Duration{2 * time.Second, 3 * time.Hour} {
			time.AfterFunc(time.Second, func() { _ = far.SetDeadline(time.Now().Add(wanted - time.Second)) })
			require.Equal(t, wanted, p.readFails(far, os.ErrDeadlineExceeded))
		}
		p.send(near, "still open")
		p.receive(far, "still open")
	})
}

func TestAWriterWaitsForItsReader(t *testing.T) {
	withPair(t, func(t *testing.T, p *pair) {
		near, far := p.connect()
		require.NoError(t, near.SetWriteDeadline(time.Now().Add(time.Second)))
		written, err := near.Write(make([]byte, 2*window))
		require.ErrorIs(t, err, os.ErrDeadlineExceeded)
		require.Equal(t, window, written)

		// The second writer waits for the first, which must not stop the bubble's clock.
		require.NoError(t, near.SetWriteDeadline(time.Time{}))
		var writers sync.WaitGroup
		for range 2 {
			writers.Go(func() { p.send(near, string(make([]byte, window))) })
		}
		time.Sleep(time.Second)
		p.receive(far, string(make([]byte, 3*window)))
		writers.Wait()
	})
}

func TestASlowLinkIsSharedByItsConnections(t *testing.T) {
	withPair(t, func(t *testing.T, p *pair) {
		p.Impair(Impairment{BytesPerSecond: 5}, toServer)
		first, _ := p.connect()
		second, far := p.connect()
		p.send(first, "12345")
		p.send(second, "12345")
		require.InDelta(t, 2, p.receive(far, "12345").Seconds(), 0.01)
	})
}

func TestACutHoldsUpOneDirectionUntilEveryCutHasHealed(t *testing.T) {
	withPair(t, func(t *testing.T, p *pair) {
		near, far := p.connect()
		p.send(near, "under way, ")
		heals := []func(){p.Impair(Impairment{Cut: true}, toServer), p.Impair(Impairment{Cut: true}, toServer)}
		p.send(near, "sent later")
		p.send(far, "the way back")
		p.receive(near, "the way back")
		require.NoError(t, near.Close())
		for _, heal := range heals {
			p.readFails(far, os.ErrDeadlineExceeded)
			require.ErrorIs(t, p.dialError(serverAddress), context.DeadlineExceeded)
			heal()
		}
		require.Less(t, p.receive(far, "under way, sent later"), retransmitTimeout+2*Latency)
		p.readFails(far, io.EOF)
		p.connect()
	})
}

func TestAFirewallStopsOnlyTheConnectionsOfOneDialer(t *testing.T) {
	withPair(t, func(t *testing.T, p *pair) {
		p.Impair(Impairment{Firewall: true}, toClient)
		near, far := p.connect()
		p.send(far, "passes")
		p.receive(near, "passes")

		p.Impair(Impairment{Firewall: true}, toServer)
		p.send(far, "stopped")
		p.readFails(near, os.ErrDeadlineExceeded)
		require.ErrorIs(t, p.dialError(serverAddress), context.DeadlineExceeded)
	})
}

func TestAnImpairmentCanBeLimitedToOneProtocol(t *testing.T) {
	withPair(t, func(t *testing.T, p *pair) {
		heal := p.Impair(Impairment{Cut: true, Greeting: "raft"}, toClient)
		held, heldFar := p.connect()
		other, otherFar := p.connect()
		p.send(held, "this is raft")
		p.receive(heldFar, "this is raft")
		p.send(other, "this is gossip")
		p.send(heldFar, "answer")
		p.send(otherFar, "raft")
		p.receive(other, "raft")
		p.readFails(held, os.ErrDeadlineExceeded)
		heal()
		p.receive(held, "answer")
	})
}

func TestATapCanHoldUpTheWriteThatItSees(t *testing.T) {
	withPair(t, func(t *testing.T, p *pair) {
		near, far := p.connect()
		var seen []Message
		var heal func()
		remove := p.Tap(func(m Message) {
			if seen = append(seen, m); m.Data == "answer" {
				heal = p.Impair(Impairment{Cut: true}, m.Route)
			}
		})
		p.send(near, "hello")
		p.receive(far, "hello")
		p.send(far, "answer")
		p.readFails(near, os.ErrDeadlineExceeded)
		heal()
		p.receive(near, "answer")
		remove()
		p.send(near, "unseen")
		require.Equal(t, []Message{{toServer, "hello", "hello"}, {toClient, "hello", "answer"}}, seen)
	})
}

func TestADialIsRefusedOnlyByAMachineThatIsOn(t *testing.T) {
	withPair(t, func(t *testing.T, p *pair) {
		require.ErrorIs(t, p.dialError("192.0.2.3:80"), context.DeadlineExceeded)
		reserved, err := p.server.Reserve("192.0.2.2:81")
		require.NoError(t, err)
		require.ErrorIs(t, p.dialError("192.0.2.2:81"), syscall.ECONNREFUSED)
		_, err = p.server.Listen("192.0.2.2:81")
		require.ErrorIs(t, err, syscall.EADDRINUSE)
		listener, err := reserved.Listen()
		require.NoError(t, err)
		require.NoError(t, p.dialError("192.0.2.2:81"))
		require.NoError(t, listener.Close())
		require.ErrorIs(t, p.dialError("192.0.2.2:81"), syscall.ECONNREFUSED)
	})
}

func TestAnExitClosesEverySocket(t *testing.T) {
	withPair(t, func(t *testing.T, p *pair) {
		idle, _ := p.connect()
		unread, _ := p.connect()
		p.send(unread, "nobody reads this")
		p.server.Exit()
		p.readFails(idle, io.EOF)
		p.readFails(unread, syscall.ECONNRESET)
		require.ErrorIs(t, p.dialError(serverAddress), syscall.ECONNREFUSED)

		p.send(idle, "this draws a reset")
		time.Sleep(3 * Latency)
		_, err := idle.Write([]byte("and this fails"))
		require.ErrorIs(t, err, syscall.ECONNRESET)
	})
}

func TestAPowerCutIsSilentUntilTheMachineIsBack(t *testing.T) {
	withPair(t, func(t *testing.T, p *pair) {
		idle, _ := p.connect()
		busy, _ := p.connect()
		p.server.CutPower()
		p.send(busy, "nobody answers")
		p.readFails(busy, os.ErrDeadlineExceeded)
		p.readFails(idle, os.ErrDeadlineExceeded)
		require.ErrorIs(t, p.dialError(serverAddress), context.DeadlineExceeded)

		p.startServer()
		require.Less(t, p.readFails(busy, syscall.ECONNRESET), synTimeout+2*Latency)
		require.Less(t, p.readFails(idle, syscall.ECONNRESET), keepAlive+2*Latency)
		p.connect()
	})
}

func TestAResetBreaksBothEnds(t *testing.T) {
	withPair(t, func(t *testing.T, p *pair) {
		near, far := p.connect()
		time.AfterFunc(time.Second, func() { p.Reset(serverIP, 1) })
		require.Equal(t, time.Second, p.readFails(far, syscall.ECONNRESET))
		p.readFails(near, syscall.ECONNRESET)
	})
}

func TestACutOfHostsAppliesToThoseThatAppearLater(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		hosts := NewHosts(t)
		_, err := hosts.Host(serverAddress).Listen(serverAddress)
		require.NoError(t, err)
		hosts.Cut(serverAddress)
		began := time.Now()
		time.AfterFunc(time.Minute, func() { hosts.Cut() })
		_, err = hosts.Host("192.0.2.1:1").Dial(t.Context(), serverAddress)
		require.NoError(t, err)
		require.GreaterOrEqual(t, time.Since(began), time.Minute)
	})
}
