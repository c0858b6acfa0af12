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

	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/broker/internal/tunnel"
	"github.com/ikada-io/ikada/internal/config"
)

// authenticate returns the principal that makes the request. If it returns false, it has written an
// error response.
func (s *handler) authenticate(w http.ResponseWriter, r *http.Request) (tunnel.Principal, bool) {
	from, _ := netip.ParseAddrPort(r.RemoteAddr)
	if !s.settings.RequiresLogin() {
		if host := (&url.URL{Host: r.Host}).Hostname(); !s.isAllowedHost(host) {
			http.Error(w, fmt.Sprintf("this broker does not know itself as %.300q; use its IP address, or add that name to http.hosts", host), http.StatusMisdirectedRequest)
			return tunnel.Principal{}, false
		}
		return tunnel.Principal{Principal: auth.Anonymous, Address: from.String()}, true
	}
	if r.TLS == nil && !from.Addr().IsLoopback() {
		http.Error(w, "this needs a login, whose password or token would cross the network in the clear; "+
			"set http.tls=true on the broker, or come through a tunnel or proxy on its machine", http.StatusForbidden)
		return tunnel.Principal{}, false
	}
	if scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " "); strings.EqualFold(scheme, "Bearer") {
		return s.authenticateToken(w, r, from, token)
	}
	message := "log in with the name and password of a user of the cluster"
	if user, password, given := r.BasicAuth(); given {
		principal, err := s.Access.Authenticate(r.Context(), from, user, password, s.disconnector(r))
		if err == nil {
			return principal, true
		}
		message = err.Error()
	}
	w.Header().Set("WWW-Authenticate", `Basic realm="Ikada", charset="UTF-8"`)
	if s.Access.AcceptsTokens() {
		w.Header().Add("WWW-Authenticate", bearerChallenge)
	}
	http.Error(w, message, http.StatusUnauthorized)
	return tunnel.Principal{}, false
}

const bearerChallenge = `Bearer realm="Ikada"`

// authenticateToken is authenticate for a request with a bearer token (RFC 6750).
func (s *handler) authenticateToken(w http.ResponseWriter, r *http.Request, from netip.AddrPort, token string) (principal tunnel.Principal, ok bool) {
	err := errors.New("this broker accepts no tokens, because sasl.enabled.mechanisms lacks OAUTHBEARER")
	if s.Access.AcceptsTokens() {
		principal, err = s.Access.AuthenticateToken(r.Context(), from, token, s.disconnector(r))
	}
	if errors.Is(err, auth.ErrTokenUndecided) {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
	} else if err != nil {
		w.Header().Set("WWW-Authenticate", bearerChallenge+`, error="invalid_token"`)
		http.Error(w, err.Error(), http.StatusUnauthorized)
	}
	return principal, err == nil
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
		principal, authenticated := s.authenticate(w, r)
		if !authenticated {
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
