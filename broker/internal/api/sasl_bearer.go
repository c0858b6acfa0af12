package api

import (
	"cmp"
	"context"
	"errors"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/wire"
)

// stepBearer verifies the token in an OAUTHBEARER message.
func (c *connection) stepBearer(ctx context.Context, message string) error {
	verifier := c.access.tokens[cmp.Or(c.sasl.tokenListener, c.listener)]
	err := c.sasl.exchange.StepBearer(message, func(token string) (auth.Token, error) { return verifier.Verify(ctx, token) })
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
