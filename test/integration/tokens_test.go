package integration_test

import (
	"context"
	"encoding/json"
	"net/http"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl/oauth"

	"github.com/ikada-io/ikada/internal/clientauth"
	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/internal/testutil/testissuer"
)

// newTokenCluster starts a secure cluster that also accepts the issuer's tokens.
func newTokenCluster(t *testing.T, n int32, issuer *testissuer.Issuer, settings ...string) *cluster {
	all := []string{"sasl.enabled.mechanisms=PLAIN,OAUTHBEARER"}
	for key, value := range issuer.Settings() {
		all = append(all, key+"="+value)
	}
	return newSecureCluster(t, n, "SASL_PLAINTEXT", append(all, settings...)...)
}

func inGroups(groups ...string) testissuer.Claims { return testissuer.Claims{"groups": groups} }

func (c *rawConn) beginToken(token string) *kmsg.SASLAuthenticateRequest {
	c.t.Helper()
	requireCode(c.t, nil, call[*kmsg.SASLHandshakeResponse](c, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "OAUTHBEARER"}).ErrorCode)
	return &kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: []byte("n,,\x01auth=Bearer " + token + "\x01\x01")}
}

func (c *rawConn) tryToken(token string) *kmsg.SASLAuthenticateResponse {
	c.t.Helper()
	return call[*kmsg.SASLAuthenticateResponse](c, c.beginToken(token))
}

func (c *rawConn) withToken(token string) *rawConn {
	c.t.Helper()
	response := c.tryToken(token)
	requireCode(c.t, nil, response.ErrorCode)
	require.Empty(c.t, string(response.SASLAuthBytes))
	return c
}

// parkFetch sends a fetch that waits for longer than any test.
func (c *rawConn) parkFetch(topic string, offset int64) *rawConn {
	request := fetchRequest(topic, offset)
	request.MaxWaitMillis = int32(time.Hour.Milliseconds())
	c.send(request)
	return c
}

func groupACL(permissionType kmsg.ACLPermissionType, group string, p permission) kmsg.CreateACLsRequestCreation {
	return kmsg.CreateACLsRequestCreation{
		ResourceType: p.kind, ResourceName: p.name, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
		Principal: "Group:" + group, Host: "*", Operation: p.operation, PermissionType: permissionType,
	}
}

func (c *cluster) grantGroup(permissionType kmsg.ACLPermissionType, group string, permissions ...permission) {
	c.t.Helper()
	request := kmsg.NewPtrCreateACLsRequest()
	for _, p := range permissions {
		request.Creations = append(request.Creations, groupACL(permissionType, group, p))
	}
	c.mustRequest(request)
}

func (c *cluster) getWithToken(id int32, path, token string) (status int, body string) {
	c.t.Helper()
	request, err := http.NewRequestWithContext(testContext(c.t), http.MethodGet, "http://"+c.settings[id]["http.listen"]+path, http.NoBody)
	require.NoError(c.t, err)
	request.Header.Set("Authorization", "Bearer "+token)
	return c.do(request)
}

func TestTokens(t *testing.T) {
	t.Parallel()
	issuer := testissuer.New().Serve(t)
	c := newTokenCluster(t, 2, issuer, "super.users=Group:platform")
	orders := c.createTopic("orders", 1).ID
	c.createTopic("salaries", 1)
	c.grantGroup(kmsg.ACLPermissionTypeAllow, "payments",
		onTopic(read, "*"), onTopic(write, "orders"), onGroup(read, "*"), onTopic(kmsg.ACLOperationCreate, "refunds"))
	c.grantGroup(kmsg.ACLPermissionTypeDeny, "contractors", onTopic(kmsg.ACLOperationAll, "salaries"))
	employee, contractor := issuer.Token("alice", inGroups("payments")), issuer.Token("alice", inGroups("payments", "contractors"))

	t.Run("franz-go logs in by client credentials", func(t *testing.T) {
		login, err := clientauth.TokenMechanism(config.TokenEndpoint{URL: issuer.URL + "/token", Scope: "payments"}, "shop", testissuer.SecretOf("shop"))
		require.NoError(t, err)
		client := c.clientWith(kgo.SASL(login), kgo.DefaultProduceTopic("orders"), kgo.ConsumeTopics("orders"), kgo.ConsumerGroup("shop"))
		defer client.Close()
		require.NoError(t, client.ProduceSync(testContext(t), kgo.StringRecord("hello")).FirstErr())
		require.Len(t, client.PollRecords(testContext(t), 1).Records(), 1)
		require.Equal(t, 1, issuer.Granted("shop"), "its connections share a token")
	})

	t.Run("groups allow and deny, and a new token brings its own", func(t *testing.T) {
		conn := c.dial(1).withToken(employee)
		requireCode(t, nil, conn.topic("salaries").ErrorCode)
		requireCode(t, kerr.TopicAuthorizationFailed, conn.withToken(contractor).topic("salaries").ErrorCode)
		requireCode(t, nil, conn.topic("orders").ErrorCode)
		requireCode(t, kerr.TopicAuthorizationFailed, conn.withToken(issuer.Token("alice", nil)).topic("orders").ErrorCode)
		requireCode(t, kerr.TopicAuthorizationFailed, c.dial(1).withToken(issuer.Token("payments", nil)).topic("orders").ErrorCode)
		requireCode(t, nil, conn.withToken(issuer.Token("alice", inGroups("platform", "contractors"))).topic("salaries").ErrorCode)
	})

	t.Run("groups count in what goes to the controller", func(t *testing.T) {
		request := kmsg.NewPtrCreateTopicsRequest()
		request.Version, request.TimeoutMillis = 4, int32(testTimeout.Milliseconds())
		request.Topics = []kmsg.CreateTopicsRequestTopic{{Topic: "refunds", NumPartitions: 1, ReplicationFactor: 1}}
		for _, id := range c.running() {
			request.ValidateOnly = true
			requireCode(t, nil, call[*kmsg.CreateTopicsResponse](c.dial(id).withToken(employee), request).Topics[0].ErrorCode)
			outsider := c.dial(id).withToken(issuer.Token("alice", nil))
			requireCode(t, kerr.TopicAuthorizationFailed, call[*kmsg.CreateTopicsResponse](outsider, request).Topics[0].ErrorCode)
		}
	})

	t.Run("groups limit a regular expression", func(t *testing.T) {
		found := c.mustRequest(&kmsg.FindCoordinatorRequest{CoordinatorKeys: []string{"readers"}}).(*kmsg.FindCoordinatorResponse)
		conn, request := c.dial(found.Coordinators[0].NodeID).withToken(contractor), kmsg.NewPtrConsumerGroupHeartbeatRequest()
		request.Version, request.Group, request.MemberID, request.RebalanceTimeoutMillis = 1, "readers", "member", 60_000
		request.SubscribedTopicRegex, request.Topics = new("orders|salaries"), []kmsg.ConsumerGroupHeartbeatRequestTopic{}
		awaitTopics := func(count int) (topics []kmsg.ConsumerGroupHeartbeatResponseAssignmentTopic) {
			eventually.True(t, "the member has its topics", func() bool {
				if response := call[*kmsg.ConsumerGroupHeartbeatResponse](conn, request); response.ErrorCode == 0 {
					request.MemberEpoch, topics = response.MemberEpoch, response.Assignment.Topics
				}
				return len(topics) >= count
			})
			return topics
		}
		topics := awaitTopics(1)
		require.True(t, len(topics) == 1 && topics[0].TopicID == orders)
		conn.withToken(employee)
		awaitTopics(2)
	})

	t.Run("the HTTP port takes them", func(t *testing.T) {
		for _, id := range c.running() {
			status, page := c.getWithToken(id, "/api/v1/topics", contractor)
			require.Equal(t, http.StatusOK, status, page)
			require.Contains(t, page, "orders")
			require.NotContains(t, page, "salaries")
			_, page = c.getWithToken(id, "/api/v1/session", contractor)
			require.Contains(t, page, `"user":"alice"`)
			_, page = c.getWithToken(id, "/api/v1/topics/orders/records?partitions=0", contractor)
			require.Contains(t, page, "hello", "whichever broker leads")
		}
		for token, want := range map[string]int{
			issuer.Token("prometheus", inGroups("platform")): http.StatusOK, employee: http.StatusForbidden, "": http.StatusUnauthorized,
			issuer.Token("admin", testissuer.Claims{"aud": "billing"}): http.StatusUnauthorized,
		} {
			status, body := c.getWithToken(1, "/metrics", token)
			require.Equal(t, want, status, body)
		}
		require.Contains(t, c.mustGet(1, "/metrics", "admin", passwordOf("admin")), `ikada_oauth_keys_current{listener="PLAINTEXT"} 1`)
	})

	t.Run("a failure is a challenge, and then an error", func(t *testing.T) {
		expired := issuer.Token("bob", testissuer.Claims{"exp": 1})
		conn := c.dial(1)
		challenge := conn.tryToken(expired)
		requireCode(t, nil, challenge.ErrorCode)
		var described struct{ Status string }
		require.NoError(t, json.Unmarshal(challenge.SASLAuthBytes, &described))
		require.Equal(t, "invalid_token", described.Status)
		c.awaitLog(`refusing a login .*the token expired at.*user:User:bob`)
		retry := &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("n,,\x01auth=Bearer " + employee + "\x01\x01")}
		requireCode(t, kerr.SaslAuthenticationFailed, call[*kmsg.SASLAuthenticateResponse](conn, retry).ErrorCode)
		conn.requireClosed()

		for _, token := range []string{expired, issuer.Token("admin", nil)} {
			conn = c.dial(1).withToken(employee)
			require.NotEmpty(t, conn.tryToken(token).SASLAuthBytes)
			conn.send(metadataRequest(1))
			conn.requireClosed()
		}
		unsigned := oauth.Auth{Token: "eyJhbGciOiJub25lIn0.eyJzdWIiOiJhZG1pbiIsImV4cCI6NGU5fQ."}
		require.ErrorContains(t, c.clientWith(kgo.SASL(unsigned.AsMechanism())).Ping(testContext(t)), `algorithm is "none"`)
		require.NotContains(t, c.logged(), "eyJ")
	})
}

func TestASessionEndsWithItsToken(t *testing.T) {
	t.Parallel()
	issuer := testissuer.New().Serve(t)
	c := newTokenCluster(t, 1, issuer, "connections.max.reauth.ms=7200000", "sasl.oauthbearer.clock.skew.seconds=0")
	c.createTopic("orders", 1)
	lifetime := c.dial(1).tryToken(issuer.Token("admin", nil)).SessionLifetimeMillis
	require.True(t, lifetime > 0 && lifetime <= time.Hour.Milliseconds(), lifetime)
	require.EqualValues(t, 7200000, c.dial(1).tryToken(issuer.Token("admin", testissuer.Claims{"exp": 4e9})).SessionLifetimeMillis)

	brief := func() string { return issuer.Token("admin", testissuer.Claims{"exp": time.Now().Unix() + 5}) }
	renewing := c.dial(1).withToken(brief()).withToken(issuer.Token("admin", nil))
	client := c.clientWith(kgo.SASL(oauth.Oauth(func(context.Context) (oauth.Auth, error) { return oauth.Auth{Token: brief()}, nil })))
	require.NoError(t, client.Ping(testContext(t)))
	idle, parked := c.dial(1).withToken(brief()), c.dial(1).withToken(brief()).parkFetch("orders", 0)
	idle.requireClosed()
	parked.requireClosed()
	require.Zero(t, renewing.mustProduce("orders", 0, batchOf("renewed")))
	_, err := kadm.NewClient(client).ListTopics(testContext(t))
	require.NoError(t, err)
}

func TestSigningKeysComeAndGo(t *testing.T) {
	t.Parallel()
	issuer := testissuer.New().Serve(t)
	issuer.SetDown(true)
	c := newTokenCluster(t, 1, issuer, "sasl.oauthbearer.jwks.endpoint.refresh.ms=100", "sasl.oauthbearer.jwks.endpoint.retry.backoff.max.ms=100")
	c.awaitLog("cannot read the keys that sign tokens.*status 503")
	first, conn := issuer.Token("admin", nil), c.dial(1)
	conn.send(conn.beginToken(first))
	conn.requireClosed() // A client retries after that, which it would not after an error.
	status, _ := c.getWithToken(1, "/metrics", first)
	require.Equal(t, http.StatusServiceUnavailable, status)

	issuer.SetDown(false)
	c.awaitLog("read the keys that sign tokens map")
	old := c.dial(1).withToken(first)
	issuer.Rotate()
	current := c.dial(1).withToken(issuer.Token("admin", nil))
	require.True(t, old.answers(metadataRequest(1)))
	issuer.WithdrawOldKeys()
	old.requireClosed()
	c.awaitLog("no longer in the key set")
	require.True(t, current.answers(metadataRequest(1)))
}

func TestGroupACLsNeedTheirLevel(t *testing.T) {
	t.Parallel()
	c := openSample(t, 2)
	request := &kmsg.CreateACLsRequest{Version: 1, Creations: []kmsg.CreateACLsRequestCreation{groupACL(kmsg.ACLPermissionTypeDeny, "staff", onTopic(read, "t"))}}
	response, err := request.RequestWith(testContext(t), c.client())
	require.NoError(t, err)
	refused := response.Results[0]
	requireCode(t, kerr.UnsupportedVersion, refused.ErrorCode)
	require.Contains(t, *refused.ErrorMessage, "ikada cluster upgrade finalize")
}
