package bundle

import (
	"archive/zip"
	"crypto/x509/pkix"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/oauth"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/ikada-io/ikada/broker/brokertest"
	"github.com/ikada-io/ikada/cmd/ikada/internal/client"
	"github.com/ikada-io/ikada/internal/admin"
	"github.com/ikada-io/ikada/internal/clientauth"
	"github.com/ikada-io/ikada/internal/scram"
	"github.com/ikada-io/ikada/internal/secret"
	"github.com/ikada-io/ikada/internal/testutil/testcert"
	"github.com/ikada-io/ikada/internal/testutil/testissuer"
	"github.com/ikada-io/ikada/internal/testutil/tests3"
)

const patience = time.Minute

func debugLogger() *zap.Logger {
	return zap.New(zapcore.NewCore(zapcore.NewJSONEncoder(zap.NewProductionEncoderConfig()), zapcore.AddSync(io.Discard), zap.DebugLevel))
}

func writeFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func connect(t *testing.T, address string, login ...sasl.Mechanism) *kgo.Client {
	kafka, err := kgo.NewClient(append(admin.ClientOptions(), kgo.SeedBrokers(address), kgo.SASL(login...), kgo.MetadataMinAge(50*time.Millisecond))...)
	require.NoError(t, err)
	t.Cleanup(kafka.Close)
	return kafka
}

// makeBundle runs the command, and returns the archive's files and the causes of what is missing.
func makeBundle(t *testing.T, flags ...string) (files, missing map[string]string) {
	path, root := filepath.Join(t.TempDir(), "bundle.zip"), &cobra.Command{}
	root.AddCommand(Command(client.AddFlags(root)))
	root.SetArgs(append([]string{"bundle", path}, flags...))
	root.SetOut(io.Discard)
	require.NoError(t, root.ExecuteContext(t.Context()))

	archive, err := zip.OpenReader(path)
	require.NoError(t, err)
	defer archive.Close()
	files, missing = map[string]string{}, map[string]string{}
	for _, file := range archive.File {
		data, err := fs.ReadFile(archive, file.Name)
		require.NoError(t, err)
		require.True(t, !strings.HasSuffix(file.Name, ".json") || json.Valid(data), file.Name)
		files[file.Name] = string(data)
	}
	var listed manifest
	require.NoError(t, json.Unmarshal([]byte(files["manifest.json"]), &listed))
	require.ElementsMatch(t, append(listed.Files, "manifest.json"), slices.Collect(maps.Keys(files)))
	for _, gap := range listed.Missing {
		missing[gap.File] = gap.Cause
	}
	return files, missing
}

func TestABundleHasNoSecretAndNoRecord(t *testing.T) {
	ctx, store, issuer := t.Context(), tests3.Start(t), testissuer.New().Serve(t)
	certificate := testcert.NewAuthority("authority").Issue(pkix.Name{CommonName: "broker"})
	clusterSecret, backupKey, token := secret.New(), secret.New(), issuer.Token("admin", nil)
	planted := []string{
		clusterSecret, backupKey, tests3.SecretAccessKey, tests3.AccessKeyID, strings.Split(certificate.KeyPEM(), "\n")[1], strings.Split(token, ".")[2],
	}
	plant := func(kind string) string {
		planted = append(planted, "planted-"+kind)
		return "planted-" + kind
	}
	const login = "listener.name.sasl_plaintext.plain.sasl.jaas.config"
	settings := store.Settings("backup")
	maps.Copy(settings, issuer.Settings())
	settings["sasl.oauthbearer.jwks.endpoint.url"] += "?key=" + plant("query")
	maps.Copy(settings, map[string]string{
		"cluster.secret.file": writeFile(t, clusterSecret), "cluster.remote.key.file": writeFile(t, backupKey),
		"cluster.admin.user": "admin", "cluster.admin.password": plant("admin"), "authorizer.class.name": "standard", "super.users": "User:admin",
		"sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-512,OAUTHBEARER", "offsets.topic.num.partitions": "1", "cluster.link.sync.interval.ms": "100",
		login:               `org.apache.kafka.common.security.plain.PlainLoginModule required user_shop="` + plant("jaas") + `";`,
		"ssl.keystore.type": "PEM", "ssl.keystore.key": certificate.KeyPEM(), "ssl.keystore.certificate.chain": certificate.CertificatePEM(),
		"ssl.key.password": plant("key"), "ssl.keystore.password": plant("key-store"), "ssl.truststore.password": plant("trust-store"),
	})
	start := func(settings map[string]string) *brokertest.Cluster {
		c := brokertest.Start(t, brokertest.Options{Settings: settings, Logger: debugLogger(), Unstarted: true})
		c.Settings(1)["listeners"] = "SASL_PLAINTEXT://" + c.Addrs()[0]
		c.Settings(1)["listener.security.protocol.map"] = "SASL_PLAINTEXT:SASL_PLAINTEXT"
		return c
	}
	source := start(map[string]string{"cluster.admin.user": "mirror", "cluster.admin.password": plant("link")})
	cluster := start(settings)
	require.NoError(t, errors.Join(source.StartBrokers(1), cluster.StartBrokers(1)))
	address := cluster.Addrs()[0]

	// Each secret is put to use, rightly and wrongly, so that it has had its chance to reach a log line.
	kafka := connect(t, address, clientauth.Mechanism("SCRAM-SHA-512", "admin", "planted-admin"))
	kafkaAdmin := kadm.NewClient(kafka)
	require.NoError(t, connect(t, address, oauth.Auth{Token: token}.AsMechanism()).Ping(ctx))
	require.NoError(t, connect(t, address, clientauth.Mechanism("PLAIN", "shop", "planted-jaas")).Ping(ctx))
	require.Error(t, connect(t, address, oauth.Auth{Token: plant("opaque-token")}.AsMechanism()).Ping(ctx))
	require.Error(t, connect(t, address, clientauth.Mechanism("PLAIN", plant("password-typed-as-name"), plant("wrong"))).Ping(ctx))
	salt := []byte(plant("salt-of-some-length"))
	salted, err := scram.Mechanisms[1].SaltPassword(plant("user"), salt, scram.MinIterations)
	require.NoError(t, err)
	planted = append(planted, string(salted))
	users, err := kafkaAdmin.AlterUserSCRAMs(ctx, nil, []kadm.UpsertSCRAM{{
		User: "ann", Mechanism: kadm.ScramMechanism(scram.Mechanisms[1].ID), Iterations: scram.MinIterations, Salt: salt, SaltedPassword: salted,
	}})
	require.NoError(t, errors.Join(err, users.Error()))
	_, err = admin.NewClient(kafka).CreateLink(ctx, admin.LinkRequest{
		Name: "standby", Source: source.Addrs(), SkipACLs: true,
		Credentials: &clientauth.Credentials{Mechanism: "SCRAM-SHA-512", User: "mirror", Password: "planted-link"},
	})
	require.NoError(t, err)

	_, err = kafkaAdmin.CreateTopic(ctx, 1, 1, map[string]*string{"retention.ms": new("123456789")}, "orders")
	require.NoError(t, err)
	require.NoError(t, kafka.ProduceSync(ctx, &kgo.Record{
		Topic: "orders", Key: []byte(plant("record-key")), Value: []byte(plant("record-value")),
		Headers: []kgo.RecordHeader{{Key: plant("header-key"), Value: []byte(plant("header-value"))}},
	}).FirstErr())
	var offsets kadm.Offsets
	offsets.Add(kadm.Offset{Topic: "orders", At: 0, LeaderEpoch: -1, Metadata: plant("commit-metadata")})
	require.EventuallyWithT(t, func(t *assert.CollectT) { assert.NoError(t, kafkaAdmin.CommitAllOffsets(ctx, "billing", offsets)) }, patience, 50*time.Millisecond)
	_, err = admin.NewClient(kafka).BackUpNow(ctx)
	require.NoError(t, err)

	files, missing := makeBundle(t, "-b", address, "--user", "admin", "--password-file", writeFile(t, "planted-admin"), "--timeout", "3m")
	// The audit topic is made in the background, and so may have no leader yet.
	delete(missing, "cluster/partitions.json")
	assert.Empty(t, missing)
	for name, want := range map[string]string{
		"summary.txt": "Broker 1 runs version", "brokers/1/status.json": `"answeredBy": 1`, "brokers/1/log.jsonl": "serving clients",
		"brokers/1/settings.json": "/keys?[hidden]", "brokers/1/log-dirs.json": `"orders"`, "brokers/1/metrics.txt": "ikada_group_lag_records",
		"brokers/1/goroutines.txt": "diagnostics.goroutines", "cluster/partitions.json": `"end_offset": 1`, "cluster/topic-settings.json": "123456789",
		"cluster/groups.json": `"lag": 1`, "cluster/links.json": `"standby"`, "cluster/backup.json": store.URL("backup"),
	} {
		assert.Contains(t, files[name], want, name)
	}
	for name, text := range files {
		for _, hidden := range planted {
			for _, form := range []string{hidden, base64.RawStdEncoding.EncodeToString([]byte(hidden)), hex.EncodeToString([]byte(hidden))} {
				assert.False(t, strings.Contains(text, form), "%s has %q", name, form)
			}
		}
	}

	t.Run("a user with few rights gets what those allow", func(t *testing.T) {
		rights := kadm.NewACLs().Allow("User:shop").AllowHosts().Clusters().ResourcePatternType(kadm.ACLPatternLiteral).Operations(kadm.OpDescribe)
		flags := []string{"-b", address, "--user", "shop", "--sasl-mechanism", "PLAIN", "--password-file", writeFile(t, "planted-jaas"), "--timeout", "3m"}
		files, missing := makeBundle(t, flags...)
		assert.Contains(t, missing["brokers/1/status.json"], "not authorized")
		assert.Contains(t, missing["brokers/1/metrics.txt"], "not authorized")
		assert.NotContains(t, strings.Join(slices.Collect(maps.Values(files)), ""), "orders")

		_, err := kafkaAdmin.CreateACLs(ctx, rights)
		require.NoError(t, err)
		files, missing = makeBundle(t, flags...)
		assert.Contains(t, files, "brokers/1/status.json")
		assert.Contains(t, files, "brokers/1/metrics.txt")
		assert.Contains(t, missing["brokers/1/log.jsonl"], "not authorized")
		assert.Contains(t, missing["brokers/1/goroutines.txt"], "not authorized")
	})
}

func TestABundleOfAClusterWithoutAController(t *testing.T) {
	cluster := brokertest.Start(t, brokertest.Options{Brokers: 3, Logger: debugLogger()})
	kafka := connect(t, cluster.Addrs()[0])
	_, err := kadm.NewClient(kafka).CreateTopic(t.Context(), 3, 1, nil, "orders")
	require.NoError(t, err)
	awaitStatus := func(holds func(admin.Status) bool) {
		require.Eventually(t, func() bool {
			status, err := admin.NewClient(kafka).At(1).QuickStatus(t.Context())
			return err == nil && holds(status)
		}, patience, 50*time.Millisecond)
	}
	// Broker 3 is fenced. Broker 2 is still listed, since no controller is left to fence it.
	require.NoError(t, cluster.StopBrokers(3))
	awaitStatus(func(s admin.Status) bool { return s.Brokers[2].State == "fenced" })
	require.NoError(t, cluster.KillBrokers(2))
	awaitStatus(func(s admin.Status) bool { return s.Controller < 0 })

	files, missing := makeBundle(t, "-b", strings.Join(cluster.Addrs(), ","), "--timeout", "3m")
	assert.Contains(t, files["summary.txt"], "the cluster has no controller")
	assert.Contains(t, files["cluster/partitions.json"], `"orders"`)
	assert.Contains(t, files["cluster/topic-settings.json"], `"orders"`)
	for _, p := range new(gatherer).brokerParts() {
		assert.Contains(t, files, "brokers/1/"+p.file)
	}
	assert.Contains(t, missing["brokers/2/"], "cannot be reached")
	assert.Contains(t, missing["brokers/3/"], "is fenced")
	assert.Contains(t, missing["cluster/partitions.json"], "partition(s) are unknown")
	assert.Contains(t, files["cluster/partitions.json"], `"end_offset": 0`, "the dead leaders hide the offsets of the live one")
	assert.Contains(t, missing["cluster/groups.json"], "coordinator does not answer")
}
