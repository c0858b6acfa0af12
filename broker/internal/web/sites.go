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

	"github.com/ikada-io/ikada/broker/internal/httpapi"
	"github.com/ikada-io/ikada/broker/internal/tunnel"
	"github.com/ikada-io/ikada/internal/config"
)

// This file keeps a foreign web page from using the HTTP port through its visitor's browser.

// scriptHeader is on each request of the console's scripts. A page of another origin cannot set it without asking first,
// and the port never agrees.
const scriptHeader = "X-Requested-With"

var errCrossSite = errors.New("a page of another site may not use this; if a proxy is in between, have it pass on the Host header, or add its name to http.hosts")

var errUnknownSite = errors.New("without TLS a browser does not say which page has sent a request, so it may not add a query to this address; " +
	"use the console or a program such as curl")

// CheckSite implements httpapi.Gate. It refuses reads too, since they cost work and their duration tells something.
func (s *handler) CheckSite(r *http.Request, action string) error {
	asChange := &http.Request{Method: http.MethodPost, Host: r.Host, URL: r.URL, Header: r.Header}
	var refusal error
	switch {
	case new(http.CrossOriginProtection).Check(asChange) != nil && !s.isThroughKnownProxy(r):
		refusal = errCrossSite
	case r.URL.RawQuery != "" && s.isFromUnknownPage(r):
		refusal = errUnknownSite
	default:
		return nil
	}
	s.Access.RecordRefusal(tunnel.Principal{Address: r.RemoteAddr}, action, refusal)
	return httpapi.Refusal(http.StatusForbidden, refusal.Error())
}

// isFromUnknownPage recognizes what a browser sends without TLS, for a typed address and for a foreign page's image or frame
// alike. That page could time searches, and so learn what records hold. It cannot change the User-Agent or drop
// Accept-Language, which the programs that call themselves Mozilla do not send.
func (s *handler) isFromUnknownPage(r *http.Request) bool {
	if !strings.HasPrefix(r.UserAgent(), "Mozilla/") || r.Header.Values("Accept-Language") == nil ||
		r.Header.Get("Sec-Fetch-Site")+r.Header.Get("Origin")+r.Header.Get(scriptHeader) != "" {
		return false
	}
	page, err := url.Parse(r.Referer())
	return err != nil || page.Host != r.Host && !hasName(config.HTTPHosts.Get(s.settings), page.Hostname())
}

// isThroughKnownProxy recognizes the console behind a proxy without TLS that replaces the Host header. There a browser sends
// no Sec-Fetch-Site, and its Origin cannot match.
func (s *handler) isThroughKnownProxy(r *http.Request) bool {
	origin, err := url.Parse(r.Header.Get("Origin"))
	return err == nil && r.Header.Get("Sec-Fetch-Site") == "" && r.Header.Get(scriptHeader) != "" &&
		hasName(config.HTTPHosts.Get(s.settings), origin.Hostname())
}

// checkHost defeats DNS rebinding, in which a foreign page points its own name at the broker. That gains it nothing where
// a login is required. IP addresses and names without a dot pass, because no outsider can own them.
func (s *handler) checkHost(r *http.Request) error {
	host := hostOf(r)
	listening, _, _ := net.SplitHostPort(s.settings.Node().HTTPListen)
	names := append([]string{listening}, config.HTTPHosts.Get(s.settings)...)
	for _, listener := range s.settings.Node().Listeners {
		names = append(names, listener.AdvertisedHost)
	}
	if _, err := netip.ParseAddr(host); err == nil || !strings.Contains(host, ".") || hasName(names, host) || s.settings.RequiresLogin() {
		return nil
	}
	return httpapi.Refusal(http.StatusMisdirectedRequest,
		fmt.Sprintf("this broker does not know itself as %.300q; use its IP address, or add that name to http.hosts", host))
}

// privateDomains cannot be registered on the internet.
var privateDomains = []string{".svc", ".pod", ".cluster.local", ".internal", ".localhost"}

// checkScrapedHost is checkHost for the metrics, which name topics and groups. A broker cannot know all the names that lead
// to it, as a pod's do. Only a browser can be misled by a name, so any other program may use any.
func (s *handler) checkScrapedHost(r *http.Request) error {
	host := strings.ToLower(strings.TrimSuffix(hostOf(r), "."))
	if !mayBeBrowser(r) || slices.ContainsFunc(privateDomains, func(domain string) bool { return strings.HasSuffix(host, domain) }) {
		return nil
	}
	return s.checkHost(r)
}

// mayBeBrowser holds for every request that a page can make. A script may change the User-Agent, but not Accept-Encoding, in
// which browsers offer deflate unless the request is for a range.
func mayBeBrowser(r *http.Request) bool {
	return strings.HasPrefix(r.UserAgent(), "Mozilla/") || strings.Contains(r.Header.Get("Accept-Encoding"), "deflate") ||
		r.Header.Values("Range") != nil || r.Header.Get("Sec-Fetch-Site") != "" || r.Header.Get("Origin") != ""
}

func hostOf(r *http.Request) string { return (&url.URL{Host: r.Host}).Hostname() }

// hasName compares host names as DNS does.
func hasName(names []string, host string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		return strings.EqualFold(strings.TrimSuffix(name, "."), strings.TrimSuffix(host, "."))
	})
}

// requireKnownHost passes a request to next only if checkHost allows it.
func (s *handler) requireKnownHost(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := s.checkHost(r); err != nil {
			http.Error(w, err.Error(), http.StatusMisdirectedRequest)
			return
		}
		next.ServeHTTP(w, r)
	})
}
