package oauth

import (
	"context"
	"crypto/ecdsa"
	"crypto/ed25519"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"encoding/base64"
	"encoding/json"
	"encoding/pem"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-jose/go-jose/v4"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/testutil/testissuer"
)

func settingsFor(t testing.TB, address string) *config.Tokens {
	keySet, err := url.Parse(address)
	require.NoError(t, err)
	return &config.Tokens{
		KeySet: keySet, Refresh: time.Hour, Backoff: 100 * time.Millisecond, MaxBackoff: 10 * time.Second, ClockSkew: 30 * time.Second,
		Issuer: testissuer.Name, Audiences: []string{"other", testissuer.Audience}, SubjectClaim: "sub", GroupsClaim: "groups",
	}
}

// rig is a running Verifier whose issuer is reached without a network.
type rig struct {
	*Verifier
	*testissuer.Issuer
	down     atomic.Bool
	readings atomic.Int32
}

func start(t *testing.T) *rig {
	r, settings := &rig{Issuer: testissuer.New()}, settingsFor(t, "https://issuer.example/keys")
	r.Verifier = &Verifier{settings, newKeySet(settings, func(context.Context) ([]byte, error) {
		if r.readings.Add(1); r.down.Load() {
			return nil, errors.New("down")
		}
		return r.KeySet(), nil
	}, zap.NewNop())}
	go r.Run(t.Context())
	return r
}

func (r *rig) check(token string) error {
	_, err := r.Verify(context.Background(), token)
	return err
}

func TestClaims(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		type claims = testissuer.Claims
		r, now := start(t), time.Now()
		for want, changes := range map[string]claims{
			"expired at 1999-12-31T23:59:30Z":  {"exp": now.Unix() - 30},
			"expired at 1970":                  {"exp": -1e300},
			"would never expire":               {"exp": nil},
			"no time in the claim exp":         {"exp": "tomorrow", "EXP": now.Unix() + 60},
			"not valid until":                  {"nbf": now.Unix() + 31},
			"nbf is not a time":                {"nbf": "now"},
			`issuer "" is not`:                 {"iss": nil},
			`issuer "https://issuer.example/"`: {"iss": testissuer.Name + "/"},
			`audience "" is not`:               {"aud": nil},
			`audience "a,kafka2" is not`:       {"aud": []string{"a", "kafka2"}},
			`no text in the claim "sub"`:       {"sub": 7},
			"nor a list of texts":              {"groups": []any{"a", 1}},
			"is neither text":                  {"groups": map[string]any{}},
			"1001 groups":                      {"groups": make([]string, maxGroups+1)},
			"left the claim":                   {"_claim_names": map[string]string{"groups": "src1"}},
			"very many groups":                 {"hasgroups": true},
			"at most 65536 bytes":              {"padding": strings.Repeat("x", maxTokenBytes)},
		} {
			assert.ErrorContains(t, r.check(r.Token("alice", changes)), want)
		}

		accept := func(changes claims) auth.Token {
			token, err := r.Verify(t.Context(), r.Token("alice", changes))
			require.NoError(t, err)
			return token
		}
		assert.Equal(t, "alice", accept(claims{"aud": []string{"x", "other"}, "nbf": now.Unix() + 30}).Subject)
		assert.Equal(t, 1500*time.Millisecond, accept(claims{"exp": float64(now.Unix()) + 1.5}).Expires.Sub(now))
		assert.Equal(t, 20*time.Second, accept(claims{"exp": now.Unix() - 10}).Expires.Sub(now), "what is left of the clock skew")
		assert.Equal(t, 2200, accept(claims{"exp": 1e300}).Expires.Year())
		assert.Empty(t, accept(nil).Groups)
		assert.Equal(t, []string{"Domain Users"}, accept(claims{"groups": "Domain Users"}).Groups)
		for name, changes := range map[string]claims{
			"realm.roles":               {"realm": claims{"roles": []string{"a", "b"}}},
			"https://example.com/teams": {"https://example.com/teams": []string{"a", "b"}},
			"scope":                     {"scope": "a b"},
		} {
			r.settings.GroupsClaim = name
			assert.Equal(t, []string{"a", "b"}, accept(changes).Groups)
		}
		r.settings.GroupsClaim, r.settings.SubjectClaim, r.settings.Issuer, r.settings.Audiences = "", "azp", "", nil
		token := accept(claims{"azp": "app", "groups": 1, "iss": nil, "aud": nil})
		assert.Equal(t, "app", token.Subject)
		assert.Empty(t, token.Groups)
	})
}

func payloadOf(t testing.TB, token string) []byte {
	payload, err := base64.RawURLEncoding.DecodeString(strings.Split(token, ".")[1])
	require.NoError(t, err)
	return payload
}

func TestOnlyTheIssuersSignatureCounts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, encode := start(t), func(text string) string { return base64.RawURLEncoding.EncodeToString([]byte(text)) }
		good := r.Token("alice", nil)
		parts, payload := strings.Split(good, "."), payloadOf(t, good)
		require.NoError(t, r.check(good))
		own, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
		require.NoError(t, err)
		embedding, err := jose.NewSigner(jose.SigningKey{Algorithm: jose.ES256, Key: own}, &jose.SignerOptions{EmbedJWK: true})
		require.NoError(t, err)
		embedded, err := embedding.Sign(payload)
		require.NoError(t, err)
		withOwnKey, err := embedded.CompactSerialize()
		require.NoError(t, err)
		for token, want := range map[string]string{
			encode(`{"alg":"none"}`) + "." + parts[1] + ".":             `algorithm is "none"`,
			testissuer.Sign(jose.HS256, r.KeySet(), payload):            `algorithm is "HS256"`,
			parts[0] + "." + parts[1] + ".":                             "not signed by any key",
			parts[0] + "." + encode(`{"sub":"admin"}`) + "." + parts[2]: "not signed by any key",
			testissuer.New().Token("alice", nil):                        "not signed by any key",
			withOwnKey:                                                  "not signed by any key",
			parts[0] + "." + parts[1]:                                   "not a signed JWT",
			"an-opaque-token":                                           "not a signed JWT",
		} {
			result, err := r.Verify(t.Context(), token)
			assert.ErrorContains(t, err, want)
			assert.Empty(t, result.Subject)
		}
	})
}

func TestWhichKeysMaySign(t *testing.T) {
	rsaKey, rsaErr := rsa.GenerateKey(rand.Reader, 2048)
	weak, weakErr := rsa.GenerateKey(rand.Reader, 1024)
	_, edKey, edErr := ed25519.GenerateKey(rand.Reader)
	require.NoError(t, errors.Join(rsaErr, weakErr, edErr))
	for name, c := range map[string]struct {
		key       jose.JSONWebKey
		algorithm jose.SignatureAlgorithm
		accepted  bool
	}{
		"RSA":                   {jose.JSONWebKey{Key: rsaKey, KeyID: "a"}, jose.RS256, true},
		"RSA with PSS":          {jose.JSONWebKey{Key: rsaKey}, jose.PS512, true},
		"Ed25519":               {jose.JSONWebKey{Key: edKey, Use: "sig"}, jose.EdDSA, true},
		"short RSA":             {jose.JSONWebKey{Key: weak}, jose.RS256, false},
		"for encryption":        {jose.JSONWebKey{Key: rsaKey, Use: "enc"}, jose.RS256, false},
		"for another algorithm": {jose.JSONWebKey{Key: rsaKey, Algorithm: "RS512"}, jose.RS256, false},
	} {
		published, err := json.Marshal(c.key.Public())
		require.NoError(t, err)
		keys, err := parseKeys([]byte(`{"keys":[{"kty":"future"},{"kty":"oct","k":"c2VjcmV0"},null,` + string(published) + `]}`))
		require.NoError(t, err)
		require.LessOrEqual(t, len(keys), 1)
		signed, err := parseToken(testissuer.Sign(c.algorithm, c.key.Key, []byte("{}")))
		require.NoError(t, err)
		_, _, err = (&keyState{keys: keys}).verify(signed)
		assert.Equal(t, c.accepted, err == nil, name)
	}
	for document, want := range map[string]string{
		`{"jwks_uri":"x"}`: "not a JWKS", "<html>": "not a JWKS", `{"keys":[` + strings.Repeat("{},", maxKeys) + `{}]}`: "the limit is 100",
	} {
		_, err := parseKeys([]byte(document))
		assert.ErrorContains(t, err, want)
	}
}

func TestKeysRotate(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t)
		r.SetLifetime(24 * time.Hour)
		oldText := r.Token("alice", nil)
		old, err := r.Verify(t.Context(), oldText)
		require.NoError(t, err)

		r.Rotate()
		require.NoError(t, r.check(r.Token("alice", nil)), "a new key works at its first use")
		require.NoError(t, r.check(oldText))
		require.False(t, old.Withdrawn())

		r.WithdrawOldKeys()
		time.Sleep(r.settings.Refresh + time.Second)
		require.True(t, old.Withdrawn())
		require.ErrorIs(t, r.check(oldText), errSignature)
	})
}

func TestKeysOutlastAnOutage(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r := start(t)
		r.SetLifetime(24 * time.Hour)
		known := r.Token("alice", nil)
		synctest.Wait() // A check during the first reading would ask for another, which would fall into the outage.
		require.NoError(t, r.check(known))
		r.down.Store(true)
		time.Sleep(r.settings.Refresh + time.Minute)
		require.Less(t, r.readings.Load(), int32(20), "the pauses grow")
		require.NoError(t, r.check(known))
		count, current := r.Keys()
		require.Equal(t, []any{1, false}, []any{count, current})

		r.Rotate()
		require.ErrorIs(t, r.check(r.Token("alice", nil)), auth.ErrTokenUndecided)
		r.down.Store(false)
		time.Sleep(r.settings.MaxBackoff + time.Second)
		count, current = r.Keys()
		require.Equal(t, []any{2, true}, []any{count, current})
	})
}

func TestUnknownKeysCannotFloodTheIssuer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		r, foreign, began := start(t), testissuer.New().Token("alice", nil), time.Now()
		var clients sync.WaitGroup
		for i := range 200 {
			clients.Go(func() {
				time.Sleep(time.Duration(i) * 50 * time.Millisecond)
				assert.ErrorIs(t, r.check(foreign), errSignature)
			})
		}
		clients.Wait()
		require.LessOrEqual(t, int(r.readings.Load()), 1+int(time.Since(began)/demandInterval))
	})
}

func TestKeysFromAFile(t *testing.T) {
	path := filepath.Join(t.TempDir(), "the keys.json")
	synctest.Test(t, func(t *testing.T) {
		issuer, settings := testissuer.New(), settingsFor(t, "file:"+path)
		_, err := NewVerifier(settings, env.OS(), zap.NewNop())
		require.ErrorIs(t, err, os.ErrNotExist)
		for content, want := range map[string]string{`{"keys":[]}`: "no key for signatures", strings.Repeat(" ", maxDocumentBytes+1): "more than 1048576 bytes"} {
			require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
			_, err = NewVerifier(settings, env.OS(), zap.NewNop())
			require.ErrorContains(t, err, want)
		}

		require.NoError(t, os.WriteFile(path, []byte("\uFEFF"+string(issuer.KeySet())+"\r\n"), 0o600))
		verifier, err := NewVerifier(settings, env.OS(), zap.NewNop())
		require.NoError(t, err)
		token, err := verifier.Verify(t.Context(), issuer.Token("alice", nil))
		require.NoError(t, err)
		go verifier.Run(t.Context())
		synctest.Wait()
		require.NoError(t, os.WriteFile(path, testissuer.New().KeySet(), 0o600))
		time.Sleep(fileInterval + time.Second)
		require.True(t, token.Withdrawn())
	})
}

func TestKeysOverHTTPS(t *testing.T) {
	issuer, routes := testissuer.New().Serve(t), http.NewServeMux()
	routes.Handle("/", issuer)
	routes.Handle("/moved", http.RedirectHandler("/keys", http.StatusFound))
	routes.Handle("/downgrade", http.RedirectHandler(issuer.URL+"/keys", http.StatusFound))
	routes.Handle("/loop", http.RedirectHandler("/loop", http.StatusFound))
	routes.HandleFunc("/huge", func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(make([]byte, 2*maxDocumentBytes)) })
	server := httptest.NewTLSServer(routes)
	defer server.Close()
	read := func(path string, trusted bool) ([]byte, error) {
		settings := settingsFor(t, server.URL+path)
		if trusted {
			settings.Stores.Trust.Text = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}))
		}
		read, err := newSource(settings, env.OS())
		require.NoError(t, err)
		return read(t.Context())
	}
	document, err := read("/moved", true)
	require.NoError(t, err)
	require.Equal(t, issuer.KeySet(), document)
	_, err = read("/keys", false)
	require.ErrorContains(t, err, "sasl.oauthbearer.jwks.endpoint.ca.location")
	for path, want := range map[string]string{"/downgrade": "without TLS", "/loop": "more than 5 times", "/huge": "more than 1048576 bytes", "/other": "status 404"} {
		_, err = read(path, true)
		assert.ErrorContains(t, err, want)
	}
}

// FuzzToken gives its input to each parser on a token's way: as a SASL message, as a token, as the claims of a token
// that is well signed, and as a key set.
func FuzzToken(f *testing.F) {
	// The key is fixed, so that the seeds are valid in every worker process.
	private := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	document, err := json.Marshal(jose.JSONWebKeySet{Keys: []jose.JSONWebKey{{Key: private.Public(), KeyID: "a"}}})
	require.NoError(f, err)
	keys, err := parseKeys(document)
	require.NoError(f, err)
	const signedClaims = `{"iss":"https://issuer.example","aud":["kafka"],"sub":"alice","exp":4e9,"nbf":1,"realm":{"roles":["a","b"]}}`
	state, settings, now := &keyState{keys: keys}, settingsFor(f, "file:/keys"), time.Unix(2e9, 0)
	settings.GroupsClaim = "realm.roles"
	good := testissuer.Sign(jose.EdDSA, private, []byte(signedClaims))
	for _, seed := range []string{
		good, auth.BearerMessage(good), "n,a=alice,\x01host=h\x01auth=bearer " + good + "\x01\x01", signedClaims, string(document),
		string(testissuer.New().KeySet()), testissuer.New().Token("alice", nil), "eyJhbGciOiJub25lIn0.e30.", `{"keys":[{"kty":"RSA","n":"AQ","e":"AQAB"}]}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input string) {
		verify := func(text string) (auth.Token, error) {
			signed, err := parseToken(text)
			if err != nil {
				return auth.Token{}, err
			}
			payload, _, err := state.verify(signed)
			if err != nil {
				return auth.Token{}, err
			}
			require.Equal(t, signedClaims, string(payload), "nothing else was signed")
			return readClaims(payload, settings, now)
		}
		for _, message := range []string{input, auth.BearerMessage(input)} {
			exchange := auth.NewExchange(auth.OAuthBearer)
			err := exchange.StepBearer(message, verify)
			require.Equal(t, err == nil, exchange.Done)
			require.True(t, err != nil && json.Valid(auth.BearerChallenge(err)) || exchange.User == "alice")
		}
		if token, err := readClaims([]byte(input), settings, now); err == nil {
			require.True(t, token.Subject != "" && token.Expires.After(now) && len(token.Groups) <= maxGroups)
			require.True(t, slices.IsSorted(token.GroupPrincipals()))
		}
		if keys, err := parseKeys([]byte(input)); err == nil {
			signed, err := parseToken(good)
			require.NoError(t, err)
			if _, signer, err := (&keyState{keys: keys}).verify(signed); err == nil {
				require.True(t, state.has(signer))
			}
		}
	})
}
