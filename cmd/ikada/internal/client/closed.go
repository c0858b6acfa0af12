package client

import (
	"errors"
	"fmt"
	"io"
	"net"
	"strings"
	"sync/atomic"
	"syscall"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
)

// limitCause is one reason for which a broker closes a new connection.
const limitCause = "it has reached a limit on connections (max.connections or max.connections.per.ip), which its log would say"

const closesAtOnce = "a broker closes new connections at once; it is stopping, or " + limitCause

// handshakes notes whether a broker closed the latest new connection before it answered. A command that retries until
// its timeout would otherwise lose that cause.
type handshakes struct{ closed atomic.Bool }

// OnBrokerE2E implements kgo.HookBrokerE2E.
func (h *handshakes) OnBrokerE2E(_ kgo.BrokerMetadata, key int16, exchange kgo.BrokerE2E) {
	err := exchange.Err()
	closed := errors.Is(err, io.EOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE)
	if key == kmsg.ApiVersions.Int16() && (closed || err == nil) {
		h.closed.Store(closed)
	}
}

// rewordedError is an error with another text.
type rewordedError struct {
	error
	text string
}

func (e rewordedError) Error() string { return e.text }
func (e rewordedError) Unwrap() error { return e.error }

// rewordClosed replaces the Kafka client's text for a connection that the broker has closed at once, because
// that text blames TLS or SASL whatever the cause is.
func rewordClosed(err error, text string) error {
	if closed, found := errors.AsType[*kgo.ErrFirstReadEOF](err); found {
		return rewordedError{err, strings.ReplaceAll(err.Error(), closed.Error(), text)}
	}
	return err
}

// ExplainClosed rewords the error of a closed connection. The bootstrap server has answered by now, so the
// flags for TLS and the login are right.
func ExplainClosed(err error) error {
	if failure, found := errors.AsType[*net.OpError](err); found && (errors.Is(failure, syscall.ECONNRESET) || errors.Is(failure, syscall.EPIPE)) {
		return fmt.Errorf("%w; that broker has stopped, or %s", err, limitCause)
	}
	return rewordClosed(err, closesAtOnce)
}
