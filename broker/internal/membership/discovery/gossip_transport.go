package discovery

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/hashicorp/memberlist"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/peer"
	"github.com/ikada-io/ikada/metadata"
)

const (
	maxPacketBytes = 64 << 10
	queuedPackets  = 16
	// senderIdleTimeout is how long a connection for packets stays open unused.
	senderIdleTimeout = time.Minute
)

// placeholderAddress is given to memberlist, which requires an IP address for each node. It is never dialled.
var placeholderAddress = netip.AddrPortFrom(netip.AddrFrom4([4]byte{127, 0, 0, 1}), 1)

var errNoName = errors.New("gossip reaches nodes by name only")

// gossipTransport is memberlist's transport. It carries all gossip over streams of the cluster port, to the
// node in the gossip name. So the handshake keeps other clusters out, and there is no second port to open.
type gossipTransport struct {
	port    *peer.Port
	syncs   *peer.Channel
	packets chan *memberlist.Packet
	streams chan net.Conn

	ctx     context.Context
	cancel  context.CancelFunc
	sending sync.WaitGroup
	mu      sync.Mutex
	queues  map[metadata.NodeID]chan []byte
}

func newGossipTransport(port *peer.Port) *gossipTransport {
	t := &gossipTransport{
		port: port, syncs: port.Channel(peer.GossipSync), packets: make(chan *memberlist.Packet), queues: map[metadata.NodeID]chan []byte{},
		streams: make(chan net.Conn),
	}
	t.ctx, t.cancel = context.WithCancel(context.Background())
	port.Handle(peer.GossipPackets, t.receive)
	t.sending.Go(t.passStreams)
	return t
}

// passStreams gives memberlist the inbound streams. Shutdown closes one that it has not taken.
func (t *gossipTransport) passStreams() {
	for {
		select {
		case conn := <-t.syncs.Accepted():
			select {
			case t.streams <- &checkedConn{Conn: conn}:
			case <-t.ctx.Done():
				_ = conn.Close()
			}
		case <-t.ctx.Done():
			return
		}
	}
}

func (t *gossipTransport) receive(_ context.Context, conn net.Conn, _ peer.Identity) {
	for {
		packet := &memberlist.Packet{From: conn.RemoteAddr()}
		if frame.Read(conn, maxPacketBytes, &packet.Buf) != nil {
			return
		}
		packet.Timestamp = time.Now()
		select {
		case t.packets <- packet:
		case <-t.ctx.Done():
			return
		}
	}
}

// WriteToAddress queues a packet, and starts a sender for its node if there is none. It never blocks: like
// a UDP datagram, the packet may be dropped.
func (t *gossipTransport) WriteToAddress(packet []byte, to memberlist.Address) (time.Time, error) {
	node := nodeOf(to.Name)
	t.mu.Lock()
	defer t.mu.Unlock()
	queue := t.queues[node]
	if queue == nil && t.ctx.Err() == nil {
		queue = make(chan []byte, queuedPackets)
		t.queues[node] = queue
		t.sending.Go(func() {
			t.send(node, queue)
			t.mu.Lock()
			defer t.mu.Unlock()
			delete(t.queues, node)
		})
	}
	select {
	case queue <- bytes.Clone(packet):
	default:
	}
	return time.Now(), nil
}

func (t *gossipTransport) send(node metadata.NodeID, queue <-chan []byte) {
	conn, err := t.port.Dial(t.ctx, node, peer.GossipPackets)
	if err != nil {
		return
	}
	defer peer.CloseOnDone(t.ctx, conn)()
	for err == nil {
		select {
		case packet := <-queue:
			_ = conn.SetDeadline(time.Now().Add(peer.ProbeTimeout))
			err = frame.Write(conn, packet)
		case <-time.After(senderIdleTimeout):
			return
		case <-t.ctx.Done():
			return
		}
	}
}

func (t *gossipTransport) DialAddressTimeout(to memberlist.Address, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(t.ctx, timeout)
	defer cancel()
	conn, err := t.syncs.Dial(ctx, nodeOf(to.Name))
	if err != nil {
		return nil, err
	}
	return &checkedConn{Conn: conn}, nil
}

func (t *gossipTransport) Shutdown() error {
	t.mu.Lock()
	t.cancel()
	t.mu.Unlock()
	t.sending.Wait()
	return t.syncs.Close()
}

func (t *gossipTransport) FinalAdvertiseAddr(string, int) (net.IP, int, error) {
	return placeholderAddress.Addr().AsSlice(), int(placeholderAddress.Port()), nil
}

func (t *gossipTransport) PacketCh() <-chan *memberlist.Packet { return t.packets }
func (t *gossipTransport) StreamCh() <-chan net.Conn           { return t.streams }

func (t *gossipTransport) WriteTo([]byte, string) (time.Time, error) { return time.Time{}, errNoName }

func (t *gossipTransport) DialTimeout(string, time.Duration) (net.Conn, error) {
	return nil, errNoName
}
