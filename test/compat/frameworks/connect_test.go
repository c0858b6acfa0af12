//go:build compat

package frameworks_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/ikada-io/ikada/internal/testutil/testport"
	"github.com/ikada-io/ikada/test/compat/drivers"
	"github.com/ikada-io/ikada/test/compat/internal/testbed"
)

const workerSettings = `
bootstrap.servers=%s
listeners=http://%s
group.id=workers
config.storage.topic=connect-configs
offset.storage.topic=connect-offsets
status.storage.topic=connect-status
key.converter=org.apache.kafka.connect.storage.StringConverter
value.converter=org.apache.kafka.connect.storage.StringConverter
exactly.once.source.support=enabled
consumer.isolation.level=read_committed
plugin.discovery=service_load
scheduled.rebalance.max.delay.ms=0
`

// A file goes through a topic into another file. The worker keeps nothing on disk, so what it
// knows after a restart comes from the brokers, which have restarted too.
func TestConnectRestartsWithItsConnectors(t *testing.T) {
	java := drivers.ConnectArgs(t)
	bed, dir := startBed(t), t.TempDir()
	topic := newTopic(t, bed, "lines", 1)
	ports, err := testport.Reserve()
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, ports.Release()) })
	rest := worker(ports.Addr(0))
	settings, input, output := filepath.Join(dir, "worker.properties"), filepath.Join(dir, "input"), filepath.Join(dir, "output")
	require.NoError(t, os.WriteFile(settings, fmt.Appendf(nil, workerSettings, bed.Bootstrap(), rest), 0o644))
	java = append(java, settings)
	connectors := map[string]map[string]string{
		"source": {"name": "source", "connector.class": "FileStreamSource", "file": input, "topic": topic, "exactly.once.support": "required"},
		"sink":   {"name": "sink", "connector.class": "FileStreamSink", "file": output, "topics": topic},
	}

	lines := appendLines(t, input, "before")
	end := startJava(t, java)
	for name, config := range connectors {
		testbed.Eventually(t, func(c *assert.CollectT) { rest.call(c, http.MethodPut, name+"/config", config, new(any)) })
	}
	awaitFile(t, output, lines)
	end(syscall.SIGTERM)
	require.NoError(t, bed.Stop())
	require.NoError(t, bed.Start(t.Context()))

	lines = append(lines, appendLines(t, input, "after")...)
	startJava(t, java)
	for name, config := range connectors {
		rest.awaitRunning(t, name, config)
	}
	awaitFile(t, output, lines)
	assert.Equal(t, lines, newReader(t, bed, topic, kgo.ReadCommitted()).await(len(lines)).values())
}

func appendLines(t *testing.T, path, label string) (lines []string) {
	for i := range 1000 {
		lines = append(lines, fmt.Sprint(label, " ", i))
	}
	file, err := os.OpenFile(path, os.O_CREATE|os.O_APPEND|os.O_WRONLY, 0o644)
	require.NoError(t, err)
	_, err = fmt.Fprintln(file, strings.Join(lines, "\n"))
	require.NoError(t, err)
	require.NoError(t, file.Close())
	return lines
}

// awaitFile waits for the last of the lines, and then checks them all.
func awaitFile(t *testing.T, path string, lines []string) {
	t.Helper()
	var content []byte
	testbed.Eventually(t, func(c *assert.CollectT) {
		var err error
		content, err = os.ReadFile(path)
		require.NoError(c, err)
		assert.True(c, bytes.HasSuffix(content, []byte(lines[len(lines)-1]+"\n")), "%s has %d bytes", path, len(content))
	})
	require.Equal(t, strings.Join(lines, "\n")+"\n", string(content))
}

// worker is the address of Connect's REST API.
type worker string

func (w worker) call(t require.TestingT, method, path string, body, answer any) {
	encoded, err := json.Marshal(body)
	require.NoError(t, err)
	request, err := http.NewRequest(method, fmt.Sprintf("http://%s/connectors/%s", w, path), bytes.NewReader(encoded))
	require.NoError(t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := (&http.Client{Timeout: testbed.Timeout}).Do(request)
	require.NoError(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	require.NoError(t, err)
	require.Less(t, response.StatusCode, http.StatusMultipleChoices, "%s", text)
	require.NoError(t, json.Unmarshal(text, answer))
}

func (w worker) awaitRunning(t *testing.T, connector string, config map[string]string) {
	t.Helper()
	testbed.Eventually(t, func(c *assert.CollectT) {
		var stored map[string]string
		w.call(c, http.MethodGet, connector+"/config", nil, &stored)
		assert.Equal(c, config, stored)
		type state struct{ State, Trace string }
		var status struct {
			Connector state
			Tasks     []state
		}
		w.call(c, http.MethodGet, connector+"/status", nil, &status)
		assert.Equal(c, []state{{State: "RUNNING"}, {State: "RUNNING"}}, append(status.Tasks, status.Connector))
	})
}
