package load

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"slices"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// The last API versions that identify topics by name.
const (
	produceVersion = 12
	fetchVersion   = 12
)

var formatter = kmsg.NewRequestFormatter(kmsg.FormatterClientID("bench"))

// A brokerConn is a connection to a broker that reuses its buffers.
type brokerConn struct {
	conn           net.Conn
	reader         *bufio.Reader
	out, in        []byte
	sent, received int32
}

func (s Spec) dial(ctx context.Context, addr string) (*brokerConn, error) {
	connect := new(net.Dialer).DialContext
	if s.TLS != nil {
		connect = (&tls.Dialer{Config: s.TLS}).DialContext
	}
	conn, err := connect(ctx, "tcp", addr)
	if err != nil {
		return nil, err
	}
	wire := &brokerConn{conn: conn, reader: bufio.NewReader(conn)}
	if s.Login != nil {
		if err := wire.during(ctx, func() error { return wire.logIn(*s.Login) }); err != nil {
			wire.close()
			return nil, fmt.Errorf("logging in to %s: %w", addr, err)
		}
	}
	return wire, nil
}

func (w *brokerConn) send(request kmsg.Request) error {
	w.out = formatter.AppendRequest(w.out[:0], request, w.sent)
	w.sent++
	_, err := w.conn.Write(w.out)
	return err
}

func (w *brokerConn) outstanding() int { return int(w.sent - w.received) }

// receive decodes the next response, whose records are valid until the next call.
func (w *brokerConn) receive(response kmsg.Response) error {
	var header [9]byte // size, correlation ID, number of tags
	if _, err := io.ReadFull(w.reader, header[:]); err != nil {
		return fmt.Errorf("reading from %s: %w", w.conn.RemoteAddr(), err)
	}
	size := int(int32(binary.BigEndian.Uint32(header[:]))) - len(header[4:])
	if size < 0 || int32(binary.BigEndian.Uint32(header[4:])) != w.received || header[8] != 0 {
		return fmt.Errorf("response %d from %s has the header %x", w.received, w.conn.RemoteAddr(), header)
	}
	w.received++
	w.in = slices.Grow(w.in[:0], size)[:size]
	if _, err := io.ReadFull(w.reader, w.in); err != nil {
		return fmt.Errorf("reading from %s: %w", w.conn.RemoteAddr(), err)
	}
	return response.ReadFrom(w.in)
}

// during runs work, and ends it by closing the connection if ctx ends first.
func (w *brokerConn) during(ctx context.Context, work func() error) error {
	defer context.AfterFunc(ctx, w.close)()
	err := work()
	if errors.Is(err, net.ErrClosed) && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return err
}

func (w *brokerConn) close() { _ = w.conn.Close() }
