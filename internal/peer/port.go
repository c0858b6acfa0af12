package peer

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/ikada-io/ikada/internal/connlimit"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/fdbudget"
	"github.com/ikada-io/ikada/internal/ids"
	"github.com/ikada-io/ikada/internal/notify"
)

const handshakeTimeout = 5 * time.Second

// Handler serves one inbound connection. The Port closes the connection when the handler returns or ctx ends.
type Handler func(ctx context.Context, conn net.Conn, from Identity)

// Options describes this node's end of the cluster port.
type Options struct {
	Network env.Network
	// Listen is the address to bind.
	Listen string
	// Self is the identity to present. If the port of its Address is 0, the bound port replaces it.
	Self          Identity
	Authenticator Authenticator
	AddressBook   *AddressBook
	// Descriptors limits the port's connections. The port tells it how many nodes there are. If it is
	// nil, the port shares the process's descriptors with nothing.
	Descriptors *fdbudget.Account
	Logger      *zap.Logger
}

// Hooks let the owner of a Port take part in its handshakes.
type Hooks struct {
	// OnHandshake, unless it is nil, is called for every authenticated caller, even one that is then
	// refused. target is the node that the caller means to reach, or empty if any will do.
	OnHandshake func(caller Identity, target ids.NodeID)
	// Verifier may be nil only if Self supports no level that has process verification.
	Verifier ProcessVerifier
}

// Port accepts and makes connections between nodes.
type Port struct {
	options  Options
	listener net.Listener
	self     atomic.Pointer[Identity]
	handlers map[Stream]Handler // fixed once Open is called
	hooks    Hooks
	opened   chan struct{} // closed by Open
	warnings rate.Sometimes
	// handshakes holds the callers that have not shown that they are members. When it is full the oldest
	// is closed, so silent callers cannot keep a member out.
	handshakes  *connlimit.Limiter
	clientCalls callLimit
	// connectTimes maps an address to the time.Duration that the last TCP connection to it took.
	connectTimes sync.Map

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// Listen binds the port. Until Open is called, inbound connections wait and so does Dial.
func Listen(options Options) (*Port, error) {
	host, port, err := net.SplitHostPort(options.Self.Address)
	if err != nil {
		return nil, fmt.Errorf("the advertised cluster address: %w", err)
	}
	listener, err := options.Network.Listen(options.Listen)
	if err != nil {
		return nil, fmt.Errorf("cannot bind the cluster port: %w", err)
	}
	if port == "0" {
		options.Self.Address = net.JoinHostPort(host, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	}
	if options.Descriptors == nil {
		options.Descriptors = fdbudget.Alone(math.MaxInt32)
	}
	p := &Port{options: options, listener: listener, handlers: map[Stream]Handler{}, opened: make(chan struct{})}
	p.handshakes = connlimit.New(func() int { return options.Descriptors.Shares().Handshakes }, nil)
	options.Descriptors.SetNodes(options.AddressBook.len())
	p.warnings.Interval = 10 * time.Second
	p.self.Store(&options.Self)
	p.ctx, p.cancel = context.WithCancel(context.Background())
	return p, nil
}

// Handle sets the handler of a stream. It must be called before Open.
func (p *Port) Handle(stream Stream, handler Handler) { p.handlers[stream] = handler }

// Open starts to accept and make connections. It must be called only once.
func (p *Port) Open(hooks Hooks) {
	p.hooks = hooks
	close(p.opened)
	p.running.Go(p.accept)
}

// Self returns the identity that this node presents in handshakes.
func (p *Port) Self() Identity { return *p.self.Load() }

// ListenAddr returns the address that the port is bound to.
func (p *Port) ListenAddr() *net.TCPAddr { return p.listener.Addr().(*net.TCPAddr) }

// SetCluster sets the cluster ID, cluster epoch and cluster level that later handshakes present.
func (p *Port) SetCluster(cluster string, epoch ids.ClusterEpoch, level int32) {
	self := p.Self()
	self.Cluster, self.ClusterEpoch, self.Levels.InForce = cluster, epoch, level
	p.self.Store(&self)
}

// StopListening closes the listener and leaves existing connections open. A stopping node calls it
// before it closes any connection, so that a peer that redials is refused and knows that the node
// is down (see IsDown).
func (p *Port) StopListening() { _ = p.listener.Close() }

// Close stops listening, closes every inbound connection and waits for the handlers to return.
func (p *Port) Close() {
	p.StopListening()
	p.cancel()
	p.running.Wait()
}

func (p *Port) accept() {
	backoff := notify.Backoff{Limit: time.Second}
	for {
		conn, err := p.listener.Accept()
		if err == nil {
			backoff.Reset()
			// The slot is taken before the next Accept, so that a burst of callers cannot outrun the limit.
			slot, evicted, _ := p.handshakes.Add(conn) // This cannot fail, as every slot is evictable.
			if evicted != nil {
				p.warn("too many callers on the cluster port are silent; hung up on the oldest", zap.Stringer("from", evicted.RemoteAddr()))
			}
			p.running.Go(func() { p.serve(conn, slot) })
			continue
		}
		// Any error but a closed listener is temporary.
		if errors.Is(err, net.ErrClosed) || !backoff.Wait(p.ctx, nil) {
			return
		}
		p.warn("cannot accept on the cluster port", zap.Error(err))
	}
}

// serve runs the callee's side of the handshake, and then the stream's handler.
func (p *Port) serve(socket net.Conn, slot *connlimit.Slot) {
	defer slot.Release()
	defer CloseOnDone(p.ctx, socket)()
	_ = socket.SetDeadline(time.Now().Add(handshakeTimeout))
	conn, call, err := p.options.Authenticator.accept(socket)
	if errors.Is(err, ErrSecret) {
		p.warn("refused a caller on the cluster port", zap.Stringer("from", socket.RemoteAddr()), zap.Error(err))
		return
	} else if err != nil {
		p.options.Logger.Debug("no handshake on the cluster port", zap.Stringer("from", socket.RemoteAddr()), zap.Error(err))
		return
	}
	if p.hooks.OnHandshake != nil {
		p.hooks.OnHandshake(call.From, call.Target)
	}
	answer := hello{From: p.Self()}
	answer.Refusal = refusalReason(call, answer.From)
	handler := p.handlers[call.Stream]
	if answer.Refusal == "" && handler == nil {
		answer.Refusal = fmt.Sprintf("%s serves no stream named %.100q", answer.From.Address, call.Stream)
	}
	if answer.Refusal != "" && answer.From.Cluster != "" && call.From.Cluster != answer.From.Cluster {
		p.warn("refused a node that is not of this cluster", zap.String("reason", answer.Refusal))
	}
	// A probe needs no membership, so it keeps its slot and its deadline.
	if answer.Refusal == "" && call.Stream != Probe {
		slot.Release()
	}
	if answer.write(conn) != nil || answer.Refusal != "" {
		return
	}
	if needsVerification(call, answer) && p.hooks.Verifier.VerifyCaller(p.ctx, conn, call.From, call.Stream) != nil {
		return
	}
	p.recordAddress(call.From, call.Stream)
	if call.Stream != Probe {
		_ = conn.SetDeadline(time.Time{})
	}
	handler(p.ctx, conn, call.From)
}

// warn logs at most one warning in ten seconds, because anyone who can reach the port can cause one.
func (p *Port) warn(message string, fields ...zap.Field) {
	p.warnings.Do(func() { p.options.Logger.Warn(message, fields...) })
}

// recordAddress puts a member of this cluster in the address book after a successful handshake.
// The Incarnation stream skips process verification, so the other side of it may be a copy.
func (p *Port) recordAddress(other Identity, stream Stream) {
	if self := p.Self(); stream != Incarnation && other.Cluster != "" && other.Cluster == self.Cluster && other.Node != self.Node {
		p.options.AddressBook.Learn(other.Node, other.Address)
		p.options.Descriptors.SetNodes(p.options.AddressBook.len())
	}
}

// CloseOnDone closes conn when ctx ends, or when the returned function is called.
func CloseOnDone(ctx context.Context, conn net.Conn) (release func()) {
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	return func() {
		stop()
		_ = conn.Close()
	}
}
