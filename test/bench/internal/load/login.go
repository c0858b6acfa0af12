package load

import (
	"context"
	"encoding/binary"
	"io"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/plain"
)

// callUntagged sends a request whose response has no tags in its header, and decodes that response.
func (w *brokerConn) callUntagged(request kmsg.Request, response kmsg.Response) error {
	if err := w.send(request); err != nil {
		return err
	}
	var header struct{ Size, CorrelationID uint32 }
	if err := binary.Read(w.reader, binary.BigEndian, &header); err != nil {
		return err
	}
	w.received++
	body, err := io.ReadAll(io.LimitReader(w.reader, int64(header.Size)-4))
	if err != nil {
		return err
	}
	response.SetVersion(request.GetVersion())
	return response.ReadFrom(body)
}

// logIn authenticates with SASL PLAIN.
func (w *brokerConn) logIn(login plain.Auth) error {
	if err := w.callUntagged(&kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"}, new(kmsg.SASLHandshakeResponse)); err != nil {
		return err
	}
	var response kmsg.SASLAuthenticateResponse
	if err := w.callUntagged(&kmsg.SASLAuthenticateRequest{Version: 1, SASLAuthBytes: []byte("\x00" + login.User + "\x00" + login.Pass)}, &response); err != nil {
		return err
	}
	return kerr.ErrorForCode(response.ErrorCode)
}

// TimeLogin returns how long a new connection to the leader of a prebuilt load's first partition takes to log in.
func (g *Generator) TimeLogin(ctx context.Context) (time.Duration, error) {
	began := time.Now()
	wire, err := g.spec.dial(ctx, g.layout.leaders[0])
	if err != nil {
		return 0, err
	}
	wire.close()
	return time.Since(began), nil
}
