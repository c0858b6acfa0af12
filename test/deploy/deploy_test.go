// Package deploy_test tests the files in deploy/ and the Dockerfile. It runs their commands as plain
// processes, without Docker, Kubernetes or systemd. The tests with the build tag dist need the output of `make
// dist`.
package deploy_test

import (
	"bytes"
	"context"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/test/internal/harness"
)

const (
	checkout = "../.."
	patience = time.Minute
)

func read(t *testing.T, path string) string {
	data, err := os.ReadFile(filepath.Join(checkout, path))
	require.NoError(t, err)
	return string(data)
}

// run returns a command's standard output.
func run(t *testing.T, dir string, argv ...string) string {
	t.Helper()
	cmd := harness.Command(t.Context(), argv[0], argv[1:]...)
	var complaints bytes.Buffer
	cmd.Dir, cmd.Stderr = dir, &complaints
	output, err := cmd.Output()
	require.NoError(t, err, "%q: %s%s", argv, output, &complaints)
	return string(output)
}

// serve runs brokers until the test ends. They must understand every setting, and stop cleanly on SIGTERM.
func serve(t *testing.T, adjust func(*exec.Cmd), argv ...string) {
	cmd := harness.Command(context.Background(), argv[0], argv[1:]...)
	var log bytes.Buffer
	cmd.Stdout, cmd.Stderr = &log, &log
	adjust(cmd)
	require.NoError(t, cmd.Start())
	t.Cleanup(func() {
		assert.NoError(t, cmd.Process.Signal(syscall.SIGTERM))
		assert.NoError(t, cmd.Wait())
		assert.NotRegexp(t, "no effect|unknown setting", log.String())
		if t.Failed() {
			t.Log(log.String())
		}
	})
}
