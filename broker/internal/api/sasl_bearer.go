package api

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"maps"
	"net"
	"net/netip"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/oauth"
	"github.com/ikada-io/ikada/broker/internal/tunnel"
	"github.com/ikada-io/ikada/broker/internal/wire"
	"github.com/ikada-io/ikada/internal/config"
)

// TokenVerifiers yields the entries of AccessOptions.Tokens.
func (a *AccessControl) TokenVerifiers() iter.Seq2[string, *oauth.Verifier] {
	return maps.All(a.tokens)
}

// AcceptsTokens reports whether users of the HTTP port may log in with a token.
func (a *AccessControl) AcceptsTokens() bool { return a.tokens[config.HTTPListener] != nil }

// AuthenticateToken is Authenticate for a bearer token. Call it only if AcceptsTokens.
func (a *AccessControl) AuthenticateToken(ctx context.Context, from netip.AddrPort, token string, disconnect func()) (tunnel.Principal, error) {
	return a.authenticateHTTP(ctx, from, auth.OAuthBearer, auth.BearerMessage(token), disconnect)
}

// authenticateHTTP runs a SASL login of one message. The session lasts until ctx ends.
func (a *AccessControl) authenticateHTTP(ctx context.Context, from netip.AddrPort, mechanism, message string, disconnect func()) (tunnel.Principal, error) {
	c := &connection{caller: a.newCaller(net.TCPAddrFromAddrPort(from)), sasl: saslState{mechanism: mechanism, exchange: auth.NewExchange(mechanism)}}
	c.listener, c.disconnect = config.HTTPListener, disconnect
	if _, err := c.runLoginStep(ctx, []byte(message)); err != nil {
		return tunnel.Principal{}, cmp.Or(c.sasl.undecided, err)
	}
	context.AfterFunc(ctx, c.endSession)
	return tunnel.Principal{Principal: c.Principal, Groups: c.Groups, Address: from.String()}, nil
}

// stepBearer verifies the token in an OAUTHBEARER message.
func (c *connection) stepBearer(ctx context.Context, message string) error {
	err := c.sasl.exchange.StepBearer(message, func(token string) (auth.Token, error) { return c.access.tokens[c.listener].Verify(ctx, token) })
	c.sasl.LoginLifetime = c.access.settings().Protection(c.listener).Tokens.LoginLifetime
	if errors.Is(err, auth.ErrTokenUndecided) {
		c.sasl.undecided = auth.ErrTokenUndecided
	}
	return err
}

// saslToken answers the client's next token. OAUTHBEARER takes two steps to report a failure: a challenge
// that describes it, and the error once the client has answered that.
func (c *connection) saslToken(ctx context.Context, token []byte) ([]byte, error) {
	sasl := &c.sasl
	if sasl.refusal != nil {
		sasl.state, sasl.exchange = wire.AuthFailed, nil
		return nil, sasl.refusal
	}
	state, exchange := sasl.state, sasl.exchange
	answer, err := c.runLoginStep(ctx, token)
	if err == nil || sasl.mechanism != auth.OAuthBearer || sasl.undecided != nil {
		return answer, err
	}
	sasl.state, sasl.exchange, sasl.refusal = state, exchange, err
	return auth.BearerChallenge(err), nil
}
