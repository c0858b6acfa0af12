//go:build containers && linux

package containers

import (
	"cmp"
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
)

// module is what one of Testcontainers' Kafka modules does. It starts a shell that waits for a script, learns the
// published port, copies in the script with that port, and waits for a line of the log.
type module struct {
	// env has the variables as NAME=value, with white space between them. A + stands for a space in a value.
	env string
	// port is the container's port for clients on the host.
	port string
	// path is that of the script, and interpreter what the waiting shell runs it with.
	path, interpreter string
	mode              os.FileMode
	// script has PUBLISHED for the host's address.
	script string
	// awaited matches the line of the log. Without one, the module waits for the port.
	awaited string
}

const (
	commonEnv = `KAFKA_INTER_BROKER_LISTENER_NAME=BROKER KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR=1 KAFKA_OFFSETS_TOPIC_NUM_PARTITIONS=1
		KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR=1 KAFKA_TRANSACTION_STATE_LOG_MIN_ISR=1 KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS=0
		KAFKA_LOG_FLUSH_INTERVAL_MESSAGES=9223372036854775807 `
	zooKeeperEnv = commonEnv + `KAFKA_BROKER_ID=1 KAFKA_LISTENERS=PLAINTEXT://0.0.0.0:9093,BROKER://0.0.0.0:9092
		KAFKA_LISTENER_SECURITY_PROTOCOL_MAP=BROKER:PLAINTEXT,PLAINTEXT:PLAINTEXT `
	kraftEnv = commonEnv + `KAFKA_NODE_ID=1 KAFKA_PROCESS_ROLES=broker,controller KAFKA_CONTROLLER_LISTENER_NAMES=CONTROLLER
		KAFKA_LISTENER_SECURITY_PROTOCOL_MAP=BROKER:PLAINTEXT,PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
		KAFKA_CONTROLLER_QUORUM_VOTERS=1@localhost:9094 `
	clusterID = "4L6g3nShT-eMCtK--X86sw"
	javaEnv   = kraftEnv + "CLUSTER_ID=" + clusterID + " KAFKA_LISTENERS=PLAINTEXT://0.0.0.0:9092,BROKER://0.0.0.0:9093,CONTROLLER://0.0.0.0:9094 "
	// The other modules swap the first two ports.
	swappedEnv = kraftEnv + "KAFKA_BROKER_ID=1 KAFKA_LISTENERS=PLAINTEXT://0.0.0.0:9093,BROKER://0.0.0.0:9092,CONTROLLER://0.0.0.0:9094 "

	starter   = "/tmp/testcontainers_start.sh"
	confluent = "/etc/confluent/docker/"
	running   = "Transitioning from RECOVERY to RUNNING"
	started   = `\[KafkaServer id=\d+\] started`

	skipChecks     = "echo '' > " + confluent + "ensure\n"
	startZooKeeper = "echo clientPort=2181 > zookeeper.properties\nzookeeper-server-start zookeeper.properties &\n"
	pythonEnd      = "export KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://PUBLISHED,BROKER://$(hostname -i):9092\n" +
		". " + confluent + "bash-config\n" + confluent + "configure\n" + confluent + "launch"
)

func advertise(brokerPort string) string {
	return "export KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://PUBLISHED,BROKER://kafka:" + brokerPort + "\n"
}

func addFormat(arguments string) string {
	return "sed -i '/KAFKA_ZOOKEEPER_CONNECT/d' " + confluent + "configure\n" +
		"echo 'kafka-storage format --ignore-formatted -c /etc/kafka/kafka.properties " + arguments + "' >> " + confluent + "configure\n"
}

// modules follow Testcontainers for Java 2.0.5, Go 0.40.0, Python 4.15.0 and Node.js 12.2.0.
var modules = map[string]module{
	"Java":          {env: javaEnv, port: "9092", script: advertise("9093") + "/etc/kafka/docker/run \n", awaited: running},
	"JavaConfluent": {env: javaEnv, port: "9092", script: advertise("9093") + confluent + "run \n", awaited: running},
	"JavaDeprecated": {
		env: zooKeeperEnv + "KAFKA_ZOOKEEPER_CONNECT=localhost:2181", port: "9093", awaited: started,
		script: advertise("9092") + skipChecks + startZooKeeper + confluent + "run \n",
	},
	// On a network, this module names the voter by the container's alias.
	"Go": {
		env: swappedEnv + "KAFKA_CONTROLLER_QUORUM_VOTERS=1@kafka:9094 KAFKA_REST_BOOTSTRAP_SERVERS=PLAINTEXT://0.0.0.0:9093", port: "9093",
		path: "/usr/sbin/testcontainers_start.sh", interpreter: "bash", awaited: running,
		script: "source " + confluent + "bash-config\n" + advertise("9092") + addFormat(`-t "$(kafka-storage random-uuid)"`) + skipChecks +
			confluent + "configure\n" + confluent + "launch",
	},
	"Python": {
		env: zooKeeperEnv, port: "9093", path: "/tc-start.sh", interpreter: "sh", mode: 0o644, awaited: started,
		script: startZooKeeper + "export KAFKA_ZOOKEEPER_CONNECT='localhost:2181'\n" + pythonEnd,
	},
	"PythonKRaft": {
		env: swappedEnv + "CLUSTER_ID=" + clusterID, port: "9093", path: "/tc-start.sh", interpreter: "sh", mode: 0o644, awaited: "Kafka Server started",
		script: addFormat("-t "+clusterID) + pythonEnd,
	},
	"Node": {
		env: swappedEnv + "CLUSTER_ID=" + clusterID + " KAFKA_CONFLUENT_SUPPORT_METRICS_ENABLE=false", port: "9093",
		script: advertise("9092") + confluent + "run \n",
	},
}

// run returns the container, and the address at which the host reaches it.
func (m module) run(e *engine, mounts map[string]mount) (*container, string) {
	path := cmp.Or(m.path, starter)
	s := spec{name: "kafka", env: map[string]string{}, mounts: mounts}
	s.cmd = []string{"sh", "-c", fmt.Sprintf("while [ ! -f %s ]; do sleep 0.1; done; %s %[1]s", path, m.interpreter)}
	for _, entry := range strings.Fields(m.env) {
		key, value, _ := strings.Cut(entry, "=")
		s.env[key] = strings.ReplaceAll(value, "+", " ")
	}
	c := e.start(e.build("kafka"), s)
	published := e.publish("0", c.name, m.port)
	c.copyIn(path, "#!/bin/bash\n"+strings.ReplaceAll(m.script, "PUBLISHED", published), cmp.Or(m.mode, 0o755))
	if m.awaited == "" {
		c.await("its port", func() bool { return c.accepts(m.port) })
	} else {
		c.awaitLog(m.awaited)
	}
	return c, published
}

func TestTestcontainersModules(t *testing.T) {
	t.Parallel()
	for name, m := range modules {
		t.Run(name, func(t *testing.T) {
			inEngine(t, func(e *engine) {
				c, published := m.run(e, nil)
				require.True(t, c.accepts(m.port), "the broker does not serve when the module goes on")
				e.roundTrip(published, "events")
				require.NotRegexp(t, "no effect|unknown setting|ikada: warning", c.log())
				if name != "Go" { // There the port is bound as the module asks, and admits nobody.
					require.False(t, c.accepts("9094"), "the cluster port is open")
				}
			})
		})
	}
}

func TestNodesModuleCreatesItsUser(t *testing.T) {
	inEngine(t, func(e *engine) {
		secrets := e.secrets()
		_, published := module{
			env: modules["Node"].env + ` KAFKA_LISTENERS=SECURE://0.0.0.0:9096,PLAINTEXT://0.0.0.0:9093,BROKER://0.0.0.0:9092,CONTROLLER://0.0.0.0:9094
				KAFKA_LISTENER_SECURITY_PROTOCOL_MAP=BROKER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SECURE:SASL_SSL,CONTROLLER:PLAINTEXT
				KAFKA_SSL_PROTOCOL=TLSv1.2 KAFKA_SSL_KEYSTORE_TYPE=PKCS12 KAFKA_SSL_KEYSTORE_LOCATION=/etc/kafka/secrets/broker.p12
				KAFKA_LISTENER_NAME_SECURE_SCRAM-SHA-512_SASL_JAAS_CONFIG=org.apache.kafka.common.security.scram.ScramLoginModule+required;
				KAFKA_SSL_KEYSTORE_PASSWORD=` + storePassword + " KAFKA_SASL_ENABLED_MECHANISMS=SCRAM-SHA-512",
			port: "9096",
			script: "export KAFKA_ADVERTISED_LISTENERS=BROKER://kafka:9092,PLAINTEXT://kafka:9093,SECURE://PUBLISHED\n" +
				addFormat(`-t "`+clusterID+`" --add-scram "SCRAM-SHA-512=[name=app,password=app-password]"`) + confluent + "run \n",
		}.run(e, map[string]mount{"/etc/kafka/secrets": {secrets, true}})
		e.roundTrip(published, "events", "security.protocol=SASL_SSL", "ssl.ca.location="+secrets+"/ca.pem",
			"sasl.mechanism=SCRAM-SHA-512", "sasl.username=app", "sasl.password=app-password")
	})
}
