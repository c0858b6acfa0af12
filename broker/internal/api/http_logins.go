package api

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/netip"
	"slices"
	"time"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/tunnel"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/audit"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/scram"
	"github.com/ikada-io/ikada/metadata"
)

// Logins are the ways in which some listeners let a client in that has no certificate.
type Logins struct {
	Anonymous bool
	// Passwords names the SCRAM mechanisms whose credentials in the metadata a password may match.
	Passwords []string
	// TokenListener is the listener whose rules a token must meet. It is empty if none takes tokens.
	TokenListener string
}

// Add extends the logins by those of a listener. Of several listeners that take tokens, the first counts.
func (l *Logins) Add(listener string, p config.Protection) {
	if p.TLS != nil && p.TLS.ClientAuth == tls.RequireAndVerifyClientCert {
		return
	}
	l.Anonymous = l.Anonymous || p.Mechanisms == nil
	for _, m := range scram.Mechanisms {
		if slices.Contains(p.Mechanisms, m.Name) || slices.Contains(p.Mechanisms, auth.Plain) && p.PlainUsers == nil {
			l.Passwords = append(l.Passwords, m.Name)
		}
	}
	if p.Tokens != nil {
		l.TokenListener = cmp.Or(l.TokenListener, listener)
	}
}

// HTTPClient is whoever has sent a request to the HTTP port.
type HTTPClient struct {
	Address netip.AddrPort
	// Logins are those that are open to it.
	Logins
	// Disconnect, unless it is nil, is called if the login stops being valid before the request's context ends.
	Disconnect func()
}

// HTTPLogin is a user of the HTTP port, and what they have proved it with.
type HTTPLogin struct {
	Principal tunnel.Principal
	Session   auth.Session
	image     func() *metadata.Image
}

// Check returns why the login has ended, or nil.
func (l HTTPLogin) Check() error { return l.Session.Check(l.image(), time.Now()) }

// Authenticate checks the password of a user of the HTTP port as SASL PLAIN would, with the same delay and audit event
// for a wrong one. Call it only if the client has Passwords.
func (a *AccessControl) Authenticate(ctx context.Context, client HTTPClient, user, password string) (HTTPLogin, error) {
	return a.authenticateHTTP(ctx, client, auth.Plain, "\x00"+user+"\x00"+password)
}

// AuthenticateToken is Authenticate for a bearer token. Call it only if the client has a TokenListener.
func (a *AccessControl) AuthenticateToken(ctx context.Context, client HTTPClient, token string) (HTTPLogin, error) {
	return a.authenticateHTTP(ctx, client, auth.OAuthBearer, auth.BearerMessage(token))
}

// authenticateHTTP runs a SASL login of one message.
func (a *AccessControl) authenticateHTTP(ctx context.Context, client HTTPClient, mechanism, message string) (HTTPLogin, error) {
	c := &connection{caller: a.httpCaller(client)}
	c.sasl = saslState{mechanism: mechanism, exchange: auth.NewExchange(mechanism), tokenListener: client.TokenListener}
	c.sasl.exchange.PlainCredentials = client.Passwords
	if _, err := c.runLoginStep(ctx, []byte(message)); err != nil {
		return HTTPLogin{}, cmp.Or(c.sasl.undecided, err)
	}
	return c.keepUntil(ctx, client), nil
}

// ResumeLogin checks that an earlier login still holds, and is open to the client. The caller must have proof of that
// login, so there is nothing to guess, and a failure is neither delayed nor audited. ended returns why the login has ended
// for a reason of the caller's own.
func (a *AccessControl) ResumeLogin(ctx context.Context, client HTTPClient, user string, password auth.PasswordMark, token string, ended func() error) (HTTPLogin, error) {
	var session auth.Session
	err := errors.New("no Kafka listener at this address takes the kind of login that began it")
	switch {
	case token != "" && client.TokenListener != "":
		session.Token, err = a.tokens[client.TokenListener].Verify(ctx, token)
		if err == nil && session.Token.Subject != user {
			err = errors.New("its token names another user here")
		}
	case token == "" && password.IsFor(client.Passwords):
		session, err = password.Resume(a.image(), user, time.Now())
	}
	session.Ended = ended
	if err = cmp.Or(err, session.Check(a.image(), time.Now())); err != nil {
		return HTTPLogin{}, err
	}
	c := a.httpCaller(client)
	c.Principal, c.Groups = auth.Principal(user), session.Token.GroupPrincipals()
	c.beginSession(session)
	return c.keepUntil(ctx, client), nil
}

func (a *AccessControl) httpCaller(client HTTPClient) caller {
	c := a.newCaller(net.TCPAddrFromAddrPort(client.Address))
	c.listener, c.disconnect = config.HTTPListener, client.Disconnect
	return c
}

// keepUntil returns the caller's login, and keeps its session until ctx ends.
func (c *caller) keepUntil(ctx context.Context, client HTTPClient) HTTPLogin {
	login := HTTPLogin{tunnel.Principal{Principal: c.Principal, Groups: c.Groups, Address: client.Address.String()}, c.session.Session, c.access.image}
	context.AfterFunc(ctx, c.endSession)
	return login
}

// RecordRefusedLogin audits a client that the HTTP port has turned away without looking at its credentials.
func (a *AccessControl) RecordRefusedLogin(client HTTPClient, cause error) {
	c := a.httpCaller(client)
	c.recordFailedLogin(unknownUser, cause)
}

// RecordRefusal audits a request that the HTTP port has denied by a rule of its own. The principal has only an address
// if the user is not known.
func (a *AccessControl) RecordRefusal(principal tunnel.Principal, action string, cause error) {
	c, err := a.tunnelCaller(principal)
	if err != nil {
		return
	}
	c.Principal, c.request.operation = cmp.Or(c.Principal, unknownUser), admin.Operation(action)
	a.audit.Refuse(audit.Event{Actor: c.actor(), Resource: audit.Resource{Type: audit.Cluster}, Outcome: audit.Denied, Error: cause.Error()})
}

// checkTunnel keeps the anonymous users of another broker's HTTP port out of a broker whose listeners all need a login.
func (a *AccessControl) checkTunnel(principal tunnel.Principal) error {
	if principal.Principal != auth.Anonymous || principal.Unchecked {
		return nil
	}
	var logins Logins
	settings := a.settings()
	for _, listener := range settings.Node().Listeners {
		logins.Add(listener.Name, settings.Protection(listener.Name))
	}
	if logins.Anonymous {
		return nil
	}
	err := errors.New("every listener of this broker needs a login, and another broker's HTTP port has asked for none")
	a.RecordRefusal(principal, audit.Login, err)
	return err
}
