package objectstore

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/ikada-io/ikada/internal/env"
)

const (
	connectTimeout = 10 * time.Second
	// idleTimeout is below the 20 seconds after which S3 closes a connection.
	idleTimeout   = 15 * time.Second
	maxErrorBytes = 64 << 10
)

// transport gives up on a request that has stalled.
type transport struct {
	*http.Transport
	stallTimeout time.Duration
}

func newTransport(options Options) *transport {
	return &transport{stallTimeout: options.StallTimeout, Transport: &http.Transport{
		Proxy: http.ProxyFromEnvironment, DialContext: dialer(options.Env.Network, connectTimeout),
		TLSClientConfig: &tls.Config{RootCAs: options.Authorities, MinVersion: tls.VersionTLS12}, TLSHandshakeTimeout: connectTimeout,
		MaxConnsPerHost: options.MaxRequests, MaxIdleConns: options.MaxRequests, MaxIdleConnsPerHost: options.MaxRequests,
		IdleConnTimeout: idleTimeout, ExpectContinueTimeout: time.Second, DisableCompression: true,
	}}
}

func dialer(network env.Network, timeout time.Duration) func(context.Context, string, string) (net.Conn, error) {
	return func(ctx context.Context, _, address string) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, timeout)
		defer cancel()
		conn, err := network.Dial(ctx, address)
		if err != nil {
			return nil, err
		}
		return blockConn{conn}, nil
	}
}

// blockConn sends a request's body in whole blocks. Package net/http would make a system call for every 32 KiB.
type blockConn struct{ net.Conn }

func (c blockConn) ReadFrom(body io.Reader) (sent int64, err error) {
	block := blocks.Get().(*[blockBytes]byte)
	defer blocks.Put(block)
	for err == nil {
		filled := 0
		for n := 0; filled < blockBytes && err == nil; filled += n {
			n, err = body.Read(block[filled:])
		}
		if err != nil && err != io.EOF {
			return sent, err
		}
		n, writeErr := c.Write(block[:filled])
		if sent += int64(n); writeErr != nil {
			return sent, writeErr
		}
	}
	return sent, nil
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	w := newWatchdog(request.Context(), t.stallTimeout)
	request = request.Clone(w.ctx)
	if request.Body != nil && request.Body != http.NoBody {
		if w.ctx.Value(damageProbe{}) != nil {
			request.Body = damagedProbe(request.Body)
		}
		request.Body = requestBody{request.Body, w}
	}
	// A store that refuses a streamed upload then does so before the body has been read, so it can be tried again.
	if request.Method == http.MethodPut && request.ContentLength > maxBufferedBytes {
		request.Header.Set("Expect", "100-continue")
	}
	response, err := t.Transport.RoundTrip(request)
	if err != nil {
		if w.ctx.Err() != nil {
			err = context.Cause(w.ctx)
		}
		w.stop()
		return nil, err
	}
	w.progress()
	response.Body = responseBody{response.Body, w}
	// The library would take any web page for an empty listing, and any 404 for a missing object.
	isPage := response.StatusCode == http.StatusOK && response.Header.Get("ETag") == "" && strings.HasPrefix(response.Header.Get("Content-Type"), "text/html")
	if response.StatusCode != http.StatusNotFound && !isPage {
		return response, nil
	}
	defer response.Body.Close()
	text, err := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes))
	if err != nil {
		return nil, err
	}
	if !bytes.Contains(text, []byte("<Code>")) || !bytes.Contains(text, []byte("</Error>")) {
		return nil, errNotS3
	}
	response.Body = io.NopCloser(bytes.NewReader(text))
	return response, nil
}

type requestBody struct {
	io.ReadCloser
	watchdog *watchdog
}

// Read does not hold the time that the content takes to come against the store.
func (b requestBody) Read(dst []byte) (int, error) {
	b.watchdog.pause()
	defer b.watchdog.progress()
	return b.ReadCloser.Read(dst)
}

type responseBody struct {
	io.ReadCloser
	watchdog *watchdog
}

func (b responseBody) Read(dst []byte) (int, error) {
	n, err := b.ReadCloser.Read(dst)
	if err != nil && !errors.Is(err, io.EOF) && b.watchdog.ctx.Err() != nil {
		err = context.Cause(b.watchdog.ctx)
	}
	b.watchdog.progress()
	return n, err
}

func (b responseBody) Close() error {
	defer b.watchdog.stop()
	return b.ReadCloser.Close()
}
