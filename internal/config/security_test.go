package config

import (
	"crypto/tls"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestAListenersOwnValuesWin(t *testing.T) {
	s := mustLoad(t, Sources{
		File: write(t, "listeners=SSL://:1,SASL_SSL://:2,OUTSIDE://:3\nlistener.security.protocol.map=OUTSIDE:SASL_SSL\n"+
			"ssl.truststore.location=trust\nssl.client.auth=required\nlistener.name.OUTSIDE.ssl.client.auth=requested\n"),
		Environment: []string{"IKADA_LISTENER_NAME_SASL_SSL_SSL_KEYSTORE_LOCATION=own", "IKADA_CLIENT_USER=alice"},
		Overrides:   map[string]string{"ssl.keystore.location": "common"},
	})
	for listener, want := range map[string]struct {
		keys       string
		clientAuth tls.ClientAuthType
	}{"SSL": {"common", tls.RequireAndVerifyClientCert}, "SASL_SSL": {"own", tls.NoClientCert}, "OUTSIDE": {"common", tls.VerifyClientCertIfGiven}} {
		assert.Equal(t, []string{want.keys}, s.Protection(listener).Stores.Keys.Files, listener)
		assert.Equal(t, want.clientAuth, s.Protection(listener).TLS.ClientAuth, listener)
		assert.Equal(t, listener == "SSL", s.Protection(listener).Mechanisms == nil, listener)
	}
	assert.NotContains(t, noticeText(s), "unknown")
}

func TestMappingRules(t *testing.T) {
	rules, _, ok := mappingRules.parse(`RULE:^CN=(.*?),OU=Service\/Users.*$/$1_svc/L, RULE:CN=(.*),O=(.*)/$2\$$1/U ,DEFAULT`)
	require.True(t, ok)
	for subject, want := range map[string]string{"CN=App,OU=Service/Users,C=CH": "app_svc", "CN=a,O=b": "B$A", "L=x,CN=a,O=b": "L=x,CN=a,O=b"} {
		name, _ := rules.Apply(subject)
		assert.Equal(t, want, name)
	}
	_, mapped := rules[:2].Apply("L=x,CN=a,O=b")
	assert.False(t, mapped)
}

func TestClientFiles(t *testing.T) {
	for _, text := range []string{
		"\uFEFFsecurity.protocol = sasl_ssl\r\nsasl.mechanism=scram-sha-256\r\nssl.truststore.location=ca.pem\r\nacks=all\r\n" +
			"sasl.jaas.config=org.apache.kafka.common.security.scram.ScramLoginModule required \\\r\n  username=alice \\\r\n  password=\"a; b='c'\";\r\n",
		"security.protocol=SASL_SSL\nsasl.mechanisms=SCRAM-SHA-256\nssl.ca.location=ca.pem\nsasl.username=alice\nsasl.password=a; b='c'\n",
	} {
		c, err := LoadClient(write(t, text))
		require.NoError(t, err)
		assert.Equal(t, []string{"SCRAM-SHA-256", "alice", "a; b='c'", "ca.pem"}, append([]string{c.Mechanism, c.User, c.Password}, c.Stores.Trust.Files...))
		assert.False(t, c.AnyHost)
	}
	_, err := LoadClient(write(t, "security.protocol=SASL_SSL\nsasl.mechanism=GSSAPI"))
	assert.ErrorContains(t, err, `sasl.mechanism="GSSAPI"`)
}
