//go:build compat

package console_test

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/ikada-io/ikada/internal/testutil/testissuer"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// balance serves the brokers' HTTP ports in turn under /kafka/, with their own Host header, and returns its address.
func balance(t *testing.T, addresses ...string) string {
	var turn atomic.Int64
	proxy := &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.SetURL(&url.URL{Scheme: "http", Host: addresses[int(turn.Add(1))%len(addresses)]})
		},
		ModifyResponse: func(response *http.Response) error {
			assert.NotContains(t, strings.Join(response.Header.Values("WWW-Authenticate"), " "), "Basic", "the browser would open its own box")
			return nil
		},
	}
	server := httptest.NewServer(http.StripPrefix("/kafka", proxy))
	t.Cleanup(server.Close)
	return server.Listener.Addr().String() + "/kafka"
}

func (b *browser) logInAs(user, password string) {
	b.t.Helper()
	b.fill("user", user)
	b.fill("password", password)
	b.click("Log in")
}

func (b *browser) address() string { return evaluate[string](b, `() => location.href`) }

func TestLoggingInAndOutBehindALoadBalancer(t *testing.T) {
	parallel(t)
	issuer := testissuer.New().Serve(t)
	settings := issuer.Settings()
	settings["listener.security.protocol.map"], settings["sasl.enabled.mechanisms"] = "PLAINTEXT:SASL_SSL", "PLAIN,OAUTHBEARER"
	settings["authorizer.class.name"], settings["cluster.admin.user"], settings["cluster.admin.password"] = "standard", "admin", "admin-secret"
	cluster := harness.Run(t, harness.Options{TLS: true, Settings: settings})
	client, err := kgo.NewClient(kgo.SeedBrokers(cluster.Addrs()...), kgo.DialTLSConfig(cluster.ClientTLS),
		kgo.SASL(plain.Auth{User: "admin", Pass: "admin-secret"}.AsMechanism()))
	require.NoError(t, err)
	t.Cleanup(client.Close)
	admin := kadm.NewClient(client)
	setPassword := func(password string) {
		results, err := admin.AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{{User: markup, Mechanism: kadm.ScramSha256, Iterations: 4096, Password: password}})
		require.NoError(t, err)
		require.NoError(t, results.Error())
	}
	setPassword("first")
	_, err = admin.CreateACLs(t.Context(), kadm.NewACLs().Allow("User:"+markup).Topics("orders").ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpRead))
	require.NoError(t, err)
	b := newBrowser(t, balance(t, cluster.Broker(1).HTTPAddr, cluster.Broker(2).HTTPAddr, cluster.Broker(3).HTTPAddr))

	b.open("topics?filter=ord")
	b.await(`^Log in Password Token User`)
	b.logInAs("admin", "wrong")
	b.await(`The user name or password is wrong\.`)
	b.look("login")
	b.logInAs("admin", "admin-secret")
	b.await(`Overview .* Audit admin on broker \d Log out`)
	require.Equal(t, b.site+"topics?filter=ord", b.address())
	require.Empty(t, evaluate[string](b, `() => document.cookie`))

	for _, next := range []string{"//other.example/", "https://other.example/", `/\other.example`, "../", "javascript:alert(1)", "login"} {
		b.open("login?next=" + url.QueryEscape(next))
		b.await(`Log out Overview`)
		require.Equal(t, b.site, b.address(), next)
	}
	b.click("Log out")
	b.await(`You are logged out\.`)

	b.open("")
	b.logInAs(markup, "first")
	require.NotRegexp(t, `Overview|Users|Groups|permission`, b.await(`Topics .*planted.* Log out Topics`))
	b.look("login-restricted")
	setPassword("second")
	b.await(`Your session has ended: its password has been changed\.`)

	b.click("Token")
	b.fill("token", issuer.Token("stranger", nil))
	b.look("login-token")
	b.click("Log in")
	b.await(`stranger on broker \d Log out`)
	b.open("")
	b.await(`You have no permission for any part of this cluster`)
	b.look("login-no-rights")
}
