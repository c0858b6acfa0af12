package integration_test

import (
	"fmt"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/ikada-io/ikada/internal/clientauth"
	"github.com/ikada-io/ikada/internal/config"
)

func TestPlainAdmitsOnlyTheUsersOfItsJAASSetting(t *testing.T) {
	t.Parallel()
	c := newSecureCluster(t, 1, "SASL_PLAINTEXT", fmt.Sprintf(
		`listener.name.plaintext.plain.sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required
		username="own" password=%q user_admin=%q user_shop=%q user_both="from the file" user_empty="";`,
		passwordOf("own"), passwordOf("admin"), passwordOf("shop")))
	c.addUsers("alice", "both")
	c.adminClient().createTopic("orders", 1)
	c.allow("shop", onTopic(kmsg.ACLOperationDescribe, "orders"))
	require.Len(t, call[*kmsg.MetadataResponse](c.dial(1).as("shop"), &kmsg.MetadataRequest{Version: 1}).Topics, 1)
	requireCode(t, nil, c.dial(1).tryLogin("\x00both\x00from the file").ErrorCode)

	for user, password := range map[string]string{
		"shop": passwordOf("admin"), "own": passwordOf("own"), "alice": passwordOf("alice"), "both": passwordOf("both"), "empty": "", "nobody": "",
	} {
		requireCode(t, kerr.SaslAuthenticationFailed, c.dial(1).tryLogin("\x00"+user+"\x00"+password).ErrorCode, user)
	}
	c.awaitLog(`refusing a login .*user:User:shop`)
	scram := func(user string) error {
		return c.clientWith(kgo.SASL(mechanisms(user, passwordOf(user))[0])).Ping(testContext(t))
	}
	require.NoError(t, scram("alice"))
	require.ErrorIs(t, scram("shop"), kerr.SaslAuthenticationFailed)
}

func TestEverySpellingOfASubjectMatches(t *testing.T) {
	t.Parallel()
	c := newSecureCluster(t, 1, "SSL", "ssl.client.auth=required", `super.users=User:CN=admin;User:CN=former#root;User:CN=java\#root`)
	describe := func(name string) permission { return onTopic(kmsg.ACLOperationDescribe, name) }
	for _, name := range []string{"open", "allowed-java", "allowed-former", "denied-java", "denied-former", "closed"} {
		c.adminClient().createTopic(name, 1)
	}
	c.allow("*", describe("open"), describe("denied-java"), describe("denied-former"))
	c.allow(`CN=app\#1`, describe("allowed-java"))
	c.allow(`CN=app#1`, describe("allowed-former"))
	c.deny(`CN=app\#1`, describe("denied-java"))
	c.deny(`CN=app#1`, describe("denied-former"))
	visibleTo := func(name string) []string {
		topics, err := kadm.NewClient(c.clientWith(c.as(name)...)).ListTopics(testContext(t))
		require.NoError(t, err)
		return topics.Names()
	}
	require.Equal(t, []string{"allowed-former", "allowed-java", "open"}, visibleTo("app#1"))
	require.Equal(t, []string{"denied-former", "denied-java", "open"}, visibleTo(`app\#1`), "it is another name")
	require.Len(t, visibleTo("former#root"), 6)
	require.Len(t, visibleTo("java#root"), 6)

	_, err := kadm.NewClient(c.clientWith(c.as("app#1")...)).DeleteTopic(testContext(t), "open")
	require.ErrorIs(t, err, kerr.TopicAuthorizationFailed)
	c.awaitLog(regexp.QuoteMeta(`User:CN=app\#1`))
}

// The source reads one PKCS#12 file with two keys as both of its stores, and the link does the same with a JKS file.
func TestALinkAndItsSourceUseJavasStores(t *testing.T) {
	t.Parallel()
	stores := func(name string) []string {
		path := filepath.Join("..", "..", "internal", "keystore", "testdata", name)
		return []string{"ssl.keystore.location=" + path, "ssl.keystore.password=secret", "ssl.truststore.location=" + path, "ssl.truststore.password=secret"}
	}
	file, err := config.LoadClient(writeFile(t, strings.Join(append(stores("two-keys.jks"), "security.protocol=SSL", "ssl.keystore.type=JKS"), "\n")))
	require.NoError(t, err)
	credentials, err := clientauth.Read(file)
	require.NoError(t, err)
	secured, _, err := credentials.Open()
	require.NoError(t, err)

	c := prepareCluster(t, 1, append(stores("two-keys.p12"), "listener.security.protocol.map=PLAINTEXT:SSL", "ssl.client.auth=required")...)
	c.login = []kgo.Opt{kgo.DialTLSConfig(secured)}
	source := c.startAll().adminClient()
	source.createTopic("orders", 1)
	source.writeValues("orders", "a")
	l := linked{newSecureCluster(t, 1, "SASL_PLAINTEXT", quickSync).adminClient(), source}
	request := l.request()
	request.Credentials = &credentials
	_, err = l.ikada.CreateLink(testContext(t), request)
	require.NoError(t, err)
	l.awaitCopied("orders")
}
