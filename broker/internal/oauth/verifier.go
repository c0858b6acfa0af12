// Package oauth verifies the JSON Web Tokens that clients present with OAUTHBEARER or on the HTTP port
// (KIP-768).
//
// A Verifier keeps the keys that one issuer publishes, checks a token's signature against them, and only
// then reads its claims. Package auth has the SASL exchange that carries the token.
package oauth

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/go-jose/go-jose/v4"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/env"
	"github.com/ikada-io/ikada/internal/notify"
)

const (
	maxTokenBytes = 64 << 10
	// keyWait is how long a token with an unknown key waits for the keys to be read again.
	keyWait = 5 * time.Second
)

// algorithms are all asymmetric. With HMAC, anyone who has read the published keys could sign.
var algorithms = []jose.SignatureAlgorithm{
	jose.RS256, jose.RS384, jose.RS512, jose.PS256, jose.PS384, jose.PS512, jose.ES256, jose.ES384, jose.ES512, jose.EdDSA,
}

var errSignature = errors.New("the token is not signed by any key of sasl.oauthbearer.jwks.endpoint.url")

// Verifier checks the tokens of one issuer. It is safe for concurrent use.
type Verifier struct {
	settings *config.Tokens
	keys     *keySet
}

// NewVerifier fails if a file that the settings name cannot be used. It makes no request, so that an
// identity provider that is down keeps no broker from starting.
func NewVerifier(settings *config.Tokens, machine env.Env, logger *zap.Logger) (*Verifier, error) {
	read, err := newSource(settings, machine)
	if err != nil {
		return nil, err
	}
	v := &Verifier{settings, newKeySet(settings, read, logger)}
	if settings.KeySet.Scheme == fileScheme {
		err = v.keys.preload()
	}
	return v, err
}

// Run keeps the keys up to date until ctx ends.
func (v *Verifier) Run(ctx context.Context) { v.keys.run(ctx) }

// Keys returns the number of keys in use, and whether the last attempt to read them succeeded.
func (v *Verifier) Keys() (count int, current bool) {
	state := v.keys.state.Load()
	return len(state.keys), state.err == nil
}

// Verify returns what a token says about its bearer. No error quotes the token. If the signature is good but a
// claim is not, the subject is returned along with the error.
func (v *Verifier) Verify(ctx context.Context, text string) (auth.Token, error) {
	signed, err := parseToken(text)
	if err != nil {
		return auth.Token{}, err
	}
	payload, signer, err := v.verifySignature(ctx, signed)
	if err != nil {
		return auth.Token{}, err
	}
	token, err := readClaims(payload, v.settings, time.Now())
	token.Withdrawn = func() bool { return !v.keys.state.Load().has(signer) }
	return token, err
}

func parseToken(text string) (*jose.JSONWebSignature, error) {
	if len(text) > maxTokenBytes {
		return nil, fmt.Errorf("a token has at most %d bytes", maxTokenBytes)
	}
	signed, err := jose.ParseSignedCompact(text, algorithms)
	if other, found := errors.AsType[*jose.ErrUnexpectedSignatureAlgorithm](err); found {
		return nil, fmt.Errorf("the token's algorithm is %.20q, and it must be signed with RSA, ECDSA or Ed25519", other.Got)
	} else if err != nil {
		return nil, errors.New("the token is not a signed JWT")
	}
	return signed, nil
}

// verifySignature returns the payload and the key that signed it. If no known key did, the issuer may have
// rotated its keys, so the answer waits for a reading of them that began after the call.
func (v *Verifier) verifySignature(ctx context.Context, signed *jose.JSONWebSignature) (payload []byte, signer thumbprint, err error) {
	begun, state := v.keys.begun.Load(), v.keys.state.Load()
	if payload, signer, err = state.verify(signed); err == nil {
		return payload, signer, nil
	}
	ctx, cancel := context.WithTimeout(ctx, keyWait)
	defer cancel()
	notify.Poke(v.keys.wanted)
	timedOut := notify.Until(ctx, v.keys.changed.Next, func() bool {
		if newest := v.keys.state.Load(); newest != state {
			state = newest
			payload, signer, err = state.verify(signed)
		}
		return err == nil || state.attempt > begun
	})
	if err != nil && (timedOut != nil || state.err != nil) {
		err = auth.ErrTokenUndecided
	}
	return payload, signer, err
}
