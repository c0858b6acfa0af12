package web

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/ikada-io/ikada/broker/internal/api"
	"github.com/ikada-io/ikada/broker/internal/auth"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/metadata"
)

// handlerWith returns the access rules of a broker whose user ann has a password for SCRAM-SHA-256 alone.
func handlerWith(t *testing.T, lines ...string) *handler {
	overrides := map[string]string{
		"ssl.keystore.location": "broker.pem", "ssl.truststore.location": "ca.pem", "connection.failed.authentication.delay.ms": "0",
	}
	for _, line := range lines {
		key, value, _ := strings.Cut(line, "=")
		overrides[key] = value
	}
	settings, err := config.Load(config.Sources{Overrides: overrides})
	require.NoError(t, err)
	user, err := auth.NewUser("ann", "right")
	require.NoError(t, err)
	user.Credentials = user.Credentials[:1]
	image, _ := metadata.NewImage().Apply(1, []metadata.Record{{User: &user}})
	s := &handler{settings: settings}
	s.Access = api.NewAccessControl(api.AccessOptions{
		Image: func() *metadata.Image { return image }, Settings: func() *config.Settings { return settings }, Logger: zap.NewNop(),
	})
	s.MaxConnectionsFrom = func(from netip.Addr) int { return int(settings.MaxConnectionsFrom(from)) }
	for _, listener := range settings.Node().Listeners {
		s.Listeners = append(s.Listeners, Listener{listener.Name, netip.MustParseAddrPort(listener.Bind).Addr()})
	}
	return s
}

// requestOver returns a request that has come over TLS along a way such as "192.0.2.9 192.0.2.1".
func requestOver(t *testing.T, way, path string) *http.Request {
	from, to, _ := strings.Cut(way, " ")
	local := net.TCPAddrFromAddrPort(netip.AddrPortFrom(netip.MustParseAddr(to), 9094))
	r := httptest.NewRequestWithContext(context.WithValue(t.Context(), http.LocalAddrContextKey, local), http.MethodGet, path, http.NoBody)
	r.RemoteAddr, r.Host, r.TLS = net.JoinHostPort(from, "50000"), "broker:9094", new(tls.ConnectionState)
	return r
}

func TestTheAPIAdmitsOnlyWhomAListenerInReachWould(t *testing.T) {
	const (
		loopback, outside = "127.0.0.1 127.0.0.1", "192.0.2.9 192.0.2.1"
		unbound, noLogin  = "no Kafka listener is bound to", "takes a user's password or a token without a client certificate"
		jaas              = `listener.name.sasl_ssl.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required user_ann="right";`
	)
	for _, test := range []struct {
		settings []string
		way      string
		// refusal is empty if the caller, who gives the right password, is let in.
		refusal string
	}{
		{[]string{"listeners=PLAINTEXT://127.0.0.1:9092"}, loopback, ""},
		{[]string{"listeners=PLAINTEXT://127.0.0.1:9092"}, "::1 ::1", ""},
		{[]string{"listeners=PLAINTEXT://127.0.0.1:9092"}, outside, unbound + " 192.0.2.1"},
		{[]string{"listeners=PLAINTEXT://127.0.0.1:9092"}, "192.0.2.1 192.0.2.1", unbound},
		{[]string{"listeners=PLAINTEXT://127.0.0.1:9092"}, "127.0.0.6 192.0.2.1", unbound},
		{[]string{"listeners=PLAINTEXT://[::1]:9092"}, "2001:db8::9 2001:db8::1", unbound},
		{[]string{"listeners=PLAINTEXT://0.0.0.0:9092"}, outside, ""},
		{[]string{"listeners=PLAINTEXT://[::]:9092"}, outside, ""},
		{[]string{"listeners=PLAINTEXT://192.0.2.1:9092"}, loopback, ""},
		{[]string{"listeners=PLAINTEXT://192.0.2.1:9092"}, "::ffff:192.0.2.9 ::ffff:192.0.2.1", ""},
		{[]string{"listeners=PLAINTEXT://192.0.2.1:9092"}, "198.51.100.9 198.51.100.1", unbound},
		{[]string{"listeners=PLAINTEXT://192.0.2.1:9092"}, "2001:db8::9 2001:db8::1", unbound},
		{[]string{"listeners=PLAINTEXT://0.0.0.0:9092", "max.connections.per.ip.overrides=192.0.2.9:0"}, outside, "max.connections.per.ip"},

		{[]string{"listeners=SASL_SSL://0.0.0.0:9092"}, outside, ""},
		{[]string{"listeners=SASL_SSL://127.0.0.1:9092"}, loopback, ""},
		{[]string{"listeners=SASL_SSL://127.0.0.1:9092"}, outside, noLogin},
		{[]string{"listeners=SASL_SSL://127.0.0.1:9092,PLAINTEXT://0.0.0.0:9095"}, outside, noLogin},
		{[]string{"listeners=PLAINTEXT://0.0.0.0:9092", "authorizer.class.name=standard", "super.users=User:ann"}, loopback, noLogin},
		{[]string{"listeners=SSL://0.0.0.0:9092", "ssl.client.auth=required"}, outside, noLogin},
		{[]string{"listeners=SASL_SSL://0.0.0.0:9092", "listener.name.sasl_ssl.ssl.client.auth=required"}, outside, noLogin},
		{[]string{"listeners=SASL_SSL://0.0.0.0:9092", "listener.name.sasl_ssl.ssl.client.auth=requested"}, outside, ""},
		{[]string{"listeners=SASL_SSL://0.0.0.0:9092", "sasl.enabled.mechanisms=PLAIN"}, outside, ""},
		{[]string{"listeners=SASL_SSL://0.0.0.0:9092", "sasl.enabled.mechanisms=PLAIN", jaas}, outside, noLogin},
		{[]string{"listeners=SASL_SSL://0.0.0.0:9092", "listener.name.sasl_ssl.sasl.enabled.mechanisms=SCRAM-SHA-512"}, outside, "password is wrong"},
		{[]string{
			"listeners=SASL_SSL://0.0.0.0:9092", "sasl.enabled.mechanisms=OAUTHBEARER", "sasl.oauthbearer.jwks.endpoint.url=https://issuer.example/keys",
			"sasl.oauthbearer.expected.issuer=issuer", "sasl.oauthbearer.expected.audience=kafka",
		}, outside, "use a token"},
	} {
		s, r := handlerWith(t, test.settings...), requestOver(t, test.way, "/api/v1/session")
		r.SetBasicAuth("ann", "right")
		caller, apiErr := s.Authenticate(r, false)
		_, profileErr := s.authenticateProfiler(r)
		for _, err := range []error{apiErr, profileErr} {
			if test.refusal != "" {
				assert.ErrorContains(t, err, test.refusal, "%v", test)
			} else if assert.NoError(t, err, "%v", test) {
				assert.Equal(t, r.RemoteAddr, caller.Principal.Address)
			}
		}
		_, err := s.authenticateScraper(r)
		assert.NoError(t, err, "the metrics answer all the same: %v", test)
	}
}

func TestAListenerWithoutALoginDoesNotOpenABrokerThatHasLogins(t *testing.T) {
	s := handlerWith(t, "listeners=SASL_SSL://0.0.0.0:9092,PLAINTEXT://0.0.0.0:9095")
	r := requestOver(t, "192.0.2.9 192.0.2.1", "/api/v1/session")
	_, err := s.Authenticate(r, false)
	require.ErrorContains(t, err, "log in with")

	r.SetBasicAuth("ann", "right")
	r.TLS = nil
	r.Header.Set("X-Forwarded-For", "127.0.0.1")
	_, err = s.Authenticate(r, false)
	require.ErrorContains(t, err, "in the clear")
	_, err = s.authenticateScraper(r)
	require.ErrorContains(t, err, "in the clear")
}

func TestARequestOfAnotherSiteIsToldFromOneThroughAProxy(t *testing.T) {
	s := handlerWith(t, "http.hosts=proxy.example")
	const script = scriptHeader + ": console"
	for headers, allowed := range map[string]bool{
		"":                           true,
		"Sec-Fetch-Site: none":       true,
		"Origin: http://broker:9094": true,
		"Sec-Fetch-Site: same-origin; Origin: https://any.example":              true,
		"Origin: http://proxy.example:8080; " + script:                          true,
		"Origin: http://proxy.example:8080":                                     false,
		"Origin: http://other.example; " + script:                               false,
		"Origin: http://broker:8080":                                            false,
		"Origin: null":                                                          false,
		"Sec-Fetch-Site: cross-site":                                            false,
		"Sec-Fetch-Site: same-site; Origin: https://proxy.example:1; " + script: false,
	} {
		r := requestOver(t, "127.0.0.1 127.0.0.1", "/api/v1/session")
		for header := range strings.SplitSeq(headers, "; ") {
			name, value, _ := strings.Cut(header, ": ")
			r.Header.Set(name, value)
		}
		assert.Equal(t, allowed, s.CheckSite(r, "a request") == nil, headers)
		_, err := s.authenticateProfiler(r)
		assert.Equal(t, allowed, err == nil, headers)
	}
}

func TestAPageThatABrowserDoesNotNameCannotSearch(t *testing.T) {
	s := handlerWith(t, "http.hosts=proxy.example")
	const browser = "User-Agent: Mozilla/5.0; Accept-Language: en"
	for headers, allowed := range map[string]bool{
		browser: false,
		"User-Agent: Mozilla/5.0; Accept-Language: ":    false,
		browser + "; Referer: http://other.example/":    false,
		browser + "; Referer: http://broker:8080/":      false,
		browser + "; Referer: http://broker:9094/topic": true,
		browser + "; Referer: http://proxy.example/a":   true,
		browser + "; Sec-Fetch-Site: none":              true,
		browser + "; " + scriptHeader + ": console":     true,
		"User-Agent: Mozilla/5.0 PowerShell/7.4":        true,
		"User-Agent: node; Accept-Language: *":          true,
	} {
		r := requestOver(t, "192.0.2.9 192.0.2.1", "/api/v1/topics/orders/records?search=a")
		for header := range strings.SplitSeq(headers, "; ") {
			name, value, _ := strings.Cut(header, ": ")
			r.Header.Set(name, value)
		}
		assert.Equal(t, allowed, s.CheckSite(r, "a request") == nil, headers)
		if r.URL.RawQuery = ""; headers == browser {
			assert.NoError(t, s.CheckSite(r, "a request"), "a typed address without a query works")
		}
	}
}
