package integration_test

import (
	"crypto/tls"
	"crypto/x509/pkix"
	"encoding/binary"
	"fmt"
	"io"
	"os"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/internal/testutil/testcert"
)

func mechanisms(user, password string) []sasl.Mechanism {
	login := scram.Auth{User: user, Pass: password}
	return []sasl.Mechanism{login.AsSha256Mechanism(), login.AsSha512Mechanism(), plain.Auth{User: user, Pass: password}.AsMechanism()}
}

func TestLogin(t *testing.T) {
	t.Parallel()
	const odd = "o=d,d ü"
	c := newSecureCluster(t, 1, "SASL_SSL")
	c.addUsers("alice", odd)
	dial := func() *rawConn { return c.dial(1).overTLS(authority.Client()) }
	ping := func(mechanism sasl.Mechanism) error {
		return c.clientWith(kgo.DialTLSConfig(authority.Client()), kgo.SASL(mechanism)).Ping(testContext(t))
	}

	t.Run("each mechanism takes the right password only", func(t *testing.T) {
		for i, mechanism := range mechanisms(odd, passwordOf(odd)) {
			require.NoError(t, ping(mechanism), mechanism.Name())
			wrong, unknown := ping(mechanisms("alice", passwordOf(odd))[i]), ping(mechanisms("password of typed too soon", "x")[i])
			require.ErrorIs(t, wrong, kerr.SaslAuthenticationFailed)
			require.EqualError(t, unknown, wrong.Error())
		}
		c.awaitLog(`refusing a login .*user:User:alice`)
	})

	t.Run("a failure is answered, and closes the connection", func(t *testing.T) {
		for _, message := range []string{"", "\x00alice\x00", "admin\x00alice\x00" + passwordOf("alice"), "\x00alice\x00" + passwordOf("alice") + "\x00"} {
			conn := dial()
			requireCode(t, kerr.SaslAuthenticationFailed, conn.tryLogin(message).ErrorCode, "%q", message)
			conn.requireClosed()
		}
	})

	t.Run("steps out of turn", func(t *testing.T) {
		conn := dial()
		requireCode(t, kerr.IllegalSaslState, call[*kmsg.SASLAuthenticateResponse](conn, &kmsg.SASLAuthenticateRequest{}).ErrorCode)
		conn.requireClosed()

		conn = dial()
		refused := call[*kmsg.SASLHandshakeResponse](conn, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "GSSAPI"})
		requireCode(t, kerr.UnsupportedSaslMechanism, refused.ErrorCode)
		require.Contains(t, refused.SupportedMechanisms, "SCRAM-SHA-512")
		conn.requireClosed()

		conn = dial()
		call[kmsg.Response](conn, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "SCRAM-SHA-256"})
		call[kmsg.Response](conn, &kmsg.SASLAuthenticateRequest{SASLAuthBytes: []byte("n,,n=admin,r=nonce")})
		conn.send(metadataRequest(12))
		conn.requireClosed()
	})

	t.Run("after version 0 of the handshake tokens travel bare", func(t *testing.T) {
		for _, mechanism := range mechanisms("alice", passwordOf("alice")) {
			conn := dial()
			requireCode(t, nil, call[*kmsg.SASLHandshakeResponse](conn, &kmsg.SASLHandshakeRequest{Mechanism: mechanism.Name()}).ErrorCode)
			session, token, err := mechanism.Authenticate(t.Context(), "")
			for done := false; !done && err == nil; {
				conn.write(append(binary.BigEndian.AppendUint32(nil, uint32(len(token))), token...))
				var size uint32
				require.NoError(t, binary.Read(conn, binary.BigEndian, &size))
				answer := make([]byte, size)
				_, _ = io.ReadFull(conn, answer)
				done, token, err = session.Challenge(answer)
			}
			require.NoError(t, err)
			require.Len(t, call[*kmsg.MetadataResponse](conn, metadataRequest(1)).Brokers, 1)
		}
	})

	t.Run("a connection cannot change its user", func(t *testing.T) {
		conn := dial().as("alice").as("alice")
		requireCode(t, kerr.SaslAuthenticationFailed, conn.tryLogin("\x00admin\x00"+passwordOf("admin")).ErrorCode)
		conn.requireClosed()
	})

	t.Run("requests are small until then", func(t *testing.T) {
		conn := dial()
		conn.write([]byte{0, 1, 0, 0})
		conn.requireClosed()
		c.awaitLog(`client:127.0.0.1:.*sasl.server.max.receive.size`)
	})

	t.Run("a client without TLS is named in the log", func(*testing.T) {
		conn := c.dial(1)
		conn.send(metadataRequest(1))
		_, _ = io.Copy(io.Discard, conn)
		c.awaitLog("the listener uses TLS, but the client does not")
	})

	t.Run("a deleted user cannot log in, and the first one is not created again", func(t *testing.T) {
		c.mustRequest(&kmsg.AlterUserSCRAMCredentialsRequest{Deletions: []kmsg.AlterUserSCRAMCredentialsRequestDeletion{{Name: odd, Mechanism: 1}}})
		require.ErrorIs(t, ping(mechanisms(odd, passwordOf(odd))[0]), kerr.SaslAuthenticationFailed)
		require.NoError(t, ping(mechanisms(odd, passwordOf(odd))[2]))
		c.stop(1)
		c.settings[1]["cluster.admin.password"] = "another"
		c.start(1)
		require.ErrorIs(t, ping(mechanisms("admin", "another")[0]), kerr.SaslAuthenticationFailed)
	})

	t.Run("no secret is shown", func(t *testing.T) {
		client := c.client(admin.ClientOptions()...)
		described, err := kadm.NewClient(client).DescribeBrokerConfigs(testContext(t), 1)
		require.NoError(t, err)
		for _, entry := range described[0].Configs {
			require.NotContains(t, fmt.Sprint(entry.MaybeValue(), entry.Synonyms), "another")
			require.True(t, entry.Key != "cluster.admin.password" || entry.Sensitive && entry.Value == nil && len(entry.Synonyms) == 0)
		}
		tree := call[*admin.Response](dial().as("admin"), &admin.Request{Operation: admin.OpMeta, Body: []byte(`{"path":"/config/users/alice"}`)})
		require.Contains(t, string(tree.Body), `{"config":{"SCRAM-SHA-256":{"iterations":4096},"SCRAM-SHA-512":{"iterations":4096}}}`)
		clusterSecret, err := os.ReadFile(c.settings[1]["cluster.secret.file"])
		require.NoError(t, err)
		require.NotRegexp(t, "password of|PRIVATE KEY|"+string(clusterSecret), c.logged())
	})
}

func TestALoginExpires(t *testing.T) {
	t.Parallel()
	const lifetime = 2 * time.Second
	c := newSecureCluster(t, 1, "SASL_PLAINTEXT", fmt.Sprint("connections.max.reauth.ms=", lifetime.Milliseconds()))
	c.createTopic("orders", 1)
	lapsing, producing, renewing := c.dial(1).as("admin"), c.dial(1).as("admin"), c.dial(1)
	require.Equal(t, lifetime.Milliseconds(), renewing.tryLogin("\x00admin\x00"+passwordOf("admin")).SessionLifetimeMillis)
	began, youngest := time.Now(), c.dial(1).as("admin")
	eventually.True(t, "the youngest login has expired, and so the others too", func() bool { return !youngest.answers(metadataRequest(1)) })
	require.GreaterOrEqual(t, time.Since(began), lifetime)
	lapsing.send(metadataRequest(1))
	lapsing.requireClosed()
	producing.send(produceRequest("orders", 0, batchOf("late")))
	producing.requireClosed()
	require.Zero(t, renewing.as("admin").mustProduce("orders", 0, batchOf("in time")))
}

func TestUnauthenticatedConnectionsTimeOutAndAreEvictedFirst(t *testing.T) {
	t.Parallel()
	c := newSecureCluster(t, 1, "SASL_SSL", "cluster.login.timeout.ms=200")
	c.dial(1).requireClosed()
	var chatty *rawConn
	eventually.True(t, "a TLS handshake has finished within the login timeout", func() bool {
		chatty = c.dial(1).overTLS(authority.Client())
		return chatty.answers(&kmsg.ApiVersionsRequest{})
	})
	eventually.True(t, "asking for versions no longer keeps the connection open", func() bool {
		_, err := chatty.Write(chatty.frame(&kmsg.ApiVersionsRequest{}))
		return err != nil
	})
	c.awaitLog("cluster.login.timeout.ms")

	c = newSecureCluster(t, 1, "SASL_PLAINTEXT", "max.connections=2")
	user, outsider := c.dial(1).as("admin"), c.dial(1)
	advertised(user)
	advertised(outsider)
	next := c.dial(1).as("admin")
	outsider.requireClosed()
	c.awaitLog("another needs its place.*127.0.0.1")
	advertised(next)
	c.dial(1).requireClosed()
	advertised(user)
}

func TestCertificatesArePrincipals(t *testing.T) {
	t.Parallel()
	c := newSecureCluster(t, 1, "SSL", "ssl.client.auth=required", "ssl.principal.mapping.rules=RULE:^CN=(\\w+)$/$1/L, RULE:CN=.*,O=Shop/$0/")
	c.createTopic("orders", 1)
	c.allow("alice", onTopic(describe, "orders"))
	c.allow(`CN=Smith\, Bob,O=Shop`, onTopic(describe, "orders"))
	with := func(signer testcert.Identity, subject pkix.Name) *rawConn {
		return c.dial(1).overTLS(authority.Client(signer.Issue(subject)))
	}
	requireCode(t, nil, with(authority, pkix.Name{CommonName: "Alice"}).topic("orders").ErrorCode)
	requireCode(t, nil, with(authority, pkix.Name{CommonName: "Smith, Bob", Organization: []string{"Shop"}}).topic("orders").ErrorCode)
	requireCode(t, kerr.TopicAuthorizationFailed, with(authority, pkix.Name{CommonName: "carol"}).topic("orders").ErrorCode)
	with(authority, pkix.Name{CommonName: "alice", Organization: []string{"Elsewhere"}}).requireClosed()
	c.awaitLog(`gives no name for the certificate of "CN=alice,O=Elsewhere"`)
	with(testcert.NewAuthority("test authority"), pkix.Name{CommonName: "admin"}).requireClosed()
	c.dial(1).overTLS(authority.Client()).requireClosed()
}

func TestAClientWithoutACertificateIsAnonymous(t *testing.T) {
	t.Parallel()
	c := newSecureCluster(t, 1, "SSL", "ssl.client.auth=requested", "super.users=User:CN=admin")
	c.createTopic("orders", 1)
	conn := c.dial(1).overTLS(authority.Client())
	requireCode(t, kerr.TopicAuthorizationFailed, conn.topic("orders").ErrorCode)
	c.allow("ANONYMOUS", onTopic(describe, "orders"))
	requireCode(t, nil, conn.topic("orders").ErrorCode)
}

func TestCertificatesAreReloaded(t *testing.T) {
	t.Parallel()
	c := newSecureCluster(t, 1, "SASL_SSL")
	established, path := c.dial(1).overTLS(authority.Client()).as("admin"), c.settings[1]["ssl.keystore.location"]
	shown := func() string {
		conn, err := tls.Dial("tcp", c.addr(1), authority.Client())
		require.NoError(t, err)
		defer conn.Close()
		return conn.ConnectionState().PeerCertificates[0].Subject.CommonName
	}
	renewed := keystoreOf("renewed")
	require.NoError(t, os.WriteFile(path, []byte(renewed[:len(renewed)/2]), 0o600))
	eventually.True(t, "the half-written file is reported", func() bool {
		require.Equal(t, "broker", shown())
		return c.logs.FilterMessageSnippet("the former ones stay in use").Len() > 0
	})
	require.NoError(t, os.WriteFile(path, []byte(renewed), 0o600))
	eventually.True(t, "the new certificate is shown", func() bool { return shown() == "renewed" })
	advertised(established)
}
