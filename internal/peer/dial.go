package peer

import (
	"context"
	"errors"
	"fmt"
	"net"
	"time"

	"github.com/ikada-io/ikada/internal/ids"
)

// Dial opens a stream to a node. The connection is unbuffered: nothing beyond the handshake has been read.
func (p *Port) Dial(ctx context.Context, node ids.NodeID, stream Stream) (net.Conn, error) {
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

// dial connects to an address and runs the caller's side of the handshake. If the callee has no
// secret and the Authenticator allows that, it tries again without TLS.
func (p *Port) dial(ctx context.Context, address string, call hello) (net.Conn, Identity, error) {
	select {
	case <-p.opened: // Raft dials as soon as it runs, which is before the hooks exist.
	case <-ctx.Done():
		return nil, Identity{}, ctx.Err()
	}
	ctx, cancel := context.WithTimeout(ctx, handshakeTimeout)
	defer cancel()
	conn, other, err := p.dialWith(ctx, p.options.Authenticator, address, call)
	if p.options.Authenticator.allowPlaintext && errors.Is(err, errHasNoSecret) {
		return p.dialWith(ctx, Authenticator{}, address, call)
	}
	return conn, other, err
}

func (p *Port) dialWith(ctx context.Context, authenticator Authenticator, address string, call hello) (net.Conn, Identity, error) {
	socket, err := p.connect(ctx, address)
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
		err = p.hooks.Verifier.VerifyCallee(ctx, conn, answer.From, call.Stream, call.Target != "")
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

func (p *Port) connect(ctx context.Context, address string) (net.Conn, error) {
	began := time.Now()
	socket, err := p.options.Network.Dial(ctx, address)
	if err == nil {
		p.connectTimes.Store(address, time.Since(began))
	}
	return socket, err
}
