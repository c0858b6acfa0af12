package peer

import (
	"context"
	"errors"
	"io"
	"net"
	"time"

	"go.uber.org/zap"

	"github.com/ikada-io/ikada/internal/frame"
	"github.com/ikada-io/ikada/internal/ids"
	"github.com/ikada-io/ikada/internal/notify"
	"github.com/ikada-io/ikada/internal/progress"
)

// A call is one request and one reply on a connection of its own. Calls are rare enough to afford a
// handshake each. In return, no call waits behind another, and closing the connection cancels it.

// maxProbeBytes bounds what a node outside the cluster can make this one allocate.
const maxProbeBytes = 1 << 20

// Serve registers answer as the handler of the calls on a stream. It must be called before Open.
// The context that answer gets ends when the caller closes the connection.
func Serve[Request, Reply any](p *Port, stream Stream, answer func(context.Context, Request) Reply) {
	p.Handle(stream, func(ctx context.Context, conn net.Conn, _ Identity) {
		var request Request
		if !p.Receive(conn, stream, &request) {
			return
		}
		ctx, cancel := context.WithCancel(ctx)
		defer cancel()
		p.running.Go(func() {
			_, _ = conn.Read(make([]byte, 1))
			cancel()
		})
		_ = frame.Write(conn, answer(ctx, request))
	})
}

// Receive reads one message and reports whether it succeeded. It logs a message that cannot be
// decoded, because the sender would otherwise just seem to be silent.
func (p *Port) Receive(from io.Reader, stream Stream, message any) bool {
	err := frame.Read(from, stream.limit(), message)
	if errors.Is(err, frame.ErrNewer) {
		p.warn("cannot read another broker's message", zap.String("stream", string(stream)), zap.Error(err))
	}
	return err == nil
}

// Call sends a request to a node and waits for its reply.
func (p *Port) Call(ctx context.Context, node ids.NodeID, stream Stream, request, reply any) error {
	defer notify.BeginWait(ctx).EndWait()
	conn, err := p.Dial(ctx, node, stream)
	if err != nil {
		return err
	}
	return exchange(ctx, conn, stream, request, reply)
}

// CallWhileMoving is Call for messages that grow with the number of partitions. It has no time limit,
// but fails once the node has been silent for timeout.
func (p *Port) CallWhileMoving(ctx context.Context, node ids.NodeID, stream Stream, timeout time.Duration, request, reply any) error {
	dialling, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	conn, err := p.Dial(dialling, node, stream)
	if err != nil {
		return err
	}
	return exchange(ctx, progress.NewConn(conn, timeout), stream, request, reply)
}

// ProbeAddress makes a call on the Probe stream to whichever node listens at an address.
func (p *Port) ProbeAddress(ctx context.Context, address string, request, reply any) (Identity, error) {
	conn, other, err := p.dial(ctx, address, hello{Stream: Probe})
	if err != nil {
		return other, err
	}
	return other, exchange(ctx, conn, Probe, request, reply)
}

func exchange(ctx context.Context, conn net.Conn, stream Stream, request, reply any) error {
	defer CloseOnDone(ctx, conn)()
	if err := frame.Write(conn, request); err != nil {
		return err
	}
	return frame.Read(conn, stream.limit(), reply)
}

// limit returns the size of the largest message that is accepted on the stream.
func (s Stream) limit() int {
	if s == Probe {
		return maxProbeBytes
	}
	return frame.MaxBytes
}
