//go:build containers && linux

package containers

import (
	"crypto/x509/pkix"
	"maps"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"

	"github.com/ikada-io/ikada/internal/secret"
	"github.com/ikada-io/ikada/internal/testutil/testcert"
)

// project is a compose file in testdata, which is written as for apache/kafka.
type project struct {
	*engine
	image *image
	specs map[string]spec
	// healthchecks are shell commands, by service.
	healthchecks map[string]string
	running      map[string]*container
}

var kafkaNodes = []string{"kafka-1", "kafka-2", "kafka-3"}

func (e *engine) compose(name string) *project {
	data, err := os.ReadFile("testdata/" + name + ".yaml")
	require.NoError(e.t, err)
	var file struct {
		Services map[string]struct {
			Environment             map[string]string
			Ports, Volumes, Command []string
			Healthcheck             struct{ Test string }
		}
	}
	require.NoError(e.t, yaml.Unmarshal(data, &file))
	p := &project{e, e.build("kafka"), map[string]spec{}, map[string]string{}, map[string]*container{}}
	for name, service := range file.Services {
		e.address(name)
		s := spec{name: name, env: service.Environment, cmd: service.Command, mounts: map[string]mount{}}
		for _, port := range service.Ports {
			outside, inside, _ := strings.Cut(port, ":")
			e.publish(outside, name, inside)
		}
		for _, volume := range service.Volumes { // A new volume takes its owner from the image.
			_, path, _ := strings.Cut(volume, ":")
			s.mounts[path] = mount{Source: e.dir()}
			e.host("cp", "-a", p.image.root+path+"/.", s.mounts[path].Source)
		}
		p.specs[name], p.healthchecks[name] = s, service.Healthcheck.Test
	}
	return p
}

// up starts new containers for the services, with the volumes that they have had.
func (p *project) up(services ...string) {
	for _, name := range services {
		p.running[name] = p.start(p.image, p.specs[name])
	}
}

// upAll starts every service, and waits for the three brokers.
func (p *project) upAll() {
	p.up(slices.Sorted(maps.Keys(p.specs))...)
	for _, name := range kafkaNodes {
		p.running[name].awaitLog(running)
	}
}

// secure gives the three brokers a directory of secrets, and more variables.
func (p *project) secure(secrets string, env map[string]string) {
	for _, name := range kafkaNodes {
		maps.Copy(p.specs[name].env, env)
		p.specs[name].mounts["/etc/kafka/secrets"] = mount{secrets, true}
	}
}

const storePassword = "store-password"

// secrets returns a directory with a key store, a client's certificate and a JAAS file.
func (e *engine) secrets() string {
	authority := testcert.NewAuthority("test")
	broker, client := authority.Issue(pkix.Name{CommonName: "broker"}), authority.Issue(pkix.Name{CommonName: "client"})
	dir := e.files(map[string]string{
		"ca.pem": authority.CertificatePEM(), "broker.pem": broker.KeyPEM() + broker.CertificatePEM(), "client.pem": client.KeyPEM() + client.CertificatePEM(),
		"store.password": storePassword + "\n",
		"jaas.conf": `// The brokers log in as admin.
			KafkaServer {
				org.apache.kafka.common.security.plain.PlainLoginModule required
				username="admin" password="admin-password"
				user_admin="admin-password"
				user_shop="shop;password";
			};`,
		"shop.properties": "security.protocol=SASL_PLAINTEXT\nsasl.mechanism=PLAIN\n" +
			`sasl.jaas.config=org.apache.kafka.common.security.plain.PlainLoginModule required username="shop" password="shop;password";`,
	})
	e.host("sh", "-ec", "cd "+dir+"; openssl pkcs12 -export -in broker.pem -passout file:store.password -out broker.p12; chmod 644 broker.p12")
	return dir
}

var (
	sslEnv = map[string]string{
		"KAFKA_LISTENER_SECURITY_PROTOCOL_MAP": "HOST:SSL,DOCKER:SSL,CONTROLLER:PLAINTEXT", "KAFKA_SSL_ENDPOINT_IDENTIFICATION_ALGORITHM": "",
		"KAFKA_SSL_KEYSTORE_FILENAME": "broker.p12", "KAFKA_SSL_KEYSTORE_CREDENTIALS": "store.password", "KAFKA_SSL_KEY_CREDENTIALS": "store.password",
		"KAFKA_SSL_TRUSTSTORE_FILENAME": "ca.pem", "KAFKA_SSL_CLIENT_AUTH": "required", "KAFKA_SECURITY_PROTOCOL": "SSL",
	}
	saslEnv = map[string]string{
		"KAFKA_LISTENER_SECURITY_PROTOCOL_MAP": "HOST:SASL_PLAINTEXT,DOCKER:SASL_PLAINTEXT,CONTROLLER:PLAINTEXT",
		"KAFKA_SASL_ENABLED_MECHANISMS":        "PLAIN", "KAFKA_SASL_MECHANISM_INTER_BROKER_PROTOCOL": "PLAIN",
		"KAFKA_OPTS": "-Xss1m -Djava.security.auth.login.config=/etc/kafka/secrets/jaas.conf",
	}
)

func TestComposeWithOneNode(t *testing.T) {
	inEngine(t, func(e *engine) {
		p := e.compose("single")
		p.up("init", "broker") // The tools must wait for the broker.
		p.running["init"].requireExit(0)
		require.Equal(t, "Created topic orders.\norders\n", p.running["init"].log())
		p.running["broker"].shell(p.healthchecks["broker"])
		e.roundTrip("localhost:9092", "orders")
		require.Contains(t, p.running["broker"].log(), "no other broker can join")
		p.running["broker"].stop()
		require.Contains(t, p.running["broker"].log(), `"msg":"stopped"`)

		p.up("broker", "init")
		p.running["init"].requireExit(0)
		require.Equal(t, "hello\nCluster ID: q1Sh-9_ISia_zwGINzRvyQ\n", p.running["broker"].shell(`
			kafka-console-consumer.sh --bootstrap-server broker:19092 --topic orders --from-beginning --max-messages 1
			kafka-cluster.sh cluster-id --bootstrap-server broker:19092`))
	})
}

func TestTheToolsOfAContainerWithoutSettings(t *testing.T) {
	inEngine(t, func(e *engine) {
		c := e.start(e.build("kafka"), spec{name: "kafka"})
		c.awaitLog(running)
		e.roundTrip(e.publish("9092", c.name, "9092"), "events")
		require.NotContains(t, c.shell("cat /proc/net/tcp*"), ":2386 ", "something uses the HTTP port")
		for _, step := range []struct{ command, input, want string }{
			{"kafka-topics --create --topic a.b --partitions 2", "", `^Created topic a\.b\.\n$`},
			{"kafka-topics --alter --topic a.b --partitions 3", "", "^$"},
			{"kafka-configs --alter --topic a.b --add-config cleanup.policy=[compact,delete],retention.ms=5000,segment.ms=600000", "", "^$"},
			{"kafka-configs --alter --entity-type topics --entity-name a.b --delete-config retention.ms", "", "^$"},
			{"kafka-configs --describe --topic a.b", "", "^cleanup.policy=compact,delete\nsegment.ms=600000\n$"},
			{"kafka-topics --describe --topic a.*", "", "^Topic: a.b\tPartitionCount: 3\tReplicationFactor: 1\t.*segment.ms=600000\n(\tTopic: a.b.*Isr: \\d\n){3}$"},
			{"kafka-topics --delete --topic a.b", "", "^$"},
			{"kafka-topics --delete --topic a.b --if-exists", "", "^$"},
			{"kafka-topics --list --exclude-internal", "", "^events\n$"},
			{"kafka-console-producer --topic new --property parse.key=true --property key.separator=:", "k:1\nk:2:3\nk:4\n", "^$"},
			{"kafka-console-consumer --topic new --from-beginning --group g --max-messages 2 --property print.key=true", "", "^k\t1\nk\t2:3\n$"},
			{"kafka-console-consumer --topic new --group g --max-messages 1", "", "^4\n$"},
			{"kafka-console-consumer --topic new --timeout-ms 200", "", "^$"},
			{"kafka-configs --alter --entity-type users --entity-name ann --add-config SCRAM-SHA-256=[iterations=8192,password=p],SCRAM-SHA-512=[password=p]", "", "^$"},
			{"ikada user list", "", "ann +SCRAM-SHA-256,SCRAM-SHA-512"},
			{"kafka-broker-api-versions", "", `^localhost:9092 \(id: \d rack: null\) -> \(\n\tProduce\(0\): `},
			{"kafka-metadata-quorum describe --status", "", `LeaderId: \d\n`},
		} {
			printed, err := c.try(step.input, append(strings.Fields(step.command), "--bootstrap-server", "localhost:9092")...)
			require.NoError(t, err, "%s: %s", step.command, printed)
			require.Regexp(t, step.want, printed, step.command)
		}
		for command, cause := range map[string]string{
			"kafka-topics --create --topic events":                           "already exists",
			"kafka-topics --create --topic t --replication-factor 3":         "replication factor",
			"kafka-topics --describe --topic absent":                         `"absent" does not exist`,
			"kafka-topics --list --zookeeper zookeeper:2181":                 "unknown flag: --zookeeper.*'ikada topic'",
			"kafka-console-consumer --topic t --property a=b":                "only the properties",
			"kafka-configs --describe --entity-type brokers --entity-name 1": "'ikada cluster config'",
			"kafka-cluster unregister":                                       "only 'kafka-cluster cluster-id'",
			"/opt/kafka/bin/kafka-acls.sh --list":                            "lacks kafka-acls; use 'ikada acl'",
		} {
			printed, err := c.try("", append(strings.Fields(command), "--bootstrap-server", "localhost:9092")...)
			assert.Error(t, err, command)
			assert.Regexp(t, cause, printed, command)
		}
	})
}

// requireThreeBrokers has a new container create a topic with a replica on each, and the host use it.
func (p *project) requireThreeBrokers() {
	p.start(p.image, spec{name: "init", cmd: strings.Fields(
		"/opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka-1:19092 --create --topic orders --partitions 3 --replication-factor 3")}).requireExit(0)
	p.roundTrip("localhost:29092,localhost:39092,localhost:49092", "orders")
}

func TestComposeWithThreeCombinedNodes(t *testing.T) {
	inEngine(t, func(e *engine) {
		p := e.compose("combined")
		p.up("kafka-1")
		first := p.running["kafka-1"]
		first.awaitLog("waiting to found")
		require.NotRegexp(t, running+"|"+started+"|Kafka Server started", first.log(), "a broker without its cluster says that it serves")
		require.Contains(t, first.log(), "whoever reaches this container can read and change everything")
		p.up("kafka-2", "kafka-3")
		first.awaitLog(running)
		p.requireThreeBrokers()

		// A node that is only a broker joins through the combined ones.
		extra := spec{name: "kafka-4", env: maps.Clone(p.specs["kafka-1"].env)}
		maps.Copy(extra.env, map[string]string{
			"KAFKA_NODE_ID": "4", "KAFKA_PROCESS_ROLES": "broker", "KAFKA_LISTENERS": "DOCKER://:19092", "KAFKA_ADVERTISED_LISTENERS": "DOCKER://kafka-4:19092",
		})
		e.start(p.image, extra).awaitLog(running)
		first.stop()
	})
}

func TestComposeWithSeparateControllers(t *testing.T) {
	inEngine(t, func(e *engine) {
		p := e.compose("separate")
		p.upAll()
		p.requireThreeBrokers()
		require.NotContains(t, p.running["controller-1"].log(), running)
		p.running["controller-1"].stop()
		p.running["kafka-2"].stop()
		p.up("kafka-2")
		p.running["kafka-2"].awaitLog(running)
	})
}

func TestComposeWithSSL(t *testing.T) {
	t.Parallel()
	for _, file := range []string{"combined", "separate"} {
		t.Run(file, func(t *testing.T) {
			inEngine(t, func(e *engine) {
				p, secrets := e.compose(file), e.secrets()
				p.secure(secrets, sslEnv)
				p.upAll()
				require.Contains(t, p.running["kafka-1"].log(), "the cluster's secret is derived from the key store of listener DOCKER")
				e.roundTrip("localhost:29092", "orders", "security.protocol=SSL", "ssl.ca.location="+secrets+"/ca.pem",
					"ssl.certificate.location="+secrets+"/client.pem", "ssl.key.location="+secrets+"/client.pem")
			})
		})
	}
}

func TestComposeWithSASL(t *testing.T) {
	inEngine(t, func(e *engine) {
		p := e.compose("combined")
		secrets := e.secrets()
		p.secure(secrets, saslEnv)
		p.up("kafka-1")
		p.running["kafka-1"].requireExit(1)
		require.Contains(t, p.running["kafka-1"].log(), "mount it in every broker as /etc/kafka/secrets/cluster.secret")
		require.NoError(t, os.WriteFile(secrets+"/cluster.secret", []byte(secret.New()), 0o644))
		p.upAll()
		first := p.running["kafka-1"]
		first.shell("kafka-topics.sh --bootstrap-server kafka-2:19092 --command-config /etc/kafka/secrets/shop.properties --create --topic orders --replication-factor 3")
		e.roundTrip("localhost:29092", "orders", "security.protocol=SASL_PLAINTEXT", "sasl.mechanism=PLAIN", "sasl.username=admin", "sasl.password=admin-password")
		printed, err := first.try("", "ikada", "topic", "list", "-b", "kafka-2:19092")
		require.Error(t, err, "a client without a login was served: %s", printed)
		require.NotRegexp(t, "admin-password|shop;password", first.log())
	})
}

func TestBrokersWithKeysOfTheirOwnNeedAMountedSecret(t *testing.T) {
	inEngine(t, func(e *engine) {
		p := e.compose("combined")
		shared, own := e.secrets(), e.secrets()
		p.secure(shared, sslEnv)
		p.specs["kafka-3"].mounts["/etc/kafka/secrets"] = mount{own, true}
		p.up(kafkaNodes...)
		p.running["kafka-3"].awaitLog("If another broker differs in the key store .* mount it in every broker as /etc/kafka/secrets/cluster.secret")
		text := secret.New()
		for _, name := range kafkaNodes {
			require.NotContains(t, p.running[name].log(), running)
			p.running[name].stop()
			require.NoError(t, os.WriteFile(p.specs[name].mounts["/etc/kafka/secrets"].Source+"/cluster.secret", []byte(text), 0o644))
		}
		p.upAll()
		require.NotContains(t, p.running["kafka-3"].log(), "derived")
	})
}

func TestAMountedSettingsFileIsRead(t *testing.T) {
	inEngine(t, func(e *engine) {
		settings := e.files(map[string]string{"server.properties": "listeners=PLAINTEXT://:9192\nadvertised.listeners=PLAINTEXT://localhost:9192\nnum.partitions=2\n"})
		c := e.start(e.build("kafka"), spec{
			name: "kafka", env: map[string]string{"KAFKA_NUM_PARTITIONS": "5"}, mounts: map[string]mount{"/mnt/shared/config": {settings, true}},
		})
		c.awaitLog(running)
		e.roundTrip(e.publish("9192", c.name, "9192"), "events")
		require.Contains(t, c.shell("kafka-topics.sh --bootstrap-server localhost:9192 --describe --topic events"), "PartitionCount: 5")
	})
}

func TestWhatCannotWorkNamesItsCause(t *testing.T) {
	inEngine(t, func(e *engine) {
		p := e.compose("combined")
		kafkaData := e.files(map[string]string{"meta.properties": "version=1\nnode.id=1\ncluster.id=q1Sh-9_ISia_zwGINzRvyQ\n"})
		e.host("chown", "-R", "1000", kafkaData)
		for cause, env := range map[string]map[string]string{
			"no key store from which to derive one: make a secret": {"KAFKA_AUTHORIZER_CLASS_NAME": "org.apache.kafka.metadata.authorizer.StandardAuthorizer"},
			"cannot read the JAAS file that KAFKA_OPTS names":      saslEnv,
			"separate controllers work only with a PLAINTEXT controller listener": {
				"KAFKA_PROCESS_ROLES": "controller", "KAFKA_LISTENER_SECURITY_PROTOCOL_MAP": "CONTROLLER:SSL",
			},
			"do not find each other through zookeeper.connect": {
				"KAFKA_PROCESS_ROLES": "broker", "KAFKA_CONTROLLER_QUORUM_VOTERS": "", "KAFKA_CONTROLLER_LISTENER_NAMES": "",
				"KAFKA_ZOOKEEPER_CONNECT": "zookeeper:2181",
			},
			"sasl.kerberos.service.name.* Ikada cannot honour": {"KAFKA_SASL_KERBEROS_SERVICE_NAME": "kafka"},
			"/mnt/old.*Kafka": {"KAFKA_LOG_DIRS": "/mnt/old"},
		} {
			s := spec{name: "kafka-1", env: maps.Clone(p.specs["kafka-1"].env), mounts: map[string]mount{"/mnt/old": {Source: kafkaData}}}
			maps.Copy(s.env, env)
			c := e.start(p.image, s)
			c.requireExit(1)
			assert.Regexp(t, cause, c.log())
		}
	})
}
