package config

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestKafkaVariablesRankBetweenIkadasAndTheFile(t *testing.T) {
	s := mustLoad(t, Sources{
		File: write(t, "log.dirs=/file\nnum.partitions=2\nbroker.rack=file\nlisteners=a:1\n"),
		Environment: strings.Fields(`IKADA_BROKER_RACK=ikada KAFKA_BROKER_RACK=kafka KAFKA_LOG_DIRS=/kafka KAFKA_CFG_NUM_PARTITIONS=3
			KAFKA_LISTENERS=SASL_PLAINTEXT://b:2 KAFKA_AUTHORIZER_CLASS_NAME=org.apache.kafka.metadata.authorizer.StandardAuthorizer
			KAFKA_LISTENER_NAME_SASL__PLAINTEXT_SASL_ENABLED_MECHANISMS=SCRAM-SHA-512 CLUSTER_ID=MkU3OEVBNTcwNTJENDM2Qk`),
	})
	node := s.Node()
	assert.Equal(t, []string{"ikada", "/kafka", "b:2", "MkU3OEVBNTcwNTJENDM2Qk"}, []string{node.Rack, node.LogDirs[0], node.Listeners[0].Bind, node.ClusterID})
	assert.EqualValues(t, 3, NumPartitions.Get(s))
	assert.True(t, authorizer.Get(s))
	assert.Equal(t, []string{"SCRAM-SHA-512"}, s.Protection("SASL_PLAINTEXT").Mechanisms)
}

func TestUnrelatedKafkaVariablesDoNoHarm(t *testing.T) {
	file := write(t, "log.dirs=/data\n")
	s := mustLoad(t, Sources{File: file, Environment: strings.Fields(`KAFKA_HOME=/opt/kafka KAFKA_OPTS=-Dx=${HOME} KAFKA_HEAP_OPTS=-Xmx1G
		KAFKA_VERSION=4.1.0 KAFKA_PORT=tcp://10.0.0.1:9092 KAFKA_SERVICE_HOST=10.0.0.1 KAFKA_PORT_9092_TCP_PORT=9092 KAFKA_LOG_DIR=/var/log/kafka
		KAFKA_SASL_USERNAME=app KAFKA_SASL_PASSWORD=hunter2 KAFKA_SSL_CA_LOCATION=ca.pem KAFKA_BOOTSTRAP_SERVERS=a:1 KAFKA_=x CLUSTER_ID=`)})
	assert.Equal(t, mustLoad(t, Sources{File: file}).Node(), s.Node())
	assert.Contains(t, noticeText(s), "KAFKA_HEAP_OPTS, KAFKA_HOME, KAFKA_OPTS")
	assert.NotRegexp(t, "warning|hunter2", noticeText(s))
}

func TestWrongKafkaVariablesAreRefused(t *testing.T) {
	for variable, want := range map[string]string{
		"KAFKA_NUM_PARTITIONS=many":      `num.partitions="many" (in a KAFKA_* variable)`,
		"CLUSTER_ID=two words":           `cluster.id="two words"`,
		"KAFKA_SSL_CIPHER_SUITES=x":      "is a security setting",
		"KAFKA_SSL_CLIENT_AUT=required":  "a slip for ssl.client.auth",
		"KAFKA_AUTHORIZER_CLASS=x":       "is a security setting",
		"KAFKA_SSL_KEY_CREDENTIALS=none": "KAFKA_SSL_KEY_CREDENTIALS must name a readable file",

		"KAFKA_LISTENER_NAME_IN_SCRAM___SHA___256_SASL_JAAS_CONFIG=required user_a=b": `"listener.name.in.scram-sha-256.sasl.jaas.config"`,
	} {
		_, err := Load(Sources{Environment: []string{variable}})
		assert.ErrorContains(t, err, want, variable)
	}
}

func TestKafkaVariablesNameStoresInTheSecretsDirectory(t *testing.T) {
	former := imageSecretsDir
	imageSecretsDir = t.TempDir()
	t.Cleanup(func() { imageSecretsDir = former })
	require.NoError(t, os.WriteFile(filepath.Join(imageSecretsDir, "creds"), []byte("hunter2\n"), 0o600))
	s := mustLoad(t, Sources{Environment: strings.Fields(
		`KAFKA_ADVERTISED_LISTENERS=SSL://kafka:9095 KAFKA_SSL_KEYSTORE_FILENAME=kafka.p12 KAFKA_SSL_KEYSTORE_CREDENTIALS=creds`)})
	assert.Equal(t, []Listener{{"SSL", "0.0.0.0:9095", "kafka", 9095}}, s.Node().Listeners)
	keys := s.Protection("SSL").Stores.Keys
	assert.Equal(t, []string{filepath.Join(imageSecretsDir, "kafka.p12"), "hunter2"}, append(keys.Files, keys.Password))
}

// imageVariables are those of the Dockerfile's default target, which is its last.
func imageVariables(t *testing.T) (variables []string) {
	data, err := os.ReadFile("../../Dockerfile")
	require.NoError(t, err)
	for line := range strings.Lines(string(data[strings.LastIndex(string(data), "\nFROM "):])) {
		if variable, found := strings.CutPrefix(strings.TrimSpace(line), "ENV "); found {
			variables = append(variables, variable)
		}
	}
	return variables
}

func TestAnImagesDefaultsRankBelowAllThatTheUserGives(t *testing.T) {
	host, err := machineName()
	require.NoError(t, err)
	for lines, want := range map[string]Listener{
		"#":                                      {"PLAINTEXT", "0.0.0.0:9092", "localhost", 9092},
		"port=9192":                              {"PLAINTEXT", "0.0.0.0:9192", "localhost", 9192},
		"host.name=kafka":                        {"PLAINTEXT", "kafka:9092", "kafka", 9092},
		"listeners=PLAINTEXT://kafka:1":          {"PLAINTEXT", "kafka:1", "kafka", 1},
		"advertised.listeners=PLAINTEXT://out:1": {"PLAINTEXT", "0.0.0.0:9092", "out", 1},
		"cluster.join=a:1,b:1":                   {"PLAINTEXT", "0.0.0.0:9092", host, 9092},
		"listeners=SASL_SSL://:9094 ssl.keystore.location=k": {"SASL_SSL", ":9094", host, 9094},
	} {
		s := mustLoad(t, Sources{File: write(t, strings.ReplaceAll(lines+" log.dir=/mine", " ", "\n")), Environment: imageVariables(t)})
		assert.Equal(t, []Listener{want}, s.Node().Listeners, lines)
		assert.Equal(t, []string{"/mine"}, s.Node().LogDirs, lines)
		assert.NotRegexp(t, "warning|is ignored", noticeText(s), lines)
	}
	node := mustLoad(t, Sources{Environment: imageVariables(t)}).Node()
	assert.Equal(t, []string{"/var/lib/ikada", "0.0.0.0:9094"}, append(node.LogDirs, node.HTTPListen))
}

func TestASingleNodeComposeFileForKafkaNeedsNoChange(t *testing.T) {
	for voter, want := range map[string][2]any{"localhost": {"127.0.0.1:9094", AdmitSameSecret}, "kafka": {"0.0.0.0:9094", AdmitNobody}} {
		s := mustLoad(t, Sources{Environment: append(imageVariables(t), strings.Fields(`KAFKA_NODE_ID=1 KAFKA_PROCESS_ROLES=broker,controller
			KAFKA_LISTENERS=PLAINTEXT://0.0.0.0:9092,BROKER://0.0.0.0:9093,CONTROLLER://0.0.0.0:9094 KAFKA_CONTROLLER_LISTENER_NAMES=CONTROLLER
			KAFKA_ADVERTISED_LISTENERS=PLAINTEXT://localhost:32768,BROKER://kafka:9093 KAFKA_INTER_BROKER_LISTENER_NAME=BROKER
			KAFKA_LISTENER_SECURITY_PROTOCOL_MAP=BROKER:PLAINTEXT,PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
			KAFKA_CONTROLLER_QUORUM_VOTERS=1@`+voter+`:9094`)...)})
		assert.Equal(t, want, [2]any{s.Node().ClusterListen, s.Node().Admission})
		assert.Equal(t, "0.0.0.0:9095", s.Node().HTTPListen)
		assert.NoError(t, s.CheckFounding())
	}
}
