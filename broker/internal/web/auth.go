package web

import (
	"errors"
	"net/http"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/api"
	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/httpapi"
	"github.com/ikada-io/ikada/broker/internal/tunnel"
)

// This file finds out who makes a request. Its errors are from httpapi.Refusal.

const (
	basicChallenge  = `Basic realm="Ikada", charset="UTF-8"`
	bearerChallenge = `Bearer realm="Ikada"`
	// formChallenge takes the place of basicChallenge in the console. A browser does not know it, and so opens no box of its own.
	formChallenge = `Form realm="Ikada"`
)

// Authenticate implements httpapi.Gate.
func (s *handler) Authenticate(r *http.Request, isChange bool) (httpapi.Caller, error) {
	client, err := s.admit(r)
	if err != nil || client.Anonymous {
		return httpapi.Caller{Principal: anonymous(client)}, err
	}
	if !isChange { // Users who change their own password would never learn that it worked.
		client.Disconnect = s.disconnector(r)
	}
	caller, found, err := s.resumeSession(r, client)
	if found && (err == nil || r.Header.Get("Authorization") == "") {
		return caller, err
	}
	login, err := s.authenticateHeader(r, client)
	return callerOf(login), err
}

func callerOf(login api.HTTPLogin) httpapi.Caller {
	return httpapi.Caller{Principal: login.Principal, Recheck: func() error {
		if err := login.Check(); err != nil {
			return httpapi.Refusal(http.StatusUnauthorized, "your login has ended: "+err.Error())
		}
		return nil
	}}
}

// authenticateScraper returns who asks for the metrics. They hold no records, and Prometheus is seldom where the clients
// are. So it need not be able to reach a listener, and may use a password or a token where no listener takes one.
func (s *handler) authenticateScraper(r *http.Request) (tunnel.Principal, error) {
	client := api.HTTPClient{Address: remoteAddress(r), Logins: s.scraperLogins(), Disconnect: s.disconnector(r)}
	if !s.settings.RequiresLogin() {
		return anonymous(client), s.checkScrapedHost(r)
	}
	if err := requireSecrecy(r); err != nil {
		return tunnel.Principal{}, err
	}
	login, err := s.authenticateHeader(r, client)
	return login.Principal, err
}

// authenticateProfiler returns who asks for a profile.
func (s *handler) authenticateProfiler(r *http.Request) (tunnel.Principal, error) {
	if err := s.CheckSite(r, r.Pattern); err != nil {
		return tunnel.Principal{}, err
	}
	caller, err := s.Authenticate(r, false)
	return caller.Principal, err
}

func anonymous(client api.HTTPClient) tunnel.Principal {
	return tunnel.Principal{Principal: auth.Anonymous, Address: client.Address.String()}
}

// authenticateHeader checks a request's basic authentication, or its bearer token (RFC 6750).
func (s *handler) authenticateHeader(r *http.Request, client api.HTTPClient) (api.HTTPLogin, error) {
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return s.checkToken(r, client, token)
	}
	if user, password, given := r.BasicAuth(); given {
		return s.checkPassword(r, client, user, password)
	}
	if client.Passwords == nil {
		return api.HTTPLogin{}, unauthorized(r, client, "log in with a token")
	}
	return api.HTTPLogin{}, unauthorized(r, client, "log in with the name and password of a user of the cluster")
}

func (s *handler) checkPassword(r *http.Request, client api.HTTPClient, user, password string) (api.HTTPLogin, error) {
	if client.Passwords == nil {
		err := errors.New("no Kafka listener at this address takes the passwords of the cluster's users, and so the HTTP port takes none; use a token")
		s.Access.RecordRefusedLogin(client, err)
		return api.HTTPLogin{}, unauthorized(r, client, err.Error())
	}
	login, err := s.Access.Authenticate(r.Context(), client, user, password)
	if err != nil {
		return login, unauthorized(r, client, reasonOf(err))
	}
	return login, nil
}

func (s *handler) checkToken(r *http.Request, client api.HTTPClient, token string) (api.HTTPLogin, error) {
	if client.TokenListener == "" {
		err := errors.New("no Kafka listener at this address has OAUTHBEARER in sasl.enabled.mechanisms, and so the HTTP port takes no tokens")
		s.Access.RecordRefusedLogin(client, err)
		return api.HTTPLogin{}, unauthorized(r, client, err.Error())
	}
	login, err := s.Access.AuthenticateToken(r.Context(), client, token)
	if errors.Is(err, auth.ErrTokenUndecided) {
		return login, httpapi.Refusal(http.StatusServiceUnavailable, err.Error())
	} else if err != nil {
		return login, huma.ErrorWithHeaders(httpapi.Refusal(http.StatusUnauthorized, reasonOf(err)),
			http.Header{"Www-Authenticate": {bearerChallenge + `, error="invalid_token"`}})
	}
	return login, nil
}

// reasonOf leaves out the error code and the SASL mechanism, which a user of the HTTP port has not chosen.
func reasonOf(failedLogin error) string {
	if _, reason, found := strings.Cut(failedLogin.Error(), " failed: "); found {
		return reason
	}
	return failedLogin.Error()
}

// unauthorized returns a refusal whose challenges say how the client may log in.
func unauthorized(r *http.Request, client api.HTTPClient, message string) error {
	var challenges []string
	switch {
	case client.Passwords == nil:
	case isFromConsole(r):
		challenges = append(challenges, formChallenge)
	default:
		challenges = append(challenges, basicChallenge)
	}
	if client.TokenListener != "" {
		challenges = append(challenges, bearerChallenge)
	}
	return huma.ErrorWithHeaders(httpapi.Refusal(http.StatusUnauthorized, message), http.Header{"Www-Authenticate": challenges})
}

// isFromConsole reports whether a browser calls the API. The link of a download cannot set scriptHeader, but has the others.
func isFromConsole(r *http.Request) bool {
	return strings.HasPrefix(r.URL.Path, httpapi.Prefix+"/") &&
		(r.Header.Get(scriptHeader) != "" || r.Header.Get("Sec-Fetch-Mode") != "" || r.Referer() != "")
}

// disconnector returns what ends a request whose login is revoked while it runs. A broker that is starting or stopping
// has only short requests, and so gets nil.
func (s *handler) disconnector(r *http.Request) func() {
	conn := connOf(r)
	if s.life == nil || conn == nil {
		return nil
	}
	return func() { _ = conn.Close() }
}

// requireClusterRight passes a request to next only if its principal may perform the operation on the cluster.
func (s *handler) requireClusterRight(authenticate func(*http.Request) (tunnel.Principal, error), operation kmsg.ACLOperation, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		principal, err := authenticate(r)
		if err != nil {
			httpapi.WriteError(w, err)
			return
		}
		if err := s.Access.AuthorizeOnCluster(principal, operation, r.Method+" "+r.URL.Path); err != nil {
			http.Error(w, err.Error(), http.StatusForbidden)
			return
		}
		next.ServeHTTP(w, r)
	})
}
