package main

import (
	"context"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"syscall"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/ikada-io/ikada/internal/testutil/testport"
)

// runningServer is `ikada serve` or `ikada dev` with one broker, whose output goes to a pipe that has no reader.
type runningServer struct {
	*exec.Cmd
	address, data string
}

func startServer(t *testing.T, command string, wrapper ...string) runningServer {
	ports, err := testport.Reserve()
	require.NoError(t, err)
	t.Cleanup(func() { _ = ports.Release() })
	s := runningServer{address: ports.Addr(0), data: t.TempDir()}
	argv := slices.Concat(wrapper, []string{"ikada", command, "--data-dir", s.data, "--log-level", "info"})
	if command == "dev" {
		argv, s.data = append(argv, "--brokers", "1", "--port", s.address[len("127.0.0.1:"):]), filepath.Join(s.data, "broker1")
	} else {
		argv = append(argv, "--listen", s.address, "--cluster-listen", ports.Addr(1), "--http-listen", "off")
	}
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	t.Cleanup(cancel)
	reader, writer, err := os.Pipe()
	require.NoError(t, err)
	defer writer.Close()
	require.NoError(t, reader.Close())
	s.Cmd = exec.CommandContext(ctx, argv[0], argv[1:]...)
	s.Stdout, s.Stderr = writer, writer
	require.NoError(t, s.Start())
	s.requireSuccess(t, "cluster", "health", "--wait")
	return s
}

func (s runningServer) requireSuccess(t *testing.T, args ...string) {
	printed, err := exec.CommandContext(t.Context(), "ikada", append(args, "-b", s.address)...).CombinedOutput()
	require.NoError(t, err, string(printed))
}

// requireCleanStop looks for the marker that a broker leaves after its controlled shutdown and its last flush.
func (s runningServer) requireCleanStop(t *testing.T) {
	require.NoError(t, s.Wait())
	require.FileExists(t, filepath.Join(s.data, "clean-stop"))
}

func TestALogWithoutAReaderStopsNothingAndSIGHUPStopsCleanly(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"serve", "dev"} {
		// Catching SIGHUP here gives the child the default action, even if the tests run under nohup.
		signal.Notify(make(chan os.Signal, 1), syscall.SIGHUP)
		s := startServer(t, command)
		s.requireSuccess(t, "topic", "create", "orders")
		// A closing terminal sends the signal more than once.
		for range 1000 {
			require.NoError(t, s.Process.Signal(syscall.SIGHUP))
		}
		s.requireCleanStop(t)
	}
}

func TestUnderNohupSIGHUPIsIgnored(t *testing.T) {
	t.Parallel()
	for _, command := range []string{"serve", "dev"} {
		s := startServer(t, command, "nohup")
		require.NoError(t, s.Process.Signal(syscall.SIGHUP))
		s.requireSuccess(t, "topic", "create", "orders")
		require.NoError(t, s.Process.Signal(syscall.SIGTERM))
		s.requireCleanStop(t)
	}
}
