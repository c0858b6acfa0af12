//go:build compat

package security_test

import (
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/testutil/testissuer"
	"github.com/ikada-io/ikada/test/compat/drivers"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// Tokens last so briefly that a client which sends tokenRecords, ten a second, outlasts one.
const (
	tokenLifetime = 15 * time.Second
	tokenRecords  = "200"
)

func TestClientsLogInWithTokens(t *testing.T) {
	const oauthbearer, own = "org.apache.kafka.common.security.oauthbearer.", "listener.name.plaintext.oauthbearer."
	issuer := testissuer.New().Serve(t)
	issuer.SetLifetime(tokenLifetime)
	endpoint, settings := issuer.URL+"/token", issuer.Settings()
	settings["listener.security.protocol.map"], settings["sasl.enabled.mechanisms"] = "PLAINTEXT:SASL_SSL", "OAUTHBEARER,SCRAM-SHA-512"
	settings["authorizer.class.name"], settings["super.users"], settings["offsets.topic.num.partitions"] = "standard", "Group:platform", "3"
	settings["sasl.oauthbearer.clock.skew.seconds"] = "0"
	settings[own+"sasl.server.callback.handler.class"] = oauthbearer + "OAuthBearerValidatorCallbackHandler"
	b := bed{harness.Run(t, harness.Options{TLS: true, Settings: settings})}

	t.Setenv("JDK_JAVA_OPTIONS", "-Dorg.apache.kafka.sasl.oauthbearer.allowed.urls="+endpoint)
	java := func(client, scope string) string {
		return write(t, fmt.Sprintf("security.protocol=SASL_SSL\nssl.truststore.type=PEM\nssl.truststore.location=%s\nsasl.mechanism=OAUTHBEARER\n"+
			"sasl.login.callback.handler.class=%[2]sOAuthBearerLoginCallbackHandler\nsasl.oauthbearer.token.endpoint.url=%s\n"+
			"sasl.jaas.config=%[2]sOAuthBearerLoginModule required clientId=%[4]q clientSecret=%q scope=%q;\n",
			b.AuthorityFile(), oauthbearer, endpoint, client, testissuer.SecretOf(client), scope))
	}
	admin := java("admin", "platform")
	b.tool(t, admin, "", "AclCommand", "--add", "--allow-principal", "Group:payments", "--producer", "--consumer", "--topic", "*", "--group", "*")
	b.tool(t, admin, "", "AclCommand", "--add", "--deny-principal", "Group:interns", "--operation", "all", "--topic", "java")

	t.Run("java", func(t *testing.T) {
		login := java("java", "payments")
		printed := b.tool(t, login, "", "ProducerPerformance", "--topic", "java", "--num-records", tokenRecords, "--record-size", "10", "--throughput", "10")
		require.Contains(t, printed, tokenRecords+" records sent")
		require.Greater(t, issuer.Granted("java"), 1)
		issuer.Rotate()
		require.NotEmpty(t, b.tool(t, login, "", "consumer.ConsoleConsumer", "--topic", "java", "--group", "java", "--from-beginning", "--max-messages", tokenRecords))
		require.NotContains(t, b.tool(t, java("intern", "payments interns"), "", "TopicCommand", "--list"), "java")

		printed, err := b.tryTool(t, java("ANONYMOUS", "payments"), "", "TopicCommand", "--list")
		require.Error(t, err)
		require.Contains(t, printed, "has a meaning of its own in ACLs")
	})

	t.Run("librdkafka", func(t *testing.T) {
		python, script := drivers.PythonScript(t, "tokens.py")
		printed, err := run(harness.Command(bounded(t), python, script,
			b.Bootstrap(), b.AuthorityFile(), endpoint, "python", testissuer.SecretOf("python"), "payments", "python", tokenRecords), "")
		require.NoError(t, err, printed)
		require.Equal(t, tokenRecords+" records\n", printed)
		require.Greater(t, issuer.Granted("python"), 2)
	})
}
