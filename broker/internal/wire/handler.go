package wire

import (
	"context"
	"crypto/x509"
	"errors"
	"net"
	"time"

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/zerocopy"
)

// Client describes the other end of a connection.
type Client struct {
	// Listener is the name of the listener that accepted the connection.
	Listener string
	Address  *net.TCPAddr
	// Certificate is the client's verified TLS certificate, or nil.
	Certificate *x509.Certificate
	// Received returns the number of bytes read from the connection so far. It is safe for concurrent use.
	Received func() int64
	// CredentialsChecked may be called by a Handler's method that is about to withhold the outcome of a login.
	// The connection then no longer counts as logging in, so that a flood does not evict it meanwhile.
	CredentialsChecked func()
	// Disconnect closes the connection, and ends the request that it is running. It is safe for concurrent use,
	// from the Handler's first request on.
	Disconnect func()
}

// Request is one decoded request. The byte slices in Body point into the connection's read buffer.
// They, and the Request itself, are reused once the Handler's method returns.
type Request struct {
	Body     kmsg.Request
	ClientID string
	// Position is the number of bytes that precede the request on its connection.
	Position int64
	// Size is the request's length on the wire, without the length prefix.
	Size int
}

// Handler runs the requests of one connection. Its methods are called from one goroutine, and an
// error from any of them closes the connection, except for ErrWouldWait.
type Handler interface {
	// Handle runs any request but Produce, and appends the response's body to reply. It may block until
	// ctx ends, which happens when the client disconnects or the server stops.
	Handle(ctx context.Context, request *Request, reply *zerocopy.Message) error
	// Produce appends a request's records without waking the followers. It may wait, but only before its
	// first append. The result is nil if no response is due (acks=0).
	Produce(ctx context.Context, request *Request) (PendingProduce, error)
	// TryProduce is Produce without any wait. It may decline a request by returning ErrWouldWait, in
	// which case it has had no effect, and the same request is then passed to Produce.
	TryProduce(request *Request) (PendingProduce, error)
	// WakeFollowers tells the followers about all that has been appended since the last call.
	WakeFollowers()
	// TakeThrottle returns how long the connection must not be read because the last request exceeded a
	// quota (KIP-219), and resets that time to zero.
	TakeThrottle() time.Duration
	// AuthState is asked before each request, and decides which requests are accepted.
	AuthState() AuthState
	// SASLToken answers a token that arrives in the state AuthenticatingRaw.
	SASLToken(ctx context.Context, token []byte) ([]byte, error)
	// Close is the last call.
	Close()
}

// ErrWouldWait is how Handler.TryProduce declines a request.
var ErrWouldWait = errors.New("the request cannot run without waiting")

// AuthState is how far a client has come with SASL.
type AuthState int8

const (
	// Authenticated means that the client has logged in, or that its listener has no SASL.
	Authenticated AuthState = iota
	// Authenticating allows only ApiVersions and the SASL requests, in small frames and for a short time.
	Authenticating
	// AuthenticatingRaw follows version 0 of SaslHandshake, after which tokens come in frames that have
	// no Kafka header. Version 1 replaced those with SaslAuthenticate (KIP-152).
	AuthenticatingRaw
	// AuthFailed closes the connection, once the response that reports the failure has been sent.
	AuthFailed
)

// PendingProduce is a Produce request that has been appended, and may still be waiting for replicas.
type PendingProduce interface {
	// Ready reports whether Response would return at once.
	Ready() bool
	// Response waits for the replicas. It may run beside the Handler's methods, but a connection calls it
	// for one request at a time and always with the same ctx.
	Response(ctx context.Context) kmsg.Response
}

// Versions is the range of versions in which an API is served.
type Versions struct{ Min, Max int16 }
