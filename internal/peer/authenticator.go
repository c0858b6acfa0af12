package peer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"iter"
	"net"

	"github.com/ikada-io/ikada/internal/ids"
	"github.com/ikada-io/ikada/internal/nonblock"
	"github.com/ikada-io/ikada/internal/secret"
	"github.com/ikada-io/ikada/internal/tlsconn"
	"github.com/ikada-io/ikada/internal/vfs"
)

// Authenticator decides which nodes a Port talks to, by whether they have the cluster's secret.
// The zero value has no secret, and talks in plaintext to other nodes that have none.
type Authenticator struct {
	tls *tls.Config
	// allowPlaintext lets a node with a secret also talk to nodes without one, so that a running cluster
	// can be given its first secret one broker at a time.
	allowPlaintext bool
	// plaintextNodes, unless it is nil, limits allowPlaintext to these callers.
	plaintextNodes map[ids.NodeID]bool
	// closed says that no other node has the secret.
	closed bool
}

// NewClosedAuthenticator returns an Authenticator that admits no other node. It uses a random secret
// that never leaves the process, because a node must still be able to dial its own port.
func NewClosedAuthenticator() (Authenticator, error) {
	config, err := secret.Secrets{secret.New()}.TLSConfig()
	return Authenticator{tls: config, closed: true}, err
}

// AllowPlaintextFrom returns an Authenticator that admits a caller without the secret only if it is
// one of the given members.
func (a Authenticator) AllowPlaintextFrom(members iter.Seq[ids.NodeID]) Authenticator {
	a.allowPlaintext, a.plaintextNodes = true, map[ids.NodeID]bool{}
	for node := range members {
		a.plaintextNodes[node] = true
	}
	return a
}

func (a Authenticator) admitsWithoutSecret(caller Identity) bool {
	return a.tls == nil || a.allowPlaintext && (a.plaintextNodes == nil || a.plaintextNodes[caller.Node])
}

// NewAuthenticator returns an Authenticator for the secrets in a file, or the zero value if the
// file's name is empty.
func NewAuthenticator(files vfs.FS, secretFile string, allowPlaintext bool) (Authenticator, error) {
	if secretFile == "" {
		return Authenticator{}, nil
	}
	secrets, err := secret.Read(files, secretFile)
	if err != nil {
		return Authenticator{}, err
	}
	config, err := secrets.TLSConfig()
	return Authenticator{tls: config, allowPlaintext: allowPlaintext}, err
}

// ErrSecret means that the other node is running, but shares no secret with this one.
var ErrSecret = errors.New("the nodes do not share a secret (cluster.secret.file)")

// remedy is the advice in every ErrSecret. It mentions logins because a caller cannot tell a closed
// Authenticator from one with another secret.
const remedy = "give every broker the same file from 'ikada cluster secret FILE' with --secret-file; " +
	"a broker that has logins or ACLs admits no other until it has one"

var (
	errHasNoSecret    = fmt.Errorf("%w: the other has none; %s", ErrSecret, remedy)
	errWantsSecret    = fmt.Errorf("%w: the other needs one, and this one has none; %s", ErrSecret, remedy)
	errHasOtherSecret = fmt.Errorf("%w: the other has a different one; %s", ErrSecret, remedy)
	errClosed         = fmt.Errorf("%w: this one has none, and so runs alone; %s", ErrSecret, remedy)
)

const tlsHandshakeRecord, maxHandshakeBytes = 0x16, 16 << 10

// accept reads a caller's hello, over TLS if the first byte is that of a TLS handshake. A caller that
// fails authentication learns only that the secret is at fault, from a TLS alert or from a hello
// with an empty identity.
func (a Authenticator) accept(socket net.Conn) (conn net.Conn, call hello, err error) {
	defer func() {
		if a.closed && errors.Is(err, ErrSecret) {
			err = errClosed
		}
	}()
	peeked := &peekedConn{Conn: socket, Writer: nonblock.For(socket), first: make([]byte, 1)}
	if _, err := io.ReadFull(socket, peeked.first); err != nil {
		return nil, call, err
	}
	switch secured := peeked.first[0] == tlsHandshakeRecord; {
	case secured && a.tls != nil:
		if conn, err = tlsconn.Accept(context.Background(), peeked, a.tls, maxHandshakeBytes); err == nil {
			call, err = readHello(conn)
		}
		return conn, call, classifyTLSError(err)
	case secured:
		refuseForSecret(socket)
		return nil, call, errWantsSecret
	}
	if call, err = readHello(peeked); err == nil && !a.admitsWithoutSecret(call.From) {
		refuseForSecret(socket)
		return nil, hello{}, errHasNoSecret
	}
	return socket, call, err
}

// refuseForSecret sends a hello with an empty identity. It then waits for the caller to disconnect,
// because closing a socket with unread bytes resets the connection and could lose the answer.
func refuseForSecret(socket net.Conn) {
	if (hello{Refusal: ErrSecret.Error()}).write(socket) == nil {
		_, _ = io.CopyN(io.Discard, socket, 4*maxHelloBytes)
	}
}

// connect sends the caller's hello and reads the callee's, over TLS if this node has a secret.
func (a Authenticator) connect(ctx context.Context, socket net.Conn, call hello) (conn net.Conn, answer hello, err error) {
	if conn = socket; a.tls != nil {
		secured := tlsconn.Client(socket, a.tls)
		conn, err = secured, secured.HandshakeContext(ctx)
	}
	if err == nil {
		err = call.write(conn)
	}
	if err == nil {
		answer, err = readHello(conn)
	}
	if err == nil && answer.From.Node == "" {
		err = errWantsSecret
	}
	return conn, answer, classifyTLSError(err)
}

// classifyTLSError turns the TLS errors that mismatched secrets cause into an ErrSecret.
func classifyTLSError(err error) error {
	if header, ok := errors.AsType[tls.RecordHeaderError](err); ok && [4]byte(header.RecordHeader[:4]) == magic {
		return errHasNoSecret
	}
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" || errors.Is(err, secret.ErrMismatch) {
		return errHasOtherSecret
	}
	return err
}

// peekedConn is a connection whose first byte has been read ahead, and is returned again by Read.
type peekedConn struct {
	net.Conn
	nonblock.Writer // lets TLS on top of this connection write without waiting
	first           []byte
}

func (r *peekedConn) Read(into []byte) (int, error) {
	if len(r.first) == 0 {
		return r.Conn.Read(into)
	}
	n := copy(into, r.first)
	r.first = r.first[n:]
	return n, nil
}
