package cluster_test

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kmsg"
	"golang.org/x/sys/unix"

	"github.com/ikada-io/ikada/internal/testutil/eventually"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// underFileLimit returns a program that runs Ikada after `ulimit -n limit`.
func underFileLimit(t *testing.T, limit int) string {
	t.Helper()
	binary, err := harness.IkadaBinary()
	require.NoError(t, err)
	path := filepath.Join(t.TempDir(), "ikada")
	// A child that is forked while the script is open for writing would keep it from being executed.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	require.NoError(t, os.WriteFile(path, fmt.Appendf(nil, "#!/bin/sh\nulimit -n %d && exec '%s' \"$@\"\n", limit, binary), 0o700))
	return path
}

// openIdle makes connections that send the greeting and then nothing. They stay open until the test ends,
// unless the broker closes them.
func openIdle(t *testing.T, address string, count int, greeting []byte) {
	t.Helper()
	for range count {
		conn, err := net.Dial("tcp", address)
		require.NoError(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		if greeting != nil {
			require.NoError(t, conn.SetDeadline(time.Now().Add(time.Minute)))
			_, _ = conn.Write(greeting) // A broker that is full has closed the connection.
			_, _ = conn.Read(make([]byte, 1024))
		}
	}
}

func TestIdleConnectionsOnEveryPortStarveNothing(t *testing.T) {
	t.Parallel()
	c := harness.Run(t, harness.Options{Binary: underFileLimit(t, 1024)})
	b := c.Broker(1)
	events := createTopic(t, c, "events", 3)
	events.awaitInSync()
	openIdle(t, b.Addr, 520, nil)
	openIdle(t, b.HTTPAddr, 260, nil)
	openIdle(t, b.ClusterAddr, 520, nil)

	// New clients get in, segments roll, and more logs are written than can be kept open.
	events.write(0, 1200)
	wide := createTopic(t, c, "wide", 250)
	wide.write(0, 1)
	events.requireHolds(1200)
	events.awaitIdenticalReplicas()
	require.NoError(t, b.WaitReady(testContext(t)))

	// Clients that have spoken keep their places, so these fill the port, and only further clients suffer.
	producer := events.newProducer()
	require.NoError(t, producer.ProduceSync(testContext(t), events.row(1200)...).FirstErr())
	apiVersions := new(kmsg.RequestFormatter).AppendRequest(nil, &kmsg.ApiVersionsRequest{}, 1)
	openIdle(t, b.Addr, 520, apiVersions)
	openIdle(t, b.HTTPAddr, 260, nil)
	openIdle(t, b.ClusterAddr, 520, nil)
	require.NoError(t, producer.ProduceSync(testContext(t), events.rows(1201, 2400)...).FirstErr())
	for partition := range events.partitions {
		eventually.NoError(t, func(context.Context) error { return events.compareReplicas(partition, c.Brokers()...) })
	}
	require.NoError(t, b.WaitReady(testContext(t)))

	require.Contains(t, b.Log(), "the clients' share of its limit on open files")
	require.NotContains(t, b.Log(), "too many open files")
	require.NoError(t, b.Stop())
}

func TestABrokerWithNoDescriptorLeftWaitsAndBlamesNoDisk(t *testing.T) {
	t.Parallel()
	c := harness.Run(t, harness.Options{Brokers: 1})
	b := c.Broker(1)
	events := createTopic(t, c, "events", 1)
	producer := events.newProducer()
	require.NoError(t, producer.ProduceSync(testContext(t), events.row(0)...).FirstErr())

	var limit unix.Rlimit
	require.NoError(t, unix.Prlimit(b.PID(), unix.RLIMIT_NOFILE, nil, &limit))
	require.NoError(t, unix.Prlimit(b.PID(), unix.RLIMIT_NOFILE, &unix.Rlimit{Max: limit.Max}, nil))
	// The records need a new segment.
	produced := make(chan error, 1)
	go func() { produced <- producer.ProduceSync(t.Context(), events.rows(1, 1200)...).FirstErr() }()
	awaitLog(t, b, "waiting for a free file descriptor")
	time.Sleep(4 * time.Second) // This is long enough for a disk to count as hung.
	require.NoError(t, unix.Prlimit(b.PID(), unix.RLIMIT_NOFILE, &limit, nil))

	require.NoError(t, <-produced)
	events.requireHolds(1200)
	require.NoError(t, b.Stop())
	require.NotContains(t, b.Log(), "log directory")
	require.NotContains(t, b.Log(), "the disk hangs")
}

func TestTooLowALimitOnOpenFilesIsRefusedAtTheStart(t *testing.T) {
	t.Parallel()
	b := harness.Prepare(t, harness.Options{Brokers: 1, Binary: underFileLimit(t, 256)}).Broker(1)
	requireFailure(t, b, "the limit on open files is 256, and this broker needs at least 352: raise it with `ulimit -n 8192`")
}
