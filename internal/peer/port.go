// Package peer is the cluster port: every connection between two nodes starts with its handshake,
// which checks levels, cluster and target, and then carries one named stream.
package peer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/metadata"
)

const handshakeTimeout = 5 * time.Second

// Handler serves one inbound connection, which is closed when it returns or ctx ends.
type Handler func(ctx context.Context, conn net.Conn, from Identity)

// Options describes this node's end of the cluster port.
type Options struct {
	Listen string
	// Self.Address is the advertised one; its port 0 stands for the port as bound.
	Self          Identity
	Authenticator Authenticator
	AddressBook   *AddressBook
	Logger        *zap.Logger
	// OnCall hears of every caller, refused or not, and of the node that it means to reach, if any.
	OnCall func(caller Identity, target metadata.NodeID)
	// Introducer may be nil if Self supports no level that has introductions.
	Introducer ProcessVerifier
	// Network is nil for TCP.
	Network Network
}

// Port accepts and makes connections between nodes.
type Port struct {
	options  Options
	listener net.Listener
	self     atomic.Pointer[Identity]
	handlers map[Stream]Handler // fixed once Open is called
	warnings rate.Sometimes
	lobby    lobby

	ctx     context.Context
	cancel  context.CancelFunc
	running sync.WaitGroup
}

// Listen binds the port. Callers wait until Open.
func Listen(options Options) (*Port, error) {
	host, port, err := net.SplitHostPort(options.Self.Address)
	if err != nil {
		return nil, fmt.Errorf("the advertised cluster address: %w", err)
	}
	listener, err := options.network().Listen(options.Listen)
	if err != nil {
		return nil, fmt.Errorf("cannot bind the cluster port: %w", err)
	}
	if port == "0" {
		options.Self.Address = net.JoinHostPort(host, strconv.Itoa(listener.Addr().(*net.TCPAddr).Port))
	}
	p := &Port{options: options, listener: listener, handlers: map[Stream]Handler{}}
	p.warnings.Interval = 10 * time.Second
	p.self.Store(&options.Self)
	p.ctx, p.cancel = context.WithCancel(context.Background())
	return p, nil
}

// Handle sets the handler of a stream. It must be called before Open.
func (p *Port) Handle(stream Stream, handler Handler) { p.handlers[stream] = handler }

// Open starts to answer callers.
func (p *Port) Open() { p.running.Go(p.accept) }

// Self is this node as others see it.
func (p *Port) Self() Identity { return *p.self.Load() }

// ListenAddr is the address that the port listens on.
func (p *Port) ListenAddr() *net.TCPAddr { return p.listener.Addr().(*net.TCPAddr) }

// SetCluster makes this node a member of a cluster.
func (p *Port) SetCluster(cluster string, generation metadata.ClusterEpoch, level int32) {
	self := p.Self()
	self.Cluster, self.ClusterEpoch, self.Levels.InForce = cluster, generation, level
	p.self.Store(&self)
}

// StopListening stops listening. A node does so before it hangs up on anyone, so that whoever calls
// back is refused and knows that it is gone.
func (p *Port) StopListening() { _ = p.listener.Close() }

// Close unbinds, hangs up on every caller and waits for the handlers.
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
			p.running.Go(func() { p.serve(conn) })
			continue
		}
		// Any other failure, such as a lack of descriptors, passes.
		if errors.Is(err, net.ErrClosed) || !backoff.Wait(p.ctx, nil) {
			return
		}
		p.warn("cannot accept on the cluster port", zap.Error(err))
	}
}

func (p *Port) serve(socket net.Conn) {
	defer CloseOnDone(p.ctx, socket)()
	_ = socket.SetDeadline(time.Now().Add(handshakeTimeout))
	greeted, evicted := p.lobby.enter(socket)
	if evicted != nil {
		p.warn("too many callers on the cluster port are silent; hung up on the oldest", zap.Stringer("from", evicted.RemoteAddr()))
	}
	conn, call, err := p.options.Authenticator.accept(socket)
	greeted()
	if errors.Is(err, ErrSecret) {
		p.warn("refused a caller on the cluster port", zap.Stringer("from", socket.RemoteAddr()), zap.Error(err))
		return
	} else if err != nil {
		p.options.Logger.Debug("no handshake on the cluster port", zap.Stringer("from", socket.RemoteAddr()), zap.Error(err))
		return
	}
	p.options.OnCall(call.From, call.Target)
	answer := hello{From: p.Self()}
	answer.Refusal = refusalReason(call, answer.From)
	handler := p.handlers[call.Stream]
	if answer.Refusal == "" && handler == nil {
		answer.Refusal = fmt.Sprintf("%s serves no stream named %.100q", answer.From.Address, call.Stream)
	}
	if answer.Refusal != "" && answer.From.Cluster != "" && call.From.Cluster != answer.From.Cluster {
		p.warn("refused a node that is not of this cluster", zap.String("reason", answer.Refusal))
	}
	if answer.write(conn) != nil || answer.Refusal != "" {
		return
	}
	if needsVerification(call, answer) && p.options.Introducer.VerifyCaller(p.ctx, conn, call.From, call.Stream) != nil {
		return
	}
	p.recordAddress(call.From, call.Stream)
	_ = conn.SetDeadline(time.Time{})
	handler(p.ctx, conn, call.From)
}

func (p *Port) warn(message string, fields ...zap.Field) {
	p.warnings.Do(func() { p.options.Logger.Warn(message, fields...) })
}

func (p *Port) recordAddress(other Identity, stream Stream) {
	if self := p.Self(); stream != Incarnation && other.Cluster != "" && other.Cluster == self.Cluster && other.Node != self.Node {
		p.options.AddressBook.Learn(other.Node, other.Address)
	}
}

// Dial opens a stream to a node. Nothing beyond the handshake has been read from it.
func (p *Port) Dial(ctx context.Context, node metadata.NodeID, stream Stream) (net.Conn, error) {
	address := p.options.AddressBook.Address(node)
	if node == p.Self().Node {
		address = p.ListenAddr().String()
	}
	if address == "" {
		return nil, fmt.Errorf("the address of node %s is not known yet", node)
	}
	conn, _, err := p.dial(ctx, address, hello{Target: node, Stream: stream})
	return conn, err
}

// Ping completes a handshake with a node and hangs up.
func (p *Port) Ping(ctx context.Context, node metadata.NodeID) error {
	conn, err := p.Dial(ctx, node, Probe)
	if err != nil {
		return err
	}
	return conn.Close()
}

// IsDown reports whether a node is certainly not running at its address: nothing listens there, or
// another node does. Silence proves nothing.
func (p *Port) IsDown(ctx context.Context, node metadata.NodeID) bool {
	// A dying process may close its listener a moment after its connections.
	backoff := notify.Backoff{Limit: time.Second}
	for range 6 {
		err := p.Ping(ctx, node)
		if refused, ok := errors.AsType[*RefusedError](err); ok {
			return refused.By.Node != node
		}
		if errors.Is(err, syscall.ECONNREFUSED) {
			return true
		}
		if err == nil || errors.Is(err, context.DeadlineExceeded) || errors.Is(err, ErrSecret) || !backoff.Wait(ctx, nil) {
			break
		}
	}
	return false
}

// dial and serve are the only places where a socket becomes a stream.
func (p *Port) dial(ctx context.Context, address string, call hello) (net.Conn, Identity, error) {
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	conn, other, err := p.dialWith(ctx, p.options.Authenticator, address, call)
	if p.options.Authenticator.allowPlaintext && errors.Is(err, errHasNoSecret) {
		return p.dialWith(ctx, Authenticator{}, address, call)
	}
	return conn, other, err
}

func (p *Port) dialWith(ctx context.Context, authenticator Authenticator, address string, call hello) (net.Conn, Identity, error) {
	socket, err := p.options.network().Dial(ctx, address)
	if err != nil {
		return nil, Identity{}, err
	}
	keep := context.AfterFunc(ctx, func() { _ = socket.Close() })
	call.From = p.Self()
	conn, answer, err := authenticator.connect(ctx, socket, call)
	if err == nil && answer.Refusal != "" {
		err = &RefusedError{By: answer.From, Reason: answer.Refusal}
	}
	if err == nil && needsVerification(call, answer) {
		err = p.options.Introducer.VerifyCallee(ctx, conn, answer.From, call.Stream, call.Target != "")
	}
	if !keep() {
		err = ctx.Err()
	}
	if err != nil {
		_ = socket.Close()
		return nil, Identity{}, fmt.Errorf("handshake with %s: %w", address, err)
	}
	p.recordAddress(answer.From, call.Stream)
	return conn, answer.From, nil
}

// CloseOnDone closes conn when ctx ends, or when the returned function is called.
func CloseOnDone(ctx context.Context, conn net.Conn) (release func()) {
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	return func() {
		stop()
		_ = conn.Close()
	}
}
