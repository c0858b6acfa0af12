//go:build compat

package security_test

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/test/internal/harness"
)

// stores has files that keytool and OpenSSL have made.
var stores = filepath.Join("..", "..", "..", "internal", "keystore", "testdata")

func TestJavaLogsInWithKafkasStoresAndJAASUsers(t *testing.T) {
	const module = "org.apache.kafka.common.security.plain.PlainLoginModule required "
	for brokers, clients := range map[string]string{"two-keys.jks": "combined.jks", "negative.p12": "negative.p12"} {
		t.Run(brokers, func(t *testing.T) {
			dir, err := filepath.Abs(stores)
			require.NoError(t, err)
			own, theirs := filepath.Join(dir, brokers), filepath.Join(dir, clients)
			b := bed{harness.Run(t, harness.Options{Brokers: 1, TLS: true, Settings: map[string]string{
				"listener.security.protocol.map": "PLAINTEXT:SASL_SSL", "sasl.enabled.mechanisms": "PLAIN",
				"listener.name.plaintext.ssl.client.auth":        "required",
				"listener.name.plaintext.plain.sasl.jaas.config": module + `user_shop="a; b";`,
				"ssl.keystore.type":                              "JKS", "ssl.keystore.location": own, "ssl.keystore.password": "secret",
				"ssl.truststore.type": "JKS", "ssl.truststore.location": own, "ssl.truststore.password": "secret",
			}})}
			login := write(t, fmt.Sprintf("security.protocol=SASL_SSL\nsasl.mechanism=PLAIN\nsasl.jaas.config=%susername=shop password=\"a; b\";\n"+
				"ssl.keystore.location=%[2]s\nssl.keystore.password=secret\nssl.truststore.location=%[2]s\nssl.truststore.password=secret\n", module, theirs))
			require.Contains(t, b.tool(t, login, "", "TopicCommand", "--create", "--topic", "orders"), "Created topic orders")
		})
	}
}
