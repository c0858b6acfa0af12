package launch

import (
	"bytes"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/config"
	"github.com/ikada-io/ikada/internal/jaas"
)

const threeNodes = `KAFKA_NODE_ID=1 KAFKA_PROCESS_ROLES=broker,controller KAFKA_CONTROLLER_LISTENER_NAMES=CONTROLLER CLUSTER_ID=one
	KAFKA_CONTROLLER_QUORUM_VOTERS=1@a:9093,2@b:9093,3@c:9093 KAFKA_INTER_BROKER_LISTENER_NAME=INNER
	KAFKA_LISTENERS=OUTER://a:9092,INNER://a:19092,CONTROLLER://a:9093 `

func protocols(outer, inner, controller string) string {
	return " KAFKA_LISTENER_SECURITY_PROTOCOL_MAP=OUTER:" + outer + ",INNER:" + inner + ",CONTROLLER:" + controller + " "
}

func writeFile(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func loginFile(t *testing.T, text string) string {
	return " KAFKA_SASL_ENABLED_MECHANISMS=PLAIN KAFKA_OPTS=-Djava.security.auth.login.config=" + writeFile(t, text) + " "
}

func testPaths(t *testing.T) paths {
	dir := t.TempDir()
	return paths{filepath.Join(dir, "server.properties"), filepath.Join(dir, "mounted.secret"), dir}
}

// prepared returns the settings with which a broker would start, and what the launch has logged.
func prepared(t *testing.T, places paths, variables string) (*config.Settings, string, error) {
	var log bytes.Buffer
	from := config.Sources{Environment: append([]string{"KAFKA_LOG_DIRS=" + places.state}, strings.Fields(variables)...), Overrides: map[string]string{}}
	n, err := newNode(from, places, &log)
	require.NoError(t, err)
	if err := n.prepare(t.Context()); err != nil {
		return nil, "", err
	}
	settings, err := config.Load(n.sources)
	return settings, log.String(), err
}

func TestTheClusterPortIsOpenOnlyWhereKafkaWouldBe(t *testing.T) {
	t.Parallel()
	keys := " KAFKA_SSL_KEYSTORE_LOCATION=" + writeFile(t, "a key") + " "
	users := loginFile(t, "KafkaServer { "+jaas.PlainLoginModule+` required user_admin="secret"; };`)
	const sasl, acls = "SASL_PLAINTEXT", " KAFKA_AUTHORIZER_CLASS_NAME=standard"
	open := protocols(plaintext, plaintext, plaintext)
	for variables, want := range map[string]string{
		open: "open",
		protocols("SSL", plaintext, plaintext) + keys:           "open",
		open + "KAFKA_CONTROLLER_QUORUM_VOTERS=1@a:9093":        "closed",
		open + "IKADA_CLUSTER_INSECURE=false":                   "would give whoever reaches it",
		open + acls:                                             "no key store",
		protocols(sasl, sasl, plaintext):                        "no key store",
		protocols(plaintext, plaintext, "SSL"):                  "no key store",
		protocols(sasl, plaintext, plaintext) + users:           "no key store",
		protocols(sasl, sasl, plaintext) + users:                "no key store",
		protocols(sasl, sasl, "SSL") + users:                    "no key store",
		protocols(sasl, sasl, sasl) + users:                     "no key store",
		protocols("SSL", "SSL", "SASL_SSL") + keys:              "weaker than the controller's SASL_SSL listener",
		protocols("SSL", "SSL", "SSL") + keys:                   "derived from the key store of listener INNER",
		protocols("SSL", sasl, plaintext) + keys + users:        "derived from the key store of listener OUTER",
		protocols("SSL", "SASL_SSL", "SASL_SSL") + keys + users: "derived from the key store and the PLAIN users",

		protocols(sasl, sasl, plaintext) + users + "IKADA_CLUSTER_REMOTE_URL=s3://bucket/a":  "the backup in cluster.remote.url",
		protocols(sasl, sasl, plaintext) + users + "KAFKA_CONTROLLER_QUORUM_VOTERS=1@a:9093": "closed",
	} {
		settings, log, err := prepared(t, testPaths(t), threeNodes+variables)
		switch {
		case err != nil:
			assert.ErrorContains(t, err, want, variables)
			assert.ErrorContains(t, err, "ikada cluster secret", variables)
		case settings.Node().Admission == config.AdmitNobody:
			assert.Equal(t, want, "closed", variables)
		case settings.Node().SecretFile == "":
			assert.Equal(t, want, "open", variables)
			assert.Contains(t, log, "can read and change everything", variables)
		default:
			assert.Contains(t, log, "secret is "+want, variables)
			assert.Equal(t, config.AdmitSameSecret, settings.Node().Admission, variables)
		}
	}
}

// Brokers of two releases must agree, so the value is fixed. Python's hashlib.pbkdf2_hmac gives the same.
func TestTheDerivedSecretStaysTheSame(t *testing.T) {
	t.Parallel()
	users := loginFile(t, "KafkaServer { "+jaas.PlainLoginModule+` required user_b="2" user_a="1"; };`)
	settings, _, err := prepared(t, testPaths(t), threeNodes+protocols(plaintext, "SASL_SSL", plaintext)+users+"KAFKA_SSL_KEYSTORE_LOCATION="+writeFile(t, "a key"))
	require.NoError(t, err)
	derived, err := os.ReadFile(settings.Node().SecretFile)
	require.NoError(t, err)
	require.Equal(t, "f30d641370c3d7635fb371c278d31acf3bc0ab787a202c346b208c6537bd2b1c\n", string(derived))
}

// Every client sees the certificates, so they must not be enough to work out the secret.
func TestTheDerivedSecretDependsOnThePrivateKey(t *testing.T) {
	t.Parallel()
	variables := threeNodes + protocols("SSL", "SSL", "SSL") + "KAFKA_SSL_KEYSTORE_LOCATION=" + writeFile(t, "certificates")
	secretWith := func(key string) string {
		settings, _, err := prepared(t, testPaths(t), variables+" IKADA_SSL_KEY_LOCATION="+writeFile(t, key))
		require.NoError(t, err)
		derived, err := os.ReadFile(settings.Node().SecretFile)
		require.NoError(t, err)
		return string(derived)
	}
	require.NotEqual(t, secretWith("one key"), secretWith("another key"))
}

func TestEachListenerGetsTheUsersOfItsOwnSection(t *testing.T) {
	t.Parallel()
	places := testPaths(t)
	require.NoError(t, os.WriteFile(places.mountedSecret, nil, 0o600))
	users := loginFile(t, `/* { */ KafkaClient { `+jaas.PlainLoginModule+` required user_client="1"; }; // };
		KafkaServer { other.Module required; `+jaas.PlainLoginModule+` required
			// user_former="1"
			user_all="a;}//\"b"; };
		outer.KafkaServer{`+jaas.PlainLoginModule+` required user_outer=1;};
		absent.KafkaServer { `+jaas.PlainLoginModule+` required user_absent="1"; }; Empty {};`)
	settings, _, err := prepared(t, places, threeNodes+protocols("SASL_PLAINTEXT", "SASL_PLAINTEXT", plaintext)+users)
	require.NoError(t, err)
	assert.Equal(t, places.mountedSecret, settings.Node().SecretFile)
	assert.Equal(t, map[string]string{"all": `a;}//"b`}, settings.Protection("INNER").PlainUsers)
	assert.Equal(t, map[string]string{"outer": "1"}, settings.Protection("OUTER").PlainUsers)

	users = loginFile(t, "KafkaServer { "+jaas.PlainLoginModule+" required user_inner=1; }; outer.KafkaServer { other.Module required; };")
	settings, _, err = prepared(t, places, threeNodes+protocols("SASL_PLAINTEXT", "SASL_PLAINTEXT", plaintext)+users)
	require.NoError(t, err)
	assert.Empty(t, settings.Protection("OUTER").PlainUsers, "a listener with a section of its own admits the users of another")
}

func TestABrokenLoginFileIsRefusedWithoutItsText(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"", "// hunter2", "hunter2", "A { hunter2 };", "A { hunter2; }", "A { hunter2;", "} hunter2", "A B { hunter2; };", "A { hunter2; } B { c; };"} {
		_, err := plainModules(text)
		require.ErrorContains(t, err, "section number 1", text)
		require.NotContains(t, err.Error(), "hunter2")
	}
}

func TestALoginFileMayHaveWindowsLineEndsAndAByteOrderMark(t *testing.T) {
	t.Parallel()
	modules, err := plainModules("\uFEFFKafkaServer {\r\n" + jaas.PlainLoginModule + " required\r\nuser_a=\"1\";\r\n};\r\n")
	require.NoError(t, err)
	require.Equal(t, map[string]string{"KafkaServer": jaas.PlainLoginModule + ` required user_a = "1";`}, modules)
}

func TestAUserInACommentRightAfterAValueIsLeftOut(t *testing.T) {
	t.Parallel()
	modules, err := plainModules("KafkaServer { " + jaas.PlainLoginModule + " required user_a=one// user_former=\"1\"\nuser_b=t/wo/* user_c=3 */; };")
	require.NoError(t, err)
	require.Equal(t, jaas.PlainLoginModule+" required user_a = one user_b = t/wo;", modules[serverSection])
}

func TestWhatKafkaStorageNotesTakesEffect(t *testing.T) {
	t.Parallel()
	places := testPaths(t)
	format := func(arguments ...string) error {
		cmd := formatCommand(places)
		cmd.SilenceErrors, cmd.SilenceUsage = true, true
		cmd.SetArgs(arguments)
		return cmd.Execute()
	}
	const ann = "SCRAM-SHA-256=[name=ann,password=hunter2]"
	require.ErrorContains(t, format("-S", ann, "-S", "SCRAM-SHA-512=[name=bob,password=b]"), "only one user")
	require.NotContains(t, format("-S", "SCRAM-SHA-256=[name=ann,pasword=hunter2]").Error(), "hunter2")
	require.NoError(t, format("-t", "noted", "-S", ann))

	settings, _, err := prepared(t, places, "")
	require.NoError(t, err)
	name, password, err := settings.FirstAdministrator()
	require.NoError(t, err)
	assert.Equal(t, []string{"noted", "ann", "hunter2"}, []string{settings.Node().ClusterID, name, password})

	require.NoError(t, os.Mkdir(settings.Node().MetadataDir, 0o700))
	settings, _, err = prepared(t, places, "")
	require.NoError(t, err)
	assert.Empty(t, settings.Node().ClusterID, "existing data keeps its ID")

	_, _, err = prepared(t, places, "KAFKA_AUTHORIZER_CLASS_NAME=standard")
	require.ErrorContains(t, err, "must be in super.users")
}

// startSeedService returns the address of one that runs until the test ends.
func startSeedService(t *testing.T, dir string, quiet time.Duration) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	ended := make(chan error)
	go func() { ended <- (&node{log: new(bytes.Buffer)}).serveSeedsOn(t.Context(), listener, dir, quiet) }()
	t.Cleanup(func() { assert.NoError(t, <-ended) })
	return listener.Addr().String()
}

func TestEveryBrokerGetsTheSameSeedsForGood(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	service, answers := startSeedService(t, dir, time.Hour), make(chan []string)
	var want []string
	for i := range maxSeeds {
		address := string(rune('a'+i)) + ":9093"
		want = append(want, address)
		go func() {
			seeds, err := askForSeeds(t.Context(), service, address)
			assert.NoError(t, err)
			answers <- seeds
		}()
	}
	for range maxSeeds {
		require.Equal(t, want, <-answers)
	}
	for _, service := range []string{service, startSeedService(t, dir, 0)} {
		seeds, err := askForSeeds(t.Context(), service, "late:9093")
		require.NoError(t, err)
		require.Equal(t, want, seeds)
	}
}

func TestAControllerThatHasLostItsListLearnsOfTheRunningBrokers(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	places, service := testPaths(t), startSeedService(t, dir, 0)
	require.NoError(t, writeSeeds(places.state, []string{"a:9095", "b:9095"}))
	variables := threeNodes + protocols(plaintext, plaintext, plaintext) + `KAFKA_PROCESS_ROLES=broker KAFKA_LISTENERS=OUTER://a:9093,INNER://a:9094
		KAFKA_LOG_DIRS=` + places.state
	from := config.Sources{Environment: strings.Fields(variables), Overrides: map[string]string{"controller.quorum.voters": "9@" + service}}
	n, err := newNode(from, places, new(bytes.Buffer))
	require.NoError(t, err)
	require.NoError(t, n.prepare(t.Context()))
	var asking sync.WaitGroup
	t.Cleanup(asking.Wait)
	asking.Go(func() { n.keepAsking(t.Context()) })

	require.Eventually(t, func() bool { return exists(filepath.Join(dir, seedsFile)) }, time.Minute, 10*time.Millisecond)
	seeds, err := askForSeeds(t.Context(), service, "new:9095")
	require.NoError(t, err)
	require.Equal(t, []string{"a:9095"}, seeds)
}

func TestABrokerWithoutAControllerListenerGetsAClusterPort(t *testing.T) {
	t.Parallel()
	variables := threeNodes + protocols(plaintext, plaintext, plaintext) + `KAFKA_PROCESS_ROLES=broker KAFKA_NODE_ID=4
		KAFKA_LISTENERS=OUTER://:9093,INNER://:9094 KAFKA_ADVERTISED_LISTENERS=OUTER://localhost:9093,INNER://kafka:9094
		KAFKA_CONTROLLER_QUORUM_VOTERS=1@` + startSeedService(t, t.TempDir(), 0)
	settings, _, err := prepared(t, testPaths(t), variables)
	require.NoError(t, err)
	require.Equal(t, []string{":9095", "kafka:9095"}, []string{settings.Node().ClusterListen, settings.Node().ClusterAdvertise})
	require.NoError(t, settings.CheckFounding())
}
