package api

import (
	"context"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/wire"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/notify"
)

// saslState is a connection's progress with SASL, along with its listener's security settings.
type saslState struct {
	config.Protection
	state     wire.AuthState
	mechanism string
	exchange  *auth.Exchange // between a handshake and its outcome
	// loggedIn stays set while the client authenticates again. It must do so by expires, unless that is zero
	// (KIP-368).
	loggedIn bool
	expires  time.Time
	// refusal is the error that an OAUTHBEARER client gets once it has answered the challenge.
	refusal error
	// undecided is set if a token could not be checked. The connection is then closed without an answer,
	// because clients retry after that, whereas most take a failed login to be final.
	undecided error
	// tokenListener is set on the HTTP port, which checks a token by the rules of a listener.
	tokenListener string
}

// identify sets the principal of a new connection: that of its certificate, or else the anonymous one. On a
// SASL listener the login replaces it later.
func (c *connection) identify(certificate *x509.Certificate) error {
	c.sasl.Protection, c.Principal = c.access.settings().Protection(c.listener), auth.Anonymous
	if c.sasl.Mechanisms != nil {
		c.sasl.state = wire.Authenticating
		return nil
	}
	if certificate == nil {
		return nil
	}
	return c.identifyByCertificate(certificate)
}

// checkLoginExpiry refuses every request but SASL's own once the connection's login has expired or been revoked.
func (c *connection) checkLoginExpiry(key kmsg.Key) error {
	switch {
	case key == kmsg.SASLHandshake || key == kmsg.SASLAuthenticate:
		return nil
	case !c.sasl.expires.IsZero() && time.Now().After(c.sasl.expires):
		return fmt.Errorf("the login of %s has expired (connections.max.reauth.ms)", c.Principal)
	}
	return c.checkSession()
}

// saslHandshake chooses the mechanism for a first login or for a repeated one (KIP-43, KIP-368).
func saslHandshake(_ context.Context, c *connection, request *kmsg.SASLHandshakeRequest) *kmsg.SASLHandshakeResponse {
	sasl := &c.sasl
	if sasl.Mechanisms == nil {
		return &kmsg.SASLHandshakeResponse{ErrorCode: kerr.IllegalSaslState.Code}
	}
	var err error
	switch {
	case sasl.exchange != nil, sasl.loggedIn && request.Version == 0:
		err = kafkaerr.New(kerr.IllegalSaslState, "the handshake is out of turn")
	case !slices.Contains(sasl.Mechanisms, request.Mechanism), sasl.loggedIn && request.Mechanism != sasl.mechanism:
		err = kafkaerr.New(kerr.UnsupportedSaslMechanism, "the mechanism %.50q is not in sasl.enabled.mechanisms, or not that of the first login", request.Mechanism)
	}
	if sasl.state = wire.Authenticating; request.Version == 0 {
		sasl.state = wire.AuthenticatingRaw
	}
	sasl.mechanism, sasl.exchange = request.Mechanism, auth.NewExchange(request.Mechanism)
	if sasl.exchange.PlainUsers = sasl.PlainUsers; err != nil {
		c.refuseLogin(err)
	}
	return &kmsg.SASLHandshakeResponse{ErrorCode: kafkaerr.Code(err), SupportedMechanisms: sasl.Mechanisms}
}

// saslAuthenticate carries one SASL token (KIP-152).
func saslAuthenticate(ctx context.Context, c *connection, request *kmsg.SASLAuthenticateRequest) *kmsg.SASLAuthenticateResponse {
	if c.sasl.exchange == nil {
		err := kafkaerr.New(kerr.IllegalSaslState, "SaslAuthenticate must follow a SaslHandshake, on a listener that uses SASL")
		if c.sasl.state != wire.Authenticated {
			c.refuseLogin(err)
		}
		return &kmsg.SASLAuthenticateResponse{ErrorCode: err.Code, ErrorMessage: kafkaerr.Message(err)}
	}
	answer, err := c.saslToken(ctx, request.SASLAuthBytes)
	response := &kmsg.SASLAuthenticateResponse{ErrorCode: kafkaerr.Code(err), ErrorMessage: kafkaerr.Message(err), SASLAuthBytes: answer}
	if c.sasl.state == wire.Authenticated {
		response.SessionLifetimeMillis = c.sessionLifetime().Milliseconds()
	}
	return response
}

// sessionLifetime returns how soon a client that has just logged in must do so again, or 0 for never.
func (c *connection) sessionLifetime() time.Duration {
	limit, expires := c.sasl.LoginLifetime, c.session.Token.Expires
	if left := max(time.Until(expires), time.Millisecond); !expires.IsZero() && (limit == 0 || left < limit) {
		return left
	}
	return limit
}

// runLoginStep answers the client's next token, and sets the principal once the exchange is complete. It reports
// a failure only after a delay, which slows down the guessing of passwords (KIP-306).
func (c *connection) runLoginStep(ctx context.Context, token []byte) ([]byte, error) {
	sasl := &c.sasl
	answer, err := c.stepLogin(ctx, string(token))
	if err == nil && sasl.exchange.Done && sasl.loggedIn && auth.Principal(sasl.exchange.User) != c.Principal {
		err = errors.New("a connection cannot change its user")
	}
	if err != nil || sasl.exchange.Done {
		err = c.delayLogin(ctx, sasl.exchange.User, err)
	}
	if err != nil {
		c.refuseLogin(err)
		notify.Sleep(ctx, config.LoginFailureDelay.Get(c.access.settings()), nil)
		return nil, kafkaerr.New(kerr.SaslAuthenticationFailed, "authentication with %s failed: %v", sasl.mechanism, err)
	}
	if sasl.exchange.Done {
		c.Principal, c.Groups = auth.Principal(sasl.exchange.User), sasl.exchange.Session.Token.GroupPrincipals()
		c.beginSession(sasl.exchange.Session)
		sasl.state, sasl.loggedIn, sasl.exchange = wire.Authenticated, true, nil
		if sasl.LoginLifetime > 0 {
			sasl.expires = time.Now().Add(sasl.LoginLifetime)
		}
	}
	return []byte(answer), nil
}

// stepLogin runs one step of the exchange. For PLAIN that means hashing the password, so it waits for its
// turn.
func (c *connection) stepLogin(ctx context.Context, token string) (string, error) {
	if c.sasl.mechanism == auth.OAuthBearer {
		return "", c.stepBearer(ctx, token)
	}
	if c.sasl.mechanism == auth.Plain {
		ctx, cancel := context.WithTimeout(ctx, config.LoginTimeout.Get(c.access.settings()))
		defer cancel()
		select {
		case c.access.passwordChecks <- struct{}{}:
			defer func() { <-c.access.passwordChecks }()
		case <-ctx.Done():
			return "", errors.New("the broker is too busy checking passwords")
		}
	}
	return c.sasl.exchange.Step(c.access.image(), token)
}

// refuseLogin logs a failed login, and has the connection closed. The log names the user only if there is one
// of that name or a signed token gives it, because people type their passwords in the wrong field.
func (c *connection) refuseLogin(cause error) {
	user := unknownUser
	if e := c.sasl.exchange; e != nil && (c.access.image().User(e.User) != nil || e.PlainUsers[e.User] != "" || c.sasl.mechanism == auth.OAuthBearer && e.User != "") {
		user = auth.Principal(clip(e.User))
	}
	c.recordFailedLogin(user, cause)
	c.sasl.state, c.sasl.exchange = wire.AuthFailed, nil
}
