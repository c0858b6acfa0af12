package integration_test

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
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
