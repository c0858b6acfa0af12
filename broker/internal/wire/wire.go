// Package wire speaks Kafka's framing. On each connection requests take effect in order and
// replies leave in order; only the wait of a produce request for its replicas overlaps with
// the requests behind it.
package wire

import (
	"context"
	"crypto/x509"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/zerocopy"
)

// Client describes a connection.
type Client struct {
	// Listener is the name of the listener that accepted it.
	Listener string
	Address  *net.TCPAddr
	// Certificate is the one that the client has proved to be its own, or nil.
	Certificate *x509.Certificate
	// Received counts the bytes read from the connection so far. It is safe for concurrent use.
	Received func() int64
}

// Request is one decoded request. Its byte fields, and the Request itself, are reused once the
// Session's method returns.
type Request struct {
	Body     kmsg.Request
	ClientID string
	// Position is where the request began in the connection's stream of bytes.
	Position int64
	// Size is that of its frame.
	Size int
}

// Handler answers one connection's requests. Its methods are called from one goroutine. An
// error closes the connection.
type Handler interface {
	// Handle appends the response's body to reply. It may block until ctx ends, which it does
	// when the client goes away or the server stops.
	Handle(ctx context.Context, request *Request, reply *zerocopy.Message) error
	// Produce appends the request's records. A nil Pending means that no reply is due.
	Produce(ctx context.Context, request *Request) (PendingProduce, error)
	// AuthState says what may come next. It is asked before each request.
	AuthState() AuthState
	// TakeThrottle says, once, for how long nothing is read after the last request.
	TakeThrottle() time.Duration
	// SASLToken answers a SASL token in the stage BareTokens.
	SASLToken(ctx context.Context, token []byte) ([]byte, error)
	// WakeFollowers ends a run of Produce calls, before the connection waits for anything.
	WakeFollowers()
	Close()
}

// AuthState is how far a client has come with its login.
type AuthState int8

const (
	// Authenticated clients have logged in, or need not.
	Authenticated AuthState = iota
	// Authenticating allows only small requests, for a short time.
	Authenticating
	// AuthenticatingRaw is LoggingIn after version 0 of the handshake, whose frames have no header.
	AuthenticatingRaw
	// AuthFailed clients have had their last answer.
	AuthFailed
)

// PendingProduce is a produce response that may still wait for replicas.
type PendingProduce interface {
	// Ready reports whether Response would return at once.
	Ready() bool
	// Response may be called from another goroutine than the Session's, but for one Pending at a
	// time. Its ctx is the connection's.
	Response(ctx context.Context) kmsg.Response
}

// Versions is the range of an API that is served.
type Versions struct{ Min, Max int16 }
