package web

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/ikada-io/ikada/broker/internal/api"
	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/httpapi"
	"github.com/ikada-io/ikada/broker/internal/websession"
)

// This file carries the tickets of package websession in cookies.

const (
	// A browser drops a cookie above 4,096 bytes, so a ticket with a long token takes several.
	cookieBytes = 3900
	maxCookies  = 4
	// maxSessionToken leaves room in those for the rest of the ticket.
	maxSessionToken = 8 << 10
)

// LogIn implements httpapi.Gate.
func (s *handler) LogIn(w http.ResponseWriter, r *http.Request, given httpapi.Credentials) (httpapi.Caller, error) {
	client, err := s.admit(r)
	var login api.HTTPLogin
	switch {
	case err != nil:
	case client.Anonymous:
		err = httpapi.Refusal(http.StatusConflict, "this broker has no logins, so there is nothing to log in to")
	case len(given.Token) > maxSessionToken:
		err = httpapi.Refusal(http.StatusBadRequest, fmt.Sprintf("a session can hold a token of up to %d bytes, and this has %d; "+
			"have a proxy send it in the Authorization header, or have the issuer leave out some claims", maxSessionToken, len(given.Token)))
	case given.Token != "":
		login, err = s.checkToken(r, client, given.Token)
	default:
		login, err = s.checkPassword(r, client, given.User, given.Password)
	}
	if err != nil {
		return httpapi.Caller{}, err
	}
	ticket, sealed, err := s.Sessions.Begin(r.Context(),
		websession.Ticket{User: auth.UserOf(login.Principal.Principal), Password: login.Session.PasswordMark(), Token: given.Token})
	if err != nil {
		return httpapi.Caller{}, err
	}
	caller, names := s.callerWith(ticket, login), s.Sessions.CookieNames()
	setCookies(w, r, names[0], base64.RawURLEncoding.EncodeToString(sealed), time.Until(caller.SessionEnds))
	for _, outdated := range names[1:] {
		setCookies(w, r, outdated, "", 0)
	}
	return caller, nil
}

// LogOut implements httpapi.Gate. It ends a session even if that could not be used here and now, since it might elsewhere or later.
func (s *handler) LogOut(w http.ResponseWriter, r *http.Request) (warnings []string) {
	if !s.settings.RequiresLogin() {
		return nil
	}
	for _, name := range s.Sessions.CookieNames() {
		if ticket, err := s.ticketIn(r, name); err == nil {
			warnings = append(warnings, s.Sessions.End(context.WithoutCancel(r.Context()), ticket)...)
		}
		setCookies(w, r, name, "", 0)
	}
	return warnings
}

// resumeSession returns the user whose cookie a request has. found is false if it has none.
func (s *handler) resumeSession(r *http.Request, client api.HTTPClient) (_ httpapi.Caller, found bool, err error) {
	if r.Header.Get("Cookie") == "" {
		return httpapi.Caller{}, false, nil
	}
	for _, name := range s.Sessions.CookieNames() {
		ticket, failure := s.ticketIn(r, name)
		if errors.Is(failure, http.ErrNoCookie) {
			continue
		}
		if failure == nil {
			s.Sessions.CatchUp(r.Context())
			var login api.HTTPLogin
			ended := func() error { return s.Sessions.Check(ticket) }
			if login, failure = s.Access.ResumeLogin(r.Context(), client, ticket.User, ticket.Password, ticket.Token, ended); failure == nil {
				return s.callerWith(ticket, login), true, nil
			}
		}
		found, err = true, unauthorized(r, client, fmt.Sprintf("your session has ended: %v", failure))
		if errors.Is(failure, auth.ErrTokenUndecided) {
			err = httpapi.Refusal(http.StatusServiceUnavailable, failure.Error())
		}
	}
	return httpapi.Caller{}, found, err
}

func (s *handler) callerWith(ticket websession.Ticket, login api.HTTPLogin) httpapi.Caller {
	caller := callerOf(login)
	caller.SessionEnds = s.Sessions.Expiry(ticket)
	if token := login.Session.Token.Expires; !token.IsZero() && token.Before(caller.SessionEnds) {
		caller.SessionEnds = token
	}
	return caller
}

// ticketIn opens the ticket that a request has under a name. It returns http.ErrNoCookie if there is none.
func (s *handler) ticketIn(r *http.Request, name string) (websession.Ticket, error) {
	var text string
	for i := range maxCookies {
		if cookie, err := r.Cookie(cookieName(name, i)); err == nil {
			text += cookie.Value
		}
	}
	if text == "" {
		return websession.Ticket{}, http.ErrNoCookie
	}
	sealed, err := base64.RawURLEncoding.DecodeString(text)
	if err != nil {
		return websession.Ticket{}, websession.ErrUnknown
	}
	return s.Sessions.Open(sealed)
}

func cookieName(name string, part int) string { return fmt.Sprintf("%s-%d", name, part) }

// setCookies has the browser keep text under a name, and drop what else it has there. The cookies have no Path, and so are
// sent only to the API, under whatever path a proxy serves it.
func setCookies(w http.ResponseWriter, r *http.Request, name, text string, lifetime time.Duration) {
	// A proxy that ends TLS shows in the headers. They can be forged, but only ever make the cookie stricter.
	secure := r.TLS != nil || strings.HasPrefix(r.Header.Get("Origin"), "https:") || strings.HasPrefix(r.Header.Get("X-Forwarded-Proto"), "https")
	for i := range maxCookies {
		cookie := &http.Cookie{Name: cookieName(name, i), HttpOnly: true, SameSite: http.SameSiteStrictMode, Secure: secure, MaxAge: -1}
		if size := min(len(text), cookieBytes); size > 0 {
			cookie.Value, cookie.MaxAge, text = text[:size], max(1, int(lifetime.Seconds())+1), text[size:]
		} else if _, err := r.Cookie(cookie.Name); err != nil {
			continue
		}
		http.SetCookie(w, cookie)
	}
}
