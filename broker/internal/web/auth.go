package web

import (
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/danielgtaylor/huma/v2"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/httpapi"
	"github.com/ikada-io/ikada/broker/internal/tunnel"
	"github.com/ikada-io/ikada/internal/config"
)

// authenticate returns the principal that makes the request, or an error from httpapi.Refusal.
func (s *handler) authenticate(r *http.Request) (tunnel.Principal, error) {
	from, _ := netip.ParseAddrPort(r.RemoteAddr)
	if !s.settings.RequiresLogin() {
		if host := (&url.URL{Host: r.Host}).Hostname(); !s.isAllowedHost(host) {
			return tunnel.Principal{}, httpapi.Refusal(http.StatusMisdirectedRequest,
				fmt.Sprintf("this broker does not know itself as %.300q; use its IP address, or add that name to http.hosts", host))
		}
		return tunnel.Principal{Principal: auth.Anonymous, Address: from.String()}, nil
	}
	if r.TLS == nil && !from.Addr().IsLoopback() {
		return tunnel.Principal{}, httpapi.Refusal(http.StatusForbidden, "this needs a login, whose password or token would cross the network in the clear; "+
			"set http.tls=true on the broker, or come through a tunnel or proxy on its machine")
	}
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return s.authenticateToken(r, from, token)
	}
	message := "log in with the name and password of a user of the cluster"
	if user, password, given := r.BasicAuth(); given {
		principal, err := s.Access.Authenticate(r.Context(), from, user, password, s.disconnector(r))
		if err == nil {
			return principal, nil
		}
		message = err.Error()
	}
	challenges := []string{`Basic realm="Ikada", charset="UTF-8"`}
	if s.Access.AcceptsTokens() {
		challenges = append(challenges, bearerChallenge)
	}
	return tunnel.Principal{}, unauthorized(message, challenges...)
}

const bearerChallenge = `Bearer realm="Ikada"`

func unauthorized(message string, challenges ...string) error {
	return huma.ErrorWithHeaders(httpapi.Refusal(http.StatusUnauthorized, message), http.Header{"Www-Authenticate": challenges})
}

// authenticateToken is authenticate for a request with a bearer token (RFC 6750).
func (s *handler) authenticateToken(r *http.Request, from netip.AddrPort, token string) (principal tunnel.Principal, _ error) {
	err := errors.New("this broker accepts no tokens, because sasl.enabled.mechanisms lacks OAUTHBEARER")
	if s.Access.AcceptsTokens() {
		principal, err = s.Access.AuthenticateToken(r.Context(), from, token, s.disconnector(r))
	}
	if errors.Is(err, auth.ErrTokenUndecided) {
		return principal, httpapi.Refusal(http.StatusServiceUnavailable, err.Error())
	} else if err != nil {
		return principal, unauthorized(err.Error(), bearerChallenge+`, error="invalid_token"`)
	}
	return principal, nil
}

// disconnector returns what ends a request whose login is revoked while it runs. A broker that is starting
// or stopping has only short requests, and so gets nil.
func (s *handler) disconnector(r *http.Request) func() {
	conn, known := r.Context().Value(connKey{}).(net.Conn)
	if s.life == nil || !known {
		return nil
	}
	return func() { _ = conn.Close() }
}

// requireClusterRight passes a request to next only if its principal may perform the operation on the
// cluster.
func (s *handler) requireClusterRight(operation kmsg.ACLOperation, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		principal, err := s.authenticate(r)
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

// isAllowedHost reports whether the Host header names this broker. The check defeats DNS rebinding, in
// which a foreign web page points its own name at the broker and reads the console through the user's
// browser. IP addresses and names without a dot pass, because no outsider can own them.
func (s *handler) isAllowedHost(host string) bool {
	if _, err := netip.ParseAddr(host); err == nil || !strings.Contains(host, ".") {
		return true
	}
	listening, _, _ := net.SplitHostPort(s.settings.Node().HTTPListen)
	names := append([]string{listening}, config.HTTPHosts.Get(s.settings)...)
	for _, listener := range s.settings.Node().Listeners {
		names = append(names, listener.AdvertisedHost)
	}
	return slices.ContainsFunc(names, func(name string) bool { return strings.EqualFold(name, host) })
}
