package oauth

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"time"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/vfs"
)

const (
	fileScheme       = "file"
	maxDocumentBytes = 1 << 20
	requestTimeout   = 10 * time.Second
	maxRedirects     = 5
)

var errTooLarge = fmt.Errorf("it has more than %d bytes", maxDocumentBytes)

// source returns the present text of a JWKS.
type source func(context.Context) ([]byte, error)

func newSource(settings *config.Tokens, machine env.Env) (source, error) {
	if settings.KeySet.Scheme == fileScheme {
		return func(context.Context) ([]byte, error) { return readFile(machine.FS, settings.KeySet.Path) }, nil
	}
	secured, err := settings.Stores.Fill(new(tls.Config))
	if err != nil {
		return nil, fmt.Errorf("the certificates for sasl.oauthbearer.jwks.endpoint.url cannot be used: %w", err)
	}
	client := &http.Client{Timeout: requestTimeout, CheckRedirect: checkRedirect, Transport: &http.Transport{
		// The keys are read rarely, so no connection is kept.
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: secured, DisableKeepAlives: true, TLSHandshakeTimeout: requestTimeout,
		DialContext: func(ctx context.Context, _, address string) (net.Conn, error) {
			ctx, cancel := context.WithTimeout(ctx, requestTimeout)
			defer cancel()
			return machine.Network.Dial(ctx, address)
		},
	}}
	return func(ctx context.Context) ([]byte, error) { return download(ctx, client, settings.KeySet.String()) }, nil
}

func readFile(files vfs.FS, path string) ([]byte, error) {
	if size, err := files.Size(path); err == nil && size > maxDocumentBytes {
		return nil, errTooLarge
	}
	return vfs.ReadFile(files, path)
}

func checkRedirect(next *http.Request, earlier []*http.Request) error {
	if earlier[0].URL.Scheme == "https" && next.URL.Scheme != "https" {
		return errors.New("it redirects to an address without TLS")
	} else if len(earlier) > maxRedirects {
		return fmt.Errorf("it redirects more than %d times", maxRedirects)
	}
	return nil
}

func download(ctx context.Context, client *http.Client, url string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Accept", "application/json, application/jwk-set+json")
	response, err := client.Do(request)
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return nil, fmt.Errorf("%w; a private authority goes in sasl.oauthbearer.jwks.endpoint.ca.location", err)
	} else if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return nil, fmt.Errorf("the server answers with the status %d", response.StatusCode)
	}
	document, err := io.ReadAll(io.LimitReader(response.Body, maxDocumentBytes+1))
	if len(document) > maxDocumentBytes {
		return nil, errTooLarge
	}
	return document, err
}
