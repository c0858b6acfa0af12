//go:build compat

package links_test

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kadm"

	"github.com/ikada-io/ikada/internal/secret"
	"github.com/ikada-io/ikada/test/compat/internal/testbed"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// followTheGuide runs the page's commands as they stand, but for its addresses and paths.
func followTheGuide(t *testing.T, kafka *source) {
	page, err := os.ReadFile("../../../docs/guides/from-kafka.md")
	require.NoError(t, err)
	binary, err := harness.IkadaBinary()
	require.NoError(t, err)
	// The cluster is never started. It only reserves the addresses of the broker that the page starts.
	p, dir := &pair{t, "move", kafka, &testbed.Bed{Cluster: harness.Prepare(t, harness.Options{Brokers: 1})}}, t.TempDir()
	broker := p.ikada.Broker(1)
	local := strings.NewReplacer("kafka1:9092", kafka.secured, "a:9093,b:9093,c:9093", broker.ClusterAddr, "a:9093", broker.ClusterAddr,
		"/var/lib/ikada", broker.DataDir, "/etc/ikada/cluster.secret", writeFile(t, secret.New()))
	blocksOf := func(language string) [][]string {
		return regexp.MustCompile("(?s)```"+language+"\n(.*?)```").FindAllStringSubmatch(local.Replace(string(page)), -1)
	}
	settings := fmt.Sprintf("node.id=1\nlisteners=PLAINTEXT://%s\nhttp.listen=off\nlog.dirs=/var/lib/kafka\nsuper.users=User:ANONYMOUS\n"+
		"authorizer.class.name=org.apache.kafka.metadata.authorizer.StandardAuthorizer\n%s", broker.Addr, blocksOf("properties")[0][1])
	require.NoError(t, os.WriteFile(filepath.Join(dir, "server.properties"), []byte(settings), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "kafka.properties"), []byte(kafka.login), 0o600))
	require.NoError(t, os.Symlink(binary, filepath.Join(dir, "ikada")))
	blocks, environment := blocksOf("sh"), []string{"PATH=" + dir + string(os.PathListSeparator) + os.Getenv("PATH"), "IKADA_BOOTSTRAP_SERVER=" + broker.Addr}
	shell := func(script string) string {
		ctx, cancel := context.WithTimeout(t.Context(), testbed.Timeout)
		defer cancel()
		command := harness.Command(ctx, "bash", "-e", "-c", script)
		command.Dir, command.Env = dir, append(command.Env, environment...)
		printed, err := command.CombinedOutput()
		require.NoError(t, err, "%s%s", script, printed)
		return string(printed)
	}
	next := func() string {
		blocks = blocks[1:]
		return shell(blocks[0][1])
	}

	// With exec, the signal reaches the broker.
	var log strings.Builder
	serve := harness.Command(context.Background(), "bash", "-e", "-c", strings.Replace(blocks[0][1], "ikada serve", "exec ikada serve", 1))
	serve.Dir, serve.Env, serve.Stderr = dir, append(serve.Env, environment...), &log
	require.NoError(t, serve.Start())
	t.Cleanup(func() {
		assert.NoError(t, serve.Process.Signal(syscall.SIGTERM))
		if err := serve.Wait(); err != nil || t.Failed() {
			t.Errorf("the broker ended with %v, and logged:\n%s", err, &log)
		}
	})
	shell("ikada cluster health --wait")
	p.ikada.Admin = kadm.NewClient(p.ikada.Client(t))
	topic := p.topic("orders", 1)
	p.write(topic, "paid", "unpaid")
	p.commit("billing", topic, 1)

	assert.Regexp(t, `(?s)move-orders +1 +2 .*LEFT OUT.*user "mirror".*Nothing has been changed`, next())
	assert.Contains(t, next(), "Link move copies 1 topic(s)")
	p.requireSame(topic)
	assert.Regexp(t, `move-orders +copying +1 +0 `, next())
	assert.Contains(t, next(), "No difference in 1 partition(s) with 2 record(s)")
	assert.Regexp(t, `move-orders +0 +1 +2 +1`, next())
	assert.Regexp(t, `move-orders +0 +promoted +2 +2 +0`, next())
	p.send(p.producer(p.ikada), topic, 0, "new")
	assert.Equal(t, []string{"paid", "unpaid", "new"}, p.read(topic, 3))
	p.awaitOffset("billing", topic, 1)
	next()
	assert.Len(t, blocks, 1)
	assert.Equal(t, "[]\n", shell("ikada link list -o json"))
}
