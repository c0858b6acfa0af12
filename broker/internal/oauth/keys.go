package oauth

import (
	"bytes"
	"context"
	"crypto"
	"crypto/rsa"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/go-jose/go-jose/v4"
	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/notify"
)

const (
	// maxKeys bounds the work for a token that does not name its key.
	maxKeys    = 100
	minRSABits = 2048
	// demandInterval is the least time between the readings that tokens with unknown keys bring about, so that
	// nobody can make the brokers flood the identity provider.
	demandInterval = 2 * time.Second
	// fileInterval is the longest time between two readings of a file.
	fileInterval = 5 * time.Second
)

// thumbprint identifies a public key, whatever ID it is published under (RFC 7638).
type thumbprint string

type signingKey struct {
	jose.JSONWebKey
	thumbprint thumbprint
}

// keyState is the outcome of one attempt to read the keys. It is immutable.
type keyState struct {
	// keys are those of the last attempt that succeeded.
	keys    []signingKey
	attempt int64
	err     error
}

func (s *keyState) has(wanted thumbprint) bool {
	return slices.ContainsFunc(s.keys, func(key signingKey) bool { return key.thumbprint == wanted })
}

// verify returns the payload, and the key that signed it. Any key or URL in the token's own header is ignored.
func (s *keyState) verify(signed *jose.JSONWebSignature) ([]byte, thumbprint, error) {
	header := signed.Signatures[0].Header
	for _, key := range s.keys {
		if header.KeyID != "" && key.KeyID != "" && header.KeyID != key.KeyID || key.Algorithm != "" && key.Algorithm != header.Algorithm {
			continue
		}
		if payload, err := signed.Verify(key.Key); err == nil {
			return payload, key.thumbprint, nil
		}
	}
	return nil, "", errSignature
}

// keySet follows an issuer's JWKS. Each reading replaces all keys, so that a withdrawn one is gone, and a
// failed reading keeps them all, so that logins outlast an outage of the issuer.
type keySet struct {
	settings *config.Tokens
	read     source
	logger   *zap.Logger
	warnings rate.Sometimes

	state   atomic.Pointer[keyState]
	changed notify.Signal
	// begun counts the attempts that have begun, and wanted asks for another soon.
	begun  atomic.Int64
	wanted chan struct{}
}

func newKeySet(settings *config.Tokens, read source, logger *zap.Logger) *keySet {
	k := &keySet{settings: settings, read: read, logger: logger.With(zap.Stringer("url", settings.KeySet)), wanted: make(chan struct{}, 1)}
	k.warnings.Interval = time.Minute
	k.state.Store(&keyState{err: errors.New("the keys have not been read yet")})
	return k
}

// preload reads the keys before run does, and fails unless there is one.
func (k *keySet) preload() error {
	keys, err := k.readKeys(context.Background())
	if err == nil && len(keys) == 0 {
		err = errors.New(noUsableKey)
	}
	if err != nil {
		return fmt.Errorf("cannot use sasl.oauthbearer.jwks.endpoint.url=%s: %w", k.settings.KeySet, err)
	}
	k.state.Store(&keyState{keys: keys})
	return nil
}

const noUsableKey = "it has no key for signatures with RSA of 2048 bits or more, ECDSA or Ed25519"

func (k *keySet) run(ctx context.Context) {
	interval := k.settings.Refresh
	if k.settings.KeySet.Scheme == fileScheme {
		interval = min(interval, fileInterval)
	}
	var backoff time.Duration
	for ctx.Err() == nil {
		began, pause := time.Now(), interval
		if k.refresh(ctx) {
			backoff = 0
		} else {
			backoff = min(max(2*backoff, k.settings.Backoff), k.settings.MaxBackoff)
			pause = backoff
		}
		due := time.Now().Add(pause)
		notify.Sleep(ctx, pause, k.wanted)
		notify.Sleep(ctx, min(time.Until(due), demandInterval-time.Since(began)), nil)
	}
}

// refresh makes one attempt, and reports whether it succeeded.
func (k *keySet) refresh(ctx context.Context) bool {
	select {
	case <-k.wanted: // This attempt serves whoever has asked so far.
	default:
	}
	former, next := k.state.Load(), &keyState{attempt: k.begun.Add(1)}
	next.keys, next.err = k.readKeys(ctx)
	changed := former.err != nil || len(next.keys) != len(former.keys) ||
		slices.ContainsFunc(next.keys, func(key signingKey) bool { return !former.has(key.thumbprint) })
	switch {
	case ctx.Err() != nil:
		return false
	case next.err != nil:
		next.keys = former.keys
		k.warnings.Do(func() {
			k.logger.Warn("cannot read the keys that sign tokens; any former ones stay in use", zap.Int("keys", len(next.keys)), zap.Error(next.err))
		})
	case changed && len(next.keys) == 0:
		k.logger.Warn("no token is accepted, because of the key set: " + noUsableKey)
	case changed:
		k.logger.Info("read the keys that sign tokens", zap.Int("keys", len(next.keys)))
	}
	k.state.Store(next)
	k.changed.Raise()
	return next.err == nil
}

func (k *keySet) readKeys(ctx context.Context) ([]signingKey, error) {
	document, err := k.read(ctx)
	if err != nil {
		return nil, err
	}
	return parseKeys(document)
}

// parseKeys returns the keys of a JWKS that may sign tokens. It skips the others, as RFC 7517 asks, because
// issuers also publish keys for encryption and of newer types.
func parseKeys(document []byte) (keys []signingKey, err error) {
	var set struct {
		Keys []json.RawMessage `json:"keys"`
	}
	if json.Unmarshal(bytes.TrimPrefix(document, []byte("\uFEFF")), &set) != nil || set.Keys == nil {
		return nil, errors.New(`it is not a JWKS, which is a JSON object with an array "keys"; a provider's discovery document names it as jwks_uri`)
	}
	if len(set.Keys) > maxKeys {
		return nil, fmt.Errorf("it has %d keys, and the limit is %d", len(set.Keys), maxKeys)
	}
	for _, encoded := range set.Keys {
		var key jose.JSONWebKey
		if key.UnmarshalJSON(encoded) != nil || key.Use != "" && key.Use != "sig" {
			continue
		}
		key = key.Public() // For a symmetric key this is the zero value, which is not valid.
		if public, isRSA := key.Key.(*rsa.PublicKey); !key.Valid() || isRSA && public.N.BitLen() < minRSABits {
			continue
		}
		if digest, err := key.Thumbprint(crypto.SHA256); err == nil {
			keys = append(keys, signingKey{key, thumbprint(digest)})
		}
	}
	return keys, nil
}
