// Package cluster_test tests Ikada as real processes, which the tests stop, kill and freeze, and whose files
// they corrupt or delete. The processes are started by test/internal/harness. Tests that need no real process
// are in test/integration.
//
// A typical test calls harness.Run and createTopic, writes numbered records (topic.write, topic.startTraffic),
// causes a failure, and checks with topic.requireHolds that every record is still at its offset. The
// *_helpers_test.go files hold what the tests share.
package cluster_test

import (
	"context"
	"crypto/tls"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"github.com/twmb/franz-go/pkg/kgo"

	// The harness builds the broker itself; this import tells go test that a cached result depends on it.
	_ "github.com/ikada-io/ikada/broker"
	"github.com/ikada-io/ikada/test/internal/harness"
)

// testTimeout ends a wait that will never succeed. It says nothing about speed.
const testTimeout = 90 * time.Second

// testContext returns a context that ends after testTimeout, or with the test.
func testContext(t *testing.T) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), testTimeout)
	t.Cleanup(cancel)
	return ctx
}

// newClient returns a client that retries quickly and is closed with the test.
func newClient(t *testing.T, c *harness.Cluster, opts ...kgo.Opt) *kgo.Client {
	t.Helper()
	if c.ClientTLS != nil { // It comes first, so that a caller's dialer replaces it.
		opts = append([]kgo.Opt{kgo.Dialer((&tls.Dialer{Config: c.ClientTLS}).DialContext)}, opts...)
	}
	if c.ClientLogin != nil { // It comes last, so that a caller's login is preferred.
		opts = append(opts, kgo.SASL(c.ClientLogin))
	}
	client, err := kgo.NewClient(append(opts,
		kgo.SeedBrokers(c.Addrs()...),
		kgo.MetadataMinAge(50*time.Millisecond),
		kgo.RetryBackoffFn(func(int) time.Duration { return 50 * time.Millisecond }),
		kgo.RequestRetries(1000), // so that the short back-off does not use them up during an election
		kgo.FetchMaxWait(500*time.Millisecond),
		// By default the client gives up if a broker dies just as a connection sends its first request.
		kgo.AlwaysRetryEOF(),
	)...)
	require.NoError(t, err)
	t.Cleanup(client.Close)
	return client
}

// TestMain runs the tests, or a transaction processor if startProcessor has started this process.
func TestMain(m *testing.M) {
	if seeds := os.Getenv(processorSeeds); seeds != "" {
		for { // as under a supervisor
			reportError(runProcessor(strings.Split(seeds, ","), os.Getenv(processorProtocol)))
		}
	}
	m.Run()
}
