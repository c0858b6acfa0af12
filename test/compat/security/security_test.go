//go:build compat

// Package security_test has real clients log in with SCRAM over TLS, as users whom Kafka's tools have made.
package security_test

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl/scram"

	"github.com/ikada-io/ikada/test/compat/drivers"
	"github.com/ikada-io/ikada/test/compat/internal/testbed"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// Logins last so briefly that the clients which can renew one have to.
const loginLifetime = 20 * time.Second

type bed struct{ *harness.Cluster }

func write(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func (b bed) properties(t *testing.T, mechanism, user string) string {
	module := "scram.ScramLoginModule"
	if mechanism == "PLAIN" {
		module = "plain.PlainLoginModule"
	}
	return write(t, fmt.Sprintf("security.protocol=SASL_SSL\nssl.truststore.type=PEM\nssl.truststore.location=%s\nsasl.mechanism=%s\n"+
		"sasl.jaas.config=org.apache.kafka.common.security.%s required username=%q password=%q;\n", b.AuthorityFile(), mechanism, module, user, user+"-secret"))
}

// run returns standard output, and with an error standard error too.
func run(command *exec.Cmd, input string) (string, error) {
	var diagnostics strings.Builder
	command.Stdin, command.Stderr = strings.NewReader(input), &diagnostics
	printed, err := command.Output()
	if err != nil {
		return string(printed) + diagnostics.String(), err
	}
	return string(printed), nil
}

func bounded(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), testbed.Timeout)
	t.Cleanup(cancel)
	return ctx
}

func (b bed) tryTool(t *testing.T, properties, input, class string, args ...string) (string, error) {
	command, err := harness.KafkaTool(bounded(t), "org.apache.kafka.tools."+class, append(args, "--bootstrap-server", b.Bootstrap(), "--command-config", properties)...)
	require.NoError(t, err)
	return run(command, input)
}

func (b bed) tool(t *testing.T, properties, input, class string, args ...string) string {
	t.Helper()
	printed, err := b.tryTool(t, properties, input, class, args...)
	require.NoError(t, err, printed)
	return printed
}

func TestClientsLogInAndKafkasToolsManageThem(t *testing.T) {
	b := bed{harness.Run(t, harness.Options{TLS: true, Settings: map[string]string{
		"listener.security.protocol.map": "PLAINTEXT:SASL_SSL", "sasl.enabled.mechanisms": "PLAIN,SCRAM-SHA-256,SCRAM-SHA-512",
		"authorizer.class.name": "standard", "cluster.admin.user": "admin", "cluster.admin.password.file": write(t, "admin-secret"),
		"connections.max.reauth.ms": fmt.Sprint(loginLifetime.Milliseconds()), "offsets.topic.num.partitions": "3",
	}})}
	admin, alice := b.properties(t, "SCRAM-SHA-512", "admin"), []string{"--entity-type", "users", "--entity-name", "alice"}
	for _, mechanism := range []string{"SCRAM-SHA-256", "SCRAM-SHA-512"} {
		b.tool(t, admin, "", "ConfigCommand", append(alice, "--alter", "--add-config", mechanism+"=[iterations=8192,password=alice-secret]")...)
	}
	require.Contains(t, b.tool(t, admin, "", "ConfigCommand", append(alice, "--describe")...), "SCRAM-SHA-256=iterations=8192, SCRAM-SHA-512=iterations=8192")
	rights := []string{"--allow-principal", "User:alice", "--producer", "--consumer", "--topic", "alice-", "--group", "alice-", "--resource-pattern-type", "prefixed"}
	b.tool(t, admin, "", "AclCommand", append(rights, "--add")...)
	require.Contains(t, b.tool(t, admin, "", "AclCommand", "--list", "--topic", "alice-java", "--resource-pattern-type", "match"),
		"(principal=User:alice, host=*, operation=WRITE, permissionType=ALLOW)")

	for _, mechanism := range []string{"SCRAM-SHA-256", "SCRAM-SHA-512", "PLAIN"} {
		t.Run("java/"+mechanism, func(t *testing.T) {
			topic, login := "alice-java-"+mechanism, b.properties(t, mechanism, "alice")
			b.tool(t, login, "hello\n", "ConsoleProducer", "--topic", topic)
			require.Equal(t, "hello\n", b.tool(t, login, "", "consumer.ConsoleConsumer", "--topic", topic, "--group", topic, "--from-beginning", "--max-messages", "1"))
		})
		t.Run("kcat/"+mechanism, func(t *testing.T) {
			kcat := func(password, input string, args ...string) (string, error) {
				return run(harness.Command(bounded(t), "kcat", append([]string{"-b", b.Bootstrap(), "-X", "security.protocol=SASL_SSL",
					"-X", "ssl.ca.location=" + b.AuthorityFile(), "-X", "sasl.mechanisms=" + mechanism, "-X", "sasl.username=alice", "-X", "sasl.password=" + password}, args...)...), input)
			}
			topic := "alice-kcat-" + mechanism
			printed, err := kcat("alice-secret", "hello\n", "-P", "-t", topic)
			require.NoError(t, err, printed)
			printed, _ = kcat("alice-secret", "", "-X", "auto.offset.reset=earliest", "-c", "1", "-G", topic, topic)
			require.Equal(t, "hello\n", printed)
			printed, _ = kcat("wrong", "hello\n", "-P", "-t", topic)
			require.Contains(t, printed, "the user name or password is wrong")
		})
		t.Run("kafka-python 2.0.2/"+mechanism, func(t *testing.T) {
			_, script := drivers.PythonScript(t, "login.py")
			printed, err := run(harness.Command(bounded(t), "/usr/bin/python3", script,
				b.Broker(1).Addr, b.AuthorityFile(), mechanism, "alice", "alice-secret", "alice-python-"+mechanism), "")
			require.NoError(t, err, "it needs Debian's python3-kafka\n%s", printed)
			require.Equal(t, "hello\n", printed)
		})
	}

	t.Run("franz-go and Java outlast a login", func(t *testing.T) {
		client, err := kgo.NewClient(append(b.ClientOptions(), kgo.AllowAutoTopicCreation(), kgo.DefaultProduceTopic("alice-franz"),
			kgo.SASL(scram.Auth{User: "alice", Pass: "alice-secret"}.AsSha512Mechanism()))...)
		require.NoError(t, err)
		defer client.Close()
		require.NoError(t, client.ProduceSync(bounded(t), kgo.StringRecord("before")).FirstErr())
		records := fmt.Sprint(int(loginLifetime.Seconds()+2) * 10)
		require.Contains(t, b.tool(t, b.properties(t, "SCRAM-SHA-256", "alice"), "", "ProducerPerformance",
			"--topic", "alice-franz", "--num-records", records, "--record-size", "10", "--throughput", "10"), records+" records sent")
		require.NoError(t, client.ProduceSync(bounded(t), kgo.StringRecord("after")).FirstErr())
	})

	login := b.properties(t, "SCRAM-SHA-256", "alice")
	b.tool(t, admin, "", "AclCommand", append(rights, "--remove", "--force")...)
	require.Empty(t, strings.TrimSpace(b.tool(t, login, "", "TopicCommand", "--list")))
	b.tool(t, admin, "", "ConfigCommand", append(alice, "--alter", "--delete-config", "SCRAM-SHA-256")...)
	printed, err := b.tryTool(t, login, "", "TopicCommand", "--list")
	require.Error(t, err)
	require.Contains(t, printed, "the user name or password is wrong")
}
