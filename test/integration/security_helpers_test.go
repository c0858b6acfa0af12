package integration_test

import (
	"crypto/tls"
	"crypto/x509/pkix"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"
	"github.com/twmb/franz-go/pkg/kversion"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"

	"github.com/ikada-io/ikada/internal/scram"
	"github.com/ikada-io/ikada/internal/secret"
	"github.com/ikada-io/ikada/internal/testutil/testcert"
	"github.com/ikada-io/ikada/internal/testutil/testrequest"
)

var authority = testcert.NewAuthority("test authority")

func writeFile(t testing.TB, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func keystoreOf(name string) string {
	identity := authority.Issue(pkix.Name{CommonName: name})
	return identity.KeyPEM() + identity.CertificatePEM()
}

func passwordOf(user string) string { return "password of " + user }

// newSecureCluster starts a cluster with a cluster secret, ACLs, and a listener of the given security
// protocol. Its clients log in as the super user "admin".
func newSecureCluster(t testing.TB, n int32, protocol string, settings ...string) *cluster {
	c := prepareCluster(t, n, append([]string{
		"listener.security.protocol.map=PLAINTEXT:" + protocol, "cluster.secret.file=" + writeFile(t, secret.New()),
		"ssl.keystore.location=" + writeFile(t, keystoreOf("broker")), "ssl.truststore.location=" + writeFile(t, authority.CertificatePEM()),
		"sasl.enabled.mechanisms=PLAIN,SCRAM-SHA-256,SCRAM-SHA-512", "connection.failed.authentication.delay.ms=1", "cluster.login.max.delay.ms=1",
		"authorizer.class.name=standard", "cluster.admin.user=admin", "cluster.admin.password=" + passwordOf("admin"),
	}, settings...)...)
	c.login = c.as("admin")
	return c.startAll()
}

func (c *cluster) protocol() string {
	return c.settings[1]["listener.security.protocol.map"][len("PLAINTEXT:"):]
}

func plainLogin(user string) sasl.Mechanism {
	return plain.Auth{User: user, Pass: passwordOf(user)}.AsMechanism()
}

// as gives the options with which a client is that user.
func (c *cluster) as(user string) []kgo.Opt {
	switch c.protocol() {
	case "SSL":
		return []kgo.Opt{kgo.DialTLSConfig(authority.Client(authority.Issue(pkix.Name{CommonName: user})))}
	case "SASL_SSL":
		return []kgo.Opt{kgo.DialTLSConfig(authority.Client()), kgo.SASL(plainLogin(user))}
	default:
		return []kgo.Opt{kgo.SASL(plainLogin(user))}
	}
}

// clientWith returns a client that authenticates with these options in place of the administrator's.
func (c *cluster) clientWith(options ...kgo.Opt) *kgo.Client {
	outsider := *c
	outsider.login = nil
	return outsider.client(options...)
}

func (c *rawConn) overTLS(config *tls.Config) *rawConn {
	c.Conn = tls.Client(c.Conn, config)
	return c
}

// tryLogin returns the answer to a PLAIN message.
func (c *rawConn) tryLogin(message string) *kmsg.SASLAuthenticateResponse {
	c.t.Helper()
	requireCode(c.t, nil, call[*kmsg.SASLHandshakeResponse](c, &kmsg.SASLHandshakeRequest{Version: 1, Mechanism: "PLAIN"}).ErrorCode)
	return call[*kmsg.SASLAuthenticateResponse](c, &kmsg.SASLAuthenticateRequest{Version: 2, SASLAuthBytes: []byte(message)})
}

func (c *rawConn) as(user string) *rawConn {
	c.t.Helper()
	requireCode(c.t, nil, c.tryLogin("\x00"+user+"\x00"+passwordOf(user)).ErrorCode)
	return c
}

func (c *cluster) mustRequest(request kmsg.Request) kmsg.Response {
	c.t.Helper()
	versions := kversion.Stable()
	versions.SetMaxKeyVersion(kmsg.OffsetCommit.Int16(), 9) // later ones name topics by their IDs
	client := c.client(kgo.MaxVersions(versions))
	defer client.Close()
	response, err := client.Request(testContext(c.t), request)
	require.NoError(c.t, err)
	require.Empty(c.t, testrequest.ErrorCodes(response), "%+v", response)
	return response
}

func (c *cluster) addUsers(names ...string) {
	c.t.Helper()
	request := kmsg.NewPtrAlterUserSCRAMCredentialsRequest()
	for _, name := range names {
		for _, m := range scram.Mechanisms {
			salt := scram.NewSalt()
			salted, err := m.SaltPassword(passwordOf(name), salt, scram.MinIterations)
			require.NoError(c.t, err)
			request.Upsertions = append(request.Upsertions,
				kmsg.AlterUserSCRAMCredentialsRequestUpsertion{Name: name, Mechanism: m.ID, Iterations: scram.MinIterations, Salt: salt, SaltedPassword: salted})
		}
	}
	c.mustRequest(request)
}

// permission is an operation on a resource.
type permission struct {
	operation kmsg.ACLOperation
	kind      kmsg.ACLResourceType
	name      string
}

func onTopic(operation kmsg.ACLOperation, name string) permission {
	return permission{operation, kmsg.ACLResourceTypeTopic, name}
}

func onGroup(operation kmsg.ACLOperation, name string) permission {
	return permission{operation, kmsg.ACLResourceTypeGroup, name}
}

func onTransaction(operation kmsg.ACLOperation, name string) permission {
	return permission{operation, kmsg.ACLResourceTypeTransactionalId, name}
}

func onCluster(operation kmsg.ACLOperation) permission {
	return permission{operation, kmsg.ACLResourceTypeCluster, "kafka-cluster"}
}

func (c *cluster) grant(permissionType kmsg.ACLPermissionType, user string, permissions ...permission) {
	c.t.Helper()
	request := kmsg.NewPtrCreateACLsRequest()
	for _, r := range permissions {
		request.Creations = append(request.Creations, kmsg.CreateACLsRequestCreation{
			ResourceType: r.kind, ResourceName: r.name, ResourcePatternType: kmsg.ACLResourcePatternTypeLiteral,
			Principal: "User:" + user, Host: "*", Operation: r.operation, PermissionType: permissionType,
		})
	}
	c.mustRequest(request)
}

func (c *cluster) allow(user string, permissions ...permission) {
	c.t.Helper()
	c.grant(kmsg.ACLPermissionTypeAllow, user, permissions...)
}

func (c *cluster) deny(user string, permissions ...permission) {
	c.t.Helper()
	c.grant(kmsg.ACLPermissionTypeDeny, user, permissions...)
}
