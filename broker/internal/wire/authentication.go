package wire

import (
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"time"

	"github.com/ikada-io/ikada/internal/tlsconn"
)

// maxHandshakeBytes is what Java allows a handshake message, such as a chain of certificates.
const maxHandshakeBytes = 32 << 10

var errAuthFailed = errors.New("the client was refused")

// open takes a new connection through TLS, and starts its session.
func (c *connection) open(listener Listener) (err error) {
	client := Client{Listener: listener.Name, Address: c.slot.remote, Received: c.received.Load}
	if listener.TLS != nil {
		c.startAuthDeadline()
		secured, err := tlsconn.Accept(c.server.accepting, c.socket, listener.TLS(), maxHandshakeBytes)
		if err != nil {
			return explainHandshake(err)
		}
		if chains := secured.ConnectionState().VerifiedChains; len(chains) > 0 {
			client.Certificate = chains[0][0]
		}
		c.stream = secured
	}
	if c.handler, err = c.server.options.Open(client); err != nil {
		return fmt.Errorf("%w: %w", errMalformed, err)
	}
	return nil
}

// explainHandshake keeps health checks, which connect and leave, out of the log.
func explainHandshake(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, net.ErrClosed) || errors.Is(err, context.Canceled) {
		return err
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return malformed("the listener uses TLS, but the client does not")
	}
	return malformed("the TLS handshake failed: %v", err)
}

// startAuthDeadline sets a deadline that nothing extends.
func (c *connection) startAuthDeadline() {
	if c.authDeadline.IsZero() {
		c.authDeadline = time.Now().Add(c.server.options.LoginTimeout)
		c.slot.setStranger(!c.everAuthenticated)
		_ = c.socket.SetDeadline(c.authDeadline)
	}
}

// syncAuthState sets the deadline that suits the session's stage.
func (c *connection) syncAuthState() error {
	switch c.authState = c.handler.AuthState(); {
	case c.authState == AuthFailed:
		return errAuthFailed
	case c.authState != Authenticated:
		c.startAuthDeadline()
		return nil
	case !c.authDeadline.IsZero():
		c.authDeadline, c.deadlineSet = time.Time{}, time.Time{}
		c.slot.setStranger(false)
		c.extendDeadline()
	}
	c.everAuthenticated = true
	return nil
}

// explainTimeout makes a connection that was too slow worth a line in the log. An idle one is not.
func (c *connection) explainTimeout(err error) error {
	switch {
	case !errors.Is(err, os.ErrDeadlineExceeded):
		return err
	case c.authState != Authenticated:
		return malformed("it has not logged in within %s (cluster.login.timeout.ms)", c.server.options.LoginTimeout)
	case c.reader.Buffered() > 0:
		return malformed("a request or its answer has stalled for %s (connections.max.idle.ms)", c.server.options.IdleTimeout)
	}
	return err
}

func (c *connection) handleRawToken(ctx context.Context, token []byte) error {
	answer, err := c.handler.SASLToken(ctx, token)
	if err != nil {
		return err
	}
	_, err = c.stream.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(answer))), answer...))
	return err
}
