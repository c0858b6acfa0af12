package config

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const tokenLines = `listeners=SASL_PLAINTEXT://:1
sasl.enabled.mechanisms=OAUTHBEARER
sasl.oauthbearer.jwks.endpoint.url=https://idp.example/keys
sasl.oauthbearer.expected.issuer=https://idp.example
sasl.oauthbearer.expected.audience=kafka, other
`

func TestKafkasTokenSettingsCarryOver(t *testing.T) {
	s := mustLoad(t, Sources{File: write(t, `listeners=INSIDE://:1,SASL_SSL://:2,OUTSIDE://:3
listener.security.protocol.map=INSIDE:SASL_PLAINTEXT,OUTSIDE:SASL_SSL
ssl.keystore.location=keys
sasl.enabled.mechanisms=OAUTHBEARER
sasl.mechanism.inter.broker.protocol=OAUTHBEARER
sasl.oauthbearer.jwks.endpoint.url=https://idp.example/keys
sasl.oauthbearer.token.endpoint.url=https://idp.example/token
sasl.oauthbearer.client.credentials.client.secret=hunter2
sasl.oauthbearer.expected.issuer=https://idp.example
sasl.oauthbearer.expected.audience=kafka
sasl.oauthbearer.scope.claim.name=scp
sasl.oauthbearer.jwt.validator.class=org.apache.kafka.common.security.oauthbearer.BrokerJwtValidator
sasl.login.refresh.window.factor=0.7
listener.name.inside.sasl.enabled.mechanisms=SCRAM-SHA-512
listener.name.outside.sasl.oauthbearer.expected.audience=partners
listener.name.outside.oauthbearer.sasl.oauthbearer.jwks.endpoint.url=file:///etc/keys.json
listener.name.outside.oauthbearer.connections.max.reauth.ms=60000
listener.name.outside.oauthbearer.sasl.server.callback.handler.class=org.apache.kafka.common.security.oauthbearer.secured.OAuthBearerValidatorCallbackHandler
listener.name.outside.oauthbearer.sasl.login.callback.handler.class=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginCallbackHandler
listener.name.outside.oauthbearer.sasl.jaas.config=org.apache.kafka.common.security.oauthbearer.OAuthBearerLoginModule required \
  clientId="broker" clientSecret="hunter2" unsecuredLoginStringClaim_sub="unused";
`), Environment: []string{
		"KAFKA_LISTENER_NAME_SASL_SSL_OAUTHBEARER_SASL_SERVER_CALLBACK_HANDLER_CLASS=" + kafkaTokenPackage + "OAuthBearerValidatorCallbackHandler",
		"KAFKA_LISTENER_NAME_SASL_SSL_OAUTHBEARER_SASL_JAAS_CONFIG=" + kafkaTokenPackage +
			`OAuthBearerLoginModule required ssl.truststore.location="idp.p12" ssl.truststore.password="hunter2";`,
		"KAFKA_LISTENER_NAME_SASL_SSL_OAUTHBEARER_SASL_OAUTHBEARER_SUB_CLAIM_NAME=client_id",
	}})
	assert.Nil(t, s.Protection("INSIDE").Tokens)
	first, outside := s.Protection("SASL_SSL").Tokens, s.Protection("OUTSIDE").Tokens
	assert.Equal(t, "https://idp.example/keys", first.KeySet.String())
	assert.Equal(t, []string{"idp.p12", "hunter2", "client_id", "kafka"},
		append(append(first.Stores.Trust.Files, first.Stores.Trust.Password, first.SubjectClaim), first.Audiences...))
	assert.Equal(t, &Tokens{
		KeySet: outside.KeySet, Stores: outside.Stores, Refresh: time.Hour, Backoff: 100 * time.Millisecond, MaxBackoff: 10 * time.Second,
		Issuer: "https://idp.example", Audiences: []string{"partners"}, SubjectClaim: "sub", GroupsClaim: "groups", ClockSkew: 30 * time.Second,
		LoginLifetime: time.Minute,
	}, outside)
	assert.Equal(t, "/etc/keys.json", outside.KeySet.Path)
	assert.False(t, outside.Stores.Trust.Given())
	assert.Same(t, first, s.Protection(HTTPListener).Tokens)
	assert.NotRegexp(t, "unknown|hunter2|sasl.ssl.oauthbearer.sasl.jaas", noticeText(s))
}

func TestUnsafeTokenSettingsAreRefused(t *testing.T) {
	const own = "listener.name.sasl_plaintext.oauthbearer."
	for override, want := range map[[2]string]string{
		{tokenKeyPrefix + "jwks.endpoint.url", ""}:                 "never accepts unsigned tokens",
		{tokenKeyPrefix + "jwks.endpoint.url", "idp.example/keys"}: "a URL that begins with",
		{tokenKeyPrefix + "jwks.endpoint.url", "file://etc/keys"}:  "a URL that begins with",
		{tokenKeyPrefix + "expected.issuer", ""}:                   "set sasl.oauthbearer.allow.unverified.issuer=true",
		{tokenKeyPrefix + "expected.audience", " , "}:              "set sasl.oauthbearer.allow.unverified.audience=true",
		{tokenKeyPrefix + "expected.audiance", "x"}:                "a slip for sasl.oauthbearer.expected.audience",
		{own + "sasl.jaas.config", "nonsense"}:                     "invalid setting " + own + "sasl.jaas.config",
		{own + "ssl.client.auth", "required"}:                      "is for a listener that is not in",

		{"listener.name.other.oauthbearer." + tokenKeyPrefix + "expected.issuer", "x"}:                                                       "is for a listener that is not in",
		{tokenKeyPrefix + "jwt.validator.class", kafkaTokenPackage + "ClientJwtValidator"}:                                                   "runs no Java classes",
		{own + "sasl.server.callback.handler.class", kafkaTokenPackage + "internals.unsecured.OAuthBearerUnsecuredValidatorCallbackHandler"}: "never accepts unsigned",
	} {
		_, err := Load(Sources{File: write(t, tokenLines), Overrides: map[string]string{override[0]: override[1]}})
		assert.ErrorContains(t, err, want, override)
	}
	s := mustLoad(t, Sources{File: write(t, tokenLines), Overrides: map[string]string{
		tokenKeyPrefix + "expected.issuer": "", tokenKeyPrefix + "allow.unverified.issuer": "true", tokenKeyPrefix + "jwks.endpoint.url": "http://idp.example/keys",
	}})
	assert.Regexp(t, "(?s)can log in to listener SASL_PLAINTEXT as anyone.*sends tokens in the clear", noticeText(s))
}

func TestTheHTTPPortTakesTokensOnlyIfTheMechanismIsOn(t *testing.T) {
	load := func(key, value string) *Settings {
		return mustLoad(t, Sources{File: write(t, tokenLines), Overrides: map[string]string{key: value}})
	}
	assert.NotNil(t, load("listener.name.sasl_plaintext.sasl.enabled.mechanisms", "PLAIN").Protection(HTTPListener).Tokens)
	s := load("sasl.enabled.mechanisms", "PLAIN")
	assert.Nil(t, s.Protection(HTTPListener).Tokens)
	assert.Contains(t, noticeText(s), "the sasl.oauthbearer.* settings have no effect")
}

func TestClientFilesWithTokens(t *testing.T) {
	const common = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=OAUTHBEARER\nsasl.oauthbearer.token.endpoint.url=https://idp.example/token\n"
	const module = "sasl.jaas.config=" + kafkaTokenPackage + "OAuthBearerLoginModule required ssl.truststore.location='ca.pem'"
	for _, text := range []string{
		module + ` clientId="app" clientSecret="s e" scope="a b";`,
		module + ";\nsasl.oauthbearer.client.credentials.client.id=app\nsasl.oauthbearer.client.credentials.client.secret=s e\nsasl.oauthbearer.scope=a b",
		"sasl.oauthbearer.method=oidc\nsasl.oauthbearer.client.id=app\nsasl.oauthbearer.client.secret=s e\nsasl.oauthbearer.scope=a b\nhttps.ca.location=ca.pem",
	} {
		c, err := LoadClient(write(t, common+text))
		require.NoError(t, err)
		assert.Equal(t, []string{OAuthBearer, "app", "s e", "https://idp.example/token", "a b", "ca.pem"},
			append([]string{c.Mechanism, c.User, c.Password, c.Tokens.URL, c.Tokens.Scope}, c.Tokens.Stores.Trust.Files...))
	}
}
