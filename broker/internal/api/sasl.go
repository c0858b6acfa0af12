package api

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kmsg"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/wire"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/kafkaerr"
	"github.com/ikada-io/ikada/internal/notify"
)

// login is a connection's progress with SASL.
type login struct {
	config.Protection
	stage     wire.AuthState
	mechanism string
	exchange  *auth.Exchange // between a handshake and its outcome
	// loggedIn stays set while the client logs in again. expires is zero if it never has to.
	loggedIn bool
	expires  time.Time
}

// identify sets who the client is until it logs in with SASL.
func (s *connection) identify() error {
	s.login.Protection, s.caller.Principal = s.settings().Protection(s.client.Listener), auth.Anonymous
	if s.login.Mechanisms != nil {
		s.login.stage = wire.Authenticating
		return nil
	}
	if s.client.Certificate == nil {
		return nil
	}
	subject, err := auth.Subject(s.client.Certificate)
	if err != nil {
		return err
	}
	name, mapped := s.login.Mapping.Apply(subject)
	if !mapped {
		return fmt.Errorf("ssl.principal.mapping.rules gives no name for the certificate of %q", clip(subject))
	}
	s.caller.Principal = auth.Principal(name)
	return nil
}

func (s *connection) AuthState() wire.AuthState { return s.login.stage }

// checkLogin precedes every request.
func (s *connection) checkLogin(key kmsg.Key) error {
	if l := &s.login; !l.expires.IsZero() && key != kmsg.SASLHandshake && key != kmsg.SASLAuthenticate && time.Now().After(l.expires) {
		return fmt.Errorf("the login of %s has expired (connections.max.reauth.ms)", s.caller.Principal)
	}
	return nil
}

func (s *connection) saslHandshake(_ context.Context, request *kmsg.SASLHandshakeRequest) *kmsg.SASLHandshakeResponse {
	l := &s.login
	if l.Mechanisms == nil {
		return &kmsg.SASLHandshakeResponse{ErrorCode: kerr.IllegalSaslState.Code}
	}
	var err error
	switch {
	case l.exchange != nil, l.loggedIn && request.Version == 0:
		err = kafkaerr.New(kerr.IllegalSaslState, "the handshake is out of turn")
	case !slices.Contains(l.Mechanisms, request.Mechanism), l.loggedIn && request.Mechanism != l.mechanism:
		err = kafkaerr.New(kerr.UnsupportedSaslMechanism, "the mechanism %.50q is not in sasl.enabled.mechanisms, or not that of the first login", request.Mechanism)
	}
	if l.stage = wire.Authenticating; request.Version == 0 {
		l.stage = wire.AuthenticatingRaw
	}
	if l.mechanism, l.exchange = request.Mechanism, auth.NewExchange(request.Mechanism); err != nil {
		s.refuseLogin(err)
	}
	return &kmsg.SASLHandshakeResponse{ErrorCode: kafkaerr.Code(err), SupportedMechanisms: l.Mechanisms}
}

func (s *connection) saslAuthenticate(ctx context.Context, request *kmsg.SASLAuthenticateRequest) *kmsg.SASLAuthenticateResponse {
	if s.login.exchange == nil {
		err := kafkaerr.New(kerr.IllegalSaslState, "SaslAuthenticate must follow a SaslHandshake, on a listener that uses SASL")
		if s.login.stage != wire.Authenticated {
			s.refuseLogin(err)
		}
		return &kmsg.SASLAuthenticateResponse{ErrorCode: err.Code, ErrorMessage: kafkaerr.Message(err)}
	}
	answer, err := s.SASLToken(ctx, request.SASLAuthBytes)
	response := &kmsg.SASLAuthenticateResponse{ErrorCode: kafkaerr.Code(err), ErrorMessage: kafkaerr.Message(err), SASLAuthBytes: answer}
	if s.login.stage == wire.Authenticated {
		response.SessionLifetimeMillis = s.login.LoginLifetime.Milliseconds()
	}
	return response
}

// hashing leaves cores for the clients that have logged in, however many strangers send passwords.
var hashing = make(chan struct{}, max(1, runtime.GOMAXPROCS(0)/2))

func (s *connection) SASLToken(ctx context.Context, token []byte) ([]byte, error) {
	l := &s.login
	answer, err := s.stepLogin(ctx, string(token))
	if err == nil && l.exchange.Done && l.loggedIn && auth.Principal(l.exchange.User) != s.caller.Principal {
		err = errors.New("a connection cannot change its user")
	}
	if err != nil {
		s.refuseLogin(err)
		notify.Sleep(ctx, config.LoginFailureDelay.Get(s.settings()), nil)
		return nil, kafkaerr.New(kerr.SaslAuthenticationFailed, "authentication with %s failed: %v", l.mechanism, err)
	}
	if l.exchange.Done {
		s.caller.Principal, l.stage, l.loggedIn, l.exchange = auth.Principal(l.exchange.User), wire.Authenticated, true, nil
		if l.LoginLifetime > 0 {
			l.expires = time.Now().Add(l.LoginLifetime)
		}
	}
	return []byte(answer), nil
}

func (s *connection) stepLogin(ctx context.Context, token string) (string, error) {
	if s.login.mechanism == auth.Plain {
		ctx, cancel := context.WithTimeout(ctx, config.LoginTimeout.Get(s.settings()))
		defer cancel()
		select {
		case hashing <- struct{}{}:
			defer func() { <-hashing }()
		case <-ctx.Done():
			return "", errors.New("the broker is too busy checking passwords")
		}
	}
	return s.login.exchange.Step(s.accessRules(), token)
}

// refuseLogin names only a user who exists, since people type their passwords in the wrong field.
func (s *connection) refuseLogin(cause error) {
	user := "unknown"
	if e := s.login.exchange; e != nil && s.accessRules().User(e.User) != nil {
		user = auth.Principal(e.User)
	}
	s.warn("refusing a login", zap.String("user", user), zap.Error(cause))
	s.login.stage, s.login.exchange = wire.AuthFailed, nil
}
