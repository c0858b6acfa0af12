package clientauth

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/ikada-io/ikada/internal/config"
)

const (
	tokenRequestTimeout = 10 * time.Second
	// unknownLifetime is assumed if the identity provider does not say how long a token lasts.
	unknownLifetime = time.Minute
)

// TokenError means that no token could be had. It hides its cause from errors.Is, so that a failure to reach the
// identity provider is not taken for one to reach a broker.
type TokenError struct{ text string }

func (e *TokenError) Error() string { return e.text }

// IsTokenFile reports whether a config.TokenEndpoint's URL names a file, which needs no client credentials.
func IsTokenFile(address string) bool { return strings.HasPrefix(strings.ToLower(address), "file:") }

// TokenMechanism returns OAUTHBEARER, with tokens from the client credentials grant or from a file. The file
// is read for each login, because whoever writes it renews it.
func TokenMechanism(endpoint config.TokenEndpoint, clientID, secret string) (sasl.Mechanism, error) {
	address, err := url.Parse(endpoint.URL)
	if err != nil {
		return nil, err
	}
	next := func(context.Context) (string, error) { return config.ReadPassword("the token's URL", address.Path) }
	if !IsTokenFile(endpoint.URL) {
		secured, err := endpoint.Stores.Fill(new(tls.Config))
		if err != nil {
			return nil, fmt.Errorf("the certificates for the token endpoint cannot be used: %w", err)
		}
		next = (&grant{
			Config: clientcredentials.Config{ClientID: clientID, ClientSecret: secret, TokenURL: endpoint.URL, Scopes: strings.Fields(endpoint.Scope)},
			client: &http.Client{
				Timeout: tokenRequestTimeout, Transport: &http.Transport{Proxy: http.ProxyFromEnvironment, TLSClientConfig: secured, DisableKeepAlives: true},
				// A redirect could take the secret to another server.
				CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
			},
		}).token
	}
	return oauth.Oauth(func(ctx context.Context) (oauth.Auth, error) {
		token, err := next(ctx)
		if err != nil {
			return oauth.Auth{}, &TokenError{fmt.Sprintf("cannot get a token from %s: %v", endpoint.URL, err)}
		}
		return oauth.Auth{Token: token}, nil
	}), nil
}

// grant gets tokens from an identity provider, and shares each among all connections.
type grant struct {
	clientcredentials.Config
	client *http.Client

	mu      sync.Mutex
	current string
	// renewAt is halfway through the token's life, so that no connection logs in with one that is about to expire.
	renewAt, expires time.Time
}

func (g *grant) token(ctx context.Context) (string, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if time.Now().Before(g.renewAt) {
		return g.current, nil
	}
	token, err := g.Token(context.WithValue(ctx, oauth2.HTTPClient, g.client))
	now := time.Now()
	switch {
	case err != nil && now.Before(g.expires): // The present token outlasts a short outage of the provider.
		g.renewAt = now.Add(g.expires.Sub(now) / 2)
		return g.current, nil
	case err != nil:
		return "", explainGrant(err)
	case token.Expiry.IsZero():
		token.Expiry = now.Add(unknownLifetime)
	}
	g.current, g.renewAt, g.expires = token.AccessToken, now.Add(token.Expiry.Sub(now)/2), token.Expiry
	return g.current, nil
}

// explainGrant leaves out the body of a refusal, which may be a whole web page.
func explainGrant(err error) error {
	refusal, refused := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	case !refused:
		return err
	case refusal.ErrorCode == "":
		return fmt.Errorf("it answers with the status %d, and may not be a token endpoint", refusal.Response.StatusCode)
	}
	return fmt.Errorf("it refuses the client's ID, secret or scope with %.300q", strings.TrimSpace(refusal.ErrorCode+" "+refusal.ErrorDescription))
}
