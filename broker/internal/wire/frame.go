package wire

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/admin"
)

const (
	// lengthSize is the size of the length that precedes every frame.
	lengthSize = 4
	// minFrame is the size of an API key, a version and a correlation ID.
	minFrame = 8
	// maxOtherRequestBytes bounds requests other than Produce, which decode to many times their size.
	maxOtherRequestBytes = 8 << 20
)

var (
	// errMalformed marks an error as the client's fault, and so worth logging, unlike a disconnect.
	errMalformed = errors.New("unacceptable request")
	// errTooNew means an ApiVersions request in a version that is not served, which still gets a response.
	errTooNew = errors.New("ApiVersions request is too new")
)

func malformed(format string, args ...any) error {
	return fmt.Errorf("%w: %s", errMalformed, fmt.Sprintf(format, args...))
}

// readFrame returns the next frame without its length. It refuses an unacceptable one by its first
// bytes, without waiting for the rest.
func (c *connection) readFrame() ([]byte, error) {
	head, err := c.reader.Peek(lengthSize)
	if err != nil {
		return nil, err
	}
	size := int(int32(binary.BigEndian.Uint32(head)))
	least, limit, setting := minFrame, c.server.options.MaxRequestBytes, "socket.request.max.bytes"
	if c.authState != Authenticated {
		limit, setting = min(limit, c.server.options.LoginMaxBytes), "sasl.server.max.receive.size, before a login"
	}
	if c.authState == AuthenticatingRaw {
		least = 0
	}
	if size < least || size > limit {
		if head[0] == 0x16 && head[1] == 0x03 { // This is how a TLS handshake begins.
			return nil, malformed("the client speaks TLS, but the listener does not")
		}
		return nil, malformed("its length is %d, outside %d to %d (%s)", size, least, limit, setting)
	}
	if size > maxOtherRequestBytes {
		if head, err = c.reader.Peek(lengthSize + 2); err != nil {
			return nil, err
		}
		if key := kmsg.Key(binary.BigEndian.Uint16(head[lengthSize:])); key != kmsg.Produce {
			return nil, malformed("%s has %d bytes, and only Produce may have over %d", key.Name(), size, maxOtherRequestBytes)
		}
	}
	frame, err := c.reader.Next(lengthSize + size)
	if err != nil {
		return nil, err
	}
	return frame[lengthSize:], nil
}

// frameBuffered reports whether readFrame would return without waiting.
func (c *connection) frameBuffered() bool {
	held := c.reader.Buffered()
	if held < lengthSize {
		return false
	}
	head, _ := c.reader.Peek(lengthSize)
	return int64(held) >= lengthSize+int64(binary.BigEndian.Uint32(head))
}

// Expired is a context that has already ended, so that whatever is given it fails instead of waiting. It is
// how a burst of Produce requests, and a Handler's TryProduce, make sure that they never wait.
var Expired = func() context.Context {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	return ctx
}()

// peekProduce decodes the next request into c.request, without consuming it. It reports false unless
// that is a valid Produce request that is wholly in the buffer and can be decoded without a wait.
func (c *connection) peekProduce() (responseHeader, bool) {
	if !c.frameBuffered() {
		return responseHeader{}, false
	}
	buffered, _ := c.reader.Peek(c.reader.Buffered())
	frame := buffered[lengthSize:][:binary.BigEndian.Uint32(buffered)]
	if len(frame) < minFrame || len(frame) > c.server.options.MaxRequestBytes || kmsg.Key(binary.BigEndian.Uint16(frame)) != kmsg.Produce {
		return responseHeader{}, false
	}
	c.request.Position = c.reader.Consumed()
	header, err := c.decode(Expired, frame)
	return header, err == nil
}

// decode fills c.request from a frame, and may wait for memory to do so. Bytes after the body are
// ignored, because some clients send a few.
func (c *connection) decode(ctx context.Context, frame []byte) (responseHeader, error) {
	r := kbin.Reader{Src: frame}
	key, version := kmsg.Key(r.Int16()), r.Int16()
	header := responseHeader{correlationID: r.Int32()}
	served, known := c.server.options.Versions[key]
	switch {
	case c.authState != Authenticated && key != kmsg.ApiVersions && key != kmsg.SASLHandshake && key != kmsg.SASLAuthenticate:
		return header, malformed("the listener uses SASL, and the client sent %s before logging in", key.Name())
	case !known:
		return header, malformed("API key %d (%s) is not served", key, key.Name())
	case key == kmsg.ApiVersions && version > served.Max:
		return header, errTooNew
	case version < served.Min || version > served.Max:
		return header, malformed("version %d of %s is not served, only %d to %d", version, key.Name(), served.Min, served.Max)
	}
	// The client ID is never in the compact form. It seldom changes, so the last string is reused.
	if clientID := r.Span(max(int(r.Int16()), 0)); string(clientID) != c.request.ClientID {
		c.request.ClientID = string(clientID)
	}
	body := NewBody(key, version)
	if body.IsFlexible() {
		kmsg.SkipTags(&r)
		// An ApiVersions response has the old header, since the client does not know the versions yet.
		header.flexible = key != kmsg.ApiVersions
	}
	if err := c.reserveDecoded(ctx, body, r.Src); err != nil {
		return header, err
	}
	if !r.Ok() || body.ReadFrom(r.Src) != nil {
		return header, malformed("version %d of %s is cut short or garbled", version, key.Name())
	}
	c.request.Body, c.request.Size = body, len(frame)
	return header, nil
}

// NewBody returns an empty request of an API that is served.
func NewBody(key kmsg.Key, version int16) kmsg.Request {
	body := key.Request()
	if key == admin.Key {
		body = new(admin.Request)
	}
	body.SetVersion(version)
	return body
}
