//go:build compat

package links_test

import (
	"crypto/x509/pkix"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ikada-io/ikada/internal/testutil/testcert"
	"github.com/ikada-io/ikada/test/compat/internal/testbed"
	"github.com/ikada-io/ikada/test/internal/harness"
)

const (
	linkUser     = "mirror"
	linkPassword = "the-password-at-kafka"
)

// source is one Kafka broker with ACLs. Tests use its open listener as a super user, and links its secured one.
type source struct {
	*testbed.Bed
	version string
	// secured is the address for links, and login the client's properties for it.
	secured, login string
}

// isOldest reports whether the release lacks topic IDs, PEM files, and the APIs for users and quotas.
func (s *source) isOldest() bool { return s.version == harness.Kafka2 }

func writeFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func startSource(t *testing.T, version string) *source {
	s := &source{version: version, Bed: &testbed.Bed{Cluster: harness.Prepare(t, harness.Options{
		System: harness.Kafka, Version: version, Brokers: 1, Settings: map[string]string{
			"log.retention.hours": "-1", "log.retention.bytes": "123456789012", "log.cleanup.policy": "compact",
			"log.cleaner.backoff.ms": "100", "log.cleaner.dedupe.buffer.size": "2097152", "log.initial.task.delay.ms": "0",
			"auto.create.topics.enable": "false", "quota.window.num": "2", "group.initial.rebalance.delay.ms": "0",
			"offsets.topic.num.partitions": "1", "transaction.state.log.num.partitions": "1", "super.users": "User:ANONYMOUS",
		},
	})}}
	s.secure(t, s.Broker(1))
	require.NoError(t, s.Start(t.Context()))
	s.Admin = kadm.NewClient(s.Client(t))
	if !s.isOldest() {
		s.addUser(t, linkUser)
	}
	allow := func() *kadm.ACLBuilder { return literalACLs().Allow("User:" + linkUser).AllowHosts("*") }
	s.addACLs(t, allow().Topics("*").Operations(kadm.OpRead, kadm.OpDescribeConfigs))
	s.addACLs(t, allow().Groups("*").Operations(kadm.OpDescribe))
	s.addACLs(t, allow().Clusters().Operations(kadm.OpDescribe, kadm.OpDescribeConfigs))
	return s
}

// secure adds a listener with TLS and SCRAM, or for the oldest release with PLAIN, on the port that Kafka has no use for.
func (s *source) secure(t *testing.T, b *harness.Broker) {
	const module = "org.apache.kafka.common.security."
	credentials := fmt.Sprintf(" required username=%q password=%q;\n", linkUser, linkPassword)
	if s.secured = b.HTTPAddr; s.isOldest() {
		maps.Copy(b.Settings, map[string]string{
			"zookeeper.connect": harness.RunZooKeeper(t), "zookeeper.connection.timeout.ms": fmt.Sprint(testbed.Timeout.Milliseconds()),
			"zookeeper.session.timeout.ms": "30000", "authorizer.class.name": "kafka.security.auth.SimpleAclAuthorizer",
			"listeners": "PLAINTEXT://" + b.Addr + ",SASL_PLAINTEXT://" + s.secured, "sasl.enabled.mechanisms": "PLAIN",
			"listener.name.sasl_plaintext.plain.sasl.jaas.config": fmt.Sprintf("%splain.PlainLoginModule required user_%s=%q;", module, linkUser, linkPassword),
		})
		s.login = "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\nsasl.jaas.config=" + module + "plain.PlainLoginModule" + credentials
		return
	}
	authority := testcert.NewAuthority("kafka")
	identity := authority.Issue(pkix.Name{CommonName: "broker"})
	maps.Copy(b.Settings, map[string]string{
		"authorizer.class.name": "org.apache.kafka.metadata.authorizer.StandardAuthorizer",
		"listeners":             "PLAINTEXT://" + b.Addr + ",SASL_SSL://" + s.secured + ",CONTROLLER://" + b.ClusterAddr,
		"ssl.keystore.type":     "PEM", "ssl.keystore.location": writeFile(t, identity.KeyPEM()+identity.CertificatePEM()),
		"listener.security.protocol.map": "PLAINTEXT:PLAINTEXT,SASL_SSL:SASL_SSL,CONTROLLER:PLAINTEXT", "sasl.enabled.mechanisms": "SCRAM-SHA-512",
		"listener.name.sasl_ssl.scram-sha-512.sasl.jaas.config": module + "scram.ScramLoginModule required;",
	})
	s.login = "security.protocol=SASL_SSL\nssl.truststore.type=PEM\nssl.truststore.location=" + writeFile(t, authority.CertificatePEM()) +
		"\nsasl.mechanism=SCRAM-SHA-512\nsasl.jaas.config=" + module + "scram.ScramLoginModule" + credentials
}

func (s *source) addUser(t *testing.T, name string) {
	added, err := s.Admin.AlterUserSCRAMs(t.Context(), nil, []kadm.UpsertSCRAM{{User: name, Mechanism: kadm.ScramSha512, Iterations: 4096, Password: linkPassword}})
	require.NoError(t, err)
	require.NoError(t, added.Error())
	testbed.Eventually(t, func(c *assert.CollectT) {
		users, err := s.Admin.DescribeUserSCRAMs(t.Context(), name)
		require.NoError(c, err)
		assert.NotEmpty(c, users[name].CredInfos)
	})
}

func (s *source) addACLs(t *testing.T, acls *kadm.ACLBuilder) {
	created, err := s.Admin.CreateACLs(t.Context(), acls)
	require.NoError(t, err)
	for _, each := range created {
		require.NoError(t, each.Err)
	}
	testbed.Eventually(t, func(c *assert.CollectT) { assert.Len(c, describeACLs(t, c, s.Bed, acls), len(created)) })
}

func describeACLs(t *testing.T, c require.TestingT, bed *testbed.Bed, filter *kadm.ACLBuilder) (acls []kadm.DescribedACL) {
	results, err := bed.Admin.DescribeACLs(t.Context(), filter)
	require.NoError(c, err)
	for _, result := range results {
		require.NoError(c, result.Err)
		acls = append(acls, result.Described...)
	}
	return acls
}

func literalACLs() *kadm.ACLBuilder {
	return kadm.NewACLs().ResourcePatternType(kadm.ACLPatternLiteral)
}

// limitFetches sets a client ID's quota in bytes per second.
func (s *source) limitFetches(t *testing.T, client string, rate int) {
	if s.isOldest() {
		require.NoError(t, s.Tool(t.Context(), "kafka.admin.ConfigCommand", "--zookeeper", s.Broker(1).Settings["zookeeper.connect"],
			"--alter", "--entity-type", "clients", "--entity-name", client, "--add-config", fmt.Sprint("consumer_byte_rate=", rate)))
		return
	}
	altered, err := s.Admin.AlterClientQuotas(t.Context(), []kadm.AlterClientQuotaEntry{{
		Entity: kadm.ClientQuotaEntity{{Type: "client-id", Name: &client}}, Ops: []kadm.AlterClientQuotaOp{{Key: "consumer_byte_rate", Value: float64(rate)}},
	}})
	require.NoError(t, err)
	require.NoError(t, altered[0].Err)
}
