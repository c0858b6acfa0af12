package peer

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"iter"
	"net"

	"github.com/ikada-io/ikada/internal/secret"
	"github.com/ikada-io/ikada/internal/tlsconn"
	"github.com/ikada-io/ikada/metadata"
)

// Guard says whom a port talks to. The zero Guard has no secret, and talks to those who have none.
type Guard struct {
	tls *tls.Config
	// lenient lets a port with a secret also talk to nodes without one, while a cluster gets its first.
	lenient bool
	// members limits a lenient port to these callers without a secret, unless it is nil.
	members map[metadata.NodeID]bool
	// closed says that no other node has the secret.
	closed bool
}

// NewClosedGuard admits no other node. Its secret is random and never leaves the process, which
// needs one because a node also calls its own port.
func NewClosedGuard() (Guard, error) {
	config, err := secret.Secrets{secret.New()}.Config()
	return Guard{tls: config, closed: true}, err
}

// LenientOnlyTo returns a guard that admits a caller without the secret only if it is one of the members.
func (g Guard) LenientOnlyTo(members iter.Seq[metadata.NodeID]) Guard {
	g.lenient, g.members = true, map[metadata.NodeID]bool{}
	for node := range members {
		g.members[node] = true
	}
	return g
}

func (g Guard) admitsWithoutSecret(caller Identity) bool {
	return g.tls == nil || g.lenient && (g.members == nil || g.members[caller.Node])
}

// NewGuard reads the secrets in a file, unless its name is empty.
func NewGuard(secretFile string, lenient bool) (Guard, error) {
	if secretFile == "" {
		return Guard{}, nil
	}
	secrets, err := secret.Read(secretFile)
	if err != nil {
		return Guard{}, err
	}
	config, err := secrets.Config()
	return Guard{tls: config, lenient: lenient}, err
}

// ErrSecret is a node that answers, but with which this one shares no secret.
var ErrSecret = errors.New("the nodes do not share a secret (cluster.secret.file)")

// remedy mentions logins because a caller cannot tell a closed port from one with another secret.
const remedy = "give every broker the same file from 'ikada cluster secret FILE' with --secret-file; " +
	"a broker that has logins or ACLs admits no other until it has one"

var (
	errHasNoSecret    = fmt.Errorf("%w: the other has none; %s", ErrSecret, remedy)
	errWantsSecret    = fmt.Errorf("%w: the other needs one, and this one has none; %s", ErrSecret, remedy)
	errHasOtherSecret = fmt.Errorf("%w: the other has a different one; %s", ErrSecret, remedy)
	errClosed         = fmt.Errorf("%w: this one has none, and so runs alone; %s", ErrSecret, remedy)
)

const tlsHandshakeRecord, maxHandshakeBytes = 0x16, 16 << 10

// accept reads a caller's greeting, under TLS if that is how it begins. A stranger is told no
// more than that a secret is the matter: by a greeting from nobody, or by TLS's own alert.
func (g Guard) accept(socket net.Conn) (conn net.Conn, call greeting, err error) {
	defer func() {
		if g.closed && errors.Is(err, ErrSecret) {
			err = errClosed
		}
	}()
	begun := &replay{Conn: socket, first: make([]byte, 1)}
	if _, err := io.ReadFull(socket, begun.first); err != nil {
		return nil, call, err
	}
	switch secured := begun.first[0] == tlsHandshakeRecord; {
	case secured && g.tls != nil:
		if conn, err = tlsconn.Accept(context.Background(), begun, g.tls, maxHandshakeBytes); err == nil {
			call, err = readGreeting(conn)
		}
		return conn, call, secretCause(err)
	case secured:
		turnAway(socket)
		return nil, call, errWantsSecret
	}
	if call, err = readGreeting(begun); err == nil && !g.admitsWithoutSecret(call.From) {
		turnAway(socket)
		return nil, greeting{}, errHasNoSecret
	}
	return socket, call, err
}

// turnAway waits for the caller to hang up, since closing on unread bytes could lose the answer.
func turnAway(socket net.Conn) {
	if (greeting{Refusal: ErrSecret.Error()}).write(socket) == nil {
		_, _ = io.CopyN(io.Discard, socket, 4*maxGreetingBytes)
	}
}

// greet exchanges greetings with a callee.
func (g Guard) greet(ctx context.Context, socket net.Conn, call greeting) (conn net.Conn, answer greeting, err error) {
	if conn = socket; g.tls != nil {
		secured := tlsconn.Client(socket, g.tls)
		conn, err = secured, secured.HandshakeContext(ctx)
	}
	if err == nil {
		err = call.write(conn)
	}
	if err == nil {
		answer, err = readGreeting(conn)
	}
	if err == nil && answer.From.Node == "" {
		err = errWantsSecret
	}
	return conn, answer, secretCause(err)
}

// secretCause recognises the ways in which TLS fails between nodes whose secrets differ.
func secretCause(err error) error {
	if header, ok := errors.AsType[tls.RecordHeaderError](err); ok && [4]byte(header.RecordHeader[:4]) == magic {
		return errHasNoSecret
	}
	if alert, ok := errors.AsType[*net.OpError](err); ok && alert.Op == "remote error" || errors.Is(err, secret.ErrStranger) {
		return errHasOtherSecret
	}
	return err
}

// replay gives back a byte that was read ahead.
type replay struct {
	net.Conn
	first []byte
}

func (r *replay) Read(into []byte) (int, error) {
	if len(r.first) == 0 {
		return r.Conn.Read(into)
	}
	n := copy(into, r.first)
	r.first = r.first[n:]
	return n, nil
}
