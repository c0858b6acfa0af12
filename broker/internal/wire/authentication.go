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

// maxHandshakeBytes bounds what a client sends in a TLS handshake. It is Java's limit for one message,
// such as a chain of certificates.
const maxHandshakeBytes = 32 << 10

var errAuthFailed = errors.New("the client failed to authenticate")

// open completes the TLS handshake, if the listener has TLS, and gets the connection's Handler.
func (c *connection) open(listener Listener) (err error) {
	client := Client{Listener: listener.Name, Address: c.socket.RemoteAddr().(*net.TCPAddr), Received: c.received.Load}
	client.Disconnect = func() {
		if stopAnswering, isOpen := c.server.open.Load(c); isOpen {
			stopAnswering.(func())()
		}
	}
	client.CredentialsChecked = c.releaseLoginSlot
	if listener.TLS != nil {
		c.startAuthDeadline()
		secured, err := tlsconn.Accept(c.server.accepting, c.socket, listener.TLS(), maxHandshakeBytes)
		if err != nil {
			explained, refuse := explainHandshake(err), c.server.options.RefuseCertificate
			if refuse != nil && errors.Is(explained, errMalformed) && listener.TLS().ClientAuth != tls.NoClientCert {
				refuse(listener.Name, client.Address, err)
			}
			return explained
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

// explainHandshake marks a failed TLS handshake as the client's fault, unless the client just left.
// Health checks do that, and are not worth logging.
func explainHandshake(err error) error {
	if errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, net.ErrClosed) || errors.Is(err, context.Canceled) {
		return err
	}
	if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		return malformed("the listener uses TLS, but the client does not")
	}
	return malformed("the TLS handshake failed: %v", err)
}

// startAuthDeadline starts the time that the client has for TLS and SASL, unless it is running.
func (c *connection) startAuthDeadline() {
	if c.authDeadline.IsZero() {
		c.authDeadline = time.Now().Add(c.server.options.LoginTimeout)
		_ = c.socket.SetDeadline(c.authDeadline)
		if !c.keepsSlot {
			c.takeLoginSlot()
		}
	}
}

// syncAuthState reads the handler's AuthState, and switches between the authentication deadline and
// the idle timeout to suit it.
func (c *connection) syncAuthState() error {
	switch c.authState = c.handler.AuthState(); {
	case c.authState == AuthFailed:
		return errAuthFailed
	case c.authState != Authenticated:
		c.startAuthDeadline()
		return nil
	case !c.authDeadline.IsZero():
		c.authDeadline = time.Time{}
		c.keepSlot()
		c.resetDeadline()
	}
	return nil
}

// keepSlot ends the time in which the connection may be evicted. That lasts until the client has
// authenticated for the first time or, if it need not, until its first request.
func (c *connection) keepSlot() {
	if !c.keepsSlot {
		c.keepsSlot = true
		c.releaseLoginSlot()
		c.slot.SetEvictable(false)
	}
}

// explainTimeout marks a timeout as the client's fault if it came during authentication or in the
// middle of a request. An idle connection is closed without a log line.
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

// handleRawToken answers a SASL token that came without a Kafka header, in the same form.
func (c *connection) handleRawToken(ctx context.Context, token []byte) error {
	answer, err := c.handler.SASLToken(ctx, token)
	if err != nil {
		return err
	}
	_, err = c.stream.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(answer))), answer...))
	return err
}
