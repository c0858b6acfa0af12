package integration_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/audit"
	"github.com/ikada-io/ikada/internal/internaltopic"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/internal/testutil/testissuer"
)

type apiSession struct {
	User          *string
	Expires       *time.Time
	Rights, Parts []string
}

// with returns a client that adds a header to each request.
func (a apiClient) with(header, value string) apiClient {
	return apiClient{a.c, a.id, func(r *http.Request) {
		a.prepare(r)
		r.Header.Add(header, value)
	}}
}

// cookies are those of one session.
type cookies []*http.Cookie

// logIn begins a session. It takes the JSON of the credentials.
func (a apiClient) logIn(credentials string) cookies {
	a.c.t.Helper()
	return (&http.Response{Header: a.must("POST /session", credentials).Header}).Cookies()
}

func credentialsOf(user string) string {
	return fmt.Sprintf(`{"user": %q, "password": %q}`, user, passwordOf(user))
}

// apiIn returns a client that goes on sending the cookies, whatever the broker says, as someone who has copied them would.
func (c *cluster) apiIn(session cookies, id int32) apiClient {
	return apiClient{c, id, func(r *http.Request) {
		for _, cookie := range session {
			r.AddCookie(cookie)
		}
	}}
}

// requireEnded waits until every running broker refuses a session, for the reason given.
func (c *cluster) requireEnded(session cookies, reason string) {
	c.t.Helper()
	for _, id := range c.running() {
		api := c.apiIn(session, id)
		eventually.True(c.t, "the session has ended", func() bool { return api.call("GET /session", "").Status == http.StatusUnauthorized })
		require.Contains(c.t, api.refused(http.StatusUnauthorized, "GET /session", ""), reason)
	}
}

func TestSessions(t *testing.T) {
	t.Parallel()
	c := newSecureCluster(t, 3, "SASL_SSL", "http.tls=true")
	c.addUsers("alice", "bob", "carol")
	for _, id := range c.running() {
		eventually.True(t, "the users are known", func() bool {
			return c.api(id, "carol", passwordOf("carol")).call("GET /session", "").Status == http.StatusOK
		})
	}
	kept := c.api(1).logIn(credentialsOf("admin"))

	t.Run("the cookie is closed to scripts and other sites, and holds on every broker", func(t *testing.T) {
		require.Len(t, kept, 1)
		assert.True(t, kept[0].HttpOnly && kept[0].Secure && kept[0].SameSite == http.SameSiteStrictMode, kept[0].Raw)
		assert.InDelta(t, 8*60*60, kept[0].MaxAge, 600)
		for _, id := range c.running() {
			session := decoded[apiSession](c.apiIn(kept, id), "GET /session", "")
			assert.Equal(t, "admin", *session.User)
			assert.WithinDuration(t, time.Now().Add(8*time.Hour), *session.Expires, 10*time.Minute)
		}
		for _, value := range []string{"x", kept[0].Value[1:], kept[0].Value[:40], kept[0].Value + "AAAA"} {
			c.requireEnded(cookies{{Name: kept[0].Name, Value: value}}, "does not know it")
		}
	})

	t.Run("a failed login sets no cookie, and is audited", func(t *testing.T) {
		for _, user := range []string{"alice", "nobody"} {
			response := c.api(2).call("POST /session", fmt.Sprintf(`{"user": %q, "password": "a guess"}`, user))
			assert.Equal(t, http.StatusUnauthorized, response.Status)
			assert.Contains(t, string(response.Body), `"detail":"the user name or password is wrong"`)
			assert.Empty(t, response.Header.Values("Set-Cookie"))
		}
		c.awaitLog(`refusing a login.*listener:http.*User:alice`)
		assert.NotContains(t, c.logged(), "a guess")
		for _, body := range []string{`{}`, `{"user": "alice"}`, `{"password": "x"}`, `{"token": " "}`, `{"user": "a", "password": "b", "token": "c"}`} {
			assert.Contains(t, c.api(2).refused(http.StatusBadRequest, "POST /session", body), "either a user and a password, or a token")
		}
		assert.Contains(t, c.api(2).refused(http.StatusUnauthorized, "POST /session", `{"token": "x"}`), "OAUTHBEARER")
	})

	t.Run("only a program is asked for basic authentication", func(t *testing.T) {
		assert.Contains(t, c.api(1).call("GET /session", "").Header.Get("WWW-Authenticate"), "Basic")
		for _, header := range []string{"X-Requested-With", "Sec-Fetch-Mode", "Referer"} {
			browser := c.api(1).with(header, "x")
			for _, response := range []apiResponse{browser.call("GET /session", ""), browser.call("POST /session", `{"user": "a", "password": "b"}`)} {
				assert.Equal(t, []string{`Form realm="Ikada"`}, response.Header.Values("WWW-Authenticate"))
			}
		}
	})

	t.Run("a change is audited under the session's user and address", func(t *testing.T) {
		c.apiIn(kept, 2).must("POST /topics", `{"name": "by-session"}`)
		var events []audit.Event
		eventually.True(t, "it is in the trail", func() bool {
			events = slices.DeleteFunc(c.adminClient().trail(audit.Filter{}, audit.Changes), func(e audit.Event) bool { return e.Name != "by-session" })
			return len(events) > 0
		})
		assert.Regexp(t, `^User:admin 127\.0\.0\.1:\d+ http$`, events[0].User+" "+events[0].Address+" "+events[0].Listener)
	})

	t.Run("a logout ends that session everywhere, and no other", func(t *testing.T) {
		ended := c.api(1).logIn(credentialsOf("admin"))
		response := c.apiIn(ended, 2).must("DELETE /session", "")
		assert.Contains(t, response.Header.Get("Set-Cookie"), "Max-Age=0")
		c.requireEnded(ended, "it was logged out")
		c.apiIn(kept, 3).must("GET /session", "")
		c.apiIn(ended, 3).with("Authorization", "Basic YWRtaW46cGFzc3dvcmQgb2YgYWRtaW4=").must("GET /session", "")
	})

	t.Run("a session ends with its user or its password", func(*testing.T) {
		alice, bob, carol := c.api(1).logIn(credentialsOf("alice")), c.api(1).logIn(credentialsOf("bob")), c.api(1).logIn(credentialsOf("carol"))
		c.deleteUser("alice")
		c.requireEnded(alice, "its user has been deleted")
		c.addUsers("alice", "bob")
		c.requireEnded(bob, "its password has been changed")
		c.requireEnded(alice, "its password has been changed")
		_, err := c.adminClient().rotate("carol", "another", time.Hour)
		require.NoError(t, err)
		c.apiIn(carol, 1).must("GET /session", "")
	})

	t.Run("logins and logouts need no controller, and outlast a restart", func(t *testing.T) {
		ended := c.api(2).logIn(credentialsOf("admin"))
		c.kill(2)
		c.kill(3)
		eventually.True(t, "there is no controller", func() bool {
			return c.api(1, "admin", passwordOf("admin")).must("GET /session", "").Header.Get("Ikada-Stale") != ""
		})
		late := c.api(1).logIn(credentialsOf("admin"))
		assert.Regexp(t, "broker 2 does not answer.*broker 3 does not answer", string(c.apiIn(ended, 1).must("DELETE /session", "").Body))
		c.stop(1)
		c.startAll()
		for _, id := range []int32{3, 2, 1} {
			assert.Contains(t, c.apiIn(ended, id).refused(http.StatusUnauthorized, "GET /session", ""), "it was logged out")
			c.apiIn(kept, id).must("GET /session", "")
			c.apiIn(late, id).must("GET /session", "")
		}
	})
}

func TestBrokersWithoutASecretKeepTheirOwnSessions(t *testing.T) {
	t.Parallel()
	alone := func() *cluster {
		return newSecureCluster(t, 1, "SASL_PLAINTEXT", "cluster.secret.file=", "cluster.id=MkU3OEVBNTcwNTJENDM2Qk")
	}
	c, other := alone(), alone()
	kept, ended := c.api(1).logIn(credentialsOf("admin")), c.api(1).logIn(credentialsOf("admin"))
	require.False(t, kept[0].Secure)
	require.True(t, c.api(1).with("X-Forwarded-Proto", "https").logIn(credentialsOf("admin"))[0].Secure)
	c.apiIn(ended, 1).must("DELETE /session", "")

	foreign := other.api(1).logIn(credentialsOf("admin"))
	require.NotEqual(t, kept[0].Name, foreign[0].Name)
	other.requireEnded(kept, "log in with")
	other.requireEnded(cookies{{Name: foreign[0].Name, Value: kept[0].Value}}, "does not know it")

	c.kill(1)
	c.start(1)
	c.apiIn(append(foreign, kept...), 1).must("GET /session", "")
	c.requireEnded(ended, "it was logged out")
}

func TestASessionWithATokenLastsAsLongAsThat(t *testing.T) {
	t.Parallel()
	issuer := testissuer.New().Serve(t)
	c := newTokenCluster(t, 2, issuer, "super.users=Group:platform", "sasl.oauthbearer.jwks.endpoint.refresh.ms=100", "sasl.oauthbearer.clock.skew.seconds=0")
	withToken := func(claims testissuer.Claims) string {
		return fmt.Sprintf(`{"token": "%s\n"}`, issuer.Token("alice", claims))
	}
	assert.Equal(t, []string{`Form realm="Ikada"`, `Bearer realm="Ikada"`},
		c.api(1).with("X-Requested-With", "x").call("GET /session", "").Header.Values("WWW-Authenticate"))
	assert.Contains(t, c.api(1).refused(http.StatusUnauthorized, "POST /session", withToken(testissuer.Claims{"aud": "billing"})), "audience")
	assert.Contains(t, c.api(1).refused(http.StatusBadRequest, "POST /session", withToken(inGroups(strings.Repeat("g", 8000)))), "up to 8192 bytes")

	long := c.api(1).logIn(withToken(inGroups("platform", strings.Repeat("a", 2700), strings.Repeat("b", 2700))))
	require.Len(t, long, 3)
	for _, cookie := range long {
		assert.Less(t, len(cookie.Raw), 4096)
	}
	session := decoded[apiSession](c.apiIn(long, 2), "GET /session", "")
	assert.Contains(t, session.Rights, "alter", "the token's groups count")
	assert.Less(t, time.Until(*session.Expires), 7*time.Hour)

	var brief apiResponse
	eventually.True(t, "a short token is used in time", func() bool {
		brief = c.api(1).call("POST /session", withToken(testissuer.Claims{"exp": time.Now().Add(2 * time.Second).Unix()}))
		return brief.Status == http.StatusCreated
	})
	c.requireEnded((&http.Response{Header: brief.Header}).Cookies(), "expired")

	issuer.Rotate()
	issuer.WithdrawOldKeys()
	c.requireEnded(long, "key")
}

// firstRequests has what each part of the console cannot do without.
var firstRequests = map[string]string{
	"overview": "GET /cluster", "partitions": "GET /partitions", "moves": "GET /reassignments",
	"topics": "GET /topics", "groups": "GET /groups", "links": "GET /links", "backup": "GET /backup", "metadata": "GET /metadata",
	"users": "GET /users", "acls": "GET /acls", "quotas": "GET /quotas", "audit": "GET /audit",
}

func TestASessionSaysWhatItsUserMaySee(t *testing.T) {
	t.Parallel()
	c := newSecureCluster(t, 1, "SASL_PLAINTEXT")
	c.addUsers("nobody", "reader", "member", "watcher", "auditor", "faraway")
	c.allow("reader", onTopic(kmsg.ACLOperationRead, "orders"))
	c.allow("member", onGroup(kmsg.ACLOperationRead, "shop"))
	c.allow("watcher", onCluster(kmsg.ACLOperationDescribe))
	c.allow("auditor", onTopic(kmsg.ACLOperationRead, internaltopic.Audit), onCluster(kmsg.ACLOperationAlterConfigs))
	elsewhere := groupACL(kmsg.ACLPermissionTypeAllow, "", onCluster(kmsg.ACLOperationAll))
	elsewhere.Principal, elsewhere.Host = "User:faraway", "192.0.2.9"
	c.mustRequest(&kmsg.CreateACLsRequest{Creations: []kmsg.CreateACLsRequestCreation{elsewhere}})

	for user, want := range map[string]string{
		"admin":   "[describe alter describe-configs alter-configs create] [overview topics groups partitions moves links backup metadata users acls quotas audit]",
		"watcher": "[describe] [overview groups moves links backup users acls]",
		"auditor": "[describe-configs alter-configs] [topics partitions metadata quotas audit]",
		"reader":  "[] [topics partitions]", "member": "[] [groups]", "nobody": "[] []", "faraway": "[] []",
	} {
		session := decoded[apiSession](c.api(1, user, passwordOf(user)).with("X-Forwarded-For", "192.0.2.9"), "GET /session", "")
		assert.Equal(t, want, fmt.Sprint(session.Rights, session.Parts), user)
		assert.Nil(t, session.Expires)
		for _, part := range session.Parts {
			if request, listed := firstRequests[part]; listed {
				c.api(1, user, passwordOf(user)).must(request, "")
			}
		}
	}
	assert.NotContains(t, c.logged(), "denied")
}

// describedRoute is what the description says about who may use a route.
type describedRoute struct {
	Changes bool `json:"x-changes"`
}

// everyRoute returns the routes of the description by a request such as "GET /topics/{topic}".
func (c *cluster) everyRoute() map[string]describedRoute {
	var description struct {
		Paths map[string]map[string]describedRoute
	}
	require.NoError(c.t, json.Unmarshal([]byte(c.mustGet(1, "/api/v1/openapi.json")), &description))
	routes := map[string]describedRoute{}
	for path, methods := range description.Paths {
		for method, route := range methods {
			routes[strings.ToUpper(method)+" "+path] = route
		}
	}
	require.Contains(c.t, routes, "GET /session")
	return routes
}

var pathParameter = regexp.MustCompile(`\{\w+\}`)

func TestEveryRouteIsGuarded(t *testing.T) {
	t.Parallel()
	open, secured := newCluster(t, 1), newSecureCluster(t, 1, "SASL_PLAINTEXT", "http.read.only=true")
	administrator := secured.apiIn(secured.api(1).logIn(credentialsOf("admin")), 1)
	assert.Contains(t, open.api(1).refused(http.StatusConflict, "POST /session", credentialsOf("admin")), "no logins")
	var changes []string
	for pattern, route := range secured.everyRoute() {
		request := pathParameter.ReplaceAllString(pattern, "1")
		for _, api := range []apiClient{open.api(1), administrator} {
			for header, value := range map[string]string{"Sec-Fetch-Site": "same-site", "Origin": "http://other.example"} {
				assert.Contains(t, api.with(header, value).refused(http.StatusForbidden, request, ""), "another site")
			}
		}
		if pattern == "POST /session" || pattern == "DELETE /session" {
			continue
		}
		secured.api(1).refused(http.StatusUnauthorized, request, "")
		rebound := apiClient{open, 1, func(r *http.Request) { r.Host = "other.example" }}
		rebound.refused(http.StatusMisdirectedRequest, request, "")
		if method, path, _ := strings.Cut(pattern, " "); route.Changes {
			assert.Contains(t, administrator.refused(http.StatusForbidden, request, ""), "http.read.only=true")
			changes = append(changes, method+" /api/v1"+path)
		} else {
			assert.Contains(t, []string{http.MethodGet, http.MethodPost}, method, "only a POST can be a preview: %s", pattern)
		}
	}

	eventually.True(t, "each refused change is in the audit trail", func() bool {
		refused := map[string]bool{}
		for _, e := range secured.adminClient().trail(audit.Filter{}, audit.Refusals) {
			if e.User == "User:admin" && e.Listener == "http" && e.Outcome == audit.Denied && strings.HasPrefix(e.Address, "127.0.0.1:") {
				refused[e.Action] = true
			}
		}
		return len(refused) == len(changes)
	})
	secured.awaitLog(`denied.*POST /api/v1/session.*another site`)
}
