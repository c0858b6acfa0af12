package config

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"pgregory.net/rapid"
)

func write(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "server.properties")
	require.NoError(t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func mustLoad(t require.TestingT, from Sources) *Settings {
	s, err := Load(from)
	require.NoError(t, err)
	return s
}

// loadLines takes a file's lines separated by spaces.
func loadLines(t *testing.T, lines string) *Settings {
	return mustLoad(t, Sources{File: write(t, strings.ReplaceAll(lines, " ", "\n"))})
}

func noticeText(s *Settings) (text string) {
	for _, notice := range s.Notices() {
		text += map[bool]string{false: "notice: ", true: "warning: "}[notice.Warning] + notice.Text + "\n"
	}
	return text
}

func TestDefaults(t *testing.T) {
	s := mustLoad(t, Sources{})
	assert.Equal(t, Node{
		BrokerID: -1, LogDirs: []string{"ikada-data"}, MetadataDir: "ikada-data/__cluster_metadata",
		Listeners:     []Listener{{"PLAINTEXT", "127.0.0.1:9092", "127.0.0.1", 9092}},
		ClusterListen: "127.0.0.1:9093", ClusterAdvertise: "127.0.0.1:9093", HTTPListen: "127.0.0.1:9094",
	}, s.Node())
	assert.Empty(t, s.Notices())
	assert.Equal(t, 3*time.Second, BrokerSessionTimeout.Get(s))
	assert.Equal(t, 7*24*time.Hour, OffsetsRetention.Get(s))
	assert.Zero(t, testing.AllocsPerRun(10, func() { _, _ = NumPartitions.Get(s), ConsumerGroupAssignors.Get(s) }))
}

func TestTableIsSound(t *testing.T) {
	spellings := 0
	for _, row := range table {
		spellings += len(row.names)
		_, _, ok := row.parse(row.fallback)
		assert.NotEqual(t, row.unset, ok, "default of %v %s", row.names, row.topicName)
		for _, n := range row.names {
			// Security keys are listed by their prefixes, so that a slip in one is refused.
			assert.Contains(t, []relevance{unknown, security}, relevanceOf(n.key, "x"), "%s is both honoured and listed as not", n.key)
		}
	}
	assert.Len(t, byKey, spellings, "a key names two settings")
}

func TestPrecedence(t *testing.T) {
	s := mustLoad(t, Sources{
		File:        write(t, "node.id=1\nnum.partitions=2\nbroker.rack=file\nlog.retention.ms=5\nlog.dir=/one\nlog.dirs=/many\n"),
		Environment: []string{"IKADA_NUM_PARTITIONS=3", "IKADA_BROKER_RACK=env", "IKADA_LOG_RETENTION_HOURS=2", "NUM_PARTITIONS=9"},
		Overrides:   map[string]string{"broker.rack": "flag", "broker.id": "7"},
	})
	assert.EqualValues(t, 7, s.Node().BrokerID)
	assert.Equal(t, "flag", s.Node().Rack)
	assert.Equal(t, []string{"/many"}, s.Node().LogDirs)
	assert.EqualValues(t, 3, NumPartitions.Get(s))
	assert.EqualValues(t, 2*hourMs, s.Topic(nil).RetentionMs)
}

func TestEnvironmentThatIsNoSetting(t *testing.T) {
	s := mustLoad(t, Sources{Environment: []string{
		"IKADA_BOOTSTRAP_SERVER=a:1", "IKADA_CONTEXT=prod", "IKADA_PORT=tcp://10.0.0.1:9092", "IKADA_PORT_9092_TCP_ADDR=10.0.0.1",
		"IKADA_SERVICE_HOST=10.0.0.1", "IKADA_SERVICE_PORT_KAFKA=9092", "IKADA_EXTERNAL_PORT=tcp://10.0.0.2:9092",
	}})
	assert.Empty(t, s.Notices())
	assert.Equal(t, "127.0.0.1:9192", mustLoad(t, Sources{Environment: []string{"IKADA_PORT=9192"}}).Node().Listeners[0].Bind)
}

func TestUnits(t *testing.T) {
	for lines, want := range map[string]int64{
		"log.retention.hours=1":                         hourMs,
		"log.retention.hours=-1":                        -1,
		"log.retention.hours=2147483647":                2147483647 * hourMs,
		"log.retention.hours=1 log.retention.minutes=2": 2 * minuteMs,
		"log.retention.ms=3 log.retention.minutes=2":    3,
	} {
		assert.Equal(t, want, loadLines(t, lines).Topic(nil).RetentionMs, lines)
	}
	s := loadLines(t, "connections.max.idle.ms=-1 replica.lag.time.max.ms=9223372036854775807")
	assert.Equal(t, forever, ConnectionsMaxIdle.Get(s))
	assert.Equal(t, forever, ReplicaLagTimeMax.Get(s))
}

func TestValuesStayAsWritten(t *testing.T) {
	s := loadLines(t, "broker.rack=a$b#c group.consumer.assignors=org.apache.kafka.coordinator.group.assignor.RangeAssignor")
	assert.Equal(t, "a$b#c", s.Node().Rack)
	assert.Equal(t, []string{"range"}, ConsumerGroupAssignors.Get(s))
}

func TestRefusals(t *testing.T) {
	for lines, want := range map[string]string{
		"num.partitions=many":                          `num.partitions="many" (in FILE): it must be a whole number from 1 to 2147483647`,
		"num.partitions=0 cluster.voters=2":            `cluster.voters="2" (in FILE): it must be 1, 3 or 5` + "\n" + `invalid setting num.partitions="0"`,
		"num.partitions=":                              `num.partitions=""`,
		"log.retention.hours=1.5":                      `log.retention.hours="1.5" (in FILE): it must be a whole number, -1 or more`,
		"delete.topic.enable=yes":                      `it must be true or false`,
		"compression.type=brotli":                      `it must be producer, uncompressed, gzip, snappy, lz4 or zstd`,
		"log.cleaner.min.cleanable.ratio=NaN":          `a number from 0 to 1`,
		`log.dirs="/data"`:                             `a directory, without quotes`,
		"log.dirs=/data,/data/":                        `names "/data" twice`,
		"broker.id=1 node.id=2":                        `broker.id="1" (in FILE) and node.id="2" (in FILE) must be equal`,
		"broker.session.timeout.ms=100":                `broker.heartbeat.interval.ms="500" (the default) must not be above broker.session.timeout.ms="100"`,
		"listeners=PLAINTEXT://localhost":              `listeners="PLAINTEXT://localhost" (in FILE): it must be a comma-separated list, each item NAME://HOST:PORT`,
		"listeners=PLAINTEXT://::1:9092":               `an IPv6 host in brackets`,
		"listeners=PLAINTEXT://a:70000":                `a port up to 65535`,
		"listeners=a:1,b:2":                            `PLAINTEXT appears twice`,
		"listeners=INSIDE://:9092":                     `add INSIDE:PLAINTEXT to listener.security.protocol.map`,
		"advertised.listeners=PLAINTEXT://0.0.0.0:1":   `nobody can connect to 0.0.0.0`,
		"advertised.listeners=OUTSIDE://a:1":           `OUTSIDE is not one of listeners=`,
		"cluster.listen=:9092":                         `listener PLAINTEXT (127.0.0.1:9092) and cluster.listen (:9092) cannot share a port`,
		"cluster.join=a:9093,b":                        `cluster.join="a:9093,b"`,
		"controller.quorum.voters=a:9093":              `ID@HOST:PORT`,
		"process.roles=controller":                     `Ikada has no controller-only nodes`,
		"listeners=C://:1 controller.listener.names=C": `has no listener for clients`,

		"listeners=SSL://:9092": `listener SSL uses SSL, and so needs ssl.keystore.location`,
		"listeners=SSL://:9092 ssl.keystore.location=k ssl.client.auth=requested":                               `and so needs ssl.truststore.location`,
		"listeners=SSL://:9092 listener.name.sl.ssl.client.auth=required":                                       `is for a listener that is not in listeners=`,
		"listeners=:1,C://:2 controller.listener.names=C listener.security.protocol.map=C:SSL cluster.join=a:1": `listener C, between brokers, uses SSL`,
		"security.inter.broker.protocol=SSL cluster.join=a:1":                                                   `asks that brokers authenticate each other`,
		"cluster.listen=:9093": `the cluster port, :9093, would give whoever reaches it`,
		"cluster.listen=10.0.0.1:9093 cluster.join=localhost:9093":                  `set cluster.insecure=true`,
		"cluster.listen=:9093 cluster.join=localhost:9093,a:9093":                   `make a secret with 'ikada cluster secret`,
		"cluster.listen=:9093 cluster.join=localhost:9093 cluster.advertise=a:9093": `set cluster.secret.file`,
		"authorizer.class.name=x":                          `it must be standard, `,
		"super.users=User:a,User:b":                        `with semicolons between them`,
		"sasl.enabled.mechanisms=GSSAPI":                   `SCRAM-SHA-512, PLAIN or OAUTHBEARER`,
		"ssl.enabled.protocols=TLSv1":                      `TLSv1.2, TLSv1.3 or both`,
		"ssl.principal.mapping.rules=RULE:a)(b/c/":         `patterns are RE2`,
		"ssl.cipher.suites=x":                              `"ssl.cipher.suites" (in FILE) is a security setting`,
		"ssl.keystore.pasword=hunter2":                     `a slip for ssl.keystore.password`,
		"listener.name.plaintext.ssl.keystore.key=hunter2": `ssl.keystore.key (in FILE): it must be PEM text`,
		"cluster.admin.password=hunter2":                   `cluster.admin.password (in FILE) needs cluster.admin.user`,
		"sasl.jaas.config=required\tuser_a=hunter2":        `count only in listener.name.NAME.plain.sasl.jaas.config`,
	} {
		path := write(t, strings.ReplaceAll(lines, " ", "\n"))
		_, err := Load(Sources{File: path})
		if assert.ErrorContains(t, err, strings.ReplaceAll(want, "FILE", path), lines) {
			assert.NotContains(t, err.Error(), "hunter2")
		}
	}
}

func TestUnusableFiles(t *testing.T) {
	var prose strings.Builder
	for i := range 2 * maxUnknownKeys {
		fmt.Fprintf(&prose, "word%d\n", i)
	}
	for path, want := range map[string]string{
		filepath.Join(t.TempDir(), "absent"):          "no such file",
		t.TempDir():                                   "is a directory",
		write(t, strings.Repeat("#", maxFileBytes+1)): "larger than 1048576 bytes",
		write(t, "a=1\nb=\\u12"):                      "Line 2",
		write(t, "\xff\xfea\x00=\x001\x00"):           "if it is UTF-16",
		write(t, "log.dirs=/caf\xe9"):                 "server.properties:1 is not UTF-8",
		write(t, "port=1\n"+prose.String()):           "more than 100 unknown settings",
	} {
		_, err := Load(Sources{File: path})
		assert.ErrorContains(t, err, want)
	}
}

func TestNotices(t *testing.T) {
	for lines, want := range map[string]string{
		"#num.partitions=3":       "server.properties has no settings",
		"num.partition=3":         `is ignored; the nearest known one is num.partitions`,
		"num.io.thread=3":         `the nearest known one is num.io.threads`,
		"retention.ms=1":          `the broker's default for it is log.retention.ms`,
		"num.partition\\u001b=1":  `warning: unknown setting "num.partition\x1b"`,
		"log.cleaner.enable=true": "notice: these Kafka settings have no meaning in Ikada and are ignored: log.cleaner.enable\n",
		"max.connection.creation.rate=5 log.cleaner.enable=false":     "warning: these Kafka settings have no effect, because Ikada lacks the feature: log.cleaner.enable, max.connection.creation.rate\n",
		"ssl.protocol=TLS ssl.cipher.suites=":                         "ignored: ssl.cipher.suites, ssl.protocol\n",
		"ssl.keystore.location=k":                                     "no listener uses SSL",
		"super.users=User:a":                                          "every client may do everything",
		"authorizer.class.name=standard":                              "no other broker can join this one",
		"listeners=SASL_PLAINTEXT://:1 sasl.enabled.mechanisms=plain": "sends passwords in the clear",
		"port=1 listeners=localhost:2":                                `is ignored, because listeners is set`,
		"process.roles=broker controller.listener.names=CONTROLLER":   "there is no controller listener",
	} {
		assert.Contains(t, noticeText(loadLines(t, lines)), want, lines)
	}
}

// However an editor saves a file, it means the same.
func TestSavedAnyWay(t *testing.T) {
	clean := map[string]string{
		"node.id": "4", "listeners": "INSIDE://localhost:1,CONTROLLER://localhost:2", "controller.listener.names": "CONTROLLER",
		"listener.security.protocol.map": "INSIDE:PLAINTEXT", "delete.topic.enable": "false",
		"log.cleanup.policy": "compact,delete", "log.message.timestamp.type": "LogAppendTime",
	}
	want, path := mustLoad(t, Sources{Overrides: clean}), write(t, "")
	rapid.Check(t, func(t *rapid.T) {
		pick := func(choices ...string) string { return rapid.SampledFrom(choices).Draw(t, "") }
		anyCase := func(text string) string { return pick(text, strings.ToLower(text), strings.ToUpper(text)) }
		space, newline := func() string { return pick("", " ", "\t ") }, pick("\n", "\r\n", "\r")
		var lines []string
		for _, key := range rapid.Permutation(slices.Sorted(maps.Keys(clean))).Draw(t, "order") {
			value := strings.ReplaceAll(anyCase(clean[key]), ",", space()+","+pick("", " ", "\\"+newline+"  "))
			lines = append(lines, pick("", "# caf\xe9"+newline, space()+newline)+space()+anyCase(key)+pick("=", " = ", ": ", " ")+value+space())
		}
		data := []byte(pick("", "\uFEFF") + strings.Join(lines, newline) + pick("", newline))
		require.NoError(t, os.WriteFile(path, data, 0o600))
		got := mustLoad(t, Sources{File: path})
		require.Equal(t, want.Node(), got.Node())
		require.Equal(t, want.Topic(nil), got.Topic(nil))
		require.False(t, DeleteTopicEnable.Get(got))
		require.Empty(t, got.Notices())
	})
}

// Any text is either refused under its key's name, or reported in a form that is accepted in turn.
func TestAnyValue(t *testing.T) {
	keys := slices.Sorted(maps.Keys(byKey))
	values := rapid.OneOf(rapid.String(), rapid.StringMatching(`-?[0-9]{1,20}`), rapid.StringMatching(`([0-9]@|[A-Z]://)?[a-z\[\]:.]{0,4}:[0-9]{1,5},?`))
	rapid.Check(t, func(t *rapid.T) {
		key := rapid.SampledFrom(keys).Draw(t, "key")
		s, err := Load(Sources{Overrides: map[string]string{key: values.Draw(t, "value")}})
		if err != nil {
			require.Regexp(t, key+`[= ]|cannot share a port|the cluster port|needs ssl`, err.Error())
			return
		}
		if IsSecret(key) || slices.Contains(secretFiles, byKey[key]) && entryNamed(s.DescribeBroker(), key).Sensitive {
			require.Empty(t, entryNamed(s.DescribeBroker(), key).Value)
			return
		}
		again := mustLoad(t, Sources{Overrides: map[string]string{key: entryNamed(s.DescribeBroker(), key).Value}})
		require.Equal(t, s.values, again.values)
	})
}

func TestAPastedPrivateKeyIsRefusedUnquoted(t *testing.T) {
	line := strings.Repeat("secret+/", 8)
	_, err := Load(Sources{File: write(t, "ssl.keystore.key=-----BEGIN PRIVATE KEY-----\n"+line+"\nsecret==\n-----END PRIVATE KEY-----\n")})
	require.ErrorContains(t, err, "looks like PEM text")
	require.NotContains(t, err.Error(), "secret")
}
