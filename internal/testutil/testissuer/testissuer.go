// Package testissuer is an identity provider for tests. It signs tokens, publishes its keys, and serves the
// client credentials grant on loopback.
package testissuer

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"encoding/json"
	"maps"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/go-jose/go-jose/v4"
)

// Name and Audience are in every token, unless a test replaces them.
const (
	Name     = "https://issuer.example"
	Audience = "kafka"
)

// Claims are those of a token. A nil value removes the claim.
type Claims map[string]any

// Issuer is safe for concurrent use.
type Issuer struct {
	// URL is set by Serve.
	URL string

	mu       sync.Mutex
	keys     []jose.JSONWebKey // The last one signs.
	lifetime time.Duration
	down     bool
	granted  map[string]int
}

// New returns an issuer with one key, whose tokens last for an hour.
func New() *Issuer {
	i := &Issuer{lifetime: time.Hour, granted: map[string]int{}}
	i.Rotate()
	return i
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// Rotate adds a key, which signs from now on.
func (i *Issuer) Rotate() {
	i.mu.Lock()
	defer i.mu.Unlock()
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	i.keys = append(i.keys, jose.JSONWebKey{Key: key, KeyID: rand.Text(), Algorithm: string(jose.ES256), Use: "sig"})
}

// WithdrawOldKeys keeps only the key that signs.
func (i *Issuer) WithdrawOldKeys() {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.keys = i.keys[len(i.keys)-1:]
}

// SetLifetime says how long new tokens last.
func (i *Issuer) SetLifetime(lifetime time.Duration) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.lifetime = lifetime
}

// SetDown makes the server answer every request with an error, or stop doing so.
func (i *Issuer) SetDown(down bool) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.down = down
}

// Granted counts the tokens that the token endpoint has given to a client.
func (i *Issuer) Granted(client string) int {
	i.mu.Lock()
	defer i.mu.Unlock()
	return i.granted[client]
}

// KeySet returns the JWKS.
func (i *Issuer) KeySet() []byte {
	i.mu.Lock()
	defer i.mu.Unlock()
	var set jose.JSONWebKeySet
	for _, key := range i.keys {
		set.Keys = append(set.Keys, key.Public())
	}
	return must(json.Marshal(set))
}

// Token returns a valid token for the subject, with the changes applied to its claims.
func (i *Issuer) Token(subject string, changes Claims) string {
	i.mu.Lock()
	defer i.mu.Unlock()
	now := time.Now()
	claims := Claims{"iss": Name, "aud": Audience, "sub": subject, "iat": now.Unix(), "exp": now.Add(i.lifetime).Unix()}
	maps.Copy(claims, changes)
	maps.DeleteFunc(claims, func(_ string, value any) bool { return value == nil })
	return Sign(jose.ES256, i.keys[len(i.keys)-1], must(json.Marshal(claims)))
}

// Sign returns a token with any key and payload.
func Sign(algorithm jose.SignatureAlgorithm, key any, payload []byte) string {
	signer := must(jose.NewSigner(jose.SigningKey{Algorithm: algorithm, Key: key}, new(jose.SignerOptions).WithType("JWT")))
	return must(must(signer.Sign(payload)).CompactSerialize())
}

// SecretOf returns the secret with which a client gets tokens.
func SecretOf(client string) string { return client + "-secret" }

// Serve runs the issuer on loopback until the test ends.
func (i *Issuer) Serve(t testing.TB) *Issuer {
	server := httptest.NewServer(i)
	t.Cleanup(server.Close)
	i.URL = server.URL
	return i
}

// Settings returns the settings with which a broker accepts the served issuer's tokens.
func (i *Issuer) Settings() map[string]string {
	return map[string]string{
		"sasl.oauthbearer.jwks.endpoint.url": i.URL + "/keys",
		"sasl.oauthbearer.expected.issuer":   Name, "sasl.oauthbearer.expected.audience": Audience,
	}
}

// ServeHTTP has the key set at /keys, and the token endpoint at /token. The scopes that a client asks for
// become its groups.
func (i *Issuer) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	i.mu.Lock()
	down, lifetime := i.down, i.lifetime
	i.mu.Unlock()
	w.Header().Set("Content-Type", "application/json")
	client, secret, _ := r.BasicAuth()
	switch {
	case down:
		w.WriteHeader(http.StatusServiceUnavailable)
	case r.URL.Path == "/keys":
		_, _ = w.Write(i.KeySet())
	case r.URL.Path != "/token" || r.PostFormValue("grant_type") != "client_credentials":
		w.WriteHeader(http.StatusNotFound)
	case secret != SecretOf(client):
		w.WriteHeader(http.StatusUnauthorized)
		_, _ = w.Write([]byte(`{"error":"invalid_client"}`))
	default:
		i.mu.Lock()
		i.granted[client]++
		i.mu.Unlock()
		token := i.Token(client, Claims{"groups": strings.Fields(r.PostFormValue("scope"))})
		_, _ = w.Write(must(json.Marshal(Claims{"access_token": token, "token_type": "Bearer", "expires_in": int(lifetime.Seconds())})))
	}
}
